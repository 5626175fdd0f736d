"""Mutation and crossover of flat genomes [population, genes]."""

import jax
import jax.numpy as jnp

from jaxevo.evolution.draws import normal, quick


def gaussian_steps(key: jax.Array, shape: tuple[int, ...], sigma: float | jax.Array) -> jax.Array:
    """Draws from N(0, sigma^2), which round alike whether one `sigma` is a constant or traced."""
    steps = sigma * jax.random.normal(quick(key), shape)
    return steps if jnp.ndim(sigma) else jax.lax.optimization_barrier(steps)


def mutate(key: jax.Array, genomes: jax.Array, rate: float, sigma: float | jax.Array) -> jax.Array:
    """Adds N(0, sigma^2) to each gene with probability `rate`."""
    where_key, size_key = jax.random.split(key)
    chosen = jax.random.bernoulli(quick(where_key), rate, genomes.shape)
    return jnp.where(chosen, genomes + gaussian_steps(size_key, genomes.shape, sigma), genomes)


def cross(key: jax.Array, mothers: jax.Array, fathers: jax.Array, rate: float) -> jax.Array:
    """With probability `rate`, replaces a random segment of each mother by the father's."""
    whether_key, cut_key = jax.random.split(key)
    size, genes = mothers.shape
    cuts = jax.random.randint(cut_key, (size, 2), 0, genes + 1)
    position = jnp.arange(genes)[None, :]
    between = (position < cuts[:, :1]) != (position < cuts[:, 1:])
    return jnp.where(between & jax.random.bernoulli(whether_key, rate, (size, 1)), fathers, mothers)


def iso_line(
    key: jax.Array, mothers: jax.Array, fathers: jax.Array, sigma: float, line_sigma: float
) -> jax.Array:
    """Adds N(0, sigma^2) to each gene, and N(0, line_sigma^2) times the way to the father.

    Elites have much in common, so the line through two of them tends to lead to more. See
    Vassiliades and Mouret, https://arxiv.org/abs/1804.03906.
    """
    noise_key, line_key = jax.random.split(key)
    along = line_sigma * normal(line_key, (len(mothers), 1))
    return mothers + sigma * normal(noise_key, mothers.shape) + along * (fathers - mothers)
