"""Plays a task's episodes for many genomes, in the twin or in the real simulator."""

__lazy_modules__ = ["jaxevo.evaluation.pool"]

from typing import Protocol

import jax
import numpy as np

from jaxevo._internal.precision import in_32_bits
from jaxevo.engines.select import compile_engine
from jaxevo.evaluation.limits import require_batch_fits
from jaxevo.evaluation.pool import Pool
from jaxevo.evaluation.retests import Retests, score_with_retests
from jaxevo.evaluation.task import Scores, Task
from jaxevo.rollout import Outcome, Trial, rollout

_GENES_PER_CALL = 2**25


class Simulator(Protocol):
    """A twin on an engine, or a pool of real simulators."""

    engine: str
    lanes: int  # so many episodes take no longer than one

    def __call__(self, genomes: np.ndarray, seeds: np.ndarray, slots: np.ndarray) -> Outcome:
        """Genome i plays an episode for each of `seeds[slots[i]]`. Results have slots' shape."""

    def close(self) -> None:
        """Ends the processes that it started."""


@in_32_bits
class Evaluator:
    """Scores at most so many genomes a call, on exactly so many first seeds."""

    def __init__(self, task: Task, genomes: int, seeds: int, retests: Retests = Retests()) -> None:
        self._task, self._episodes = task, retests.with_first(task.episodes)
        trials = genomes * self._episodes
        require_batch_fits(task, trials, seeds * self._episodes)
        self._play: Simulator
        if task.simulator == "twin":
            self._play = Twin(task, trials, seeds * self._episodes)
        else:
            self._play = Pool(task, trials)
        self.engine, self.close = self._play.engine, self._play.close

    def __call__(
        self,
        genomes: np.ndarray,
        seeds: np.ndarray,
        slots: np.ndarray,
        thresholds: np.ndarray | None = None,
    ) -> Scores:
        """Genome i plays the episodes of the seeds s, s + 1, ..., where s = seeds[slots[i]].

        If it scores above `thresholds[i]` it is retested, and scored on all its episodes.
        """
        numbers, tested = np.arange(self._episodes), self._task.episodes
        seeds = (seeds[:, None] + numbers).ravel().astype(np.int32)
        slots = (slots[:, None] * self._episodes + numbers).astype(np.int32)
        if thresholds is None or tested == self._episodes:
            return self._task.score(self._play(genomes, seeds, slots))

        def play(who: np.ndarray | slice, episodes: slice) -> Outcome:
            return self._play(genomes[who], seeds, slots[who, episodes])

        return score_with_retests(
            self._task, play, thresholds, at_once=slots.size <= self._play.lanes
        )


class Twin:
    """Runs the task's rollout on an engine."""

    def __init__(self, task: Task, trials: int, seeds: int) -> None:
        self._env, genes = task.env, task.policy.genes
        self._capacity = min(trials, max(1, _GENES_PER_CALL // max(genes, 1)))
        self._seeds = np.zeros(seeds, np.int32)
        self._world = task.env.world(self._seeds)
        index = jax.ShapeDtypeStruct((self._capacity,), np.int32)
        items = Trial.of(jax.ShapeDtypeStruct((self._capacity, genes), np.float32), index, index)
        loop = rollout(task.env, task.policy)
        self._run = compile_engine(task.engine, loop, self._world, items, task.placement)
        self.engine, self.lanes = self._run.name, self._run.lanes

    def __call__(self, genomes: np.ndarray, seeds: np.ndarray, slots: np.ndarray) -> Outcome:
        if not np.array_equal(seeds, self._seeds):
            self._seeds, self._world = seeds, self._env.world(seeds)
        parts = []
        for start in range(0, slots.size, self._capacity):
            part = np.arange(start, min(start + self._capacity, slots.size))
            players, slot = genomes.take(part // slots.shape[1], axis=0), slots.ravel()[part]
            parts.append(self._run(self._world, Trial.of(players, seeds[slot], slot)))
        outcomes = jax.tree.map(
            lambda *x: np.concatenate(x).reshape(slots.shape + x[0].shape[1:]), *parts
        )
        if (finite_genes := np.isfinite(genomes)).all():
            return outcomes
        return outcomes._replace(finite=outcomes.finite & finite_genes.all(axis=1, keepdims=True))

    def close(self) -> None:
        pass
