"""Any registered gymnasium environment as a task, and any twin as a gymnasium environment."""

import contextlib
import functools
import math
import subprocess
import sys
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.utils import RecordConstructorArgs

from jaxevo._internal.errors import InputError, require
from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.ranges import Positive, Range, require_seed
from jaxevo.envs.base import Environment, Episode
from jaxevo.envs.box2d import require_box2d
from jaxevo.envs.game import for_one_player
from jaxevo.envs.scene import Labels
from jaxevo.spaces import Channel, Spaces, bounds

MAX_TICKS = 10_000_000
_NO_BOUND = 1e30  # libraries write "unbounded" as infinity or as the largest float32

Step = tuple[np.ndarray, float, bool, bool, dict[str, Any]]


@dataclass(frozen=True)
class Adapter(Environment):
    """An environment of another library. Its one measure, `score`, is the sum of its rewards.

    Attributes:
        id: The environment's name in that library.
        options: Its own settings.
        ticks: A time limit, on top of any that it has.
        unbounded: A number that has no bounds is taken to span plus and minus this.
    """

    id: str = "CartPole-v1"
    options: dict[str, bool | int | float | str] = field(default_factory=dict, hash=False)
    ticks: Annotated[int, Range(1, MAX_TICKS)] = 10_000
    unbounded: Positive = 3.0

    def describe(self, observation: gymnasium.Space, action: gymnasium.Space) -> Spaces:
        """These spaces, flattened into channels. A discrete observation becomes one-hot."""
        require(
            isinstance(action, Box | Discrete),
            f"The actions of {self.id} are {action}, but only Box and Discrete ones work.",
        )
        require(
            observation.is_np_flattenable,
            f"The observations of {self.id} are {observation}, which has no fixed size.",
        )
        return Spaces(
            self._channels("observation", observation),
            self._channels("action", action),
            discrete=isinstance(action, Discrete),
        )

    def _channels(self, kind: str, space: gymnasium.Space) -> tuple[Channel, ...]:
        flat: Any = gymnasium.spaces.flatten_space(space)
        channels, ranges = [], zip(flat.low.tolist(), flat.high.tolist(), strict=True)
        for index, (low, high) in enumerate(ranges):
            if low < -_NO_BOUND:
                low = min(high, 0) - self.unbounded
            if high > _NO_BOUND or high == low:
                high = max(low, 0) + self.unbounded
            channels.append(Channel(f"{kind}_{index}", float(low), float(high)))
        return tuple(channels)


@dataclass(frozen=True)
class Gymnasium(Adapter):
    """A registered gymnasium environment. It has no twin, and takes the keys of `Adapter`.

    Example:
        >>> Gymnasium(id="CartPole-v1").spaces.discrete
        True
    """

    simulators: ClassVar[tuple[str, ...]] = ("real",)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            ":" not in self.id,
            f"env.id {self.id!r} would import a module, which a run's files must not cause. "
            "Import it in your own script, and give the id alone.",
        )

    @functools.cached_property
    def spaces(self) -> Spaces:
        with contextlib.closing(self._make(None)) as env:
            return self.describe(env.observation_space, env.action_space)

    @property
    def runs_in_subprocess(self) -> bool:
        # A new process knows nothing of what this one has registered, so ask one.
        question = "import gymnasium, sys; sys.exit(sys.argv[1] not in gymnasium.registry)"
        return subprocess.call([sys.executable, "-P", "-c", question, self.id]) == 0

    def make_real(self, render_mode: str | None = None) -> gymnasium.Env:
        limited = gymnasium.wrappers.TimeLimit(self._make(render_mode), self.ticks)
        return _Flattened(limited, self.spaces)

    def report_labels(self) -> Labels:
        return Labels("gymnasium")

    def _make(self, render_mode: str | None) -> gymnasium.Env:
        options: dict[str, Any] = {"render_mode": render_mode} if render_mode else {}
        try:
            arguments: dict[str, Any] = options | self.options
            return gymnasium.make(self.id, **arguments)
        except (gymnasium.error.Error, ImportError, TypeError) as error:
            if "Box2D" in str(error):
                require_box2d(self.id)
            raise InputError(f"gymnasium cannot make {self.id!r}: {error}") from error


def gymnasium_spaces(spaces: Spaces) -> tuple[gymnasium.Space, gymnasium.Space]:
    """The observation space and the action space. Observations may leave their usual range."""
    largest = float(np.finfo(np.float32).max)
    observations = Box(-largest, largest, (len(spaces.observations),))
    if spaces.discrete:
        return observations, Discrete(len(spaces.actions))
    return observations, Box(*bounds(spaces.actions))


class _Flattened(gymnasium.Wrapper, RecordConstructorArgs):
    """Gives an environment flat float32 observations and actions, and reports its score."""

    def __init__(self, env: gymnasium.Env, spaces: Spaces) -> None:
        RecordConstructorArgs.__init__(self, spaces=spaces)
        gymnasium.Wrapper.__init__(self, env)
        self.observation_space, self.action_space = gymnasium_spaces(spaces)
        self._score = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._score = 0.0
        return self._flatten(observation), info

    def step(self, action: Any) -> Step:
        space: Any = self.env.action_space
        if isinstance(space, Discrete):
            action = int(space.start + action)
        else:
            action = np.asarray(action, space.dtype).reshape(space.shape)
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._score += float(reward)
        if terminated or truncated:
            info = info | {"measures": {"score": self._score}}
        return self._flatten(observation), float(reward), terminated, truncated, info

    def _flatten(self, observation: Any) -> np.ndarray:
        flat = gymnasium.spaces.flatten(self.env.observation_space, observation)
        return np.asarray(flat, np.float32)


@dataclass
class Account:
    """Pays one player's rewards, which add up to its fitness at the end of the episode."""

    twin: Environment
    paid: float = 0.0

    def settle(self, observation: np.ndarray, done: Any, out_of_time: Any, measures: Any) -> Step:
        """What `step` returns for a tick, given the measures so far."""
        weights, reward = self.twin.fitness_weights, 0.0
        fitness = sum(weight * float(measures[name]) for name, weight in weights.items())
        if done or math.isfinite(fitness):  # a measure may be NaN until it has a value
            reward, self.paid = fitness - self.paid, fitness
        info = {"measures": jax.tree.map(float, measures)} if done else {}
        return observation, reward, bool(done and not out_of_time), bool(done and out_of_time), info


@in_32_bits
class TwinEnv(gymnasium.Env):
    """Steps a twin for one individual: the `make_real` of a task that has no other simulator.

    An episode's rewards add up to its fitness. Its end counts as `truncated` if
    `Environment.truncated` says so, and otherwise as `terminated`.

    Args:
        twin: The environment whose JAX functions are stepped.

    Example:
        >>> from jaxevo.envs.carracing.env import CarRacing
        >>> TwinEnv(CarRacing()).action_space.shape
        (3,)
    """

    def __init__(self, twin: Environment) -> None:
        self.observation_space, self.action_space = gymnasium_spaces(twin.spaces)
        self._twin = for_one_player(twin)
        self._start, self._step = jax.jit(self._trace_start), jax.jit(self._trace_step)
        self._ticks: int | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        require_seed(seed or 0)
        super().reset(seed=seed)
        seeds = np.array([self.np_random.integers(2**31) if seed is None else seed], np.int32)
        self._world = jax.device_put(self._twin.world(seeds))
        episode = Episode(jnp.int32(seeds[0]), jnp.int32(0))
        self._state, (observation, info) = self._start(self._world, episode)
        self._ticks, self._account = 0, Account(self._twin)
        return jax.tree.map(np.array, (observation, info))

    def step(self, action: Any) -> Step:
        if self._ticks is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        action = np.asarray(action, np.int32 if self._twin.spaces.discrete else np.float32)
        self._ticks += 1
        self._state, view, ending = self._step(self._world, self._state, action, self._ticks)
        observation, info = jax.tree.map(np.array, view)
        step = self._account.settle(observation, *ending)
        return *step[:4], info | step[4]

    def _trace_start(self, world: Any, episode: Episode) -> tuple[Any, ...]:
        state = self._twin.reset(world, episode)
        return state, self._view(world, state)

    def _trace_step(
        self, world: Any, state: Any, action: jax.Array, ticks: jax.Array
    ) -> tuple[Any, ...]:
        twin = self._twin
        state = twin.step(world, state, action)
        ending = twin.done(state), twin.truncated(state, ticks), twin.measures_so_far(state)
        return state, self._view(world, state), ending

    def _view(self, world: Any, state: Any) -> tuple[jax.Array, dict[str, Any]]:
        snapshot = self._twin.snapshot(world, state)
        return self._twin.observe(world, state), {} if snapshot is None else {"snapshot": snapshot}
