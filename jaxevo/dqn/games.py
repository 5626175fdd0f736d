"""Many episodes side by side, in the twin or in the real simulator."""

import functools
from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

from jaxevo._internal.errors import InputError
from jaxevo._internal.trees import PyTree
from jaxevo.dqn.replay import NO_ADVICE
from jaxevo.envs.base import Environment, Episode

Advise = Callable[[PyTree, PyTree], jax.Array]
"""A teacher's action, given the twin's world and one state."""


@runtime_checkable
class Rewarding(Protocol):
    """What Q-learning needs of a twin beyond `Environment`."""

    def feedback(self, before: PyTree, after: PyTree) -> tuple[jax.Array, jax.Array, jax.Array]:
        """A step's reward, whether it terminated the episode, and the share of wheels off road."""


class Feedback(NamedTuple):
    """What came of a step. Arrays have an entry for each environment."""

    reward: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    off_road: jax.Array


class Games(Protocol):
    """A fixed number of environments. All methods but `world` and `close` run under `jit`."""

    def world(self, seeds: np.ndarray) -> PyTree:
        """As `Environment.world`."""

    def reset(self, world: PyTree, episodes: Episode) -> PyTree:
        """The environments' states before the first `observe`."""

    def observe(
        self, world: PyTree, states: PyTree, restart: jax.Array, episodes: Episode
    ) -> tuple[PyTree, jax.Array, jax.Array]:
        """States, images and advice, once those that `restart` have begun their `episodes`."""

    def step(self, world: PyTree, states: PyTree, actions: jax.Array) -> tuple[PyTree, Feedback]:
        """One step of each environment."""

    def close(self) -> None:
        """Frees the simulators."""


class TwinGames:
    """The twin under `vmap`. Nothing leaves the device."""

    def __init__(self, env: Environment, advise: Advise) -> None:
        if not isinstance(env, Rewarding):
            raise InputError(f"Q-learning in a twin needs {type(env).__name__}.feedback.")
        self._env, self._feedback, self._advise = env, env.feedback, advise

    def world(self, seeds: np.ndarray) -> PyTree:
        return self._env.world(seeds)

    def reset(self, world: PyTree, episodes: Episode) -> PyTree:
        return jax.vmap(self._env.reset, (None, 0))(world, episodes)

    def observe(
        self, world: PyTree, states: PyTree, restart: jax.Array, episodes: Episode
    ) -> tuple[PyTree, jax.Array, jax.Array]:
        select = functools.partial(jax.vmap(jnp.where), restart)
        states = jax.tree.map(select, self.reset(world, episodes), states)
        observe, advise = (jax.vmap(f, (None, 0)) for f in (self._env.observe, self._advise))
        return states, observe(world, states), advise(world, states)

    def step(self, world: PyTree, states: PyTree, actions: jax.Array) -> tuple[PyTree, Feedback]:
        after = jax.vmap(self._env.step, (None, 0, 0))(world, states, actions)
        reward, terminated, off_road = jax.vmap(self._feedback)(states, after)
        truncated = jax.vmap(self._env.done)(after) & ~terminated
        return after, Feedback(reward, terminated, truncated, off_road)

    def close(self) -> None:
        pass


class RealGames:
    """Real simulators, which keep their own states and are stepped in turn on the host.

    Their `info` may give the share of wheels that are `off_road`.
    """

    _FEEDBACK_TYPES = np.float32, np.bool_, np.bool_, np.float32

    def __init__(self, env: Environment, count: int) -> None:
        self._games = [env.make_real() for _ in range(count)]
        self._images = np.zeros((count, *(env.spaces.image or ())), np.uint8)

    def world(self, seeds: np.ndarray) -> PyTree:
        return ()

    def reset(self, world: PyTree, episodes: Episode) -> PyTree:
        return ()

    def observe(
        self, world: PyTree, states: PyTree, restart: jax.Array, episodes: Episode
    ) -> tuple[PyTree, jax.Array, jax.Array]:
        images = io_callback(self._restart, self._images, restart, episodes.seed)
        return states, images, jnp.full(len(images), NO_ADVICE, jnp.int32)

    def step(self, world: PyTree, states: PyTree, actions: jax.Array) -> tuple[PyTree, Feedback]:
        shapes = [jax.ShapeDtypeStruct(actions.shape, dtype) for dtype in self._FEEDBACK_TYPES]
        return states, Feedback(*io_callback(self._step, shapes, actions))

    def close(self) -> None:
        for game in self._games:
            game.close()

    def _restart(self, restart: jax.Array, seeds: jax.Array) -> np.ndarray:
        for i in np.flatnonzero(np.asarray(restart)):
            self._images[i], _ = self._games[i].reset(seed=seeds.tolist()[i])
        return self._images.copy()

    def _step(self, actions: jax.Array) -> list[np.ndarray]:
        rows = []
        for i, action in enumerate(actions.tolist()):
            self._images[i], *outcome, info = self._games[i].step(action)
            rows.append([*outcome, info.get("off_road", 0)])
        return list(map(np.array, zip(*rows, strict=True), self._FEEDBACK_TYPES))
