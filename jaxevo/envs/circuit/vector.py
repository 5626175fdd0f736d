"""The twin as a gymnasium `VectorEnv`, for learners of any kind."""

from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from jaxevo import fused
from jaxevo._internal.errors import require
from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.ranges import require_seed
from jaxevo._internal.trees import PyTree
from jaxevo.envs.base import Episode
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.game import for_one_player
from jaxevo.envs.gymnasium import gymnasium_spaces
from jaxevo.envs.vector import SeededVectorEnv, Seeds


def require_no_rendering(render_mode: str | None) -> None:
    """Refuses any `render_mode` but None, which many libraries pass to every environment."""
    require(
        render_mode is None,
        f"The circuit's twin has no render_mode={render_mode!r}. Film it with evaluate.",
    )


@in_32_bits
class CircuitVectorEnv(SeededVectorEnv):
    """Many separate races. It behaves like a `SyncVectorEnv` of `CircuitTwin-v0`.

    An episode's rewards add up to its fitness, and `info["measures"]` describes those that end.

    Args:
        num_envs: How many races there are.
        render_mode: Only None, since it draws nothing. For a video, use `run.evaluate`.
        max_episode_steps: A time limit of gymnasium's, beside the race's own `ticks`.
        **keys: Those of `Circuit`. Opponents are scripted.

    Example:
        >>> CircuitVectorEnv(num_envs=64, track="g-track-1", opponents=3).action_space.shape
        (64, 2)
    """

    metadata = {"autoreset_mode": gymnasium.vector.AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: None = None,
        max_episode_steps: int | None = None,
        **keys: Any,
    ) -> None:
        require_no_rendering(render_mode)
        self._twin = for_one_player(Circuit(**keys))
        limit = -1 if max_episode_steps is None else max_episode_steps
        super().__init__(num_envs, *gymnasium_spaces(self._twin.spaces), limit)
        self._world = jax.device_put(self._twin.world(np.zeros(1, np.int32)))
        self._advance = jax.jit(fused.vmap(self._trace, (None, 0, 0, 0, 0)))
        self._paid: np.ndarray = np.zeros(num_envs)
        self._steps = np.zeros(num_envs, int)
        self._state: PyTree = None

    def reset(
        self, *, seed: Seeds = None, options: dict | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Starts every race afresh, or those that `options["reset_mask"]` marks.

        One seed s stands for the seeds s, s + 1, ...
        """
        mask, given = self._reseed(seed, options, self._state is not None)
        seeds = np.zeros(self.num_envs, np.int32)
        for race in np.flatnonzero(mask).tolist():
            chosen = given[race]
            require_seed(chosen or 0)
            seeds[race] = self._next_seed(race) if chosen is None else chosen
        if self._state is None:
            episode = Episode(jnp.int32(0), jnp.int32(0))
            like = jax.eval_shape(self._twin.reset, self._world, episode)
            self._state = jax.tree.map(lambda x: np.zeros((len(seeds), *x.shape), x.dtype), like)
        no_actions = np.zeros((self.num_envs, len(self._twin.spaces.actions)), np.float32)
        return self._play(no_actions, np.where(mask, seeds, -1), np.zeros_like(mask))[0], {}

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Moves every race on, but for those that have just ended, which start anew."""
        if self._state is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        actions, shape = np.asarray(actions, np.float32), self.action_space.shape
        require(actions.shape == shape, f"Actions have the shape {shape}, not {actions.shape}.")
        require(np.isfinite(actions).all(), "Actions must be finite.")
        seeds, running = np.full(self.num_envs, -1, np.int32), ~self._ended
        seeds[self._ended] = [self._next_seed(race) for race in np.flatnonzero(self._ended)]
        observations, done, out_of_time, measures = self._play(actions, seeds, running)
        self._steps += running
        terminated = done & ~out_of_time
        truncated = (done & out_of_time) | self._is_past_limit(self._steps)
        self._ended = terminated | truncated
        weights = self._twin.fitness_weights.items()
        fitness = running * sum(weight * measures[name].astype(float) for name, weight in weights)
        rewards, self._paid, ended = fitness - self._paid, fitness, self._ended.copy()
        measures |= {f"_{name}": ended for name in measures}
        info = {"measures": measures, "_measures": ended} if ended.any() else {}
        return observations, rewards, terminated, truncated, info

    def _next_seed(self, race: int | np.integer) -> int:
        return int(self._generators[race].integers(2**31))

    def _play(self, actions: np.ndarray, seeds: np.ndarray, moves: np.ndarray) -> Any:
        """Starts the races whose seed is not -1, and moves those that are marked."""
        self._state, results = self._advance(self._world, self._state, actions, seeds, moves)
        self._paid[seeds >= 0] = self._steps[seeds >= 0] = 0
        return jax.tree.map(np.array, results)

    def _trace(
        self, world: PyTree, state: PyTree, action: jax.Array, seed: jax.Array, moves: jax.Array
    ) -> tuple[PyTree, PyTree]:
        twin, episode = self._twin, Episode(seed, seed)
        moved = jax.lax.cond(moves, lambda: twin.step(world, state, action), lambda: state)
        after = jax.lax.cond(seed >= 0, lambda: twin.reset(world, episode), lambda: moved)
        ending = twin.done(after), twin.truncated(after, jnp.int32(0)), twin.measures_so_far(after)
        return after, (twin.observe(world, after), *ending)
