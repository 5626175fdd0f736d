"""Packs a pytree into one row of 32-bit words, so that every kernel has the same signature."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.trees import PyTree
from jaxevo.fused import arrays
from jaxevo.fused.arrays import is_key
from jaxevo.fused.code import UINT
from jaxevo.fused.memory import Columns, Pairs, Table


def _words(leaf: jax.ShapeDtypeStruct) -> int:
    """A key or a number of 64 bits takes two words, and any other number one."""
    return leaf.size * (2 if arrays.element_type(leaf.dtype).itemsize == 8 else 1)


def _from_words(words: Any, leaf: jax.ShapeDtypeStruct) -> Any:
    """A stacked leaf, from an array of NumPy's or of JAX's."""
    shape = (len(words), *leaf.shape)
    if is_key(leaf.dtype):
        return jax.random.wrap_key_data(words.reshape(*shape, 2), impl="threefry2x32")
    narrow = leaf.dtype.itemsize < 4
    return (words.astype(leaf.dtype) if narrow else words.copy().view(leaf.dtype)).reshape(shape)


class Layout:
    """Where each leaf lies in the row. Leaves start at multiples of `align` words."""

    def __init__(self, shapes: PyTree, align: int = 1) -> None:
        leaves, self._structure = jax.tree.flatten(shapes)
        sizes = (-(-_words(leaf) // align) * align for leaf in leaves)
        *self._starts, self.words = itertools.accumulate(sizes, initial=0)
        self._places = [
            (leaf, slice(start, start + _words(leaf)))
            for leaf, start in zip(leaves, self._starts, strict=True)
        ]

    def views(self, memory: Table | Columns) -> list[arrays.View]:
        """The leaves, for a kernel that finds the row at the start of this memory."""
        return [
            arrays.view(memory, leaf.dtype, leaf.shape, place.start)
            if _words(leaf) == leaf.size
            else arrays.view(
                Pairs(memory, place.start), arrays.element_type(leaf.dtype), leaf.shape
            )
            for leaf, place in self._places
        ]

    def pack(self, tree: PyTree, leading: tuple[int, ...] = (), padding: int = 0) -> np.ndarray:
        """The rows of a tree whose leaves have these leading axes."""
        rows = np.zeros((*leading, self.words + padding), UINT)
        for array, (leaf, place) in zip(jax.tree.leaves(tree), self._places, strict=True):
            words = rows[..., place]
            if is_key(leaf.dtype):
                array = jax.random.key_data(array)
            elif leaf.dtype.itemsize >= 4:
                words = words.view(leaf.dtype)
            words[...] = np.asarray(array).reshape(words.shape)
        return rows

    def pack_in_jax(
        self, tree: PyTree, leading: tuple[int, ...] = (), padding: int = 0
    ) -> jax.Array:
        """The same as `pack`, inside `jit`."""
        parts, ends = [], [*self._starts, self.words][1:]
        for x, (leaf, place), end in zip(jax.tree.leaves(tree), self._places, ends, strict=True):
            x = jax.random.key_data(x) if is_key(leaf.dtype) else x
            x = x.astype(UINT) if x.dtype.itemsize < 4 else jax.lax.bitcast_convert_type(x, UINT)
            gap = jnp.zeros((*leading, end - place.stop), UINT)
            parts += [x.reshape(*leading, _words(leaf)), gap]
        return jnp.concatenate([*parts, jnp.zeros((*leading, padding), UINT)], axis=-1)

    def unpack(self, rows: np.ndarray | jax.Array) -> PyTree:
        """The tree that these rows hold, stacked."""
        leaves = (_from_words(rows[:, place], leaf) for leaf, place in self._places)
        return jax.tree.unflatten(self._structure, leaves)
