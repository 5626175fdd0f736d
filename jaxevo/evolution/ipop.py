"""CMA-ES with restarts, each with a larger population."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.ranges import Range
from jaxevo.evolution import sampling
from jaxevo.evolution.base import Population
from jaxevo.evolution.ranking import best_first, inverse, nan_last
from jaxevo.evolution.sampling import Stepping, choose
from jaxevo.evolution.strategies import CMAES, Params, rescaled

_CMA = CMAES()
_FLAT = 1e-6  # fitness within this share of itself is as flat as float32 can tell


class State(NamedTuple):
    """The present search, the generations that it has yet to learn from, and the best so far."""

    search: sampling.State
    gathered: Population  # [2 ** doublings * population]
    generations: jax.Array  # how many are gathered
    best: jax.Array  # the highest fitness since the last start
    stalled: jax.Array  # the updates since then
    level: jax.Array  # the mean fitness at the last update
    record: Population  # the mean and the level of the best search that has ended
    starts: jax.Array  # the initial genomes
    restarts: jax.Array


@dataclass(frozen=True)
class IPOP(Stepping[State]):
    """CMA-ES that begins again from an initial genome whenever it has converged or stalled.

    A large population smooths over local optima, so each restart doubles it. A generation keeps
    its size: the search learns from 2, then 4 and then 8 generations at once. It takes the keys
    of `Stepping` too, and has converged at `min_sigma`.

    Attributes:
        doublings: How many restarts double the population.
        patience: The search has stalled after so many updates without a new best fitness; by
            default 120 + 30 genes / population.

    Example:
        >>> search, key = IPOP(sigma=2.0), jax.random.key(0)
        >>> int(jax.jit(search.init)(key, jnp.zeros((8, 3))).restarts)
        0

    References:
        Auger and Hansen, "A Restart CMA Evolution Strategy With Increasing Population Size",
        https://doi.org/10.1109/CEC.2005.1554902
    """

    doublings: Annotated[int, Range(0, 8)] = 4
    patience: Annotated[int, Range(1)] | None = None

    def init(self, key: jax.Array, genomes: jax.Array) -> State:
        zero, none = jnp.int32(0), jnp.float32(-jnp.inf)
        gathered = jnp.tile(genomes, (2**self.doublings, 1))
        return State(
            search=_adjusted(_CMA.init(key, genomes), std=jnp.float32(self.sigma)),
            gathered=Population(gathered, jnp.full(len(gathered), none)),
            generations=zero,
            best=none,
            stalled=zero,
            level=none,
            record=Population(genomes[0], none),
            starts=genomes,
            restarts=zero,
        )

    def ask(self, state: State, key: jax.Array) -> jax.Array:
        return state.search.candidates

    def tell(self, state: State, key: jax.Array, evaluated: Population) -> State:
        learn_key, start_key, draw_key = jax.random.split(key, 3)
        size = len(state.starts)
        latest = Population(evaluated.genomes, nan_last(evaluated.fitness))

        def append(old: jax.Array, new: jax.Array) -> jax.Array:
            return jax.lax.dynamic_update_slice_in_dim(old, new, state.generations * size, 0)

        gathered = jax.tree.map(append, state.gathered, latest)
        state = state._replace(gathered=gathered, generations=state.generations + 1)
        with jax.default_matmul_precision("highest"), jax.numpy_rank_promotion("allow"):
            learnt, has_ended = self._learn(state, learn_key)
            anew = self._start(learnt, jax.random.choice(start_key, state.starts))
            learnt = choose(has_ended, anew._replace(restarts=state.restarts + 1), learnt)
            first = self._start(state, latest.genomes[latest.fitness.argmax()])
            is_due = state.generations == 2 ** jnp.minimum(state.restarts, self.doublings)
            state = choose(state.search.drawn, choose(is_due, learnt, state), first)
            candidates, distribution = _CMA.draw(state.search.distribution, draw_key, size)
        return state._replace(search=sampling.State(distribution, candidates, jnp.bool_(True)))

    def metrics(self, state: State) -> dict[str, jax.Array]:
        return {"restarts": state.restarts}

    def recommend(self, state: State, best: jax.Array) -> jax.Array:
        return self._leader(state).genomes

    def forget(self, state: State) -> State:
        none = jnp.full_like(state.best, -jnp.inf)
        record, generations = state.record._replace(fitness=none), jnp.zeros_like(state.generations)
        return state._replace(generations=generations, best=none, level=none, record=record)

    def _leader(self, state: State) -> Population:
        present = Population(state.search.distribution.mean, state.level)
        return choose(state.record.fitness > state.level, state.record, present)

    def _start(self, state: State, mean: jax.Array) -> State:
        fresh = self.init(jax.random.key(0), state.starts)
        search = _adjusted(fresh.search, mean=mean)
        return fresh._replace(search=search, gathered=state.gathered, record=self._leader(state))

    def _learn(self, state: State, key: jax.Array) -> tuple[State, jax.Array]:
        """The state after an update from what is gathered, and whether the search has ended."""
        (size, genes), (genomes, fitness) = state.starts.shape, state.gathered
        count, before = state.generations * size, state.search.distribution
        counts = jnp.arange(len(fitness)) < count
        fitness = jnp.where(counts, fitness, -jnp.inf)
        order = best_first(key, counts.astype(jnp.float32), fitness)
        search, _ = _CMA.build(*genomes.shape)
        params = self._params(size, genes, jnp.minimum(state.restarts, self.doublings))
        genomes = jnp.where(counts[:, None], genomes, before.mean)
        ranks = inverse(order).astype(jnp.float32)
        after = rescaled(search.tell(key, genomes, ranks, before, params)[0])
        untied = (counts[1:] & (fitness[order][1:] != fitness[order][:-1])).sum() / (count - 1)
        after = dataclasses.replace(after, std=self.damped(before.std, after.std, untied))

        top, bottom, finite = fitness[order[0]], fitness[order[count - 1]], jnp.isfinite(fitness)
        stalled = jnp.where(top > state.best, 0, state.stalled + 1)
        has_ended = (
            (after.std <= self.min_sigma)
            | jnp.isclose(bottom, top, rtol=_FLAT, atol=0)
            | (stalled >= (self.patience or 120 + 30 * genes / count))
        )
        learnt = state._replace(
            search=state.search._replace(distribution=after),
            generations=jnp.zeros_like(state.generations),
            best=jnp.maximum(state.best, top),
            stalled=stalled,
            level=jnp.where(finite.any(), fitness.mean(where=finite), -jnp.inf),
        )
        return learnt, has_ended

    def _params(self, size: int, genes: int, doublings: jax.Array) -> Params:
        """CMA-ES's rates for a population of size * 2 ** doublings. Later ranks have no weight."""
        choices = [_CMA.build(size << i, genes)[1] for i in range(self.doublings + 1)]
        rows = size << self.doublings
        choices = [
            x.replace(weights=jnp.pad(x.weights, (0, rows - len(x.weights)))) for x in choices
        ]
        return jax.tree.map(lambda *each: jnp.array(each)[doublings], *choices)


def _adjusted(search: sampling.State, **changes: jax.Array) -> sampling.State:
    return search._replace(distribution=dataclasses.replace(search.distribution, **changes))
