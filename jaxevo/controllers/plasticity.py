"""Rules by which weights change during an episode. Each neuron has four coefficients as genes.

A rule proposes a change for each weight once a tick. Activities are in units of a full input.

References:
    Soltoggio et al., "Evolutionary Advantages of Neuromodulated Plasticity in Dynamic,
    Reward-based Scenarios" (2008), for the Hebbian rule and its modulation. Kempter, Gerstner and
    van Hemmen, "Hebbian learning and spiking neurons", https://doi.org/10.1103/PhysRevE.59.4498,
    for the terms of STDP.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxevo.controllers.layers import Layers, connections, rewire

COEFFICIENTS = 4

Matrices = dict[tuple[int, int], jax.Array]
"""A matrix for each pair of groups (source, target) that is connected."""


def unchanged(layers: Layers) -> Matrices:
    """A change of zero for every weight."""
    return {(source, target): jnp.zeros_like(x) for source, target, x in connections(layers)}


def changed(layers: Layers, changes: Matrices) -> Layers:
    """The inherited weights plus their changes. A connection that is absent stays so."""
    return rewire(
        layers, lambda source, target, x: jnp.where(x != 0, x + changes[source, target], 0.0)
    )


def _coefficients(layers: Layers, target: int) -> jax.Array:
    return jnp.asarray(layers[target - 1].rule)[:, :, None]


def hebbian(layers: Layers, activity: Sequence[jax.Array]) -> Matrices:
    """A pre post + B pre + C post + D, from each group's activity in a tick."""
    proposed = {}
    for source, target, _ in connections(layers):
        a, b, c, d = _coefficients(layers, target)
        pre, post = activity[source][None, :], activity[target][:, None]
        proposed[source, target] = (a * post + b) * pre + (c * post + d)
    return proposed


class Timing(NamedTuple):
    """Spike-timing-dependent plasticity (STDP) during a tick.

    Attributes:
        traces: For each group, its recent spikes, fading.
        paired: What the pairs of spikes so far in this tick propose.
    """

    traces: tuple[jax.Array, ...]
    paired: Matrices

    def step(
        self, layers: Layers, spikes: Sequence[jax.Array], window_ms: float, tick_ms: int
    ) -> "Timing":
        """Adds the pairs that the spikes of 1 ms make with all earlier ones.

        A spike of the target after one of the source adds A exp(-gap / window), and one before
        takes away B exp(-gap / window). A source acts on the next layer within the same ms, so
        such a pair counts as in order. `spikes` are scaled to sum to an activity over a tick.
        """
        decay = math.exp(-1 / window_ms)
        earlier = [decay * trace for trace in self.traces]
        traces = [x + (1 - decay) * tick_ms * new for x, new in zip(earlier, spikes, strict=True)]
        paired = {}
        for (source, target), total in self.paired.items():
            a, b, _, _ = _coefficients(layers, target)
            causes = earlier[source] if source == target else traces[source]
            total = total + (a * spikes[target][:, None]) * causes[None, :]
            paired[source, target] = total - (b * earlier[target][:, None]) * spikes[source][None]
        return Timing(tuple(traces), paired)

    def propose(self, layers: Layers, activity: Sequence[jax.Array]) -> Matrices:
        """The pairs' sum + C pre + D post, from each group's activity in the whole tick."""
        proposed = {}
        for (source, target), total in self.paired.items():
            _, _, c, d = _coefficients(layers, target)
            pre, post = activity[source][None, :], activity[target][:, None]
            proposed[source, target] = total + c * pre + d * post
        return proposed
