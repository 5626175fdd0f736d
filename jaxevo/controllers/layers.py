"""The weights of a stack of layers, and ways to go through all their connections.

A group is a set of neurons that connections leave or reach: 0 is the inputs, 1 the first layer.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np


class Layer(NamedTuple):
    """The weights into one layer. Connections that it lacks are `None`."""

    from_inputs: jax.Array | None  # [size, inputs]
    from_below: jax.Array | None  # [size, size of the layer below]
    from_itself: jax.Array | None  # [size, size]
    bias: jax.Array | None = None  # [size]
    rule: jax.Array | None = None  # [4, size] the coefficients of each neuron's plasticity


Layers = tuple[Layer, ...]


def weigh(weights: jax.Array | None, values: jax.Array | None) -> jax.Array | float:
    """`weights @ values`, or zero where there is no connection."""
    if weights is None or values is None:
        return 0.0
    # A matrix product may round differently for each batch size, and uses TF32 on a GPU.
    return (weights * values[None, :]).sum(axis=1)


def _sources(target: int) -> dict[str, int]:
    return {"from_inputs": 0, "from_below": target - 1, "from_itself": target}


def connections(layers: Layers) -> Iterator[tuple[int, int, jax.Array]]:
    """Each matrix, after the groups that are its source and its target."""
    for target, layer in enumerate(layers, 1):
        for name, source in _sources(target).items():
            if (matrix := getattr(layer, name)) is not None:
                yield source, target, matrix


def rewire(layers: Layers, change: Callable[[int, int, jax.Array], jax.Array]) -> Layers:
    """The layers with `change(source, target, matrix)` in the place of each matrix."""
    return tuple(
        layer._replace(
            **{
                name: change(source, target, matrix)
                for name, source in _sources(target).items()
                if (matrix := getattr(layer, name)) is not None
            }
        )
        for target, layer in enumerate(layers, 1)
    )


def adjacency(layers: Layers) -> jax.Array:
    """All weights as one matrix [neurons, inputs + neurons], with zeros for no connection."""
    matrices = {(source, target): matrix for source, target, matrix in connections(layers)}
    sizes = {target: len(matrix) for (_, target), matrix in matrices.items()}
    widths = {0: matrices[0, 1].shape[1], **sizes}
    return jnp.block(
        [
            [
                matrices.get((source, target), np.zeros((size, width), np.float32))
                for source, width in widths.items()
            ]
            for target, size in sizes.items()
        ]
    )
