"""Augmented random search."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import Positive, Range
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.evolution.ranking import best_first
from jaxevo.evolution.schedules import Scheduled


class State(NamedTuple):
    """A mean, and the generation that lies round it in pairs."""

    mean: jax.Array
    directions: jax.Array  # [pairs, genes]
    candidates: jax.Array  # the mean plus each direction, and then minus each
    updates: jax.Array  # -1 while the candidates are those given to `init`


@dataclass(frozen=True)
class ARS(Scheduled, Algorithm[State]):
    """Mania, Guy and Recht's augmented random search.

    It tries random directions both ways from a mean, and steps along the best of them, each by
    its difference in fitness. This is their V1-t, and with `controller.normalise` their V2-t.
    It takes the keys of `Scheduled` too.

    Attributes:
        sigma: The standard deviation of a direction in each gene.
        learning_rate: The size of a step, which does not depend on the scale of the fitness.
        elite: The share of the directions that make up a step.
        final_sigma: Where `sigma` ends; by default it stays as it is.

    Example:
        >>> ars, key = ARS(), jax.random.key(0)
        >>> ars.ask(ars.init(key, jnp.zeros((8, 3))), key).shape
        (8, 3)

    References:
        Mania, Guy and Recht, "Simple random search provides a competitive approach to
        reinforcement learning", https://arxiv.org/abs/1803.07055
    """

    sigma: Positive = 0.2
    learning_rate: Positive = 0.1
    elite: Annotated[float, Range(0, 1, above=True)] = 0.5
    final_sigma: Positive | None = None

    def init(self, key: jax.Array, genomes: jax.Array) -> State:
        size, genes = genomes.shape
        require(size % 2 == 0, f"ARS draws pairs, so the population must be even, not {size}.")
        require(genes, "ARS needs a controller that has weights.")
        return State(genomes[0], jnp.zeros((size // 2, genes)), genomes, jnp.int32(-1))

    def ask(self, state: State, key: jax.Array) -> jax.Array:
        return state.candidates

    def tell(self, state: State, key: jax.Array, evaluated: Population) -> State:
        tie_key, draw_key = jax.random.split(key)
        fitness = _finite(evaluated.fitness)
        # The first generation has no pairs. One in which all tie gives no direction, and the mean
        # moves to one of them: a random walk that can leave a plateau.
        informative = (state.updates >= 0) & (fitness.max() > fitness.min())
        best = evaluated.genomes[best_first(tie_key, evaluated.fitness)[0]]
        mean = jnp.where(informative, state.mean + self._step(state, tie_key, fitness), best)

        directions = jax.random.normal(draw_key, state.directions.shape)
        sigma = self.between(self.sigma, self.final_sigma)(state.updates + 1)
        candidates = mean[None] + sigma * jnp.concatenate([directions, -directions])
        return State(mean, directions, candidates, state.updates + 1)

    def _step(self, state: State, key: jax.Array, fitness: jax.Array) -> jax.Array:
        """Their step 7: alpha / (b sigma_R) * sum of (r+ - r-) delta over the best b directions."""
        pairs = fitness.reshape(2, -1)
        count = max(1, round(self.elite * pairs.shape[1]))
        elite = best_first(key, pairs.max(axis=0))[:count]
        (plus, minus), spread = pairs[:, elite], pairs[:, elite].std()
        weights = (plus - minus) / (count * jnp.where(spread > 0, spread, 1))
        learning_rate = self.between(self.learning_rate, self.final_learning_rate)(state.updates)
        return learning_rate * (weights[:, None] * state.directions[elite]).sum(axis=0)

    def recommend(self, state: State, best: jax.Array) -> jax.Array:
        return state.mean


def _finite(fitness: jax.Array) -> jax.Array:
    """The fitness within [-1, 1], where a broken individual counts as the worst of the others."""
    usable = jnp.isfinite(fitness)
    worst = jnp.where(usable.any(), jnp.min(fitness, initial=jnp.inf, where=usable), 0)
    filled = jnp.where(usable, fitness, worst)
    return filled / jnp.maximum(jnp.abs(filled).max(), jnp.finfo(jnp.float32).tiny)
