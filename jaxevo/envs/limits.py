"""Limits on numbers, each in one of x86's instructions where `jnp.maximum` takes up to four.

Unlike that, they ignore a NaN in the limit, and the sign of a zero. A NaN in `x` stays.
"""

import jax
import jax.numpy as jnp


def at_least(x: jax.Array, low: jax.Array | float) -> jax.Array:
    """`x`, raised to `low` where it is below."""
    return jnp.where(x < low, low, x)


def at_most(x: jax.Array, high: jax.Array | float) -> jax.Array:
    """`x`, lowered to `high` where it is above."""
    return jnp.where(x > high, high, x)


def within(x: jax.Array, size: jax.Array) -> jax.Array:
    """`x`, kept between minus and plus `size`."""
    return at_most(at_least(x, -size), size)


def positive_part(x: jax.Array) -> jax.Array:
    """`x` where it is not negative, and 0 elsewhere."""
    return at_least(x, 0.0)
