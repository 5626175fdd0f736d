"""CMA-MAE: copies of CMA-ES that climb wherever an archive has the most to gain.

Fontaine and Nikolaidis, "Covariance Matrix Adaptation MAP-Annealing",
https://arxiv.org/abs/2205.10752
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxevo.evolution import sampling
from jaxevo.evolution.archive import Entries, sample
from jaxevo.evolution.base import Population


class State(NamedTuple):
    """The searches, and the fitness that counts as no gain in each cell."""

    searches: sampling.State  # with a leading axis of emitters
    thresholds: jax.Array  # [cells], infinite until there is a fitness to start from


@dataclass(frozen=True)
class Emitters:
    """So many searches, each with a batch of the population.

    Attributes:
        search: What each of them is.
        count: How many there are.
        batch: The genomes of each in a generation.
        rate: How far a cell's threshold rises towards each fitness that beats it.
        min_fitness: The thresholds at the start; by default the lowest fitness of the first batch.
    """

    search: sampling.Sampling
    count: int
    batch: int
    rate: float
    min_fitness: float | None

    def init(self, key: jax.Array, genes: int, cells: int) -> State:
        """Searches that have yet to be given a place, by a `tell` that restarts them."""
        return State(self._fresh(key, genes), jnp.full(cells, jnp.inf, jnp.float32))

    def ask(self, state: State) -> jax.Array:
        """[count * batch, genes] the genomes of all searches."""
        return state.searches.candidates.reshape(self.count * self.batch, -1)

    def tell(
        self,
        state: State,
        key: jax.Array,
        evaluated: Population,
        cell: jax.Array,
        elites: Entries,
        restart: jax.Array,
    ) -> State:
        """Ranks genomes by their gain over their cell's threshold, and raises the thresholds.

        Args:
            state: The last one.
            key: A random key.
            evaluated: The whole population, whose last genomes are those of `ask`.
            cell: [population] where each belongs; past the last cell if nowhere.
            elites: A search that has converged begins again from one of these.
            restart: Makes all searches do so.
        """
        fresh_key, elite_key, tell_key = jax.random.split(key, 3)
        fitness = jnp.where(cell < len(state.thresholds), evaluated.fitness, -jnp.inf)
        lowest = jnp.where(fitness > -jnp.inf, fitness, jnp.inf).min()
        floor = lowest if self.min_fitness is None else self.min_fitness
        thresholds = jnp.where(state.thresholds == jnp.inf, floor, state.thresholds)
        gain = fitness - thresholds[cell]

        genomes, gains = (
            x[-self.count * self.batch :].reshape(self.count, self.batch, *x.shape[1:])
            for x in (evaluated.genomes, gain)
        )
        std = state.searches.distribution.std
        restart = (
            restart | (std <= self.search.min_sigma) | (gains.max(axis=1) == gains.min(axis=1))
        )
        # A fresh search centres itself on the best genome that it is told of.
        homes = jnp.broadcast_to(sample(elite_key, elites, (self.count, 1)), genomes.shape)
        searches, genomes = jax.tree.map(
            lambda new, old: jax.vmap(jnp.where)(restart, new, old),
            (self._fresh(fresh_key, genomes.shape[2]), homes),
            (state.searches, genomes),
        )
        keys = jax.random.split(tell_key, self.count)
        searches = jax.vmap(self.search.tell)(searches, keys, Population(genomes, gains))
        return State(searches, self._raised(thresholds, cell, gain))

    def _fresh(self, key: jax.Array, genes: int) -> sampling.State:
        genomes = jnp.zeros((self.count, self.batch, genes), jnp.float32)
        return jax.vmap(self.search.init)(jax.random.split(key, self.count), genomes)

    def _raised(self, thresholds: jax.Array, cell: jax.Array, gain: jax.Array) -> jax.Array:
        """As if each genome that beat its cell's threshold had done so by their mean gain."""
        beats, cells = gain > 0, len(thresholds)
        count = jax.ops.segment_sum(beats.astype(jnp.float32), cell, cells)
        mean = jax.ops.segment_sum(jnp.where(beats, gain, 0), cell, cells) / jnp.maximum(count, 1)
        return thresholds + mean * (1 - (1 - self.rate) ** count)
