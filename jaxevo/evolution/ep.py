"""Evolutionary programming as in Yee and Teo, with the selections that they leave to others."""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.ranges import Positive, Range, Share, require_among
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.evolution.ranking import best_first, nan_last
from jaxevo.evolution.variation import mutate

SELECTIONS = ("parent", "tournament", "round_robin")
MAX_GROUP = 1024
STEP_RANGE = (0.01, 3.0)  # a self-adaptive step stays within these multiples of `sigma`


class Group(NamedTuple):
    """Individuals, each with its own step size."""

    genomes: jax.Array
    fitness: jax.Array
    sigma: jax.Array

    def take(self, indices: jax.Array) -> "Group":
        return Group(*(x[indices] for x in self))

    def join(self, other: "Group") -> "Group":
        return Group(*map(jnp.concatenate, zip(self, other, strict=True)))


class State(NamedTuple):
    """The parents, and the plan for their next children."""

    parents: Group
    evaluated: jax.Array  # false until the parents have a fitness on the present task
    hall: Group | None  # best first; an empty place has a fitness of minus infinity
    origin: jax.Array  # whom each child is bred from: an index into the parents, then the hall
    child_sigma: jax.Array


@dataclass(frozen=True)
class EP(Algorithm[State]):
    """Evolutionary programming: each parent has one mutated child a generation.

    The defaults are those of Yee and Teo.

    Attributes:
        rate: The chance that a gene mutates.
        sigma: The standard deviation of a mutation.
        limit: If set, mutated genes are clipped to plus and minus this.
        selection: With "parent", a child replaces its parent if it is better. With "tournament",
            each place goes to the best of `opponents` + 1 parents and children drawn at random.
            With "round_robin", each of them meets `opponents` others, and the most wins survive.
        opponents: See `selection`.
        self_adaptive: Each individual carries its own `sigma`, which mutates and is inherited.
        hall_of_fame: How many of the best individuals ever seen are kept aside.
        hall_rate: The chance that a child is bred from the hall of fame and not from its parent.
        retests: A child that beats its parent is evaluated so many more times, on new seeds, and
            its fitness is the mean. Few children do, so this weeds out luck at little cost.

    Example:
        >>> search, key = EP(sigma=0.5, selection="tournament"), jax.random.key(0)
        >>> state = search.init(key, jnp.zeros((8, 3)))  # 8 genomes of 3 genes
        >>> search.ask(state, key).shape
        (8, 3)

    References:
        Yee and Teo, "Evolutionary Spiking Neural Networks as Racing Car Controllers",
        International Journal of Computer Information Systems and Industrial Management
        Applications, volume 5, pages 365 to 372.
    """

    rate: Share = 0.7
    sigma: Positive = 1.0
    limit: Positive | None = None
    selection: str = "parent"
    opponents: Annotated[int, Range(1, MAX_GROUP)] = 3
    self_adaptive: bool = False
    hall_of_fame: Annotated[int, Range(0, MAX_GROUP)] = 0
    hall_rate: Share = 0.25
    retests: Annotated[int, Range(0, MAX_GROUP)] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_among("selection", self.selection, SELECTIONS)

    @property
    def looks_ahead(self) -> bool:
        return self.selection == "parent" and not self.self_adaptive and not self.hall_of_fame

    def init(self, key: jax.Array, genomes: jax.Array) -> State:
        size = len(genomes)
        sigma = jnp.full(size, self.sigma, jnp.float32)
        parents = Group(genomes, jnp.full(size, -jnp.inf, jnp.float32), sigma)
        hall = parents.take(jnp.zeros(self.hall_of_fame, int)) if self.hall_of_fame else None
        return State(parents, jnp.bool_(False), hall, jnp.arange(size), sigma)

    def ask(self, state: State, key: jax.Array) -> jax.Array:
        origins = self._breeders(state.parents, state.hall).genomes[state.origin]
        children = mutate(key, origins, self.rate, state.child_sigma[:, None])
        if self.limit is not None:
            children = jnp.clip(children, -self.limit, self.limit)
        return jnp.where(state.evaluated, children, state.parents.genomes)

    def tell(self, state: State, key: jax.Array, evaluated: Population) -> State:
        select_key, hall_key, plan_key = jax.random.split(key, 3)
        size = len(evaluated.fitness)
        sigma = jnp.where(state.evaluated, state.child_sigma, state.parents.sigma)
        children = Group(evaluated.genomes, nan_last(evaluated.fitness), sigma)
        pool = state.parents.join(children)
        winners = self._select(select_key, pool.fitness)
        parents = pool.take(jnp.where(state.evaluated, winners, size + jnp.arange(size)))
        hall = state.hall
        if hall is not None:
            hall = hall.join(children)
            hall = hall.take(best_first(hall_key, hall.fitness)[: self.hall_of_fame])
        return State(parents, jnp.bool_(True), hall, *self._plan(plan_key, parents, hall))

    def threshold(self, state: State) -> jax.Array:
        return jnp.where(state.evaluated, state.parents.fitness, -jnp.inf)

    def survivors(self, state: State, evaluated: Population) -> Population:
        return Population(state.parents.genomes, state.parents.fitness)

    def forget(self, state: State) -> State:
        hall = state.hall
        if hall is not None:
            hall = hall._replace(fitness=jnp.full_like(hall.fitness, -jnp.inf))
        return state._replace(evaluated=jnp.zeros_like(state.evaluated), hall=hall)

    def _select(self, key: jax.Array, fitness: jax.Array) -> jax.Array:
        """Who survives, as indices into the fitness of the parents and then their children."""
        size = len(fitness) // 2
        if self.selection == "parent":
            return jnp.arange(size) + size * (fitness[size:] > fitness[:size])
        draw_key, tie_key = jax.random.split(key)
        if self.selection == "tournament":
            drawn = jax.random.randint(draw_key, (size, self.opponents + 1), 0, 2 * size)
            winners = drawn[jnp.arange(size), jnp.argmax(fitness[drawn], axis=1)]
            return winners.at[0].set(jnp.argmax(fitness))  # the best may not have been drawn
        drawn = jax.random.randint(draw_key, (2 * size, self.opponents), 0, 2 * size)
        wins = (fitness[:, None] >= fitness[drawn]).sum(axis=1).astype(jnp.float32)
        return best_first(tie_key, wins, fitness)[:size]

    def _plan(
        self, key: jax.Array, parents: Group, hall: Group | None
    ) -> tuple[jax.Array, jax.Array]:
        """The origin and the step size of each next child, which `tell` must know again."""
        whether_key, member_key, step_key = jax.random.split(key, 3)
        size, genes = parents.genomes.shape
        origin = jnp.arange(size)
        if hall is not None:
            member = jax.random.randint(member_key, (size,), 0, self.hall_of_fame)
            recalled = jax.random.bernoulli(whether_key, self.hall_rate, (size,))
            origin = jnp.where(recalled & (hall.fitness[member] > -jnp.inf), size + member, origin)
        sigma = self._breeders(parents, hall).sigma[origin]
        if self.self_adaptive:
            # Schwefel's log-normal rule: sigma' = sigma exp(N(0, 1) / sqrt(genes)).
            sigma *= jnp.exp(jax.random.normal(step_key, (size,)) / math.sqrt(max(genes, 1)))
            sigma = jnp.clip(sigma, *(self.sigma * factor for factor in STEP_RANGE))
        return origin, sigma

    @staticmethod
    def _breeders(parents: Group, hall: Group | None) -> Group:
        return parents if hall is None else parents.join(hall)
