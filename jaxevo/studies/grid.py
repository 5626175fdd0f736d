"""A grid of keys: how it is typed, its settings, and what they are called."""

import functools
import hashlib
import itertools
import json
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from jaxevo._internal.errors import require
from jaxevo.config import components
from jaxevo.config.parsing import Keys, merge, parse_words
from jaxevo.config.registry import REGISTRY
from jaxevo.config.schema import Config

MAX_SETTINGS = 4096
_MAX_FOLDER_BYTES = 120

# A quotation begins only where a value does, so that an apostrophe is a letter like any other.
_TOKEN = re.compile(r"""\\,|(?<![^,:\[{ ])(?:"[^"]*"|'[^']*')|.""", re.S)
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")

Cell = str | int | float


def split_values(text: str) -> list[str]:
    r"""The values in Hydra's `a,b,c`. Commas in brackets or quotes, or after `\`, part nothing.

    Example:
        >>> split_values("[8,8],[4]")
        ['[8,8]', '[4]']
    """
    values, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth = max(0, depth + (token in ("[", "{")) - (token in ("]", "}")))
        if token == "," and not depth:
            values.append("")
        else:
            values[-1] += "," if token == r"\," else token
    return [value.strip() for value in values]


def parse_grid(words: Iterable[str]) -> tuple[dict[str, list[Any]], Keys]:
    """The `key=value` words that have several values, and those that have one, by dotted key."""
    given: dict[str, list[Any]] = {}
    for word in words:
        key, equals, text = word.partition("=")
        require(key and equals, f"Expected key=value, got {word!r}. Try --help.")
        require(key not in given, f"{key} is given twice. To sweep it, write {key}=A,B.")
        texts = split_values(text)
        require(all(texts), f"{word} has an empty value. Put no space after a comma.")
        given[key] = [_parse_value(key, each) for each in texts]
    grid = {key: values for key, values in given.items() if len(values) > 1}
    return grid, {key: values[0] for key, values in given.items() if key not in grid}


def _parse_value(key: str, text: str) -> Any:
    if _QUOTED.fullmatch(text):
        return text[1:-1]
    if key == "experiment":
        return text
    nested = parse_words([f"{key}={text}"], Config)
    return functools.reduce(lambda section, name: section[name], key.split("."), nested)


class Setting(NamedTuple):
    """One point of a grid.

    Attributes:
        values: The value of each swept key.
        cells: The same as a table shows them: numbers and text as they are, the rest as JSON.
    """

    values: Keys
    cells: dict[str, Cell]

    @property
    def label(self) -> str:
        """Such as `algorithm.sigma=0.3 controller=sigmoid`."""
        return " ".join(f"{key}={cell}" for key, cell in self.cells.items()) or "default"

    @property
    def folder(self) -> str:
        """A name that is safe in a shell and on any disk, whatever the order or size of the grid.

        If it cannot spell the values out, a hash of them keeps it apart from others.
        """
        pairs = sorted((key, str(cell)) for key, cell in self.cells.items())
        plain = [tuple(re.sub(r"[^\w.-]+", "_", x).strip("_") for x in pair) for pair in pairs]
        name = os.fsencode("+".join(map("=".join, plain)) or "default")
        if plain == pairs and len(name) <= _MAX_FOLDER_BYTES and not name.endswith(b"."):
            return os.fsdecode(name)
        digest = hashlib.sha256(json.dumps(pairs).encode()).hexdigest()
        return f"{name[:_MAX_FOLDER_BYTES].decode(errors='ignore')}-{digest[:8]}"

    def changes(self, fixed: Mapping[str, Any]) -> Keys:
        """The nested keys for `launch.resolve`. `env.track` applies on top of `env`."""
        changes: Keys = {}
        pairs = [*fixed.items(), *self.values.items()]
        for key, value in sorted(pairs, key=lambda pair: pair[0].count(".")):
            kind, *inner = key.split(".")
            for name in reversed(inner):
                value = {name: value}
            if kind in changes and _is_component(kind, changes[kind]) and inner:
                changes[kind] = components.change(kind, changes[kind], value)
            else:
                changes = merge(changes, {kind: value}, switches=False)
        return changes


def settings(grid: Mapping[str, Iterable[Any]]) -> list[Setting]:
    """Every combination of the values. The last key changes fastest."""
    require(isinstance(grid, Mapping), "The grid must be a dict, such as {'seed': [0, 1]}.")
    axes = [_axis(key, values) for key, values in grid.items()]
    require(
        math.prod(map(len, axes)) <= MAX_SETTINGS,
        f"A sweep takes at most {MAX_SETTINGS:,} settings, and this grid has more.",
    )
    return [
        Setting(
            {key: value for key, (value, _) in zip(grid, point, strict=True)},
            {key: cell for key, (_, cell) in zip(grid, point, strict=True)},
        )
        for point in itertools.product(*axes)
    ]


def _axis(key: str, values: Iterable[Any]) -> Sequence[tuple[Any, Cell]]:
    require(isinstance(key, str), f"The grid's keys must be text, such as 'seed', not {key!r}.")
    require(
        isinstance(values, Iterable) and not isinstance(values, str | Mapping),
        f"The grid needs a list of values for {key}, not {values!r}.",
    )
    axis = [(value, _cell(key, value)) for value in itertools.islice(values, MAX_SETTINGS + 1)]
    require(axis, f"The grid has no value for {key}.")
    seen = set()
    for _, cell in axis:
        require(str(cell) not in seen, f"The grid has {key}={cell} twice.")
        seen.add(str(cell))
    return axis


def _is_component(key: str, value: Any) -> bool:
    return key in REGISTRY and not isinstance(value, str | Mapping | None)


def _cell(key: str, value: Any) -> Cell:
    """The same for every spelling of a value: `1e3`, `1000` and NumPy's 1000.0."""

    def shortest(digits: str) -> float:
        number = float(digits)
        return int(number) if number.is_integer() and abs(number) < 2**53 else number

    if _is_component(key, value) and not isinstance(value, int | float | list):
        value = components.describe(key, value)
    text = json.dumps(value, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x))
    plain = json.loads(text, parse_float=shortest)
    if type(plain) in (str, int, float):
        return plain
    return json.dumps(plain, separators=(",", ":"), ensure_ascii=False)
