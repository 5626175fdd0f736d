"""The neuron of Izhikevich, "Simple Model of Spiking Neurons" (2003), in steps of 1 ms."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

REST_MV = -65.0
PEAK_MV = 30.0
FLOOR_MV = -90.0  # far below rest, one Euler step of the quadratic would overshoot into a spike


class Neuron(NamedTuple):
    """The model's four constants: scalars, or one value for each neuron of a layer."""

    a: float | jax.Array  # how fast the recovery variable moves, per ms
    b: float | jax.Array  # how strongly it follows the potential
    c: float | jax.Array  # the potential after a spike, in mV
    d: float | jax.Array  # what a spike adds to the recovery variable


TYPES = {
    "RS": Neuron(0.02, 0.2, -65.0, 8.0),  # regular spiking
    "IB": Neuron(0.02, 0.2, -55.0, 4.0),  # intrinsically bursting
    "CH": Neuron(0.02, 0.2, -50.0, 2.0),  # chattering
    "FS": Neuron(0.1, 0.2, -65.0, 2.0),  # fast spiking
    "LTS": Neuron(0.02, 0.25, -65.0, 2.0),  # low-threshold spiking
    "TC": Neuron(0.02, 0.25, -65.0, 0.05),  # thalamo-cortical
    "RZ": Neuron(0.1, 0.26, -65.0, 2.0),  # resonator
}

_LOWEST = Neuron(0.002, 0.1, -75.0, 0.05)
_HIGHEST = Neuron(0.2, 0.3, -45.0, 10.0)


class Membrane(NamedTuple):
    """The state of a layer of neurons."""

    v_mv: jax.Array
    u: jax.Array


def vary(neuron: Neuron, genes: jax.Array) -> Neuron:
    """Shifts a, b, c and d by `genes` [4, size], in tenths of their ranges, and within them."""
    limits = zip(neuron, genes, _LOWEST, _HIGHEST, strict=True)
    return Neuron(
        *(jnp.clip(x + gene * ((high - low) / 10), low, high) for x, gene, low, high in limits)
    )


def rest(neuron: Neuron, size: int) -> Membrane:
    """A layer of `size` neurons at v = -65 mV and u = bv."""
    v_mv = jnp.full(size, REST_MV, jnp.float32)
    return Membrane(v_mv, neuron.b * v_mv)


def step(neuron: Neuron, membrane: Membrane, current: jax.Array) -> tuple[Membrane, jax.Array]:
    """The membrane 1 ms later, and which neurons spiked."""
    v, u = membrane
    next_v = (0.04 * v + 6) * v + (140 + current) - u  # v + (0.04 v^2 + 5 v + 140 - u + I)
    next_u = u + neuron.a * (neuron.b * v - u)
    spiked = next_v >= PEAK_MV
    next_v = jnp.where(spiked, neuron.c, jnp.maximum(next_v, FLOOR_MV))
    return Membrane(next_v, jnp.where(spiked, next_u + neuron.d, next_u)), spiked
