"""A multilayer perceptron: Yee and Teo's 8-6-4 benchmark, and Li's genetic MLP."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import jax
import jax.numpy as jnp

from jaxevo._internal.ranges import (
    Range,
    require_among,
)
from jaxevo.controllers import coding
from jaxevo.controllers.network import MAX_LAYER_SIZE, Layer, Network, weigh
from jaxevo.spaces import Spaces

ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "sigmoid": jax.lax.logistic,
    "tanh": jnp.tanh,
    "softsign": lambda x: x / (1 + jnp.abs(x)),
    "relu": lambda x: jnp.maximum(x, 0.0),
    "linear": lambda x: x,
}

Layers = tuple[Layer, ...]
Activity = tuple[jax.Array | None, ...]  # of each recurrent layer, one tick ago


@dataclass(frozen=True)
class Sigmoid(Network[Layers, Activity]):
    """A multilayer perceptron, whose neurons pass on numbers and not spikes.

    It takes the keys of `Network` too. The defaults are Yee and Teo's benchmark network.

    Attributes:
        activation: Of the hidden layers: sigmoid, tanh, softsign, relu or linear.
        output: The activation of the output layer. Actions are clipped to their ranges anyway.

    Example:
        >>> from jaxevo import Channel
        >>> spaces = Spaces((Channel("light", 0, 1),), (Channel("steer", -1, 1),))
        >>> network = Sigmoid(hidden=(3,), activation="tanh")
        >>> weights = network.init(spaces, jax.random.key(0))
        >>> memory = network.reset(spaces, weights, 0)
        >>> memory, action = network.act(spaces, weights, memory, jnp.ones(1))
        >>> action.shape
        (1,)
    """

    hidden: tuple[Annotated[int, Range(1, MAX_LAYER_SIZE)], ...] = (6,)
    bias: bool = True
    activation: str = "sigmoid"
    output: str = "sigmoid"

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in (self.activation, self.output):
            require_among("activation", name, ACTIVATIONS)

    def init(self, spaces: Spaces, key: jax.Array) -> Layers:
        return self.random_layers(spaces, key)

    def reset(self, spaces: Spaces, weights: Layers, seed: jax.Array) -> Activity:
        return tuple(
            None if layer.from_itself is None else jnp.zeros(size, jnp.float32)
            for layer, size in zip(weights, self.sizes(spaces), strict=True)
        )

    def act(
        self, spaces: Spaces, weights: Layers, memory: Activity, observation: jax.Array
    ) -> tuple[Activity, jax.Array]:
        inputs = activity = self.encode(spaces, observation)
        activations = [self.activation] * len(self.hidden) + [self.output]
        remembered = []
        for layer, before, activation in zip(weights, memory, activations, strict=True):
            total = (
                weigh(layer.from_inputs, inputs)
                + weigh(layer.from_below, activity)
                + weigh(layer.from_itself, before)
                + (0.0 if layer.bias is None else layer.bias)
            )
            activity = ACTIVATIONS[activation](jnp.asarray(total))
            remembered.append(None if before is None else activity)
        return tuple(remembered), coding.decode(spaces, activity, self.action_scale)
