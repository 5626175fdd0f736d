"""The adaptive exponential integrate-and-fire neuron of Brette and Gerstner (2005)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.ranges import Positive, Range
from jaxevo.controllers.neurons.base import Neuron
from jaxevo.controllers.neurons.lif import TimeConstant, relax

PEAK_MV = 20.0
RUNAWAY = 10.0  # so many slopes above the threshold, the peak is under a microsecond away

_Millivolts = Annotated[float, Range(-120, 0)]


class Membrane(NamedTuple):
    """The potentials of a layer of neurons, and their adaptation currents."""

    v_mv: jax.Array
    w_pa: jax.Array


@dataclass(frozen=True)
class AdEx(Neuron[Membrane]):
    """A neuron with an exponential rise to its spike, and a current w that adapts.

        tau dv/dt = rest - v + slope exp((v - threshold) / slope) + (unit I - w) / leak
        tau_w dw/dt = a (v - rest) - w

    It spikes at threshold + 10 slope: v becomes `reset_mv`, and w grows by b. The defaults are
    the paper's pyramidal cell.

    Attributes:
        tau_ms: The membrane's time constant: its capacitance over `leak_ns`.
        leak_ns: The conductance of the leak.
        rest_mv: The potential to which it leaks.
        threshold_mv: Where the exponential takes over.
        slope_mv: How gradually it does.
        reset_mv: The potential after a spike.
        adaptation_ms: The time constant tau_w.
        a_ns: How strongly w follows the potential.
        b_pa: What a spike adds to w.
        unit_pa: What the network's current of 1 stands for.

    Example:
        >>> int(AdEx().respond(jnp.full(20, 50.0))[1].sum())
        4

    References:
        "Adaptive Exponential Integrate-and-Fire Model as an Effective Description of Neuronal
        Activity", https://doi.org/10.1152/jn.00686.2005
    """

    tau_ms: TimeConstant = 281 / 30
    leak_ns: Positive = 30.0
    rest_mv: _Millivolts = -70.6
    threshold_mv: _Millivolts = -50.4
    slope_mv: Positive = 2.0
    reset_mv: _Millivolts = -70.6
    adaptation_ms: TimeConstant = 144.0
    a_ns: Annotated[float, Range(-1000, 1000)] = 4.0
    b_pa: Annotated[float, Range(-1000, 1000)] = 80.5
    unit_pa: Positive = 60.0

    potential_label: ClassVar[str] = "potential (mV)"
    gene_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {
        "tau_ms": (4.0, 24.0),
        "reset_mv": (-75.0, -47.0),
        "adaptation_ms": (20.0, 400.0),
        "a_ns": (0.0, 20.0),
        "b_pa": (0.0, 200.0),
    }

    def rest(self, size: int) -> Membrane:
        return Membrane(jnp.full(size, self.rest_mv, jnp.float32), jnp.zeros(size, jnp.float32))

    def step(self, membrane: Membrane, current: jax.Array) -> tuple[Membrane, jax.Array]:
        v, w = membrane
        rise = self.slope_mv * jnp.exp((v - self.threshold_mv) * (1 / self.slope_mv))
        drive = (self.unit_pa * current - w) * (1 / self.leak_ns)
        next_v = relax(v, self.rest_mv + drive + rise, self.tau_ms)
        next_w = relax(w, self.a_ns * (v - self.rest_mv), self.adaptation_ms)
        spiked = next_v > self.threshold_mv + RUNAWAY * self.slope_mv
        next_v = jnp.where(spiked, self.reset_mv, next_v)
        return Membrane(next_v, jnp.where(spiked, next_w + self.b_pa, next_w)), spiked

    def potential(self, membrane: Membrane, spiked: jax.Array) -> jax.Array:
        return jnp.where(spiked, PEAK_MV, membrane.v_mv)
