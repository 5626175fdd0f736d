"""Playground's DM Control tasks as twins."""

__lazy_modules__ = ["jaxevo.envs.playground.camera", "jaxevo.envs.playground.real"]

import functools
import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import Range, require_among
from jaxevo.envs.base import Episode, Measures
from jaxevo.envs.gymnasium import MAX_TICKS, Adapter
from jaxevo.envs.playground.camera import Camera, Pose
from jaxevo.envs.playground.real import MujocoEnv
from jaxevo.envs.playground.task import Physics, Task, load
from jaxevo.envs.scene import Labels, Recording, Scene
from jaxevo.spaces import Spaces

MAX_STEPS_PER_TICK = 1000
_ROWS = 128  # worlds grow by so many starts, so that training and validation share one kernel


class State(NamedTuple):
    """An episode under way. Its score is NaN once the simulation has diverged."""

    physics: Physics
    observation: jax.Array
    ticks_left: jax.Array
    score: jax.Array


World = State
"""How each episode starts, stacked. Its length is data, so a stage changes it without compiling."""


@dataclass(frozen=True)
class Playground(Adapter):
    """A DM Control task of MuJoCo Playground, with its own observations, actions and rewards.

    The twin is MJX and the real simulator is MuJoCo's C engine, on the same model. A tick is one
    control step. See https://github.com/google-deepmind/mujoco_playground.

    Attributes:
        id: The task, such as CheetahRun.
        options: ctrl_dt, the seconds of a tick, and sim_dt, those of a step of the physics.
        ticks: The length of an episode.
        unbounded: Observations are taken to span plus and minus this, unless they are normalised.

    Example:
        >>> spaces = Playground(id="CartpoleSwingup").spaces
        >>> len(spaces.observations), len(spaces.actions)
        (5, 1)
    """

    simulators: ClassVar[tuple[str, ...]] = ("twin", "real")

    id: str = "CartpoleSwingup"
    ticks: Annotated[int, Range(1, MAX_TICKS)] = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in self.options.items():
            require_among("key in env.options", name, ("ctrl_dt", "sim_dt"))
            require(
                not isinstance(value, str | bool) and 0 < value < math.inf,
                f"env.options.{name} must be a number of seconds above 0, got {value!r}.",
            )

    @functools.cached_property
    def task(self) -> Task:
        """Playground's environment, which is `task.env`, and our ways of calling it."""
        task = load(self.id, **{name: float(value) for name, value in self.options.items()})
        steps = task.env.dt / task.env.sim_dt
        require(
            steps <= MAX_STEPS_PER_TICK and math.isclose(steps, round(steps)),
            f"env.options.ctrl_dt ({task.env.dt}) must be a whole multiple of sim_dt "
            f"({task.env.sim_dt}), and at most {MAX_STEPS_PER_TICK:,} times it.",
        )
        return task

    @functools.cached_property
    def spaces(self) -> Spaces:
        observation = gymnasium.spaces.Box(-np.inf, np.inf, (self.task.observation_size(),))
        limits = self.task.env.mj_model.actuator_ctrlrange.astype(np.float32)
        return self.describe(observation, gymnasium.spaces.Box(*limits.T))

    def world(self, seeds: np.ndarray) -> World:
        # On the host, since a reset in the rollout would compile the physics twice more.
        distinct, slots = np.unique(seeds, return_inverse=True)
        slots = np.pad(slots, (0, -len(slots) % _ROWS))
        counters = np.int32(self.ticks), np.float32(0)
        starts = [State(*self.task.start(seed), *counters) for seed in distinct.tolist()]  # type: ignore[arg-type]
        return jax.tree.map(lambda *rows: np.array(rows)[slots], *starts)

    def reset(self, world: World, episode: Episode) -> State:
        return jax.tree.map(lambda rows: jnp.asarray(rows)[episode.slot], world)

    def observe(self, world: World, state: State) -> jax.Array:
        return state.observation

    def step(self, world: World, state: State, action: jax.Array) -> State:
        physics, observation, reward = self.task.step(state.physics, action)
        return State(physics, observation, state.ticks_left - 1, state.score + reward)

    def done(self, state: State) -> jax.Array:
        return (state.ticks_left <= 0) | jnp.isnan(state.score)

    def measures(self, state: State) -> Measures:
        return {"score": state.score}

    def make_real(self, render_mode: str | None = None) -> gymnasium.Env:
        return MujocoEnv(self.task, self.spaces, self.ticks, render_mode)

    def snapshot(self, world: World, state: State) -> Pose:
        return Pose(state.physics.qpos, state.physics.mocap_pos)

    def real_snapshot(self, simulator: Any, info: dict[str, Any]) -> Pose:
        return Pose(simulator.data.qpos.copy(), simulator.data.mocap_pos.copy())

    def scene(self, seed: int, recording: Recording) -> Scene:
        camera, poses = Camera(self.task.env.mj_model), recording.snapshots
        return Scene(
            draw=lambda tick: camera.picture(Pose(*(rows[tick] for rows in poses))),
            ticks_per_s=1 / self.task.env.dt,
        )

    def report_labels(self) -> Labels:
        return Labels("MuJoCo")
