"""A Playground task in MuJoCo's C engine, as a gymnasium environment."""

import math
from typing import Any

import gymnasium
import mujoco
import numpy as np

from jaxevo._internal.errors import require
from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.ranges import MAX_SEED, require_among, require_seed
from jaxevo.envs.gymnasium import Step, gymnasium_spaces
from jaxevo.envs.playground.camera import Camera, Pose
from jaxevo.envs.playground.task import Task, read
from jaxevo.spaces import Spaces


@in_32_bits
class MujocoEnv(gymnasium.Env):
    """The C engine steps the model, and the task's own code observes and rewards the result.

    An episode is `truncated` after so many ticks. If the simulation diverges before that, it is
    `terminated` with a score of NaN.

    Attributes:
        model: The `mujoco.MjModel`, which the twin shares.
        data: The `mujoco.MjData` of the episode.
    """

    def __init__(self, task: Task, spaces: Spaces, ticks: int, render_mode: str | None) -> None:
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 1 / task.env.dt}
        require_among("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.observation_space, self.action_space = gymnasium_spaces(spaces)
        self.model = task.env.mj_model
        self.data, self._camera = mujoco.MjData(self.model), Camera(self.model)
        self._task, self._length, self._ticks_left = task, ticks, 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        require_seed(seed or 0)
        super().reset(seed=seed)
        physics, observation = self._task.start(
            int(self.np_random.integers(MAX_SEED) if seed is None else seed)
        )
        mujoco.mj_resetData(self.model, self.data)
        for name, values in physics._asdict().items():
            setattr(self.data, name, values)
        self._ticks_left, self._score = self._length, 0.0
        return observation.copy(), {}

    def step(self, action: Any) -> Step:
        if not self._ticks_left:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        action = np.asarray(action, np.float32)
        require(
            action.shape == self.action_space.shape and np.isfinite(action).all(),
            f"An action is {self.model.nu} finite number(s), not {action.tolist()}.",
        )
        self.data.ctrl = action
        mujoco.mj_step(self.model, self.data, self._task.env.n_substeps)
        seen_and_reward = np.array(self._task.observe_and_reward(read(self.data), action))
        # The engine answers a divergence with a warning, and starts afresh.
        diverged = math.isnan(seen_and_reward[-1]) or bool(self.data.warning.number.any())
        reward = 0.0 if diverged else float(seen_and_reward[-1])
        self._ticks_left = 0 if diverged else self._ticks_left - 1
        self._score += math.nan if diverged else reward
        info = {} if self._ticks_left else {"measures": {"score": self._score}}
        return seen_and_reward[:-1], reward, diverged, not (self._ticks_left or diverged), info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return self._camera.picture(Pose(self.data.qpos, self.data.mocap_pos))
