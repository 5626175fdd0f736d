"""A learner's state, which is any pytree of arrays, as plain arrays and back.

Arrays are saved in the order of the leaves, and labelled with their paths. Either is enough to
put them back, so the fields of a state may be renamed, or reordered, but not both at once.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.tree_util import GetAttrKey, KeyPath, keystr

from jaxevo._internal.errors import require
from jaxevo._internal.trees import PyTree, is_key, keys_as_bits

type _Children = dict[tuple[str, ...], set[str]]  # the names under each node of a tree

_MISFIT = "The checkpoint does not fit this algorithm and population. Was either edited?"


def flatten(state: PyTree) -> dict[str, np.ndarray]:
    """The leaves of a state by path, in their order. A random key is stored as its bits."""
    return {label: np.asarray(keys_as_bits(x)) for label, (_, x) in _labelled(state).items()}


def unflatten(like: PyTree, saved: Mapping[str, np.ndarray]) -> PyTree:
    """A state with the structure of `like`, from what `flatten` gave. A misfit is refused."""
    leaves = _labelled(like)
    labels = list(leaves) if leaves.keys() == saved.keys() else list(saved)
    require(len(labels) == len(leaves), f"{_MISFIT} It has {len(labels)} arrays for {len(leaves)}.")
    old_names, new_names = _children(labels), _children(list(leaves))
    arrays = []
    for label, (expected, (path, leaf)) in zip(labels, leaves.items(), strict=True):
        array: Any = saved[label]
        found, needed = _describe(array), _describe(keys_as_bits(leaf))
        is_same = label == expected or _is_renamed(label, path, old_names, new_names)
        require(
            is_same and found == needed,
            f"{_MISFIT} It has {label} ({found}) in the place of {expected} ({needed}).",
        )
        if is_key(leaf):
            array = jax.random.wrap_key_data(array, impl=jax.random.key_impl(leaf))
        arrays.append(array)
    return jax.tree.unflatten(jax.tree.structure(like), arrays)


def _labelled(state: PyTree) -> dict[str, tuple[KeyPath, Any]]:
    leaves: dict[str, tuple[KeyPath, Any]] = {}
    for path, leaf in jax.tree.leaves_with_path(state):
        label = keystr(path, simple=True, separator=".")
        while label in leaves:  # as for "a.b" beside "a": {"b"}
            label += "'"
        leaves[label] = path, leaf
    return leaves


def _children(labels: Sequence[str]) -> _Children:
    children: _Children = {}
    for names in (tuple(label.split(".")) for label in labels):
        for depth, name in enumerate(names):
            children.setdefault(names[:depth], set()).add(name)
    return children


def _is_renamed(label: str, path: KeyPath, before: _Children, after: _Children) -> bool:
    """Whether a path is the saved one but for new names of fields.

    A name that both states have has moved instead. So may a dict's key, since keys are sorted.
    """
    steps = [(key, name) for key in path for name in keystr((key,), simple=True).split(".")]
    old, new = tuple(label.split(".")), tuple(name for _, name in steps)
    if len(old) != len(new):
        return False
    for depth, (key, name) in enumerate(steps):
        kept = before[old[:depth]] & after.get(new[:depth], set())
        if old[depth] != name and (not isinstance(key, GetAttrKey) or kept & {old[depth], name}):
            return False
    return True


def _describe(array: Any) -> str:
    return f"{jax.dtypes.result_type(array)}{list(np.shape(array))}"
