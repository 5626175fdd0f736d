"""Pytrees of arrays: their shapes, and checks against them."""

from typing import Any

import jax
import numpy as np

PyTree = Any


def count_items(items: PyTree) -> int:
    """The size of the leading axis."""
    return int(np.shape(jax.tree.leaves(items)[0])[0])


def shapes(tree: PyTree, leading: tuple[int, ...] = (), drop: int = 0) -> PyTree:
    """Shapes and JAX's dtypes of the leaves, with `leading` in place of the first `drop` axes."""
    return jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(leading + x.shape[drop:], x.dtype),
        jax.eval_shape(lambda x: x, tree),
    )


def is_key(leaf: Any) -> bool:
    """Whether a leaf is a typed random key."""
    return jax.dtypes.issubdtype(getattr(leaf, "dtype", int), jax.dtypes.prng_key)


def keys_as_bits(tree: PyTree) -> PyTree:
    """The tree with the bits of its random keys in their place, since NumPy cannot hold a key."""
    return jax.tree.map(lambda x: jax.random.key_data(x) if is_key(x) else x, tree)


def _is_plain(leaf: Any) -> bool:
    """Whether it is an array whose type JAX takes as it is. Asking JAX costs a quick task dear."""
    return isinstance(leaf, np.ndarray) and leaf.dtype.itemsize <= 4 and leaf.dtype.kind in "biuf"


class Signature:
    """The tree structure, shapes and dtypes that a loop was compiled for."""

    def __init__(self, name: str, shapes: PyTree) -> None:
        self._name = name
        self._leaves, self._structure = jax.tree.flatten_with_path(shapes)

    def check(self, tree: PyTree, stacked: bool = False) -> None:
        """Raises a `TypeError` for any other tree. `stacked` ones have one more leading axis."""
        given, structure = jax.tree.flatten(tree)
        if structure != self._structure:  # type: ignore[operator]
            raise TypeError(f"{self._name} must be a {self._structure}, not a {structure}.")
        types = [leaf if _is_plain(leaf) else jax.typeof(leaf) for leaf in given]
        leading = types[0].shape[:1] if stacked else ()
        for (path, wanted), found in zip(self._leaves, types, strict=True):
            shape = leading + wanted.shape
            if found.shape != shape or found.dtype != wanted.dtype:
                raise TypeError(
                    f"{self._name}{jax.tree_util.keystr(path)} must be "
                    f"{wanted.dtype}{list(shape)}, not {found.dtype}{list(found.shape)}."
                )


def write_rows[T](tables: T, rows: Any, new: T) -> T:
    """The tree of NumPy arrays, with some rows of each replaced in place."""
    for table, values in zip(jax.tree.leaves(tables), jax.tree.leaves(new), strict=True):
        table[rows] = values
    return tables
