"""Any gymnax environment as a twin."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.deferred import asleep, import_deferring
from jaxevo._internal.errors import InputError, require
from jaxevo._internal.ranges import require_among
from jaxevo._internal.trees import PyTree
from jaxevo.envs.base import Episode, Measures
from jaxevo.envs.gymnasium import Adapter, TwinEnv
from jaxevo.spaces import Spaces

_PLOTTING = ("seaborn", "matplotlib", "matplotlib.colors", "matplotlib.pyplot")


class State(NamedTuple):
    """gymnax's state, and what its last step returned."""

    inner: PyTree
    observation: jax.Array
    seed: jax.Array
    ticks: jax.Array
    score: jax.Array
    terminated: jax.Array  # before gymnax 1.0, its time limit counts too
    truncated: jax.Array


@dataclass(frozen=True)
class Gymnax(Adapter):
    """A gymnax environment. It takes the keys of `Adapter`; `options` sets its `EnvParams`.

    It works with both of gymnax's signatures: one flag `done`, or `terminated` and `truncated`.

    Example:
        >>> len(Gymnax(id="CartPole-v1", options={"gravity": 3.7}).spaces.observations)
        4
    """

    @functools.cached_property
    def spaces(self) -> Spaces:
        env, params = self._made
        with jax.ensure_compile_time_eval():
            observation, action = env.observation_space(params), env.action_space(params)
            return self.describe(self._convert(observation), self._convert(action))

    @property
    def has_quick_worlds(self) -> bool:
        return True

    def world(self, seeds: np.ndarray) -> State:
        return jax.device_get(self._start_all(np.asarray(seeds, np.int32)))

    def reset(self, world: State, episode: Episode) -> State:
        return jax.tree.map(lambda starts: jnp.asarray(starts)[episode.slot], world)

    def observe(self, world: State, state: State) -> jax.Array:
        return state.observation

    def step(self, world: State, state: State, action: jax.Array) -> State:
        env, params = self._made
        ticks = state.ticks + 1
        key = jax.random.fold_in(jax.random.key(state.seed), ticks)
        action = jnp.reshape(jnp.asarray(action), env.action_space(params).shape)
        # step_env is step without the reset that gymnax computes on every tick.
        observation, inner, reward, terminated, *flags, _ = env.step_env(
            key, state.inner, action, params
        )
        if hasattr(env, "is_truncated"):  # since gymnax 1.0, only `step` keeps the time limit
            flags.append(env.is_truncated(inner, params))
        truncated = functools.reduce(jnp.logical_or, flags, ticks >= self.ticks)
        score = state.score + reward
        after = State(inner, observation, state.seed, ticks, score, terminated, truncated)
        return jax.tree.map(
            lambda new, old: jnp.asarray(new, old.dtype).reshape(old.shape), after, state
        )

    def done(self, state: State) -> jax.Array:
        return state.terminated | state.truncated

    def measures(self, state: State) -> Measures:
        return {"score": state.score}

    def truncated(self, state: State, ticks: jax.Array) -> jax.Array:
        env, params = self._made
        if hasattr(env, "is_truncated"):
            return state.truncated & ~state.terminated
        # An older gymnax has one flag for all endings, so ask if it would end with no time limit.
        inner, at_its_limit = state.inner, ticks >= params.max_steps_in_episode
        if hasattr(inner, "terminal"):  # MinAtar's games store that flag
            inner = inner.replace(terminal=jnp.logical_and(inner.terminal, ~at_its_limit))
        over = env.is_terminal(inner, params.replace(max_steps_in_episode=2**30))
        return (at_its_limit | state.truncated) & jnp.logical_not(over)

    def make_real(self, render_mode: str | None = None) -> gymnasium.Env:
        require(render_mode is None, "gymnax environments cannot be rendered here.")
        return TwinEnv(self)

    @functools.cached_property
    def _made(self) -> tuple[Any, Any]:
        """gymnax's environment and its parameters."""
        try:  # it draws with these, which take longer to import than a short training lasts
            with asleep("flax"):
                gymnax = import_deferring("gymnax", *_PLOTTING)
        except ImportError as error:
            raise InputError(f"{error}. Run: pip install gymnax six") from error
        require_among("gymnax environment", self.id, gymnax.registered_envs)
        with jax.ensure_compile_time_eval():
            env, params = gymnax.make(self.id)
        known = [field.name for field in dataclasses.fields(params)]
        for name, value in self.options.items():
            require_among(f"option of {self.id}", name, known)
            require(not isinstance(value, str), f"env.options.{name} must be a number.")
        return env, params.replace(**self.options)

    @functools.cached_property
    def _start_all(self) -> Callable[[np.ndarray], State]:
        return jax.jit(jax.vmap(self._start))

    def _start(self, seed: jax.Array) -> State:
        env, params = self._made
        observation, inner = env.reset_env(jax.random.key(seed), params)
        flat = jnp.ravel(observation).astype(jnp.float32)
        return State(inner, flat, seed, jnp.int32(0), jnp.float32(0), *jnp.zeros(2, bool))

    def _convert(self, space: Any) -> gymnasium.Space:
        if hasattr(space, "n"):
            return gymnasium.spaces.Discrete(space.n)
        require(hasattr(space, "low"), f"{self.id} has a space that is neither Box nor Discrete.")
        low, high = (np.full(space.shape, x, np.float32) for x in (space.low, space.high))
        return gymnasium.spaces.Box(low, high)
