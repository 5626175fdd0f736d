"""The random numbers that `jax.random` draws, at less cost to XLA's CPU."""

import math

import jax
import jax.numpy as jnp
from jax.extend.random import define_prng_impl, threefry_prng_impl

from jaxevo.fused.threefry import threefry


def _bits(key: jax.Array, width: int, shape: tuple[int, ...]) -> jax.Array:
    if width != 32:
        return threefry_prng_impl.random_bits(key, width, shape)
    x, y = threefry(key[0], key[1], jax.lax.iota(jnp.uint32, math.prod(shape)))
    return (x ^ y).reshape(shape)


_IN_ONE_PASS = define_prng_impl(
    random_bits=_bits,
    **{x: getattr(threefry_prng_impl, x) for x in ("key_shape", "seed", "split", "fold_in")},
)


def quick(key: jax.Array) -> jax.Array:
    """A key with the same draws. JAX's own goes through a large array five times to fill it."""
    is_default = str(jax.random.key_impl(key)) == "threefry2x32"
    if not (is_default and jax.config.values["jax_threefry_partitionable"]):
        return key
    return jax.random.wrap_key_data(jax.random.key_data(key), impl=_IN_ONE_PASS)


def normal(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """As `jax.random.normal`, but drawn in one row, and only once however often it is read."""
    row = jax.random.normal(quick(key), (math.prod(shape),))
    return jax.lax.optimization_barrier(row).reshape(shape)
