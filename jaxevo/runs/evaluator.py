"""Plays a task's episodes for many genomes, in the twin or in the real simulator."""

from typing import Protocol

import jax
import numpy as np

from jaxevo.engines.select import compile_engine
from jaxevo.errors import require
from jaxevo.rollout import Outcome, Trial, rollout
from jaxevo.runs.task import Scores, Task

MAX_TRIALS = 2**24
_GENES_PER_CALL = 2**25


class Evaluator(Protocol):
    """Scores genomes on one task."""

    engine: str

    def __call__(self, genomes: np.ndarray, seeds: np.ndarray, slots: np.ndarray) -> Scores:
        """Genome i plays the episodes of the seeds s, s + 1, ..., where s = seeds[slots[i]]."""

    def close(self) -> None:
        """Ends the processes that it started."""


def make_evaluator(task: Task, genomes: int, seeds: int) -> Evaluator:
    """An evaluator for at most this many genomes a call, and exactly this many seeds."""
    require(
        genomes * task.episodes <= MAX_TRIALS,
        f"runs x population x episodes must be at most {MAX_TRIALS:,}.",
    )
    if task.simulator == "twin":
        return TwinEvaluator(task, genomes, seeds)
    from jaxevo.runs.real import RealEvaluator

    return RealEvaluator(task, genomes)


class TwinEvaluator:
    """Runs the task's rollout on an engine."""

    def __init__(self, task: Task, genomes: int, seeds: int) -> None:
        self._task = task
        genes = task.policy.genes
        self._capacity = min(genomes * task.episodes, max(1, _GENES_PER_CALL // max(genes, 1)))
        self._seeds = np.zeros(seeds * task.episodes, np.int32)
        self._world = task.env.world(self._seeds)
        index = jax.ShapeDtypeStruct((self._capacity,), np.int32)
        trials = Trial.of(jax.ShapeDtypeStruct((self._capacity, genes), np.float32), index, index)
        self._engine = compile_engine(
            task.engine, rollout(task.env, task.policy), self._world, trials
        )
        self.engine = self._engine.name

    def __call__(self, genomes: np.ndarray, seeds: np.ndarray, slots: np.ndarray) -> Scores:
        episodes = self._task.episodes
        seeds = (seeds[:, None] + np.arange(episodes)).ravel().astype(np.int32)
        if not np.array_equal(seeds, self._seeds):
            self._seeds, self._world = seeds, self._task.env.world(seeds)
        slots = (slots[:, None] * episodes + np.arange(episodes)).ravel().astype(np.int32)

        parts = []
        for start in range(0, len(slots), self._capacity):
            part = np.arange(start, min(start + self._capacity, len(slots)))
            trials = Trial.of(genomes[part // episodes], seeds[slots[part]], slots[part])
            parts.append(self._engine(self._world, trials))
        outcomes: Outcome = jax.tree.map(lambda *x: np.concatenate(x).reshape(-1, episodes), *parts)
        finite = np.isfinite(genomes).all(axis=1, keepdims=True)
        return self._task.score(outcomes._replace(sound=outcomes.sound & finite))

    def close(self) -> None:
        pass
