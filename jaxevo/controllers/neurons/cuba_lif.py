"""The current-based leaky integrate-and-fire neuron, which is that of Intel's Loihi."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.ranges import Positive
from jaxevo.controllers.neurons.base import Neuron, NirNode
from jaxevo.controllers.neurons.lif import PEAK, TimeConstant, relax


class Membrane(NamedTuple):
    """The potentials of a layer of neurons, and their filtered currents."""

    v: jax.Array
    i: jax.Array


@dataclass(frozen=True)
class CubaLIF(Neuron[Membrane]):
    """tau_i di/dt = I - i and tau dv/dt = i - v. Above the threshold it spikes, and v returns to 0.

    A step moves i first, and then v with the new i.

    Attributes:
        tau_ms: The membrane's time constant.
        current_ms: The time constant tau_i.
        threshold: In the unit of the current.

    Example:
        >>> int(CubaLIF().respond(jnp.full(20, 50.0))[1].sum())
        5

    References:
        Davies et al., "Loihi: A Neuromorphic Manycore Processor with On-Chip Learning",
        https://doi.org/10.1109/MM.2018.112130359
    """

    tau_ms: TimeConstant = 20.0
    current_ms: TimeConstant = 5.0
    threshold: Positive = 6.0

    gene_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {
        "tau_ms": (5.0, 40.0),
        "current_ms": (1.0, 15.0),
        "threshold": (2.0, 16.0),
    }

    def rest(self, size: int) -> Membrane:
        return Membrane(*jnp.zeros((2, size), jnp.float32))

    def step(self, membrane: Membrane, current: jax.Array) -> tuple[Membrane, jax.Array]:
        i = relax(membrane.i, current, self.current_ms)
        v = relax(membrane.v, i, self.tau_ms)
        spiked = v > self.threshold
        return Membrane(jnp.where(spiked, 0.0, v), i), spiked

    def potential(self, membrane: Membrane, spiked: jax.Array) -> jax.Array:
        return jnp.where(spiked, PEAK * self.threshold, membrane.v)

    def to_nir(self, step_s: float) -> NirNode:
        times = {"tau_mem": self.tau_ms * step_s, "tau_syn": self.current_ms * step_s}
        gains = {"r": self.tau_ms, "w_in": 1 / self.tau_ms}  # snnTorch takes no other r
        return NirNode("CubaLIF", {**times, **gains, "v_threshold": self.threshold, "v_leak": 0.0})
