"""The leaky integrate-and-fire neuron, and the leaky integrator that never fires."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp

from jaxevo._internal.ranges import Positive, Range
from jaxevo.controllers.neurons.base import Neuron, NirNode

TimeConstant = Annotated[float, Range(1)]  # in ms; a shorter one would overshoot in one step
PEAK = 3.0  # these models have no spike of their own, so plots draw one of so many thresholds


def relax(value: jax.Array, target: jax.Array | float, tau_ms: float) -> jax.Array:
    """One Euler step of 1 ms of tau dx/dt = target - x."""
    return value + (target - value) * (1 / tau_ms)


@dataclass(frozen=True)
class LIF(Neuron[jax.Array]):
    """tau dv/dt = I - v. Above the threshold the neuron spikes, and v returns to 0.

    Attributes:
        tau_ms: The membrane's time constant.
        threshold: In the unit of the current, so it is also the least current that makes spikes.

    Example:
        >>> int(LIF().respond(jnp.full(20, 50.0))[1].sum())
        5

    References:
        Gerstner, Kistler, Naud and Paninski, "Neuronal Dynamics" (2014), section 1.3,
        https://doi.org/10.1017/CBO9781107447615
    """

    tau_ms: TimeConstant = 20.0
    threshold: Positive = 8.0

    gene_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {
        "tau_ms": (5.0, 40.0),
        "threshold": (2.0, 16.0),
    }

    def rest(self, size: int) -> jax.Array:
        return jnp.zeros(size, jnp.float32)

    def step(self, membrane: jax.Array, current: jax.Array) -> tuple[jax.Array, jax.Array]:
        v = relax(membrane, current, self.tau_ms)
        spiked = v > self.threshold
        return jnp.where(spiked, 0.0, v), spiked

    def potential(self, membrane: jax.Array, spiked: jax.Array) -> jax.Array:
        return jnp.where(spiked, PEAK * self.threshold, membrane)

    def to_nir(self, step_s: float) -> NirNode:
        constants = {"tau": self.tau_ms * step_s, "v_threshold": self.threshold}
        return NirNode("LIF", {**constants, "r": 1.0, "v_leak": 0.0})


@dataclass(frozen=True)
class Integrator(Neuron[jax.Array]):
    """tau dv/dt = I - v, without spikes: the output neuron of `controller.readout=leaky`.

    Attributes:
        tau_ms: The membrane's time constant.

    Example:
        >>> round(float(Integrator().respond(jnp.full(200, 7.0))[0][-1]), 2)
        7.0
    """

    tau_ms: TimeConstant = 10.0

    gene_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {"tau_ms": (2.0, 40.0)}

    def rest(self, size: int) -> jax.Array:
        return jnp.zeros(size, jnp.float32)

    def step(self, membrane: jax.Array, current: jax.Array) -> tuple[jax.Array, jax.Array]:
        return relax(membrane, current, self.tau_ms), jnp.zeros(membrane.shape, bool)

    def to_nir(self, step_s: float) -> NirNode:
        return NirNode("LI", {"tau": self.tau_ms * step_s, "r": 1.0, "v_leak": 0.0})
