"""Records every tick of an episode in a twin, on the engine that scores it.

Racing is chaotic, so a recording in other arithmetic would be of another drive. But an engine
returns only final states. So item k of a batch resumes the episode for k ticks: together the items
show each tick of a stretch, and the last is where the next batch resumes.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.trees import PyTree, is_key, keys_as_bits
from jaxevo.engines.select import compile_engine
from jaxevo.envs.base import Environment, Episode, Measures
from jaxevo.envs.game import for_one_player
from jaxevo.envs.scene import Recording
from jaxevo.evaluation.task import Task
from jaxevo.fused.loop import Loop
from jaxevo.rollout import Outcome, Play, Trial, rollout

_MAX_STRETCH_TICKS = 128
_State = tuple[PyTree, Recording]


def without_image(env: Environment, observation: PyTree) -> PyTree:
    """The observation as a `Recording` keeps it."""
    return np.zeros(0, np.float32) if env.spaces.image else observation


def record_twin(task: Task, genome: np.ndarray, seed: int) -> tuple[Recording, Outcome]:
    """An episode's ticks, stacked, and its outcome."""
    loop = rollout(_Taped(for_one_player(task.env)), task.policy)
    world = task.env.world(np.array([seed], np.int32))
    trial = Trial.of(genome, np.int32(seed), np.int32(0))

    def items(count: int) -> tuple[Trial, np.ndarray]:
        trials = jax.tree.map(lambda x: np.broadcast_to(x, (count, *x.shape)), trial)
        return trials, np.arange(1, count + 1, dtype=np.int32)

    shapes = jax.eval_shape(lambda *inputs: keys_as_bits(loop.start(*inputs)), world, trial)
    play = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
    most = items(_MAX_STRETCH_TICKS)
    engine = compile_engine(task.engine, _resumable(loop), (world, play), most, task.placement)
    batch, stretches, over = items(min(2 * engine.lanes, _MAX_STRETCH_TICKS)), [], False
    while not over:
        results = engine((world, play), batch)
        stretches.append(results[0].state[1])
        play, outcome, over = jax.tree.map(lambda x: x[-1], results)
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: play.ticks], *stretches), outcome


@dataclass(frozen=True)
class _Taped(Environment):
    """An environment whose state is that of another, with a `Recording` of its latest tick."""

    env: Environment

    def reset(self, world: PyTree, episode: Episode) -> _State:
        state, spaces = self.env.reset(world, episode), self.env.spaces
        no_action = jnp.zeros(() if spaces.discrete else len(spaces.actions))
        return state, self._tick(world, state, no_action)

    def observe(self, world: PyTree, state: _State) -> jax.Array:
        return self.env.observe(world, state[0])

    def step(self, world: PyTree, state: _State, action: jax.Array) -> _State:
        return self.env.step(world, state[0], action), self._tick(world, state[0], action)

    def done(self, state: _State) -> jax.Array:
        return self.env.done(state[0])

    def measures(self, state: _State) -> Measures:
        return self.env.measures(state[0])

    def _tick(self, world: PyTree, state: PyTree, action: jax.Array) -> Recording:
        observation = without_image(self.env, self.env.observe(world, state))
        action = action.astype(jnp.int32 if self.env.spaces.discrete else jnp.float32)
        return Recording(observation, action, self.env.snapshot(world, state))


def _resumable(loop: Loop) -> Loop:
    """Shares the world and a `Play` to resume. An item is a `Trial` and its number of ticks."""

    def start(shared: PyTree, item: PyTree) -> tuple[Play, jax.Array]:
        (world, resumed), (trial, ticks) = shared, item

        def choose(fresh: jax.Array, saved: jax.Array) -> jax.Array:
            chosen = jnp.where(resumed.ticks > 0, saved, keys_as_bits(fresh))
            if is_key(fresh):
                return jax.random.wrap_key_data(chosen, impl=jax.random.key_impl(fresh))
            return chosen

        return jax.tree.map(choose, loop.start(world, trial), resumed), resumed.ticks + ticks

    def step(shared: PyTree, item: PyTree, state: PyTree) -> tuple[Play, jax.Array]:
        return loop.step(shared[0], item[0], state[0]), state[1]

    def done(state: PyTree) -> jax.Array:
        play, stop = state
        return loop.done(play) | (play.ticks >= stop)

    def finish(state: PyTree) -> tuple[Play, Outcome, jax.Array]:
        play, _ = state
        return keys_as_bits(play), loop.finish(play), loop.done(play)

    return Loop(start, step, done, finish)
