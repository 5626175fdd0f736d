"""Fills a big device with a small population, by evaluating future generations early.

In the paper's EP, 98 children of 100 lose to their parent and leave no trace. So we replay a
window of generations on the guess that every child not yet evaluated loses, evaluate the earliest
of those children, and replay again. A winner changes its lineage's later children, whose results
are then thrown away. The generations before the first guess are the plain loop's, step for step,
and the window slides past them.

On a CPU, a child's retests join the next batch, since alone they would leave most lanes idle.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.trees import PyTree, write_rows
from jaxevo.config.schema import Config
from jaxevo.engines.select import lanes
from jaxevo.evaluation.evaluator import Entrants
from jaxevo.evaluation.limits import bytes_per_seed
from jaxevo.evaluation.retests import Retests, score_retested
from jaxevo.evaluation.task import Scores, Task
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.rollout import Outcome
from jaxevo.training.evolution import EvolutionLearner, Played, State, fittest, report
from jaxevo.training.learner import Report

_ITEMS_PER_CPU_LANE = 16  # enough refills that lanes seldom wait for the last car of a batch
_MAX_DEPTH = 128  # few lineages go longer than this without a winner
_BATCHES_PER_WINDOW, _MAX_WINDOW = 8, 384  # so far may one lineage get ahead of another
_WINDOW_GENES, _WORLD_BYTES = 2**24, 2**25
_GUESSED, _RETEST_DUE, _KNOWN = map(np.int8, range(3))


def depth(algorithm: Algorithm, task: Task, config: Config) -> int:
    """How many generations fill the devices. Below 2, looking ahead gains nothing."""
    if not algorithm.looks_ahead or algorithm.multi_objective or task.simulator != "twin":
        return 1
    if algorithm.measure_names or type(algorithm).metrics is not Algorithm.metrics:
        return 1  # a window holds fitness alone
    if _on_cpu(task):
        items = _ITEMS_PER_CPU_LANE * lanes(on_cpu=True)
    else:  # a batch lasts as long as its longest episode, so all start at once, retests included
        items = lanes() // Retests.of(algorithm).with_first(1)
    return min(items // (config.runs * config.population * task.episodes), _MAX_DEPTH)


Indices = tuple[np.ndarray, ...]
"""Places in a window: their generations, runs and individuals."""


class Window(NamedTuple):
    """What a replay asked for and saw, with leading axes [generations, runs, population]."""

    genomes: np.ndarray
    thresholds: np.ndarray
    fitness: np.ndarray
    status: np.ndarray  # the fitness is a guess until this is `_KNOWN`
    surviving: np.ndarray


class Settled(NamedTuple):
    """The search after the generations of a replay that needed no guess."""

    generations: jax.Array
    state: State
    recommended: jax.Array


@in_32_bits
class LookAhead(EvolutionLearner):
    """A search with the plain loop's results, in fewer and larger batches."""

    def prepare(self, state: State) -> None:
        runs, population, genes = self.shape
        tests = runs * self.retests.with_first(self.task.episodes)
        longest = min(
            _WINDOW_GENES // max(runs * population * genes, 1),
            _WORLD_BYTES // (tests * bytes_per_seed(self.task.env)),
        )
        ahead = max(1, min(depth(self.algorithm, self.task, self.config), longest))
        self._batch = ahead * runs * population
        self._length = max(1, min(_BATCHES_PER_WINDOW * ahead, _MAX_WINDOW, longest))
        self._window = Window(
            np.zeros((self._length, *self.shape), np.float32),
            np.zeros((self._length, runs, population), np.float32),
            np.zeros((self._length, runs, population), np.float32),
            np.full((self._length, runs, population), _GUESSED),
            np.zeros((self._length, *state[1].fitness.shape[:2]), np.float32),
        )
        self._scores: Scores | None = None  # of the window's genomes
        self._firsts: Outcome | None = None  # their episodes before any retest
        self._asked = range(0)  # the generations that the window holds
        self._replay = self.compiled(self.replay, state, np.int32(0), np.int32(0), self._window)
        self.evaluate = self.evaluator(self._batch, self._length * runs)

    def replay(
        self, state: State, start: jax.Array, count: jax.Array, before: Window
    ) -> tuple[Settled, Window]:
        """Runs generations on the fitness that is known, and on minus infinity for the rest."""

        def generation(i: jax.Array, carry: tuple[State, Settled, Window]) -> tuple:
            state, settled, window = carry
            # The barrier keeps the rounding that `ask` has when it is compiled alone.
            genomes, thresholds = jax.lax.optimization_barrier(self.ask(state, start + i))
            # One reduction, since XLA may compute an elementwise test anew for each use.
            asked = jnp.dstack([genomes, thresholds])
            earlier = jnp.dstack([before.genomes[i], before.thresholds[i]])
            status = jnp.where(_same_bits(asked, earlier).all(axis=2), before.status[i], _GUESSED)
            known = status == _KNOWN
            fitness = jnp.where(known, before.fitness[i], -jnp.inf)
            state, recommended, _ = self.tell(state, start + i, Population(genomes, fitness))
            sure, now = known.all() & (settled.generations == i), Settled(i + 1, state, recommended)
            settled = jax.tree.map(lambda new, old: jnp.where(sure, new, old), now, settled)
            row = Window._make((genomes, thresholds, fitness, status, state[1].fitness))
            return state, settled, jax.tree.map(lambda x, y: x.at[i].set(y), window, row)

        none = Settled(jnp.int32(0), state, state[1].genomes[:, 0])
        return jax.lax.fori_loop(0, count, generation, (state, none, before))[1:]

    def advance(self, state: State, start: int, stop: int) -> tuple[State, Report]:
        # Winners are common at first, so the window opens gradually.
        count = min(self._length, stop - start, 1 + _BATCHES_PER_WINDOW * start)
        generations = range(start, start + count)
        seeds, done = self.seeds(start), 0
        self._slide(generations)
        while not done:
            self._evaluate_guesses(seeds)
            settled, window = self._replay(state, np.int32(start), np.int32(count), self._window)
            self._window, self._asked = jax.tree.map(np.array, window), generations
            done = int(settled.generations)
        window, scores = jax.tree.map(lambda x: x[:done], (self._window, self._scores))
        best = fittest(window.genomes, scores.fitness)
        played = Played(best, scores, scores.ticks, window.surviving, {})
        return settled.state, report(played, seeds, settled.recommended)

    def _slide(self, generations: range) -> None:
        """Moves the window to these generations, and keeps what it knows of them."""
        old, start = self._asked, generations.start
        self._asked = range(start, min(old.stop, generations.stop) if start in old else start)
        self._window, self._scores, self._firsts = jax.tree.map(
            lambda x: _rolled(x, start - old.start), (self._window, self._scores, self._firsts)
        )
        self._window.status[len(self._asked) :] = _GUESSED

    def _evaluate_guesses(self, seeds: np.ndarray) -> None:
        """Replaces a batch of guesses by their true fitness, or finds that they need retests."""
        window, status = self._window, self._window.status[: len(self._asked)]
        if (status == _KNOWN).all():
            return
        # A child that is due for retests often wins, so its lineage waits for the verdict.
        dues = (status == _RETEST_DUE).cumsum(axis=0)
        fresh = _earliest((status == _GUESSED) & (dues == 0), self._batch)
        due = np.nonzero((status == _RETEST_DUE) & (dues == 1))

        def entrants(who: Indices, episodes: slice) -> Entrants:
            return Entrants(window.genomes[who], who[0] * self.shape[0] + who[1], episodes)

        first, thresholds = entrants(fresh, slice(self.task.episodes)), window.thresholds[fresh]
        if not (self.retests.times and _on_cpu(self.task)):
            scores = self.evaluate(first.genomes, seeds.ravel(), first.slots, thresholds)
            self._record(fresh, scores)
            return
        firsts, more = self.evaluate.play_together(
            seeds.ravel(), first, entrants(due, slice(self.task.episodes, None))
        )
        self._firsts = _with_rows(self._firsts, window.status.shape, fresh, firsts)
        self._record(fresh, scores := self.task.score(firsts))
        window.status[fresh] = np.where(scores.fitness > thresholds, _RETEST_DUE, _KNOWN)
        if len(due[0]):
            earlier = jax.tree.map(lambda x: x[due], self._firsts)
            self._record(due, score_retested(self.task, earlier, more))

    def _record(self, who: Indices, scores: Scores) -> None:
        self._scores = _with_rows(self._scores, self._window.status.shape, who, scores)
        self._window.fitness[who], self._window.status[who] = scores.fitness, _KNOWN


def _on_cpu(task: Task) -> bool:
    return task.placement.on_cpu


def _same_bits(x: jax.Array, y: jax.Array) -> jax.Array:
    """All NaNs count as one, since a compiler may give each copy of one another sign."""
    return (x.view(jnp.int32) == y.view(jnp.int32)) | (jnp.isnan(x) & jnp.isnan(y))


def _earliest(guessed: np.ndarray, count: int) -> Indices:
    """The indices of the guesses that rest on the fewest other guesses of their lineage."""
    indices = np.nonzero(guessed)
    order = np.argsort(guessed.cumsum(axis=0)[indices], kind="stable")[:count]
    return tuple(index[order] for index in indices)


def _rolled(table: np.ndarray, rows: int) -> np.ndarray:
    """The table with its first rows moved to the end."""
    return np.concatenate([table[rows:], table[:rows]])


def _with_rows(tables: PyTree, shape: tuple[int, ...], who: Indices, new: PyTree) -> PyTree:
    """Tables with these leading axes, made at the first call, with new rows written in place."""
    tables = tables or jax.tree.map(lambda x: np.zeros(shape + x.shape[1:], x.dtype), new)
    return write_rows(tables, who, new)
