"""What all searches share that draw each generation from a distribution round a mean."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import Positive
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.evolution.ranking import best_first, inverse, nan_last

MIN_POPULATION = 4

Distribution = Any  # a dataclass pytree with the fields `mean` and `std`


def choose[Tree](condition: jax.Array, yes: Tree, no: Tree) -> Tree:
    """One of two pytrees of the same shapes."""
    return jax.tree.map(lambda x, y: jnp.where(condition, x, y), yes, no)


class State(NamedTuple):
    """A distribution, and the generation that was last drawn from it."""

    distribution: Distribution
    candidates: jax.Array
    drawn: jax.Array  # false while the candidates are those given to `init`


@dataclass(frozen=True)
class Stepping[S](Algorithm[S]):
    """A search whose step size adapts within limits.

    Attributes:
        sigma: The standard deviation at the start.
        min_sigma: It never falls below this.
        max_sigma: It never rises above this.
    """

    sigma: Positive = 0.3
    min_sigma: Positive = 0.001
    max_sigma: Positive = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.min_sigma <= self.sigma <= self.max_sigma,
            f"algorithm.sigma must be from min_sigma ({self.min_sigma}) to max_sigma "
            f"({self.max_sigma}), not {self.sigma}.",
        )

    def damped(self, before: jax.Array, learnt: jax.Array, untied: jax.Array) -> jax.Array:
        """The next step size. Ties say nothing about it, so it adapts by the `untied` share."""
        return jnp.clip(before * (learnt / before) ** untied, self.min_sigma, self.max_sigma)


@dataclass(frozen=True)
class Sampling(Stepping[State]):
    """Evaluates the initial genomes, centres a distribution on the best, and then adapts it.

    Only ranks count. If all tie, the mean moves to one of them: a random walk that can leave a
    plateau. It takes the keys of `Stepping`.
    """

    def start(self, key: jax.Array, genomes: jax.Array) -> Distribution:
        """A distribution for populations of this shape. Its mean does not matter yet."""
        raise NotImplementedError

    def update(
        self, distribution: Distribution, key: jax.Array, genomes: jax.Array, ranks: jax.Array
    ) -> Distribution:
        """Learns from the genomes last drawn. The best has rank 0, and no two ranks are equal."""
        raise NotImplementedError

    def draw(
        self, distribution: Distribution, key: jax.Array, size: int
    ) -> tuple[jax.Array, Distribution]:
        """New genomes, and the distribution with whatever `update` needs to know about them."""
        raise NotImplementedError

    def init(self, key: jax.Array, genomes: jax.Array) -> State:
        size, genes = genomes.shape
        require(
            size >= MIN_POPULATION,
            f"{type(self).__name__} needs a population of {MIN_POPULATION} or more, not {size}.",
        )
        require(genes, f"{type(self).__name__} needs a controller that has weights.")
        return State(self.start(key, genomes), genomes, jnp.bool_(False))

    def ask(self, state: State, key: jax.Array) -> jax.Array:
        return state.candidates

    def tell(self, state: State, key: jax.Array, evaluated: Population) -> State:
        tie_key, update_key, draw_key = jax.random.split(key, 3)
        genomes, fitness = evaluated.genomes, nan_last(evaluated.fitness)
        order = best_first(tie_key, fitness)
        untied = jnp.mean(fitness[order][1:] != fitness[order][:-1])
        before, informative = state.distribution, state.drawn & (untied > 0)
        with jax.default_matmul_precision("highest"):  # a GPU's TF32 would ruin a covariance
            learnt = self.update(before, update_key, genomes, inverse(order))
            distribution = choose(
                informative,
                dataclasses.replace(learnt, std=self.damped(before.std, learnt.std, untied)),
                dataclasses.replace(before, mean=genomes[order[0]]),
            )
            candidates, distribution = self.draw(distribution, draw_key, len(genomes))
        return State(distribution, candidates, jnp.bool_(True))

    def recommend(self, state: State, best: jax.Array) -> jax.Array:
        return state.distribution.mean
