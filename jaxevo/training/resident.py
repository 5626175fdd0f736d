"""Runs a block of generations as one computation of XLA's, which launches the kernel itself.

On a quick task, Python would take longer to ask, score and tell than the episodes take.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.precision import in_32_bits
from jaxevo.fused import crew
from jaxevo.rollout import Outcome
from jaxevo.training.evolution import BLOCK_S, EvolutionLearner, State, fittest, report, total
from jaxevo.training.learner import Report


class Played(NamedTuple):
    """What a report needs of a generation."""

    best: jax.Array  # [runs, genes]
    outcomes: Outcome  # [runs * population, episodes]
    survivors: jax.Array  # their fitness
    metrics: dict[str, jax.Array]  # [runs] the algorithm's own


class Block(NamedTuple):
    """The search after some generations."""

    state: State
    recommended: jax.Array
    played: Played  # with a leading axis of generations
    done: jax.Array  # how many of them
    goes_on: jax.Array


@in_32_bits
class ResidentLearner(EvolutionLearner):
    """The plain loop's results, without Python between generations wherever the engine allows."""

    def compile_search(self, state: State) -> None:
        is_quick = self._length > 1 and self._device.platform == "cpu"
        self._in_jax = self.evaluate.in_jax() if is_quick else None
        if self._in_jax:
            zero, seeds = np.int32(0), self.seeds(0)
            self._block = self.compiled(self.block, state, zero, zero, seeds, crew.HANDLE)
        else:
            super().compile_search(state)

    def block(
        self, state: State, start: jax.Array, count: jax.Array, seeds: jax.Array, handle: jax.Array
    ) -> Block:
        """Runs so many generations, or fewer if the crew says to stop."""
        assert self._in_jax
        play = self._in_jax.play

        @jax.jit  # so that it is traced once, for its shapes and for the loop
        def generation(state: State, i: jax.Array) -> tuple[State, jax.Array, Played, jax.Array]:
            # Barriers keep the rounding that `ask` and `tell` have when they are compiled alone.
            settings, i = jax.lax.optimization_barrier((self._settings, i))
            search = self.with_settings(settings)
            genomes, _ = jax.lax.optimization_barrier(search.ask(state, start + i))
            outcomes, goes_on = play(handle, *self.batch(genomes, seeds, i))
            with jax.enable_x64(True):
                scores = self.task.score(outcomes, jnp)
            told = jax.lax.optimization_barrier((state, self.evaluated(genomes, scores)))
            state, recommended, metrics = search.tell(told[0], start + i, told[1])
            best = fittest(genomes, scores.fitness.reshape(self.shape[:2]))
            played = Played(best, outcomes, state[1].fitness, metrics)
            return state, recommended, played, goes_on

        def step(block: Block) -> Block:
            state, recommended, now, goes_on = generation(block.state, block.done)
            played = jax.tree.map(lambda x, y: x.at[block.done].set(y), block.played, now)
            return Block(state, recommended, played, block.done + 1, goes_on)

        _, recommended, played, _ = generation.eval_shape(state, jnp.int32(0))
        empty = jax.tree.map(lambda x: jnp.zeros((self._length, *x.shape), x.dtype), played)
        first = Block(state, jnp.zeros_like(recommended), empty, jnp.int32(0), jnp.bool_(True))
        return jax.lax.while_loop(lambda x: x.goes_on & (x.done < count), step, first)

    def advance(self, state: State, start: int, stop: int) -> tuple[State, Report]:
        if not self._in_jax:
            return super().advance(state, start, stop)
        seeds, count = self.seeds(start), self.count(start, stop)
        block = self._in_jax.crew(seeds.ravel()).run(
            functools.partial(self._block, state, np.int32(start), np.int32(count), seeds),
            patience_s=BLOCK_S,
            meanwhile=functools.partial(self.expect, start + count),
        )
        done, recommended = int(block.done), np.asarray(block.recommended)
        best, outcomes, survivors, own = jax.tree.map(lambda x: np.asarray(x)[:done], block.played)
        scores = self.task.score(jax.tree.map(lambda x: x.reshape(-1, x.shape[2]), outcomes))
        scores, surviving = self.by_generation(scores), np.stack([total(x) for x in survivors])
        return block.state, report(best, seeds[:done], scores, surviving, recommended, own)
