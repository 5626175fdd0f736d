"""The genetic algorithm of Li, "Challenging On Car Racing Problem from OpenAI gym"."""

from dataclasses import dataclass
from typing import Annotated

import jax
import jax.numpy as jnp

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import Positive, Range, Share
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.evolution.ranking import best_first
from jaxevo.evolution.variation import cross, mutate


@dataclass(frozen=True)
class GA(Algorithm[jax.Array]):
    """A genetic algorithm: the best n stay, and their crossed, mutated children fill the rest.

    Those who stay are evaluated again, so that one lucky episode does not keep them for ever.
    The state is the next population.

    Attributes:
        parents: The n above. By default an eighth of the population, and at least 2.
        crossover: The chance that a child takes a random segment from a second parent.
        rate: The chance that a gene mutates.
        sigma: The standard deviation of a mutation.

    Example:
        >>> search, key = GA(parents=2), jax.random.key(0)
        >>> state = search.init(key, jnp.zeros((8, 3)))  # 8 genomes of 3 genes
        >>> search.ask(state, key).shape
        (8, 3)

    References:
        Li, "Challenging On Car Racing Problem from OpenAI gym",
        https://arxiv.org/abs/1911.04868
    """

    parents: Annotated[int, Range(1)] | None = None
    crossover: Share = 0.5
    rate: Share = 0.1
    sigma: Positive = 0.3

    def init(self, key: jax.Array, genomes: jax.Array) -> jax.Array:
        size = len(genomes)
        require(
            size > self._kept(size),
            f"The GA keeps {self._kept(size)} parents, so a population of {size} has no children.",
        )
        return genomes

    def ask(self, state: jax.Array, key: jax.Array) -> jax.Array:
        return state

    def tell(self, state: jax.Array, key: jax.Array, evaluated: Population) -> jax.Array:
        tie_key, mate_key, cross_key, mutate_key = jax.random.split(key, 4)
        size, kept = len(state), self._kept(len(state))
        parents = evaluated.genomes[best_first(tie_key, evaluated.fitness)[:kept]]
        couples = parents[jax.random.randint(mate_key, (size - kept, 2), 0, kept)]
        children = cross(cross_key, couples[:, 0], couples[:, 1], self.crossover)
        return jnp.concatenate([parents, mutate(mutate_key, children, self.rate, self.sigma)])

    def _kept(self, size: int) -> int:
        return self.parents or max(2, size // 8)
