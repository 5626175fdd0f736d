"""The interface of engines."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax

PyTree = Any


class Loop(NamedTuple):
    """The work of one individual, as four pure JAX functions. An engine computes, for each item:

        state = start(shared, item)
        while not done(state):
            state = step(shared, item, state)
        result = finish(state)

    It takes the loop in pieces so that it can hand the lane of a finished item to the next one.
    """

    start: Callable[[PyTree, PyTree], PyTree]
    step: Callable[[PyTree, PyTree, PyTree], PyTree]
    done: Callable[[PyTree], jax.Array]
    finish: Callable[[PyTree], PyTree]


class Signature:
    """The tree structure, shapes and dtypes that a loop was compiled for."""

    def __init__(self, name: str, shapes: PyTree) -> None:
        self._name = name
        self._leaves, self._structure = jax.tree.flatten_with_path(shapes)

    def check(self, tree: PyTree, stacked: bool = False) -> None:
        """Raises a `TypeError` for any other tree. `stacked` ones have one more leading axis."""
        given, structure = jax.tree.flatten(tree)
        if structure != self._structure:
            raise TypeError(f"{self._name} must be a {self._structure}, not a {structure}.")
        types = [jax.typeof(leaf) for leaf in given]
        leading = types[0].shape[:1] if stacked else ()
        for (path, wanted), found in zip(self._leaves, types, strict=True):
            shape = leading + wanted.shape
            if found.shape != shape or found.dtype != wanted.dtype:
                raise TypeError(
                    f"{self._name}{jax.tree_util.keystr(path)} must be "
                    f"{wanted.dtype}{list(shape)}, not {found.dtype}{list(found.shape)}."
                )


class Engine(Protocol):
    """A loop, compiled for the shapes of `shared` and of one item."""

    name: str  # "fused" or "xla"
    lanes: int  # how many items it takes to keep all devices busy

    def __call__(self, shared: PyTree, items: PyTree) -> PyTree:
        """The NumPy results of items that are stacked on a leading axis.

        There may be any number of items up to the number it was compiled for, at a cost in
        proportion. No result depends on the other items, or on threads or devices. An engine may
        keep a copy of `shared`, so never change one in place. Trees of another structure, shape
        or dtype than it was compiled for raise a `TypeError`.
        """
