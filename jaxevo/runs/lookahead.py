"""Fills a big device with a small population, by evaluating future generations early.

In the paper's EP, 98 children of 100 lose to their parent and leave no trace. So we replay a
block of generations on the guess that every child not yet evaluated loses, evaluate the earliest
of those children, and replay again. A winner changes its lineage's later children, whose results
are then thrown away. When a replay needs no guess, it is the plain loop, step for step.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo.config import Config
from jaxevo.engines.select import lanes
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.runs.evaluator import Evaluator
from jaxevo.runs.learner import Report
from jaxevo.runs.search import Search, State, report
from jaxevo.runs.task import Scores, Task

_ITEMS_PER_LANE = 16  # enough refills that lanes seldom wait for the last car of a batch
_MAX_DEPTH = 128  # few lineages go longer than this without a winner
_BATCHES_PER_BLOCK = 12
_WORLD_BYTES = 2**26


def depth(algorithm: Algorithm, task: Task, config: Config) -> int:
    """How many generations fill the devices. Below 2, looking ahead gains nothing."""
    if not algorithm.looks_ahead or algorithm.multi_objective or task.simulator != "twin":
        return 1
    individuals = config.runs * config.population
    filling = _ITEMS_PER_LANE * lanes() // (individuals * task.episodes)
    return min(filling, _MAX_DEPTH)


class Block(NamedTuple):
    """What a replay asked for and saw, with leading axes [generations, runs, population]."""

    genomes: np.ndarray
    bars: np.ndarray
    fitness: np.ndarray
    known: np.ndarray  # whether the fitness belongs to the genome, or is a guess
    surviving: np.ndarray


class LookAhead(Search):
    """A search with the plain loop's results, in fewer and larger batches."""

    def prepare(self, state: State) -> Evaluator:
        runs, population, _ = self.shape
        tests = runs * self.task.episodes * (1 + self.algorithm.retests)
        longest = min(self.longest_block, _WORLD_BYTES // (tests * _bytes_per_seed(self.task)))
        ahead = max(1, min(depth(self.algorithm, self.task, self.config), longest))
        self._batch = ahead * runs * population
        self._length = max(1, min(_BATCHES_PER_BLOCK * ahead, longest))
        self._ahead, self._stride = ahead, 1  # blocks grow, so that progress shows at once
        self._empty = Block(
            np.zeros((self._length, *self.shape), np.float32),
            np.zeros((self._length, runs, population), np.float32),
            np.zeros((self._length, runs, population), np.float32),
            np.zeros((self._length, runs, population), bool),
            np.zeros((self._length, *state[1].fitness.shape[:2]), np.float32),
        )
        self._replay = self.compiled(self.replay, state, np.int32(0), np.int32(0), self._empty)
        return Evaluator(self.task, self._batch, self._length * runs, self.algorithm.retests)

    def replay(
        self, state: State, start: jax.Array, count: jax.Array, before: Block
    ) -> tuple[State, jax.Array, Block]:
        """Runs generations on the fitness that is known, and on minus infinity for the rest."""

        def generation(i: jax.Array, carry: tuple[State, jax.Array, Block]) -> tuple:
            state, _, block = carry
            # The barrier keeps the rounding that `ask` has when it is compiled alone.
            genomes, bars = jax.lax.optimization_barrier(self.ask(state, start + i))
            same = genomes.view(jnp.int32) == before.genomes[i].view(jnp.int32)
            known = before.known[i] & same.all(axis=2) & (bars == before.bars[i])
            fitness = jnp.where(known, before.fitness[i], -jnp.inf)
            state, recommended = self.tell(state, start + i, Population(genomes, fitness))
            row = Block._make((genomes, bars, fitness, known, state[1].fitness))
            return state, recommended, jax.tree.map(lambda x, y: x.at[i].set(y), block, row)

        return jax.lax.fori_loop(0, count, generation, (state, state[1].genomes[:, 0], before))

    def advance(self, state: State, start: int, stop: int) -> tuple[State, Report]:
        count = min(self._stride, self._length, stop - start)
        self._stride = min(max(2 * self._stride, self._ahead), self._length)
        seeds = self.seeds(start, start + count)
        block, scores = self._empty, None
        while True:
            after, recommended, block = self._replay(state, np.int32(start), np.int32(count), block)
            block = jax.tree.map(np.array, block)
            guessed = ~block.known[:count]
            if not guessed.any():
                break
            chosen = _earliest(guessed, self._batch)
            slots = np.ravel_multi_index(chosen[:2], seeds.shape)
            new = self.evaluate(block.genomes[chosen], seeds.ravel(), slots, block.bars[chosen])
            scores = (scores or _blank(new, guessed.shape)).with_rows(chosen, new)
            block.fitness[chosen], block.known[chosen] = new.fitness, True
        assert scores is not None
        genomes, surviving = block.genomes[:count], block.surviving[:count]
        return after, report(genomes, seeds[:count], scores, surviving, np.asarray(recommended))


def _bytes_per_seed(task: Task) -> int:
    """By how much a world grows with each seed: a track's worth, say. At least 1."""
    worlds = (jax.tree.leaves(task.env.world(np.zeros(count, np.int32))) for count in (1, 2))
    one, two = (sum(np.asarray(leaf).nbytes for leaf in world) for world in worlds)
    return max(two - one, 1)


def _earliest(guessed: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """The indices of the guesses that rest on the fewest other guesses of their lineage."""
    indices = np.nonzero(guessed)
    order = np.argsort(guessed.cumsum(axis=0)[indices], kind="stable")[:count]
    return tuple(index[order] for index in indices)


def _blank(like: Scores, shape: tuple[int, ...]) -> Scores:
    return jax.tree.map(lambda x: np.zeros(shape + x.shape[1:], x.dtype), like)
