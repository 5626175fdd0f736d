"""Gymnasium's own frames, of which only those are drawn that an agent gets to see."""

from typing import Any

import gymnasium

from jaxevo._internal.precision import in_32_bits
from jaxevo.envs.carracing.real import Game, Step


@in_32_bits
class PixelGame(Game):
    """The game with its own frames, whose `info` gives the share of wheels that are `off_road`.

    Attributes:
        draws: While it is false, steps skip the drawing and return the last frame again.
    """

    draws = True

    def step(self, action: Any) -> Step:
        frame, reward, terminated, truncated, info = super().step(action)
        assert self.car is not None
        info["off_road"] = sum(not wheel.tiles for wheel in self.car.wheels) / 4
        return frame, reward, terminated, truncated, info

    def _render(self, mode: str) -> Any:
        if mode == "state_pixels" and not self.draws:
            return self.state.copy()
        return super()._render(mode)


class Repeated(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Holds each action for some frames, and sums the rewards. It goes outside the time limit."""

    def __init__(self, env: gymnasium.Env, repeat: int) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, repeat=repeat)
        super().__init__(env)
        self._repeat = repeat
        self.metadata = env.metadata | {"render_fps": env.metadata["render_fps"] / repeat}

    def step(self, action: Any) -> Step:
        game: Any = self.unwrapped
        total = 0.0
        for frames_left in reversed(range(self._repeat)):
            game.draws = not frames_left
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        game.draws = True
        if frames_left and isinstance(game, PixelGame):
            observation = game._render("state_pixels")
        return observation, total, terminated, truncated, info
