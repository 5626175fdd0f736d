"""Runs a block of generations as one computation of XLA's, which launches the kernel itself.

On a quick task, Python would take longer to ask, score and tell than the episodes take.
"""

import contextlib
import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal import lone_core
from jaxevo._internal.precision import in_32_bits
from jaxevo.fused import crew
from jaxevo.rollout import Outcome
from jaxevo.training.evolution import (
    BLOCK_S,
    EvolutionLearner,
    Played,
    State,
    fittest,
    report,
    total,
)
from jaxevo.training.learner import Report


class Block(NamedTuple):
    """The search after some generations."""

    state: State
    recommended: jax.Array
    played: Played[Outcome]  # with a leading axis of generations, and only the fittest's outcomes
    done: jax.Array  # how many of them
    goes_on: jax.Array


@in_32_bits
class ResidentLearner(EvolutionLearner):
    """The plain loop's results, without Python between generations wherever the engine allows."""

    def compile_search(self, state: State) -> None:
        """Compiles the block, and first moves a small search to a device with one thread."""
        is_quick = self._length > 1 and self._device.platform == "cpu"
        self._in_jax = self.evaluate.in_jax() if is_quick else None
        self._loans = contextlib.ExitStack()
        if self._in_jax:
            if self._is_small and self._is_ours:  # a user's arrays may be tied to a usual device
                self._device = self._loans.enter_context(lone_core.borrowed())
            # As arguments, other weights need no other program. As words, they keep 64 bits.
            weights = np.array(list(self.task.weights.values()), float).view(np.uint32)
            examples = weights, state, np.int32(0), np.int32(0), self.seeds(0), crew.HANDLE
            self._block = functools.partial(self.compiled(self.block, *examples), weights)
        else:
            super().compile_search(state)

    def block(
        self,
        weights: jax.Array,
        state: State,
        start: jax.Array,
        count: jax.Array,
        seeds: jax.Array,
        handle: jax.Array,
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
                by_name: dict = dict(zip(self.task.weights, weights.view(float), strict=True))
                scores = dataclasses.replace(self.task, weights=by_name).score(outcomes, jnp)
            told = jax.lax.optimization_barrier((state, self.evaluated(genomes, scores)))
            state, recommended, metrics = search.tell(told[0], start + i, told[1])
            fitness, outcomes = self.by_run((scores.fitness, outcomes))
            best, own = jax.tree.map(lambda x: fittest(x, fitness), (genomes, outcomes))
            played = Played(best, own, outcomes.ticks, state[1].fitness, metrics)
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
        done = int(block.done)
        played = jax.tree.map(lambda x: np.asarray(x)[:done], block.played)
        scores = self.task.score(jax.tree.map(np.concatenate, played.results))
        played = played._replace(
            results=jax.tree.map(lambda x: x.reshape(done, -1, 1, *x.shape[1:]), scores),
            ticks=played.ticks.reshape(done, self.config.runs, -1),
            survivors=np.array([total(x) for x in played.survivors]),
        )
        return block.state, report(played, seeds, block.recommended)

    def close(self) -> None:
        self._loans.close()
        super().close()
