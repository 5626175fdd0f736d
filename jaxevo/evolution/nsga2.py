"""Deb et al.'s NSGA-II over the terms of the fitness, with the variation of Li's GA."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import Positive, Share
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.evolution.ranking import best_first
from jaxevo.evolution.variation import cross, mutate

MAX_POPULATION = 4096  # all pairs are compared
MAX_TERMS = 16  # the state is made before the terms are known, so it has room for this many


class State(NamedTuple):
    """The parents, from the best front to the worst, and within each by crowding distance."""

    genomes: jax.Array
    terms: jax.Array  # [population, MAX_TERMS]
    evaluated: jax.Array


def fronts(terms: jax.Array) -> jax.Array:
    """For each row, 0 if none dominates it, and otherwise 1 + the worst front of those that do."""
    winner, loser = terms[:, None, :], terms[None, :, :]
    dominates = (winner >= loser).all(axis=2) & (winner > loser).any(axis=2)

    def peel(front: jax.Array) -> jax.Array:
        left = front < 0
        beaten = (dominates & left[:, None]).any(axis=0)
        return jnp.where(left & ~beaten, front.max() + 1, front)

    return jax.lax.while_loop(
        lambda front: (front < 0).any(), peel, jnp.full(len(terms), -1, jnp.int32)
    )


def crowding_distance(term: jax.Array, front: jax.Array) -> jax.Array:
    """The gap between each value's neighbours in its front, as a share of that front's span."""
    known = jnp.isfinite(term)  # one that is missing stands with the lowest
    term = jnp.where(known, term, jnp.where(known.any(), term.min(where=known, initial=jnp.inf), 0))
    order = jnp.lexsort([term, front])
    term, front = term[order], front[order]
    highest = jax.ops.segment_max(term, front, len(term))
    span = (highest - jax.ops.segment_min(term, front, len(term)))[front]
    is_end = (jnp.diff(front, prepend=-1) != 0) | (jnp.diff(front, append=-1) != 0)
    gap = jnp.where(is_end, jnp.inf, (jnp.roll(term, -1) - jnp.roll(term, 1)) / span)
    return jnp.zeros_like(term).at[order].set(jnp.where(span > 0, gap, 0.0))


@dataclass(frozen=True)
class NSGA2(Algorithm[State]):
    """Multi-objective search: keeps the best trade-offs between the terms of the fitness.

    Parents and children compete. Those that no other beats in every term form the front, and
    within a front the least crowded survive.

    Attributes:
        crossover: The chance that a child takes a random segment from a second parent.
        rate: The chance that a gene mutates.
        sigma: The standard deviation of a mutation.

    Example:
        >>> search, key = NSGA2(sigma=0.2), jax.random.key(0)
        >>> state = search.init(key, jnp.zeros((8, 3)))  # 8 genomes of 3 genes
        >>> search.ask(state, key).shape
        (8, 3)

    References:
        Deb et al., "A Fast and Elitist Multiobjective Genetic Algorithm: NSGA-II",
        https://doi.org/10.1109/4235.996017
    """

    multi_objective: ClassVar[bool] = True

    crossover: Share = 0.5
    rate: Share = 0.3
    sigma: Positive = 0.5

    def init(self, key: jax.Array, genomes: jax.Array) -> State:
        size = len(genomes)
        require(
            size <= MAX_POPULATION, f"nsga2 takes a population up to {MAX_POPULATION}, not {size}."
        )
        return State(genomes, jnp.zeros((size, MAX_TERMS), jnp.float32), jnp.bool_(False))

    def ask(self, state: State, key: jax.Array) -> jax.Array:
        mate_key, cross_key, mutate_key = jax.random.split(key, 3)
        size = len(state.genomes)
        # The parents are in order, so the lower of two indices wins a binary tournament.
        couples = state.genomes[jax.random.randint(mate_key, (size, 2, 2), 0, size).min(axis=2)]
        children = cross(cross_key, couples[:, 0], couples[:, 1], self.crossover)
        children = mutate(mutate_key, children, self.rate, self.sigma)
        return jnp.where(state.evaluated, children, state.genomes)

    def tell(self, state: State, key: jax.Array, evaluated: Population) -> State:
        size, count = evaluated.fitness.shape
        require(count <= MAX_TERMS, f"nsga2 takes up to {MAX_TERMS} fitness terms, not {count}.")
        terms = jnp.concatenate([state.terms[:, :count], evaluated.fitness])
        rated = state.evaluated | (jnp.arange(2 * size) >= size)
        terms = jnp.where(rated[:, None] & jnp.isfinite(terms), terms, -jnp.inf)
        front = fronts(terms)
        distance = jax.vmap(crowding_distance, (1, None))(terms, front).sum(axis=0)
        order = best_first(key, rated.astype(jnp.float32), -front.astype(jnp.float32), distance)
        kept = order[:size]
        genomes = jnp.concatenate([state.genomes, evaluated.genomes])
        return State(genomes[kept], state.terms.at[:, :count].set(terms[kept]), jnp.bool_(True))

    def survivors(self, state: State, evaluated: Population) -> Population:
        return Population(state.genomes, state.terms[:, : evaluated.fitness.shape[1]])

    def forget(self, state: State) -> State:
        return state._replace(evaluated=jnp.zeros_like(state.evaluated))
