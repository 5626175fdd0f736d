"""Evolution of a controller that normalises its observations by those of all episodes so far."""

from typing import Any, NamedTuple

import numpy as np

from jaxevo._internal.errors import require
from jaxevo.config.schema import Config
from jaxevo.controllers.normalisation import Statistics
from jaxevo.evaluation.task import Scores, Task
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.spaces import Spaces
from jaxevo.training import evolution
from jaxevo.training.learner import Report

_FROZEN_TICKS = 1e30


class State(NamedTuple):
    """A search, and what each of its runs has observed."""

    search: evolution.State
    statistics: Statistics  # [runs, channels]
    ticks: np.ndarray  # [runs, 1] how many observations they stand for


def first_ticks(genomes: np.ndarray | None) -> np.ndarray:
    """How many observations the first statistics stand for, given any earlier run's genomes."""
    return np.float32([0 if genomes is None else _FROZEN_TICKS])  # others would undo its learning


def after_observing(
    spaces: Spaces, statistics: Statistics, ticks: np.ndarray, moments: np.ndarray, more: Any
) -> tuple[Statistics, np.ndarray]:
    """Statistics and their ticks, after `more` observations whose `moments` have this sum."""
    means, in_all = moments / np.maximum(more, 1)[..., None], ticks + more
    statistics = statistics.updated(spaces, means, more / np.maximum(in_all, 1))
    return statistics, in_all.astype(np.float32)


def _completed(genomes: Any, statistics: Statistics) -> np.ndarray:
    """Genomes [runs, size, evolved genes], each followed by its run's statistics."""
    tails = np.concatenate(statistics, axis=1)[:, None].repeat(genomes.shape[1], axis=1)
    return np.concatenate([genomes, tails], axis=2)


def _require_forgetful(algorithm: Algorithm) -> None:
    require(
        type(algorithm).forget is Algorithm.forget,
        f"controller.normalise changes what a genome does from one generation to the next, and "
        f"{type(algorithm).__name__} remembers fitness. Use algorithm=open_es, ars or cma_es.",
    )


class NormalisingLearner:
    """Gives all individuals of a run the same statistics, and updates them each generation."""

    def __init__(self, algorithm: Algorithm, task: Task, config: Config) -> None:
        _require_forgetful(algorithm)
        self._spaces, self._runs = task.policy.spaces, config.runs
        self._plain = evolution.Stepwise(algorithm, task, config)
        self.engine, self.close = self._plain.engine, self._plain.close

    @staticmethod
    def check(algorithm: Algorithm, task: Task, config: Config) -> None:
        _require_forgetful(algorithm)
        evolution.Stepwise.check(algorithm, task, config)

    def init(self, genomes: np.ndarray | None) -> State:
        if genomes is None:
            neutral = Statistics.neutral(self._spaces)
            statistics = Statistics(*(np.tile(x, (self._runs, 1)) for x in neutral))
        else:
            statistics = Statistics.of(self._spaces, genomes[:, 0])
        ticks = np.tile(first_ticks(genomes), (self._runs, 1))
        return State(self._plain.init(genomes), statistics, ticks)

    def advance(self, state: State, start: int, stop: int) -> tuple[State, Report]:
        played: list[Scores] = []

        def evaluate(genomes: np.ndarray, *episodes: np.ndarray) -> Scores:
            by_run = genomes.reshape(self._runs, len(genomes) // self._runs, -1)
            whole = _completed(by_run, state.statistics).reshape(len(genomes), -1)
            played.append(self._plain.evaluate(whole, *episodes))
            return played[-1]

        search, report = self._plain.advance_with(evaluate, state.search, start, start + 1)
        assert report.best is not None
        best = _completed(report.best.genome.swapaxes(0, 1), state.statistics).swapaxes(0, 1)
        report = report._replace(best=report.best._replace(genome=best))
        state = self._after_generation(state._replace(search=search), played[0])
        recommended = _completed(report.recommended[:, None], state.statistics)[:, 0]
        return state, report._replace(recommended=recommended)

    def _after_generation(self, state: State, scores: Scores) -> State:
        assert scores.moments is not None
        usable = np.isfinite(scores.fitness) & np.isfinite(scores.moments).all(axis=(1, 2))
        moments = np.where(usable[:, None, None], scores.moments, 0)
        moments = moments.reshape(self._runs, -1, *moments.shape[1:]).sum(axis=1)
        ticks = (usable * scores.ticks).reshape(self._runs, -1).sum(axis=1, keepdims=True)
        observed = after_observing(self._spaces, state.statistics, state.ticks, moments, ticks)
        return State(state.search, *observed)

    def population(self, state: State) -> Population:
        evolved = self._plain.population(state.search)
        return evolved._replace(genomes=_completed(evolved.genomes, state.statistics))

    def forget(self, state: State) -> State:
        return state._replace(search=self._plain.forget(state.search))
