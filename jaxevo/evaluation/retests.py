"""Retests: a genome that beats a threshold plays more episodes, which weeds out luck."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.trees import PyTree, write_rows
from jaxevo.evaluation.task import Scores, Task
from jaxevo.evolution.base import Algorithm
from jaxevo.rollout import Outcome


class Retests(NamedTuple):
    """How many more evaluations a genome gets if its first one beats its threshold."""

    times: int = 0

    @classmethod
    def of(cls, algorithm: object) -> "Retests":
        """Those that an algorithm asks for."""
        return cls(getattr(algorithm, "retests", 0))

    def with_first(self, episodes: int) -> int:
        """All episodes of a retested genome, if one evaluation has so many."""
        return episodes * (1 + self.times)

    def thresholds(self, algorithm: Algorithm, states: PyTree, shape: tuple[int, ...]) -> jax.Array:
        """The fitness [runs, population] above which each genome of the next `ask` is retested."""
        if not self.times:
            return jnp.full(shape, jnp.inf, jnp.float32)
        return jax.vmap(algorithm.threshold)(states).astype(jnp.float32)


def score_with_retests(
    task: Task,
    play: Callable[[np.ndarray | slice, slice], Outcome],
    thresholds: np.ndarray,
    at_once: bool,
) -> Scores:
    """Scores genomes on the task's episodes, and those above their threshold on all episodes.

    Args:
        task: Says how many episodes come first, and scores them.
        play: Gives the outcomes of some genomes in some of their episodes.
        thresholds: [genomes] the fitness to beat.
        at_once: Plays everyone's retests with the first episodes, which costs idle lanes nothing.
    """
    everything, first = slice(None), slice(task.episodes)
    played = play(everything, everything if at_once else first)
    scores = task.score(jax.tree.map(lambda x: x[:, first], played))
    if not (passed := scores.fitness > thresholds).any():
        return scores
    played = jax.tree.map(lambda x: x[passed], played)
    more = [] if at_once else [play(passed, slice(task.episodes, None))]
    return write_rows(scores, passed, score_retested(task, played, *more))


def score_retested(task: Task, *parts: Outcome) -> Scores:
    """Scores genomes on all their episodes, which may come in parts [genomes, some episodes]."""
    whole = task.score(jax.tree.map(lambda *x: np.hstack(x), *parts))
    return whole._replace(episodes=whole.episodes[:, : task.episodes])
