"""A convolutional Q-network with the dueling head of Wang et al. (2016)."""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.errors import InputError, require
from jaxevo._internal.ranges import Range, require_within
from jaxevo.controllers.base import Controller
from jaxevo.spaces import Spaces

MAX_FRAMES, MAX_LAYERS, MAX_WIDTH, MAX_WEIGHTS = 16, 8, 4096, 50_000_000

_Width = Annotated[int, Range(1, MAX_WIDTH)]


class Layer(NamedTuple):
    """An affine map of the last axis."""

    matrix: jax.Array
    bias: jax.Array

    def __call__(self, inputs: jax.Array) -> jax.Array:
        rows = inputs.reshape(-1, inputs.shape[-1])
        return (rows @ self.matrix + self.bias[None]).reshape(*inputs.shape[:-1], -1)


Weights = tuple[Layer, ...]  # the convolutions, the dense layers and the head


class Memory(NamedTuple):
    """The last views, newest first."""

    views: jax.Array
    empty: jax.Array  # until an episode's first view


@dataclass(frozen=True)
class CNN(Controller[Weights, Memory]):
    """A convolutional Q-network: takes the action of the highest value, given recent images.

    Attributes:
        shrink: A view is the image averaged over squares of this many pixels a side.
        frames: How many views the network sees at once, one from each step; up to 16.
        kernels: The side of each convolution's kernel, which is also its stride.
        filters: The channels that each convolution makes, up to 4096.
        hidden: The sizes of the dense layers, up to 4096.

    Example:
        >>> from jaxevo import Channel
        >>> actions = (Channel("left"), Channel("right"))
        >>> spaces = Spaces((), actions, discrete=True, image=(96, 96, 3))
        >>> CNN(shrink=4).view_shape(spaces)
        (24, 24, 3)

    References:
        Wang et al., "Dueling Network Architectures for Deep Reinforcement Learning",
        https://arxiv.org/abs/1511.06581
    """

    shrink: _Width = 4
    frames: Annotated[int, Range(1, MAX_FRAMES)] = 1
    kernels: tuple[_Width, ...] = (3, 2)
    filters: tuple[_Width, ...] = (16, 32)
    hidden: tuple[_Width, ...] = (128, 128)

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("kernels", "filters", "hidden"):
            require_within(
                f"The length of controller.{key}", len(getattr(self, key)), 1, MAX_LAYERS
            )
        require(len(self.kernels) == len(self.filters), "Give as many kernels as filters.")

    def view_shape(self, spaces: Spaces) -> tuple[int, int, int]:
        """Rows, columns and channels. Raises `InputError` if the spaces do not suit a CNN."""
        if spaces.image is None or len(spaces.image) != 3 or not spaces.discrete:
            raise InputError(
                "A cnn needs images and discrete actions, as from "
                "env.observation=pixels env.actions=combined."
            )
        rows, columns, channels = spaces.image
        stride = self.shrink * math.prod(self.kernels)
        require(
            rows % stride == columns % stride == 0,
            f"shrink times the kernels is {stride}, which must divide {rows} and {columns}.",
        )
        return rows // self.shrink, columns // self.shrink, channels

    def init(self, spaces: Spaces, key: jax.Array) -> Weights:
        rows, columns, channels = self.view_shape(spaces)
        depths = [self.frames * channels, *self.filters]
        shapes = [(k * k * depths[i], depths[i + 1]) for i, k in enumerate(self.kernels)]
        features = rows * columns // math.prod(self.kernels) ** 2 * depths[-1]
        shapes += itertools.pairwise([features, *self.hidden, 1 + len(spaces.actions)])
        require_within("A cnn's size", sum(map(math.prod, shapes)), 1, MAX_WEIGHTS)
        gains = [2.0] * (len(shapes) - 1) + [1e-3]  # so that all actions start out alike
        keys = jax.random.split(key, len(shapes))
        return tuple(
            Layer(math.sqrt(gain / shape[0]) * jax.random.normal(key, shape), jnp.zeros(shape[1]))
            for shape, gain, key in zip(shapes, gains, keys, strict=True)
        )

    def view(self, image: jax.Array) -> jax.Array:
        """The shrunken image, still as uint8."""
        lines = (image[i :: self.shrink].astype(jnp.float32) for i in range(self.shrink))
        rows = functools.reduce(jnp.add, lines)
        squares = rows.reshape(len(rows), -1, self.shrink, image.shape[-1]).sum(2)
        return jnp.round(squares / self.shrink**2).astype(jnp.uint8)

    def remember(self, views: jax.Array, image: jax.Array, first: jax.Array) -> jax.Array:
        """The last views, newest first. An episode's first view stands in for those before it."""
        newest = self.view(image)[None]
        return jnp.where(first, newest, jnp.concatenate([newest, views[:-1]]))

    def values(self, weights: Weights, views: jax.Array) -> jax.Array:
        """Q[batch, actions], from views [batch, frames, rows, columns, channels]."""
        x = views.astype(jnp.float32) / 64 - 2
        for kernel, layer in zip(self.kernels, weights, strict=False):
            x = jax.nn.relu(convolve(layer, x, kernel))[:, None]
        x = x.reshape(len(x), -1)
        for layer in weights[len(self.kernels) : -1]:
            x = jax.nn.relu(jax.nn.standardize(layer(x)))
        value, advantages = jnp.split(weights[-1](x), [1], axis=1)
        return value + advantages - advantages.mean(1, keepdims=True)

    def reset(self, spaces: Spaces, weights: Weights, seed: jax.Array) -> Memory:
        views = jnp.zeros((self.frames, *self.view_shape(spaces)), jnp.uint8)
        return Memory(views, jnp.bool_(True))

    def act(
        self, spaces: Spaces, weights: Weights, memory: Memory, observation: jax.Array
    ) -> tuple[Memory, jax.Array]:
        views = self.remember(memory.views, observation, memory.empty)
        action = self.values(weights, views[None]).argmax().astype(jnp.int32)
        return Memory(views, jnp.bool_(False)), action


def convolve(layer: Layer, x: jax.Array, side: int) -> jax.Array:
    """[batch, rows, columns, filters], from [batch, frames, rows, columns, channels].

    The patches do not overlap, so this is one matrix product.
    """
    batch, frames, rows, columns, _ = x.shape
    x = x.reshape(batch, frames, rows // side, side, columns // side, -1)
    return layer(x.transpose(0, 2, 4, 1, 3, 5).reshape(batch, rows // side, columns // side, -1))
