"""The interface of engines."""

from typing import Protocol

from jaxevo._internal.trees import PyTree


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
