"""Environments, controllers and algorithms: from their names and keys, and back."""

import dataclasses
import json
import pkgutil
from collections.abc import Mapping
from typing import Any

from jaxevo.errors import InputError, require, unknown
from jaxevo.keys import Keys, typed
from jaxevo.registry import REGISTRY


def _instantiate(kind: str, cls: type, keys: Mapping[str, Any]) -> Any:
    if dataclasses.is_dataclass(cls):
        return typed(cls, keys, f"{kind}.")
    require(not keys, f"{cls.__name__} is not a dataclass, so it takes no {kind}.* keys.")
    return cls()


def build(kind: str, section: Mapping[str, Any], trust: bool) -> Any:
    """The component that a section describes. An import path is followed only with `trust`."""
    keys = dict(section)
    name = str(keys.pop("name", ""))
    if name in REGISTRY[kind]:
        return _instantiate(kind, pkgutil.resolve_name(REGISTRY[kind][name]), keys)
    if ":" not in name and "." not in name:
        raise unknown(kind, name, REGISTRY[kind])
    require(
        trust,
        f"This run's {kind} is {name!r}, and importing it would run that code. If you trust it, "
        f"say trust=true (in Python: trust=True, or pass the {kind} itself as {kind}=...).",
    )
    try:
        cls = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the {kind} {name!r}: {error}") from None
    require(isinstance(cls, type), f"The {kind} {name!r} is not a class.")
    return _instantiate(kind, cls, keys)


def _keys_of(kind: str, component: Any) -> Keys:
    fields = dataclasses.fields(component) if dataclasses.is_dataclass(component) else ()
    require(
        fields or dataclasses.is_dataclass(component) or not vars(component),
        f"Make {type(component).__name__} a dataclass, so that a run can save its settings.",
    )
    keys = {field.name: getattr(component, field.name) for field in fields if field.init}
    require("name" not in keys, f"{kind}.name is taken: give that field another name.")
    try:
        return json.loads(json.dumps(keys))
    except TypeError as error:
        raise InputError(f"The {kind}'s fields must be numbers, text or lists: {error}") from None


def describe(kind: str, component: Any) -> Keys:
    """The section from which `build` makes an equal component."""
    path = f"{type(component).__module__}:{type(component).__qualname__}"
    names = {path: name for name, path in REGISTRY[kind].items()}
    return {"name": names.get(path, path)} | _keys_of(kind, component)


def change(kind: str, component: Any, changes: Mapping[str, Any]) -> Any:
    """A copy of the component with some of its keys changed, and checked."""
    if not changes:
        return component
    return _instantiate(kind, type(component), _keys_of(kind, component) | dict(changes))
