"""From YAML files and `key=value` words to typed dataclasses."""

__lazy_modules__ = ["pydantic", "ruamel.yaml", "ruamel.yaml.composer"]

import dataclasses
import io
import json
import math
import re
import reprlib
import typing
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pydantic
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.composer import MaxDepthExceededError

from jaxevo._internal.errors import InputError, require, unknown
from jaxevo._internal.ranges import complaint

Keys = dict[str, Any]

MAX_YAML_BYTES = 1_000_000
MAX_DEPTH = 16

_NOT_TEXT = re.compile(
    r"[\[{].*|[-+]?(\d[\d_]*\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?\.inf|true|false|null", re.I | re.S
)


def _require_small(root: Any, source: str) -> None:
    """Measures YAML's nodes as if each alias were written out, one level of nesting at a time."""
    level, size = Counter([root]), 0
    for _ in range(MAX_DEPTH):
        below: Counter[Any] = Counter()
        for node, copies in level.items():
            is_scalar = node.id == "scalar"
            size += copies * (max(len(node.value), 1) if is_scalar else 1)
            for entry in () if is_scalar else node.value:
                for child in entry if node.id == "mapping" else [entry]:
                    below[child] += copies
        level = below
    require(
        size <= MAX_YAML_BYTES,
        f"{source} is over {MAX_YAML_BYTES:,} bytes once its aliases are written out.",
    )
    require(not level, _too_deep(source))


def _too_deep(source: str) -> str:
    return f"{source} is nested too deeply: more than {MAX_DEPTH} levels."


def _parse_yaml(text: str | bytes, source: str) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    try:
        if (root := yaml.compose(text)) is None:
            return None
        _require_small(root, source)
        return yaml.constructor.construct_document(root)
    except InputError:
        raise
    except MaxDepthExceededError:
        raise InputError(_too_deep(source)) from None
    except (YAMLError, ValueError) as error:
        cause = " ".join(str(getattr(error, "problem", error)).split())
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"Broken YAML in {source}{line}: {cause}") from None


def read_yaml(path: Path) -> Keys:
    """The keys of a YAML 1.2 file."""
    require(path.is_file(), f"There is no file {path}.")
    require(path.stat().st_size <= MAX_YAML_BYTES, f"{path} is over {MAX_YAML_BYTES:,} bytes.")
    keys = _parse_yaml(path.read_bytes(), str(path))
    require(isinstance(keys, dict), f"{path} must hold YAML lines of the form 'key: value'.")
    return keys


def to_yaml(keys: Mapping[str, Any]) -> str:
    """The YAML that `read_yaml` reads back as these keys."""
    yaml, text = YAML(), io.StringIO()
    yaml.dump(json.loads(json.dumps(keys)), text)
    return text.getvalue()


def parse_words(words: Iterable[str], *schemas: type) -> Keys:
    """Nested keys from words such as `env.track=street-1`.

    A value is read as YAML only if it looks like a number, a flag or a list, and never where a
    schema asks for text: `out=007` names the folder 007.
    """
    hints = {name: hint for s in schemas for name, hint in typing.get_type_hints(s).items()}
    keys: Keys = {}
    for word in words:
        path, equals, text = word.partition("=")
        require(path and equals, f"Expected key=value, got {word!r}. Try --help.")
        source = reprlib.Repr(maxstring=80).repr(word)
        require(path.count(".") < MAX_DEPTH, _too_deep(source))
        is_text = hints.get(path) in (str, str | None) and text != "null"
        value: Any = text if is_text or not _NOT_TEXT.fullmatch(text) else _parse_yaml(text, source)
        for name in reversed(path.split(".")):
            value = {name: value}
        keys = merge(keys, value, switches=False)
    return keys


def merge(base: Mapping[str, Any], changes: Mapping[str, Any], switches: bool = True) -> Keys:
    """`base` with nested `changes`. Text that stands for a section is short for its `name`.

    With `switches`, a section whose name changes starts afresh, as it has other keys now.
    """
    merged = dict(base)
    for key, new in changes.items():
        old = merged.get(key)
        if isinstance(old, str) and isinstance(new, Mapping):
            old = {"name": old}
        if isinstance(new, str) and isinstance(old, Mapping):
            new = {"name": new}
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            renamed = "name" in old and new.get("name", old["name"]) != old["name"]
            new = new if switches and renamed else merge(old, new, switches)
        merged[key] = new
    return merged


def _plain(value: Any, key: str, depth: int = 0) -> Any:
    """The value as JSON would hold it, with `1e3` as a whole number."""
    require(depth < 6, f"{key} is nested too deeply.")
    if isinstance(value, Mapping):
        return {str(k): _plain(v, f"{key}{k}.", depth + 1) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, key, depth + 1) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist(), key, depth + 1)
    if isinstance(value, float):
        require(not math.isnan(value), f"{key.rstrip('.')} must not be NaN.")
        return int(value) if value.is_integer() else value
    return value if isinstance(value, int | None) else str(value)


def _refuse_unknown(schema: Any, keys: Any, prefix: str) -> None:
    for option in typing.get_args(schema):
        for item in keys if isinstance(keys, list) else [keys]:
            _refuse_unknown(option, item, prefix)
    if isinstance(schema, type) and dataclasses.is_dataclass(schema) and isinstance(keys, dict):
        fields = {field.name: field.type for field in dataclasses.fields(schema) if field.init}
        for name, value in keys.items():
            if name not in fields:
                raise unknown("key", prefix + name, [prefix + field for field in fields])
            _refuse_unknown(fields[name], value, f"{prefix}{name}.")


def typed[Schema](schema: type[Schema], keys: Mapping[str, Any], prefix: str = "") -> Schema:
    """Builds a dataclass from keys, or raises an `InputError` that names the key at fault."""
    plain = _plain(keys, prefix)
    _refuse_unknown(schema, plain, prefix)
    try:
        return pydantic.TypeAdapter(schema).validate_json(json.dumps(plain), strict=True)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), ValueError):
            raise InputError(str(cause)) from None
        path, value = [], plain
        for part in first["loc"]:  # it also lists the members of unions, which are not keys
            if isinstance(value, dict):
                path.append(str(part))
                value = value.get(part)
        key = prefix + ".".join(path)
        if first["type"] == "missing":
            raise InputError(f"{key}= is missing. Try --help.") from None
        raise complaint(key, first) from None
