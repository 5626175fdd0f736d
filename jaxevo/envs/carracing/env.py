"""CarRacing-v3 as an environment: its twin, and gymnasium itself as the real simulator."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import Positive, Range, require_among
from jaxevo.envs.base import Environment, Episode, Measures, as_jax
from jaxevo.envs.carracing import actions, features, pixels, twin
from jaxevo.envs.carracing.generate import centre_line
from jaxevo.envs.carracing.scene import game_scene
from jaxevo.envs.carracing.track import Tracks, stack, tabulate
from jaxevo.envs.carracing.twin import State
from jaxevo.envs.scene import Labels, Recording, Scene
from jaxevo.spaces import Spaces

OBSERVATIONS = ("features", "pixels")
MAX_REPEAT = 100

_GYM = "jaxevo.envs.carracing.gym"


@dataclass(frozen=True)
class CarRacing(Environment[Tracks, State]):
    """Gymnasium's CarRacing-v3, seen through the features of Li's genetic MLP or as pixels.

    Its measures are `score` (the sum of rewards), `missed_tiles`, and the three endings
    `lap_finished`, `left_field` and `timed_out`. With `limits` there is also `beyond_limits`.

    Attributes:
        actions: `continuous` (steer, gas, brake), gymnasium's five `discrete` actions, the
            paper's four `keys`, or nine `combined` ones that steer and use a pedal at once.
        observation: `features`, or the game's own 96 x 96 `pixels`.
        repeat: For how many of the game's frames a step holds its action, up to 100.
        lookahead: How many tiles ahead the road's curvature is sampled: rising, from 1 to 62.
        limits: Sizes that features should not pass, as in {centre_distance: 7.2}. They change no
            rule of the game, but a fitness can weigh the measure `beyond_limits`.

    Example:
        >>> [channel.name for channel in CarRacing().spaces.actions]
        ['steer', 'gas', 'brake']

    References:
        Li, "Challenging On Car Racing Problem from OpenAI gym", https://arxiv.org/abs/1911.04868
    """

    actions: str = "continuous"
    lookahead: tuple[int, ...] = features.LOOKAHEAD
    observation: str = "features"
    repeat: Annotated[int, Range(1, MAX_REPEAT)] = 1
    limits: dict[str, Positive] = field(default_factory=dict, hash=False, kw_only=True)

    simulators: ClassVar[tuple[str, ...]] = ("twin", "real")

    def __post_init__(self) -> None:
        super().__post_init__()
        actions.channels(self.actions)
        _ = self._limits  # which checks them and the lookahead
        require_among("observation", self.observation, OBSERVATIONS)
        require(
            self.observation == "features" or not self.limits,
            "env.limits are on features, so they need env.observation=features.",
        )

    @property
    def spaces(self) -> Spaces:
        sees_pixels = self.observation == "pixels"
        return Spaces(
            () if sees_pixels else features.channels(self.lookahead),
            actions.channels(self.actions),
            discrete=self.actions in actions.PRESSES,
            image=pixels.SHAPE if sees_pixels else None,
        )

    @property
    def endings(self) -> Mapping[str, str]:
        return {
            "lap_finished": "with a lap",
            "left_field": "off the playfield",
            "timed_out": "at the time limit",
        }

    def world(self, seeds: np.ndarray) -> Tracks:
        return stack(_track(int(seed)) for seed in seeds)

    def reset(self, world: Tracks, episode: Episode) -> State:
        state = twin.reset(as_jax(world), jnp.asarray(episode.slot, jnp.int32))
        return state._replace(beyond_limits=jnp.float32(0)) if self.limits else state

    def observe(self, world: Tracks, state: State) -> jax.Array:
        world = as_jax(world)
        if self.observation == "pixels":
            return pixels.render(world, state)
        motion = features.Motion(*(getattr(state.car, name) for name in features.Motion._fields))
        return features.features(jnp, world, state.place, motion, self.lookahead)

    def step(self, world: Tracks, state: State, action: jax.Array) -> State:
        world, action = as_jax(world), jnp.asarray(action)
        if self.actions in actions.PRESSES:
            presses = np.array(list(actions.PRESSES[self.actions].values()), np.float32)
            action = jax.lax.select_n(action, *presses)
        if state.beyond_limits is not None:
            excess = self._limits.excess(jnp, self.observe(world, state))
            state = state._replace(beyond_limits=state.beyond_limits + excess)
        state = twin.step(world, state, action)

        def hold(_: jax.Array, state: State) -> State:
            unless_done = functools.partial(jnp.where, self.done(state))
            return jax.tree.map(unless_done, state, twin.step(world, state, action))

        return state if self.repeat == 1 else jax.lax.fori_loop(1, self.repeat, hold, state)

    def feedback(self, before: State, after: State) -> tuple[jax.Array, jax.Array, jax.Array]:
        """A step's reward, whether it terminated the episode, and the share of wheels off road."""
        reward = twin.score(after) - twin.score(before)
        return reward, twin.terminated(after), 1 - after.on_road.mean()

    def done(self, state: State) -> jax.Array:
        return twin.terminated(state) | twin.truncated(state)

    def measures(self, state: State) -> Measures:
        return {
            "score": twin.score(state),
            "lap_finished": twin.lap_finished(state),
            "missed_tiles": state.place.tiles - state.tiles_visited,
            "left_field": twin.terminated(state) & ~twin.lap_finished(state),
            "timed_out": twin.truncated(state) & ~twin.terminated(state),
        } | ({} if state.beyond_limits is None else {"beyond_limits": state.beyond_limits})

    def truncated(self, state: State, ticks: jax.Array) -> jax.Array:
        return ~twin.terminated(state)

    def make_real(self, render_mode: str | None = None) -> gymnasium.Env:
        from jaxevo.envs.carracing.pixels_real import Repeated
        from jaxevo.envs.carracing.real import Measured

        make = functools.partial(gymnasium.make, actions=self.actions, render_mode=render_mode)
        if self.observation == "pixels":
            game = make(f"{_GYM}:CarRacingPixels-v0")
        else:
            game = make(f"{_GYM}:CarRacingFeatures-v0", lookahead=self.lookahead)
        game = game if self.repeat == 1 else Repeated(game, self.repeat)
        return Measured(game, self.limits, self.lookahead)

    def scene(self, seed: int, recording: Recording) -> Scene:
        return game_scene(seed, recording, self.actions, self.repeat)

    def snapshot(self, world: Tracks, state: State) -> tuple[jax.Array, ...]:
        return state.car.x, state.car.y, state.car.angle, state.car.vx, state.car.vy

    def real_snapshot(self, simulator: Any, info: dict[str, Any]) -> tuple[float, ...]:
        hull = simulator.car.hull
        return *hull.position, hull.angle, *hull.linearVelocity

    def report_labels(self) -> Labels:
        return Labels("gymnasium", benchmark="ddqn" if self.observation == "pixels" else "ga")

    @property
    def _limits(self) -> features.Limits:
        return features.Limits(self.limits, self.lookahead)


@functools.lru_cache(maxsize=2048)  # 33 kB each; validation seeds come back again and again
def _track(seed: int) -> Tracks:
    return tabulate(centre_line(seed))
