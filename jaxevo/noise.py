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
    """Starts a stream of random numbers. Keep it in a state or a memory, and pass it on.

    Args:
        seed: An integer, usually the episode's.
        purpose: Any small constant. Streams of one seed with different purposes are unrelated.

    Returns:
        The stream, which is one uint32.

    Example:
        >>> bool(stream(7, purpose=0) == stream(7, purpose=1))
        False
    """
    bits = np.uint32(seed % 2**32) if isinstance(seed, int) else seed
    return _mix(_mix(jnp.asarray(bits).astype(jnp.uint32)) + np.uint32(purpose + 1))


def uniform(state: Stream, shape: tuple[int, ...] = ()) -> tuple[Stream, jax.Array]:
    """Draws numbers evenly from [0, 1).

    Args:
        state: From `stream` or the last draw.
        shape: The shape of the draws.

    Returns:
        The advanced stream, and the float32 draws.

    Example:
        >>> state, draws = uniform(stream(7, purpose=0), (3,))
        >>> draws.shape
        (3,)
    """
    strides = np.arange(1, math.prod(shape) + 1, dtype=np.uint32) * np.uint32(_GOLDEN_RATIO)
    bits = _mix(state + strides.reshape(shape))
    advanced = state + np.uint32(strides.size * _GOLDEN_RATIO % 2**32)
    return advanced, (bits >> 8).astype(jnp.int32).astype(jnp.float32) * 2.0**-24


def normal(state: Stream, shape: tuple[int, ...] = ()) -> tuple[Stream, jax.Array]:
    """Draws bell-shaped numbers of mean 0 and variance 1 that never leave [-3, 3].

    Each is a sum of three uniform draws, so it is only roughly Gaussian.

    Args:
        state: From `stream` or the last draw.
        shape: The shape of the draws.

    Returns:
        The advanced stream, and the float32 draws.

    Example:
        >>> state, gust = normal(stream(7, purpose=0))
        >>> -3 <= float(gust) <= 3
        True
    """
    state, draws = uniform(state, (3, *shape))
    return state, 2 * (draws[0] + draws[1] + draws[2]) - 3
