"""Storn and Price's differential evolution (rand/1/bin), from evosax."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import Positive, Share
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.evolution.ranking import nan_last
from jaxevo.evolution.strategies import Params, Strategy, evosax_module, settle
from jaxevo.evolution.variation import gaussian_steps

MIN_POPULATION, MAX_POPULATION = 4, 8192  # evosax picks partners in population^2 memory


class State(NamedTuple):
    """evosax's state, whose fitness is a cost, and whether that is known."""

    search: Any
    evaluated: jax.Array


@dataclass(frozen=True)
class DE(Algorithm[State]):
    """Differential evolution: each parent meets a child made from the difference of two others.

    Attributes:
        weight: The difference is multiplied by this.
        crossover: The chance that a gene is the new one and not the parent's.
        sigma: Noise on each initial genome but the first. Clones have no differences to use.

    Example:
        >>> search, key = DE(weight=0.8), jax.random.key(0)
        >>> state = search.init(key, jnp.zeros((8, 3)))  # 8 genomes of 3 genes
        >>> search.ask(state, key).shape
        (8, 3)

    References:
        Storn and Price, "Differential Evolution" (1997),
        https://doi.org/10.1023/A:1008202821328
    """

    weight: Positive = 0.5
    crossover: Share = 0.5
    sigma: Positive = 0.05

    def init(self, key: jax.Array, genomes: jax.Array) -> State:
        size, genes = genomes.shape
        require(
            MIN_POPULATION <= size <= MAX_POPULATION,
            f"DE needs a population of {MIN_POPULATION} to {MAX_POPULATION}, not {size}.",
        )
        require(genes, "DE needs a controller that has weights.")
        search, params = self._build(size, genes)
        genomes = genomes.at[1:].add(gaussian_steps(key, (size - 1, genes), self.sigma))
        first = search.init(key, genomes, jnp.full(size, jnp.inf), params)
        return State(settle(first), jnp.bool_(False))

    def ask(self, state: State, key: jax.Array) -> jax.Array:
        parents = state.search.population
        search, params = self._build(*parents.shape)
        return jnp.where(state.evaluated, search.ask(key, state.search, params)[0], parents)

    def tell(self, state: State, key: jax.Array, evaluated: Population) -> State:
        search, params = self._build(*evaluated.genomes.shape)
        cost = -nan_last(evaluated.fitness)
        # evosax lets a child win a tie, so that on a plateau the spread would grow without end.
        cost = jnp.where(cost < state.search.fitness, cost, jnp.nan)
        after, _ = search.tell(key, evaluated.genomes, cost, state.search, params)
        return State(after, jnp.bool_(True))

    def survivors(self, state: State, evaluated: Population) -> Population:
        return Population(state.search.population, -state.search.fitness)

    def forget(self, state: State) -> State:
        search = state.search.replace(fitness=jnp.full_like(state.search.fitness, jnp.inf))
        return State(search, jnp.zeros_like(state.evaluated))

    def _build(self, size: int, genes: int) -> tuple[Strategy, Params]:
        module = evosax_module("differential_evolution", "population_based")
        search = module.DifferentialEvolution(size, jnp.zeros(genes))
        return search, search.default_params.replace(
            elitism=False, crossover_rate=self.crossover, differential_weight=self.weight
        )
