"""The network that foretells the rewards still to come.

Its unit follows the rewards' size, so that one learning rate suits any fitness. A unit that
followed its own forecasts would feed on their errors.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

Weights = list[tuple[jax.Array, jax.Array]]

_SLOWEST_SHARE = 0.02  # of the level and the unit that a generation renews
_UNIT_SHARE, _SMALLEST_UNIT = 0.2, 1e-9


class Critic(NamedTuple):
    """A value is `level` + `unit` x the network's output."""

    weights: Weights
    level: jax.Array
    unit: jax.Array

    @classmethod
    def start(cls, key: jax.Array, inputs: int, hidden: Sequence[int]) -> "Critic":
        """One that foretells nothing yet."""
        shapes = list(itertools.pairwise([inputs, *hidden, 1]))
        draws = [jax.nn.initializers.he_normal()] * len(hidden) + [jax.nn.initializers.zeros]
        weights = [
            (draw(jax.random.fold_in(key, number), shape, jnp.float32), jnp.zeros(shape[1]))
            for number, (draw, shape) in enumerate(zip(draws, shapes, strict=True))
        ]
        return cls(weights, jnp.float32(0), jnp.float32(1))

    def values(self, inputs: jax.Array) -> jax.Array:
        """[steps] for inputs [steps, channels]."""
        for matrix, bias in self.weights[:-1]:
            inputs = jax.nn.relu(inputs @ matrix + bias[None])
        matrix, bias = self.weights[-1]
        return self.level + self.unit * (inputs @ matrix + bias[None])[:, 0]

    def rescaled(self, rewards: jax.Array, discount: float, generation: jax.Array) -> "Critic":
        """With a level and a unit nearer to what these rewards would add up to."""
        share = jnp.maximum(1 / (generation + 1), _SLOWEST_SHARE)
        level = rewards.mean() / (1 - discount)
        unit = _UNIT_SHARE * jnp.abs(rewards).mean() / (1 - discount)
        return self._replace(
            level=self.level + share * (level - self.level),
            unit=jnp.maximum(self.unit + share * (unit - self.unit), _SMALLEST_UNIT),
        )
