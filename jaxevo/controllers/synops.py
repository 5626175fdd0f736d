"""Counts effective synaptic operations, as in Yik et al., "NeuroBench" (2025).

One operation is a weight that is not zero meeting a spike, or a value that is not zero. Biases
and the neurons' own dynamics do not count. See https://arxiv.org/abs/2304.04640.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxevo.controllers.layers import Layers, connections

_ROUNDING = 5e-7  # centring leaves less of a zero, and how much depends on the chip


def active_inputs(inputs: jax.Array) -> jax.Array:
    """Which inputs are further from zero than rounding would put them."""
    return jnp.abs(inputs) > _ROUNDING


class Counter(NamedTuple):
    """The operations of an episode so far.

    Attributes:
        fan_out: For the inputs and then each layer, how many weights leave each of its neurons.
            It is `None` for a layer that no one hears.
        total: The operations.
        ticks: The ticks that they took.
    """

    fan_out: tuple[jax.Array | None, ...]
    total: jax.Array
    ticks: jax.Array

    @classmethod
    def start(cls, layers: Layers) -> "Counter":
        """Counts the weights once, so that a tick has only its neurons to go through."""
        fan_out: dict[int, jax.Array] = {}
        for source, _, matrix in connections(layers):
            fan_out[source] = fan_out.get(source, 0) + (matrix != 0).sum(axis=0, dtype=jnp.int32)
        groups = range(len(layers) + 1)
        return cls(tuple(map(fan_out.get, groups)), jnp.float32(0), jnp.int32(0))

    def add_tick(self, events: Sequence[jax.Array]) -> "Counter":
        """Adds a tick, given for each group its neurons' counts of spikes, or who was active."""
        operations = sum(
            jnp.where(sent, fan_out, 0).sum() if sent.dtype == bool else (sent * fan_out).sum()
            for sent, fan_out in zip(events, self.fan_out, strict=True)
            if fan_out is not None
        )
        return Counter(self.fan_out, self.total + operations, self.ticks + 1)

    @property
    def per_tick(self) -> jax.Array:
        """The mean, which is the measure `synops`."""
        return self.total / jnp.maximum(self.ticks, 1)
