"""Random numbers for use inside a rollout, at a few integer operations a draw.

Threefry for every spike would cost more than the car. These streams are a Weyl sequence passed
through MurmurHash3's finaliser: good enough for noise, and the same on every engine.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np

Stream = jax.Array  # uint32[]

_GOLDEN_RATIO = 0x9E3779B9


def _mix(bits: jax.Array) -> jax.Array:
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def stream(seed: jax.Array | int, purpose: int) -> Stream:
    """Starts a stream. Streams of one seed with different purposes are unrelated."""
    bits = np.uint32(seed % 2**32) if isinstance(seed, int) else seed
    return _mix(_mix(jnp.asarray(bits).astype(jnp.uint32)) + np.uint32(purpose + 1))


def uniform(state: Stream, shape: tuple[int, ...] = ()) -> tuple[Stream, jax.Array]:
    """The advanced stream, and float32 draws from [0, 1)."""
    strides = np.arange(1, math.prod(shape) + 1, dtype=np.uint32) * np.uint32(_GOLDEN_RATIO)
    bits = _mix(state + strides.reshape(shape))
    advanced = state + np.uint32(strides.size * _GOLDEN_RATIO % 2**32)
    return advanced, (bits >> 8).astype(jnp.int32).astype(jnp.float32) * 2.0**-24


def normal(state: Stream, shape: tuple[int, ...] = ()) -> tuple[Stream, jax.Array]:
    """Bell-shaped draws of mean 0 and variance 1 that never leave [-3, 3]."""
    state, draws = uniform(state, (3, *shape))
    return state, 2 * (draws[0] + draws[1] + draws[2]) - 3
