"""The twin as a gymnasium `VectorEnv`, for learners of any kind."""

import functools
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.errors import require
from jaxevo._internal.precision import in_32_bits
from jaxevo.envs.carracing import features, pixels, twin
from jaxevo.envs.carracing.actions import action_space, checked
from jaxevo.envs.carracing.env import CarRacing
from jaxevo.envs.carracing.generate import centre_line
from jaxevo.envs.carracing.track import Tracks, stack, tabulate
from jaxevo.envs.vector import SeededVectorEnv, Seeds

_FRAME_SIZES = {"rgb_array": (400, 600), "state_pixels": (pixels.SIZE, pixels.SIZE)}  # the game's


@in_32_bits
class TwinVectorEnv(SeededVectorEnv):
    """Behaves like a `SyncVectorEnv` of `CarRacingFeatures-v0`, later episodes' tracks included.

    Args:
        num_envs: How many cars there are.
        actions: As `CarRacing.actions`.
        lookahead: As `CarRacing.lookahead`.
        render_mode: "state_pixels" for frames of 96 x 96, or "rgb_array" for the same stretched
            to the game's 400 x 600.
        max_episode_steps: The time limit: by default the game's, and none if -1.

    Example:
        >>> cars = TwinVectorEnv(num_envs=64)
        >>> observations, _ = cars.reset(seed=0)
        >>> observations, rewards, terminated, truncated, _ = cars.step(cars.action_space.sample())
        >>> rewards.shape
        (64,)
    """

    metadata = {  # noqa: RUF012
        "autoreset_mode": gymnasium.vector.AutoresetMode.NEXT_STEP,
        "render_modes": list(_FRAME_SIZES),
        "render_fps": 50,
    }

    def __init__(
        self,
        num_envs: int = 1,
        actions: str = "continuous",
        lookahead: tuple[int, ...] = features.LOOKAHEAD,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        require(
            render_mode is None or render_mode in _FRAME_SIZES,
            f"render_mode must be one of {', '.join(_FRAME_SIZES)}, not {render_mode!r}.",
        )
        limit = twin.MAX_STEPS if max_episode_steps is None else max_episode_steps
        super().__init__(
            num_envs, features.observation_space(lookahead), action_space(actions), limit
        )
        self.render_mode = render_mode
        self._env = CarRacing(actions=actions, lookahead=tuple(lookahead))
        self._state: twin.State | None = None

    def reset(
        self, *, seed: Seeds = None, options: dict | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Starts every car afresh, or those that `options["reset_mask"]` marks.

        One seed s stands for the seeds s, s + 1, ...
        """
        mask, _ = self._reseed(seed, options, self._state is not None)
        if mask.all():
            self._tracks = jax.device_put(stack(map(self._next_track, range(self.num_envs))))
            self._state = None
        else:
            self._renew_tracks(mask)
        self._state, observations = _reset(self._env, self._tracks, self._state, mask)
        return np.array(observations), {}

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Moves every car, but for those whose episode has just ended, which start a new one."""
        if self._state is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        actions = checked(self._env.actions, actions, batch=(self.num_envs,))
        self._renew_tracks(self._ended)
        self._state, results = _step(self._env, self._tracks, self._state, actions, self._ended)
        observations, rewards, terminated, steps, laps = map(np.array, results)
        truncated = self._is_past_limit(steps)
        self._ended = terminated | truncated
        info = {"lap_finished": laps, "_lap_finished": terminated} if terminated.any() else {}
        return observations, rewards.astype(np.float64), terminated, truncated, info

    def render(self) -> tuple[np.ndarray, ...] | None:
        """A frame for each car, or None without a `render_mode`."""
        if self.render_mode is None:
            return None
        if self._state is None:
            raise gymnasium.error.ResetNeeded("Call reset() before render().")
        rows, columns = (np.arange(n) * pixels.SIZE // n for n in _FRAME_SIZES[self.render_mode])
        frames = np.asarray(_render(self._tracks, self._state))
        return tuple(frame[np.ix_(rows, columns)] for frame in frames)

    def _renew_tracks(self, mask: np.ndarray) -> None:
        for slot in np.flatnonzero(mask).tolist():
            self._tracks = _replace_track(self._tracks, slot, self._next_track(slot))

    def _next_track(self, slot: int) -> Tracks:
        return tabulate(centre_line(self._generators[slot]))


@functools.partial(jax.jit, donate_argnums=0)
def _replace_track(tracks: Tracks, slot: jax.Array, track: Tracks) -> Tracks:
    return jax.tree.map(lambda table, row: table.at[slot].set(row), tracks, track)


@functools.partial(jax.jit, static_argnums=0)
def _reset(
    env: CarRacing, tracks: Tracks, before: twin.State | None, mask: jax.Array
) -> tuple[twin.State, jax.Array]:
    states = jax.vmap(twin.reset, (None, 0))(tracks, jnp.arange(len(mask), dtype=jnp.int32))
    if before is not None:
        states = jax.tree.map(functools.partial(jax.vmap(jnp.where), mask), states, before)
    return states, jax.vmap(env.observe, (None, 0))(tracks, states)


@jax.jit
def _render(tracks: Tracks, states: twin.State) -> jax.Array:
    return jax.lax.map(functools.partial(pixels.render, tracks), states)


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.vmap, in_axes=(None, None, 0, 0, 0))
def _step(
    env: CarRacing, tracks: Tracks, before: twin.State, action: jax.Array, ended: jax.Array
) -> tuple[twin.State, tuple[jax.Array, ...]]:
    fresh, moved = twin.reset(tracks, before.place.slot), env.step(tracks, before, action)
    state = jax.tree.map(functools.partial(jnp.where, ended), fresh, moved)
    reward = jnp.where(ended, 0, twin.reward(before, state))
    flags = twin.terminated(state), state.steps, twin.lap_finished(state)
    return state, (env.observe(tracks, state), reward, *flags)
