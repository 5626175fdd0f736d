"""The twin as a gymnasium `VectorEnv`, for learners of any kind."""

import functools
from collections.abc import Sequence
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.vector.utils import batch_space

from jaxevo.envs.carracing import features, twin
from jaxevo.envs.carracing.actions import action_space, checked
from jaxevo.envs.carracing.env import CarRacing
from jaxevo.envs.carracing.generate import centre_line
from jaxevo.envs.carracing.track import Tracks, stack, tabulate
from jaxevo.errors import require

MAX_ENVS = 16_384  # their tracks take 380 MB


class TwinVectorEnv(gymnasium.vector.VectorEnv):
    """Behaves like a `SyncVectorEnv` of `CarRacingFeatures-v0`, later episodes' tracks included."""

    metadata = {"autoreset_mode": gymnasium.vector.AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        actions: str = "continuous",
        lookahead: tuple[int, ...] = features.LOOKAHEAD,
    ) -> None:
        require(1 <= num_envs <= MAX_ENVS, f"num_envs must be 1 to {MAX_ENVS}, not {num_envs}.")
        self.num_envs = num_envs
        self.single_observation_space = features.observation_space(lookahead)
        self.single_action_space = action_space(actions)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._env = CarRacing(actions=actions, lookahead=tuple(lookahead))
        self._generators = [np.random.default_rng() for _ in range(num_envs)]
        self._ended = np.zeros(num_envs, bool)
        self._state: twin.State | None = None

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Starts every car afresh. One seed s stands for the seeds s, s + 1, ..."""
        require(not options, f"The twin takes no reset options, but was given {options}.")
        if seed is not None:
            seeds = seed if isinstance(seed, Sequence) else range(seed, seed + self.num_envs)
            require(len(seeds) == self.num_envs, f"Give one seed or {self.num_envs} of them.")
            self._generators = [
                np.random.default_rng(old if new is None else new)
                for old, new in zip(self._generators, seeds, strict=True)
            ]
        self._tracks = jax.device_put(stack(map(self._next_track, range(self.num_envs))))
        self._ended = np.zeros(self.num_envs, bool)
        self._state, observations = _reset(self._env, self._tracks)
        return np.array(observations), {}

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Moves every car, but for those whose episode has just ended, which start a new one."""
        if self._state is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        actions = checked(self._env.actions, actions, batch=(self.num_envs,))
        for slot in np.flatnonzero(self._ended).tolist():
            self._tracks = _replace_track(self._tracks, slot, self._next_track(slot))
        self._state, results = _step(self._env, self._tracks, self._state, actions, self._ended)
        observations, rewards, terminated, truncated, laps = map(np.array, results)
        self._ended = terminated | truncated
        info = {"lap_finished": laps, "_lap_finished": terminated} if terminated.any() else {}
        return observations, rewards.astype(np.float64), terminated, truncated, info

    def _next_track(self, slot: int) -> Tracks:
        return tabulate(centre_line(self._generators[slot]))


@functools.partial(jax.jit, donate_argnums=0)
def _replace_track(tracks: Tracks, slot: jax.Array, track: Tracks) -> Tracks:
    return jax.tree.map(lambda table, row: table.at[slot].set(row), tracks, track)


@functools.partial(jax.jit, static_argnums=0)
def _reset(env: CarRacing, tracks: Tracks) -> tuple[twin.State, jax.Array]:
    states = jax.vmap(twin.reset, (None, 0))(tracks, jnp.arange(len(tracks.tiles), dtype=jnp.int32))
    return states, jax.vmap(env.observe, (None, 0))(tracks, states)


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.vmap, in_axes=(None, None, 0, 0, 0))
def _step(
    env: CarRacing, tracks: Tracks, before: twin.State, action: jax.Array, ended: jax.Array
) -> tuple[twin.State, tuple[jax.Array, ...]]:
    fresh, moved = twin.reset(tracks, before.place.slot), env.step(tracks, before, action)
    state = jax.tree.map(functools.partial(jnp.where, ended), fresh, moved)
    reward = jnp.where(ended, 0, twin.reward(before, state))
    flags = twin.terminated(state), twin.truncated(state), twin.lap_finished(state)
    return state, (env.observe(tracks, state), reward, *flags)
