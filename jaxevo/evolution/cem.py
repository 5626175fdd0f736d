"""The cross-entropy method of Rubinstein and Kroese, with a diagonal Gaussian."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxevo._internal.ranges import Positive, Share
from jaxevo.evolution.ranking import inverse
from jaxevo.evolution.sampling import Sampling


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Gaussian:
    """A mean and a standard deviation for each gene."""

    mean: jax.Array
    std: jax.Array


@dataclass(frozen=True)
class CEM(Sampling):
    """The cross-entropy method: fits a Gaussian to the best genomes of each generation.

    It takes the keys of `Sampling` too.

    Attributes:
        elite: The share of the population that the Gaussian is fitted to; at least 2 genomes.
        smoothing: The share of the old variance that stays in the new one.

    Example:
        >>> search, key = CEM(elite=0.25), jax.random.key(0)
        >>> state = search.init(key, jnp.zeros((8, 3)))  # 8 genomes of 3 genes
        >>> search.ask(state, key).shape
        (8, 3)

    References:
        de Boer, Kroese, Mannor and Rubinstein, "A Tutorial on the Cross-Entropy Method",
        https://doi.org/10.1007/s10479-005-5724-z
    """

    min_sigma: Positive = 0.05  # the elite's spread alone dies out long before the search is done
    elite: Share = 0.125
    smoothing: Share = 0.7

    def start(self, key: jax.Array, genomes: jax.Array) -> Gaussian:
        return Gaussian(genomes[0], jnp.full_like(genomes[0], self.sigma))

    def update(
        self, distribution: Gaussian, key: jax.Array, genomes: jax.Array, ranks: jax.Array
    ) -> Gaussian:
        elite = genomes[inverse(ranks)[: max(2, round(self.elite * len(genomes)))]]
        fitted = elite.var(axis=0, ddof=1)
        variance = fitted + self.smoothing * (distribution.std**2 - fitted)
        return Gaussian(elite.mean(axis=0), jnp.sqrt(variance))

    def draw(self, distribution: Gaussian, key: jax.Array, size: int) -> tuple[jax.Array, Gaussian]:
        steps = jax.random.normal(key, (size, len(distribution.mean)))
        return distribution.mean[None, :] + distribution.std[None, :] * steps, distribution
