"""The leaky integrate-and-fire neuron with an adaptive threshold, of Bellec et al. (2018)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.ranges import NonNegative, Positive
from jaxevo.controllers.neurons.base import Neuron
from jaxevo.controllers.neurons.lif import PEAK, TimeConstant, relax


class Membrane(NamedTuple):
    """The potentials of a layer of neurons, and how far spikes have raised their thresholds."""

    v: jax.Array
    a: jax.Array


@dataclass(frozen=True)
class ALIF(Neuron[Membrane]):
    """tau dv/dt = I - v and tau_a da/dt = -a, with a spike when v is above threshold + a.

    A spike takes that sum from v, and adds `jump` to a. The paper's refractory period is left out.

    Attributes:
        tau_ms: The membrane's time constant.
        threshold: That of a neuron at rest, in the unit of the current.
        adaptation_ms: The time constant tau_a.
        jump: What a spike adds to the threshold.

    Example:
        >>> spikes = ALIF().respond(jnp.full(200, 50.0))[1]
        >>> bool(spikes[:100].sum() > spikes[100:].sum())
        True

    References:
        "Long short-term memory and learning-to-learn in networks of spiking neurons",
        https://arxiv.org/abs/1803.09574
    """

    tau_ms: TimeConstant = 20.0
    threshold: Positive = 7.0
    adaptation_ms: TimeConstant = 200.0
    jump: NonNegative = 1.0

    gene_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {
        "tau_ms": (5.0, 40.0),
        "threshold": (2.0, 16.0),
        "adaptation_ms": (20.0, 1000.0),
        "jump": (0.0, 4.0),
    }

    def rest(self, size: int) -> Membrane:
        return Membrane(*jnp.zeros((2, size), jnp.float32))

    def step(self, membrane: Membrane, current: jax.Array) -> tuple[Membrane, jax.Array]:
        v = relax(membrane.v, current, self.tau_ms)
        a = membrane.a * (1 - 1 / self.adaptation_ms)
        excess = v - (self.threshold + a)
        spiked = excess > 0
        return Membrane(jnp.where(spiked, excess, v), jnp.where(spiked, a + self.jump, a)), spiked

    def potential(self, membrane: Membrane, spiked: jax.Array) -> jax.Array:
        return jnp.where(spiked, PEAK * self.threshold + membrane.a, membrane.v)
