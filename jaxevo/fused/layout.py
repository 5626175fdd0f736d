"""Packs a pytree into one row of 32-bit words, so that every kernel has the same signature."""

import itertools

import jax
import numpy as np

from jaxevo._internal.trees import PyTree
from jaxevo.fused import arrays
from jaxevo.fused.code import BOOL, KEY, UINT
from jaxevo.fused.memory import KeyPairs, Memory


class Layout:
    """Where each leaf lies in the row. Leaves start at multiples of `align` words."""

    def __init__(self, shapes: PyTree, align: int = 1) -> None:
        self._leaves, self._structure = jax.tree.flatten(shapes)
        self._keys = [arrays.element_type(leaf.dtype) == KEY for leaf in self._leaves]
        self._leaves = [
            jax.ShapeDtypeStruct((*leaf.shape, 2), UINT) if key else leaf
            for leaf, key in zip(self._leaves, self._keys, strict=True)
        ]
        sizes = (-(-leaf.size // align) * align for leaf in self._leaves)
        *self._starts, self.words = itertools.accumulate(sizes, initial=0)

    def views(self, memory: Memory) -> list[arrays.View]:
        """The leaves, for a kernel that finds the row at the start of this memory."""
        return [
            arrays.View(KeyPairs(memory), KEY, view.offsets[..., 0]) if key else view
            for leaf, start, key in zip(self._leaves, self._starts, self._keys, strict=True)
            for view in [arrays.view(memory, leaf.dtype, leaf.shape, start)]
        ]

    def pack(self, tree: PyTree, leading: tuple[int, ...] = (), padding: int = 0) -> np.ndarray:
        """The rows of a tree whose leaves have these leading axes."""
        rows = np.zeros((*leading, self.words + padding), UINT)
        pairs = zip(jax.tree.leaves(tree), self._keys, strict=True)
        given = [jax.random.key_data(x) if key else x for x, key in pairs]
        for array, leaf, start in zip(given, self._leaves, self._starts, strict=True):
            words = rows[..., start : start + leaf.size]
            words = words if leaf.dtype == BOOL else words.view(leaf.dtype)
            words[...] = np.asarray(array).reshape(words.shape)
        return rows

    def unpack(self, rows: np.ndarray) -> PyTree:
        """The tree that these rows hold, stacked."""
        leaves = []
        for leaf, start in zip(self._leaves, self._starts, strict=True):
            words = rows[:, start : start + leaf.size].reshape(len(rows), *leaf.shape)
            leaves.append(words != 0 if leaf.dtype == BOOL else words.copy().view(leaf.dtype))
        pairs = zip(leaves, self._keys, strict=True)
        return self._structure.unflatten(
            jax.random.wrap_key_data(x, impl="threefry2x32") if key else x for x, key in pairs
        )
