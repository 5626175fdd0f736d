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
Product = Callable[[jax.Array, jax.Array], jax.Array]


def summed_product(weights: jax.Array, values: jax.Array) -> jax.Array:
    """A matrix product may round differently for each batch size, and uses TF32 on a GPU."""
    return (weights * values[None, :]).sum(axis=1)


def weigh(
    weights: jax.Array | None, values: jax.Array | None, product: Product = summed_product
) -> jax.Array | float:
    """`weights @ values`, or zero where there is no connection."""
    return 0.0 if weights is None or values is None else product(weights, values)


def _matrices(layer: Layer, target: int) -> Iterator[tuple[str, int, jax.Array]]:
    """Each matrix that a layer has, after its name and the group that is its source."""
    for name, source in {"from_inputs": 0, "from_below": target - 1, "from_itself": target}.items():
        if (matrix := getattr(layer, name)) is not None:
            yield name, source, matrix


def connections(layers: Layers) -> Iterator[tuple[int, int, jax.Array]]:
    """Each matrix, after the groups that are its source and its target."""
    for target, layer in enumerate(layers, 1):
        for _, source, matrix in _matrices(layer, target):
            yield source, target, matrix


def rewire(layers: Layers, change: Callable[[int, int, jax.Array], jax.Array]) -> Layers:
    """The layers with `change(source, target, matrix)` in the place of each matrix."""
    rewired = []
    for target, layer in enumerate(layers, 1):
        changed = {name: change(source, target, x) for name, source, x in _matrices(layer, target)}
        rewired.append(layer._replace(**changed))
    return tuple(rewired)


def adjacency(layers: Layers) -> jax.Array:
    """All weights as one matrix [neurons, inputs + neurons], with zeros for no connection."""
    matrices = {(source, target): matrix for source, target, matrix in connections(layers)}
    sizes = {0: matrices[0, 1].shape[1]} | {target: len(x) for (_, target), x in matrices.items()}

    def block(source: int, target: int) -> jax.Array | np.ndarray:
        return matrices.get((source, target), np.zeros((sizes[target], sizes[source]), np.float32))

    return jnp.block([[block(source, target) for source in sizes] for target in sizes if target])
