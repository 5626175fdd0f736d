"""The neuron of Izhikevich, "Simple Model of Spiking Neurons" (2003)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.ranges import Range, Share
from jaxevo.controllers.neurons.base import Neuron

START_MV = -65.0  # as in the paper. It is not the true rest: with no input, RS settles at -70 mV
PEAK_MV = 30.0
FLOOR_MV = -90.0  # far below rest, one Euler step of the quadratic would overshoot into a spike


class Membrane(NamedTuple):
    """The potentials of a layer of neurons, and their recovery variables."""

    v_mv: jax.Array
    u: jax.Array


@dataclass(frozen=True)
class Izhikevich(Neuron[Membrane]):
    """dv/dt = 0.04 v^2 + 5 v + 140 - u + I and du/dt = a (b v - u), with a spike at 30 mV.

    It starts from v = -65 mV and u = b v.

    Attributes:
        a: How fast the recovery variable u moves, per ms.
        b: How strongly it follows the potential.
        c: The potential after a spike, in mV.
        d: What a spike adds to u.

    Example:
        >>> int(TYPES["FS"].respond(jnp.full(100, 10.0))[1].sum())
        11

    References:
        Izhikevich, "Simple Model of Spiking Neurons", https://doi.org/10.1109/TNN.2003.820440
    """

    a: Share = 0.02
    b: Annotated[float, Range(-2, 2)] = 0.2
    c: Annotated[float, Range(FLOOR_MV, PEAK_MV, under=True)] = -65.0
    d: Annotated[float, Range(-100, 100)] = 8.0

    potential_label: ClassVar[str] = "potential (mV)"
    gene_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {
        "a": (0.002, 0.2),
        "b": (0.1, 0.3),
        "c": (-75.0, -45.0),
        "d": (0.05, 10.0),
    }

    def rest(self, size: int) -> Membrane:
        v_mv = jnp.full(size, START_MV, jnp.float32)
        return Membrane(v_mv, self.b * v_mv)

    def step(self, membrane: Membrane, current: jax.Array) -> tuple[Membrane, jax.Array]:
        v, u = membrane
        next_v = (0.04 * v + 6) * v + (140 + current) - u  # v + (0.04 v^2 + 5 v + 140 - u + I)
        next_u = u + self.a * (self.b * v - u)
        spiked = next_v >= PEAK_MV
        next_v = jnp.where(spiked, self.c, jnp.maximum(next_v, FLOOR_MV))
        return Membrane(next_v, jnp.where(spiked, next_u + self.d, next_u)), spiked

    def potential(self, membrane: Membrane, spiked: jax.Array) -> jax.Array:
        return jnp.where(spiked, PEAK_MV, membrane.v_mv)


TYPES = {
    "RS": Izhikevich(0.02, 0.2, -65.0, 8.0),  # regular spiking
    "IB": Izhikevich(0.02, 0.2, -55.0, 4.0),  # intrinsically bursting
    "CH": Izhikevich(0.02, 0.2, -50.0, 2.0),  # chattering
    "FS": Izhikevich(0.1, 0.2, -65.0, 2.0),  # fast spiking
    "LTS": Izhikevich(0.02, 0.25, -65.0, 2.0),  # low-threshold spiking
    "TC": Izhikevich(0.02, 0.25, -65.0, 0.05),  # thalamo-cortical
    "RZ": Izhikevich(0.1, 0.26, -65.0, 2.0),  # resonator
}
