"""What the training loop asks of a way of learning, such as evolution or Q-learning."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from jaxevo.config.schema import Config
from jaxevo.evaluation.task import Task
from jaxevo.evolution.base import Population
from jaxevo.runs.checkpoint import Candidates


class Report(NamedTuple):
    """What happened in one or more generations."""

    metrics: dict[str, np.ndarray]  # [generations, runs]: best, mean, ticks and any others
    recommended: np.ndarray  # [runs, genes] for validation, as of the last of the generations
    best: Candidates | None = None  # [generations, runs]; if none, the run needs validation


class Learner[State](Protocol):
    """Learns one task in all runs at once. It compiles when it is made, and not later.

    Its state is a pytree of numeric arrays. Together with the config and the number of the
    generation, it decides everything that follows, so that a run resumes exactly.
    """

    engine: str

    def __init__(self, algorithm: Any, task: Task, config: Config, /) -> None: ...

    @staticmethod
    def check(algorithm: Any, task: Task, config: Config, /) -> None:
        """Refuses, without compiling, what it could not learn."""

    def init(self, genomes: np.ndarray | None) -> State:
        """The first state, from an earlier run's genomes [runs, population, genes] if given."""

    def advance(self, state: State, start: int, stop: int) -> tuple[State, Report]:
        """Runs generation `start` and perhaps more, short of `stop`, in a few seconds."""

    def population(self, state: State) -> Population:
        """The individuals that live on, with leading axes [runs, size]."""

    def forget(self, state: State) -> State:
        """Takes over the state of the stage before."""

    def close(self) -> None:
        """Ends the processes that it started."""
