"""Plays a task's episodes for many genomes, in the twin or in the real simulator."""

__lazy_modules__ = ["jaxevo.evaluation.pool"]

from collections.abc import Callable
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.trees import PyTree
from jaxevo.engines.fused import FusedEngine
from jaxevo.engines.select import compile_engine
from jaxevo.evaluation.limits import require_batch_fits
from jaxevo.evaluation.pool import Pool
from jaxevo.evaluation.retests import Retests, score_with_retests
from jaxevo.evaluation.task import Scores, Task
from jaxevo.evaluation.worlds import Worlds
from jaxevo.fused.crew import Crew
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


class Entrants(NamedTuple):
    """Genomes, the slot of each one's first seed, and which of their episodes they are to play."""

    genomes: np.ndarray
    slots: np.ndarray
    episodes: slice


class InJax(NamedTuple):
    """An evaluator's work as part of a computation of XLA's.

    Attributes:
        play: From a crew's handle, genomes, seeds and slots, to outcomes and whether to go on.
        crew: What runs such a computation, for these seeds.
    """

    play: Callable[..., tuple[Outcome, jax.Array]]
    crew: Callable[[np.ndarray], Crew]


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
        seeds, slots = self._all_seeds(seeds), self._all_slots(slots)
        if thresholds is None or self._task.episodes == self._episodes:
            return self._task.score(self._play(genomes, seeds, slots))

        def play(who: np.ndarray | slice, episodes: slice) -> Outcome:
            return self._play(genomes[who], seeds, slots[who, episodes])

        return score_with_retests(
            self._task, play, thresholds, at_once=slots.size <= self._play.lanes
        )

    def play_together(self, seeds: np.ndarray, *groups: Entrants) -> list[Outcome]:
        """The outcomes [genomes, episodes] of several groups, which share one batch."""
        slots = [self._all_slots(group.slots)[:, group.episodes] for group in groups]
        genomes = [x.genomes.repeat(y.shape[1], axis=0) for x, y in zip(groups, slots, strict=True)]
        flat = np.concatenate([x.reshape(-1, 1) for x in slots])
        played = self._play(np.concatenate(genomes), self._all_seeds(seeds), flat)

        def part(end: int, like: np.ndarray) -> Outcome:
            rows = slice(end - like.size, end)
            return jax.tree.map(lambda x: x[rows].reshape(like.shape + x.shape[2:]), played)

        return list(map(part, np.cumsum([x.size for x in slots]), slots))

    def in_jax(self) -> InJax | None:
        """How XLA can make a full call's launch itself, if that is all there is to the call."""
        twin, is_retested = self._play, self._episodes > self._task.episodes
        if is_retested or not isinstance(twin, Twin) or not (engine := twin.engine_for_crew):
            return None

        def play(
            handle: jax.Array, genomes: jax.Array, seeds: PyTree, slots: PyTree
        ) -> tuple[Outcome, jax.Array]:
            seeds, slots = self._all_seeds(seeds), self._all_slots(slots)
            trials = _trials(genomes, seeds, slots, np.arange(slots.size))
            outcomes, goes_on = engine.play_in_jax(handle, trials)
            return _by_genome(outcomes, jnp.isfinite(genomes), slots), goes_on

        return InJax(play, lambda seeds: engine.crew(twin.worlds.of(self._all_seeds(seeds))))

    def expect(self, seeds: np.ndarray) -> None:
        """Says which seeds will probably come next, so that their world can be built meanwhile."""
        if isinstance(self._play, Twin):
            self._play.worlds.expect(self._all_seeds(seeds))

    def _all_seeds(self, seeds: np.ndarray) -> np.ndarray:
        return (seeds[:, None] + np.arange(self._episodes)[None]).ravel().astype(np.int32)

    def _all_slots(self, slots: np.ndarray) -> np.ndarray:
        return (slots[:, None] * self._episodes + np.arange(self._episodes)[None]).astype(np.int32)


class Twin:
    """Runs the task's rollout on an engine."""

    def __init__(self, task: Task, trials: int, seeds: int) -> None:
        self.worlds, genes = Worlds(task.env), task.policy.genes
        self._capacity = min(trials, max(1, _GENES_PER_CALL // max(genes, 1)))
        world = self.worlds.of(np.zeros(seeds, np.int32))
        index = jax.ShapeDtypeStruct((self._capacity,), np.int32)
        items = Trial.of(jax.ShapeDtypeStruct((self._capacity, genes), np.float32), index, index)
        loop = rollout(task.env, task.policy)
        self._run = compile_engine(task.engine, loop, world, items, task.placement)
        self.engine, self.lanes = self._run.name, self._run.lanes
        fused = self._run if isinstance(self._run, FusedEngine) else None
        is_one_launch = fused and fused.takes_crew and trials == self._capacity
        self.engine_for_crew = fused if is_one_launch else None

    def __call__(self, genomes: np.ndarray, seeds: np.ndarray, slots: np.ndarray) -> Outcome:
        world, parts = self.worlds.of(seeds), []
        for start in range(0, slots.size, self._capacity):
            part = np.arange(start, min(start + self._capacity, slots.size))
            parts.append(self._run(world, _trials(genomes, seeds, slots, part)))
        joined = parts[0] if len(parts) == 1 else jax.tree.map(lambda *x: np.concatenate(x), *parts)
        return _by_genome(joined, np.isfinite(genomes), slots)

    def close(self) -> None:
        self.worlds.close()


def _trials(genomes: PyTree, seeds: PyTree, slots: PyTree, part: np.ndarray) -> Trial:
    """Some of the episodes that `slots` lists, counted row by row."""
    slot = slots.ravel()[part]
    return Trial.of(genomes.take(part // slots.shape[1], axis=0), seeds[slot], slot)


def _by_genome(stacked: Outcome, finite_genes: PyTree, slots: PyTree) -> Outcome:
    """Outcomes in the shape of `slots`, of which none is finite unless all its genes are."""
    outcomes = jax.tree.map(lambda x: x.reshape(slots.shape + x.shape[1:]), stacked)
    return outcomes._replace(finite=outcomes.finite & finite_genes.all(axis=1, keepdims=True))
