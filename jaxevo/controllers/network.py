"""The wiring that spiking and sigmoid networks share."""

import math
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.errors import require, unknown
from jaxevo._internal.ranges import (
    NonNegative,
    Positive,
    Range,
    require_among,
    require_within,
)
from jaxevo.controllers import coding
from jaxevo.controllers.base import Controller, WeightMatrix
from jaxevo.spaces import Spaces, bounds

MAX_HIDDEN_LAYERS = 8
MAX_LAYER_SIZE = 1024


class Layer(NamedTuple):
    """The weights into one layer. Connections that it lacks are `None`."""

    from_inputs: jax.Array | None  # [size, inputs]
    from_below: jax.Array | None  # [size, size of the layer below]
    from_itself: jax.Array | None  # [size, size]
    bias: jax.Array | None  # [size]


def weigh(weights: jax.Array | None, values: jax.Array | None) -> jax.Array | float:
    """`weights @ values`, or zero where there is no connection."""
    if weights is None or values is None:
        return 0.0
    # A matrix product may round differently for each batch size, and uses TF32 on a GPU.
    return (weights * values[None, :]).sum(axis=1)


@dataclass(frozen=True)
class Network[Weights, Memory](Controller[Weights, Memory]):
    """Fully connected layers between any vector observation and any action.

    Attributes:
        hidden: The size of each hidden layer.
        recurrent: Each hidden layer also feeds itself; with none, the output layer does.
        skip: The inputs also feed the output layer directly.
        bias: Each neuron has a bias.
        centred: Inputs span [-1, 1] and not [0, 1].
        normalise: A channel's usual range is its mean in training, give or take 3 standard
            deviations.
        clip_inputs: An observation outside its channel's usual range counts as the nearest end.
        root_inputs: Channels whose names begin with one of these, such as ray, enter by their
            square root, which leaves more of an input's range to small values.
        action_scale: Factors on the outputs of named actions, as in {steer: 0.5, pedal: 2}.
        init_scale: Weights start uniform within plus and minus this.
    """

    hidden: tuple[Annotated[int, Range(1, MAX_LAYER_SIZE)], ...] = ()
    recurrent: bool = False
    skip: bool = False
    bias: bool = False
    centred: bool = False
    clip_inputs: bool = True
    root_inputs: tuple[str, ...] = ()
    action_scale: dict[str, Positive] = field(default_factory=dict, hash=False)
    init_scale: NonNegative = 1.0
    normalise: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("The length of controller.hidden", len(self.hidden), 0, MAX_HIDDEN_LAYERS)

    @property
    def normalises_observations(self) -> bool:
        return self.normalise

    def sizes(self, spaces: Spaces) -> tuple[int, ...]:
        """How many neurons each layer has, the output layer last."""
        return (*self.hidden, coding.output_count(spaces))

    def random_layers(self, spaces: Spaces, key: jax.Array) -> tuple[Layer, ...]:
        """The weights of all layers, at random."""
        self._check(spaces)
        sizes = self.sizes(spaces)
        layers = []
        for index, size in enumerate(sizes):
            is_first, is_last = index == 0, index == len(sizes) - 1
            shapes = (
                (size, len(spaces.observations)) if is_first or (is_last and self.skip) else None,
                None if is_first else (size, sizes[index - 1]),
                (size, size) if self.recurrent and (is_first or not is_last) else None,
                (size,) if self.bias else None,
            )
            keys = jax.random.split(jax.random.fold_in(key, index), len(shapes))
            layers.append(Layer(*map(self._draw, keys, shapes)))
        return tuple(layers)

    def encode(self, spaces: Spaces, observation: jax.Array) -> jax.Array:
        """The observation, scaled."""
        return coding.encode(
            spaces,
            observation,
            centred=self.centred,
            clip=self.clip_inputs,
            rooted=self.root_inputs,
        )

    def output_names(self, spaces: Spaces) -> list[str]:
        return coding.output_names(spaces)

    def weight_matrix(self, spaces: Spaces, weights: Weights, memory: Memory) -> WeightMatrix:
        """From the inputs to the first layer."""
        first, *_ = jax.tree.leaves(weights, lambda node: isinstance(node, Layer))
        inputs = [channel.name for channel in spaces.observations]
        outputs = [] if self.hidden else self.output_names(spaces)
        return WeightMatrix(first.from_inputs, inputs, outputs)

    def _check(self, spaces: Spaces) -> None:
        require(spaces.image is None, "This network takes a vector of features, not an image.")
        low, high = bounds(spaces.observations)
        require(
            all(0 < span < math.inf for span in high - low),
            "A network scales its inputs, so each observation channel needs a finite low < high.",
        )
        inputs = [channel.name for channel in spaces.observations]
        for start in self.root_inputs:
            if not any(name.startswith(start) for name in inputs):
                raise unknown("channel in controller.root_inputs", start, inputs)
        require(
            not (spaces.discrete and self.action_scale),
            "controller.action_scale needs continuous actions.",
        )
        actions = [channel.name for channel in spaces.actions]
        for name in self.action_scale:
            require_among("action in controller.action_scale", name, actions)

    def _draw(self, key: jax.Array, shape: tuple[int, ...] | None) -> jax.Array | None:
        if shape is None:
            return None
        return jax.random.uniform(key, shape, jnp.float32, -self.init_scale, self.init_scale)
