"""Ordering individuals by fitness, with ties broken at random.

Silent spiking networks tie in droves. A stable sort would then favour the first individuals
time after time, and equal weights for ties would shrink a step size to nothing.
"""

import itertools

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo.fused.functions import rank

_MAX_COUNTED = 128  # for so few, comparing all pairs is quicker than XLA's sort


def nan_last(fitness: jax.Array) -> jax.Array:
    """The fitness, with minus infinity in place of NaN."""
    return jnp.where(jnp.isnan(fitness), -jnp.inf, fitness)


def best_first(key: jax.Array, *scores: jax.Array) -> jax.Array:
    """Indices from the highest score to the lowest. Later scores, and then chance, break ties."""
    chance = jax.random.bits(key, scores[0].shape, jnp.uint32)
    keys = [chance, *(-nan_last(score) for score in reversed(scores))]
    if len(chance) > _MAX_COUNTED:
        return _lexsort([chance, *map(_ordered_bits, keys[1:])])
    precedes = np.tri(len(chance), k=-1, dtype=bool)  # [i, j]: j comes before i
    for each in jax.lax.optimization_barrier(keys):  # rows and columns must see the same values
        mine, others = each[:, None], each[None, :]
        precedes = (others < mine) | ((others == mine) & precedes)
    return inverse(precedes.sum(axis=1))


def _ordered_bits(x: jax.Array) -> jax.Array:
    """Unsigned integers that compare as these numbers do."""
    signed = rank(jnp.where(x == 0, 0, x).astype(jnp.float32))  # so that -0 ties with 0
    return signed.view(jnp.uint32) ^ np.uint32(2**31)


def _lexsort(keys: list[jax.Array]) -> jax.Array:
    """As `jnp.lexsort`, of uint32. XLA sorts one array of integers many times as fast as several.

    Each pass sorts by some bits of a key, with the present places packed below them.
    """
    order = places = jnp.arange(len(keys[0]), dtype=jnp.uint32)
    place_bits = (len(places) - 1).bit_length()
    for key, shift in itertools.product(keys, range(0, 32, 32 - place_bits)):
        packed = (key[order] >> shift << place_bits) | places
        order = order[jnp.sort(packed) % 2**place_bits]
    return order.astype(jnp.int32)


def inverse(permutation: jax.Array) -> jax.Array:
    """Ranks from an order, or an order from ranks: `argsort`, without the sorting."""
    return jnp.empty_like(permutation).at[permutation].set(jnp.arange(len(permutation)))
