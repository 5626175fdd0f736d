"""Keeps the best genome of each run."""

import dataclasses

import jax
import numpy as np

from jaxevo.config.schema import Config
from jaxevo.evaluation.evaluator import Evaluator
from jaxevo.evaluation.task import FIRST_VALIDATION_SEED, Task
from jaxevo.runs.checkpoint import Candidates
from jaxevo.training.learner import Report


def measure_of(champions: Candidates, name: str) -> np.ndarray:
    """A measure of each champion: NaN if they were saved before the environment had it."""
    if name in champions.measures:
        return champions.measures[name]
    return np.full_like(champions.fitness, np.nan)


def _better(champions: Candidates | None, challengers: Candidates) -> Candidates:
    if champions is None:
        return challengers
    measures = {name: measure_of(champions, name) for name in challengers.measures}
    champions = champions._replace(measures=measures)
    wins = challengers.fitness > champions.fitness
    return jax.tree.map(lambda new, old: np.where(wins, new.T, old.T).T, challengers, champions)


class ChampionSelector:
    """Chooses champions: on their training fitness, or on validation seeds if the config asks."""

    def __init__(self, task: Task, config: Config) -> None:
        self._validation = config.validation
        self._evaluate = None
        if config.validation:
            task = dataclasses.replace(task, episodes=config.validation.episodes)
            self._evaluate = Evaluator(task, config.runs, 1)

    def next_stop(self, generation: int, champions: Candidates | None) -> float:
        """How many generations the learner may finish before it must report."""
        if self._validation is None:
            return np.inf
        return self._validation.next_after(generation) if champions else generation + 1

    def select(self, champions: Candidates | None, report: Report, start: int) -> list[Candidates]:
        """The champions after each of the report's generations, of which the first is `start`."""
        count = len(report.metrics["best"])
        if self._evaluate is None:
            assert report.best is not None
            leaders: list = []
            for i, fitness in enumerate(report.best.fitness):
                if i == 0 or (fitness > leaders[-1].fitness).any():
                    champions = _better(champions, jax.tree.map(lambda x, i=i: x[i], report.best))
                leaders.append(champions)
            return leaders
        last = champions
        if start + count == self.next_stop(start, champions):
            last = self.validate(last, report.recommended)
        return [champions] * (count - 1) + [last]  # type: ignore[return-value]

    def validate(self, champions: Candidates | None, genomes: np.ndarray) -> Candidates:
        """The champions, once a genome of each run has played the validation seeds."""
        assert self._evaluate is not None
        seeds = np.full(len(genomes), FIRST_VALIDATION_SEED, np.int32)
        scores = self._evaluate(genomes, seeds[:1], np.zeros_like(seeds))
        return _better(champions, Candidates(genomes, scores.fitness, seeds, scores.measures))

    def close(self) -> None:
        """Ends the processes that it started."""
        if self._evaluate:
            self._evaluate.close()
