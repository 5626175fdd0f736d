"""Gymnasium's own CarRacing-v3, with the twin's observations, actions and measures.

Physics and rewards are gymnasium's, untouched. Nothing here imports JAX, so these environments
start quickly and can be forked.
"""

from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle

from jaxevo.envs.box2d import require_box2d
from jaxevo.envs.carracing import features
from jaxevo.envs.carracing.actions import PRESSES, action_space, checked
from jaxevo.envs.carracing.track import Place, follow, stack, tabulate

require_box2d("The real CarRacing")

from gymnasium.envs.box2d import car_racing  # noqa: E402

Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]


class Game(car_racing.CarRacing):
    """The stock game with any kind of `actions`. It refuses NaN, which Box2D would swallow."""

    def __init__(self, actions: str = "continuous", render_mode: str | None = None) -> None:
        super().__init__(render_mode=render_mode, continuous=actions != "discrete")
        EzPickle.__init__(self, actions, render_mode)
        self.action_space = action_space(actions)
        self.actions = actions

    def step(self, action: Any) -> Step:
        if action is not None:  # a reset takes one step with no action
            action = checked(self.actions, action)
            if self.continuous and self.actions in PRESSES:
                action = np.array(list(PRESSES[self.actions].values())[action])
        return super().step(action)


class FeatureGame(Game):
    """The game with features in place of pixels, which it therefore never draws."""

    metadata = car_racing.CarRacing.metadata | {"render_modes": ["human", "rgb_array"]}

    def __init__(
        self,
        actions: str = "continuous",
        lookahead: tuple[int, ...] = features.LOOKAHEAD,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(actions, render_mode)
        EzPickle.__init__(self, actions, lookahead, render_mode)
        self.observation_space = features.observation_space(lookahead)
        self.lookahead = tuple(lookahead)

    def step(self, action: Any) -> Step:
        if action is None:
            self.tracks = stack([tabulate(np.array(self.track)[:, 1:])])
            self.place = Place(slot=0, tiles=len(self.track), point=0)
        outcome = super().step(action)[1:]
        assert self.car is not None
        hull, steer = self.car.hull, self.car.wheels[0].joint.angle
        position, velocity = hull.position, hull.linearVelocity
        car = features.Motion(
            position.x, position.y, hull.angle, velocity.x, velocity.y, hull.angularVelocity, steer
        )
        self.place = follow(np, self.tracks, self.place, car.x, car.y)
        return features.features(np, self.tracks, self.place, car, self.lookahead), *outcome

    def _render(self, mode: str) -> Any:
        return None if mode == "state_pixels" else super()._render(mode)


class Measured(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Puts the twin's measures in the last step's `info`. It goes outside the time limit."""

    def __init__(
        self, env: gymnasium.Env, limits: dict[str, float], lookahead: tuple[int, ...]
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, limits=limits, lookahead=lookahead)
        super().__init__(env)
        self._limits = features.Limits(limits, lookahead) if limits else None
        self._score = self._beyond = 0.0

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._score, self._beyond = 0.0, self._excess(observation)
        return observation, info

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._score += float(reward)  # the game's own total leaves out the cost of leaving
        if terminated or truncated:
            game: Any = self.unwrapped
            info["measures"] = {
                "score": self._score,
                "lap_finished": float(info.get("lap_finished", False)),
                "missed_tiles": float(len(game.track) - game.tile_visited_count),
                "left_field": float(terminated and not info.get("lap_finished")),
                "timed_out": float(not terminated),
            } | ({"beyond_limits": self._beyond} if self._limits else {})
        self._beyond += self._excess(observation)  # only what is acted on counts, as in the twin
        return observation, reward, terminated, truncated, info

    def _excess(self, observation: np.ndarray) -> float:
        return float(self._limits.excess(np, observation)) if self._limits else 0.0
