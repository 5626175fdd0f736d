"""Environments, controllers and algorithms: from their names and keys, and back."""

__lazy_modules__ = ["jaxevo.envs.base", "jaxevo.evolution.evosax"]

import dataclasses
import hashlib
import json
import pkgutil
from collections.abc import Mapping
from typing import Any

from jaxevo._internal.errors import InputError, require, unknown
from jaxevo.config.parsing import Keys, typed
from jaxevo.config.registry import REGISTRY
from jaxevo.envs.base import Environment
from jaxevo.evolution.evosax import algorithm_class

_EVOSAX, _EVOSAX_PATH = "evosax:", "jaxevo.evolution.evosax:"


def _instantiate(kind: str, cls: type, keys: Mapping[str, Any]) -> Any:
    if dataclasses.is_dataclass(cls):
        return typed(cls, keys, f"{kind}.")
    require(not keys, f"{cls.__name__} is not a dataclass, so it takes no {kind}.* keys.")
    return cls()


def _is_known(kind: str, name: str) -> bool:
    return name in REGISTRY[kind] or (kind == "algorithm" and name.startswith(_EVOSAX))


def own_classes(kind: str, section: Mapping[str, Any]) -> list[str]:
    """The import paths of the user's classes in a section: the component's, and its neuron's."""
    name, neuron = str(section.get("name", "")), str(section.get("neuron", ""))
    return [name] * (not _is_known(kind, name)) + [neuron] * (":" in neuron)


def build(kind: str, section: Mapping[str, Any], trust: bool) -> Any:
    """The component that a section describes. An import path is followed only with `trust`."""
    keys = dict(section)
    name = str(keys.pop("name", ""))
    if name not in REGISTRY[kind] and ":" not in name and "." not in name:
        raise unknown(kind, name, [*REGISTRY[kind], *[f"{_EVOSAX}NAME"] * (kind == "algorithm")])
    for path in own_classes(kind, section):
        require(
            trust,
            f"This run's {kind} {'is' if path == name else 'uses'} {path!r}, and importing it "
            "would run that code. If you trust it, say trust=true (in Python: trust=True, or pass "
            f"the {kind} itself as {kind}=...).",
        )
    if name in REGISTRY[kind]:
        return _instantiate(kind, pkgutil.resolve_name(REGISTRY[kind][name]), keys)
    if _is_known(kind, name):
        return _instantiate(kind, algorithm_class(name.removeprefix(_EVOSAX)), keys)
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
    if path.startswith(_EVOSAX_PATH):
        path = _EVOSAX + path.removeprefix(_EVOSAX_PATH)
    return {"name": names.get(path, path)} | _keys_of(kind, component)


def differences(kind: str, component: Any, section: Mapping[str, Any]) -> list[str]:
    """How a component's keys differ from a saved section, in words. Its class may have moved.

    A key that the class has gained since must have its default.
    """
    given, saved = _keys_of(kind, component), {k: v for k, v in section.items() if k != "name"}
    for field in dataclasses.fields(component) if given else ():
        default = field.default_factory() if callable(field.default_factory) else field.default
        if field.name in given.keys() - saved.keys() and default is not dataclasses.MISSING:
            saved[field.name] = json.loads(json.dumps(default))
    return [
        f"{kind}.{key} is {given.get(key, 'missing')} and was {saved.get(key, 'missing')}"
        for key in given | saved
        if given.get(key, dataclasses.MISSING) != saved.get(key, dataclasses.MISSING)
    ]


def reread[Env: "Environment"](env: Env) -> Env:
    """The environment, or a copy that has yet to read its external content, if it has any."""
    is_stale = dataclasses.is_dataclass(env) and content_sha256(env)
    return dataclasses.replace(env) if is_stale else env  # type: ignore[type-var]


def content_sha256(env: "Environment") -> dict[str, str]:
    """A digest of each item of an environment's external content."""
    content = getattr(env, "external_content", {})
    return {name: hashlib.sha256(data).hexdigest() for name, data in content.items()}


def changed_content(env: "Environment", saved_sha256: Mapping[str, str]) -> list[str]:
    """The names of the external content that is no longer what a run recorded."""
    return [n for n, digest in content_sha256(env).items() if saved_sha256.get(n, digest) != digest]


def change(kind: str, component: Any, changes: Mapping[str, Any]) -> Any:
    """A copy of the component with some of its keys changed, and checked."""
    if not changes:
        return component
    return _instantiate(kind, type(component), _keys_of(kind, component) | dict(changes))
