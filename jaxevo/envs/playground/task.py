"""One of Playground's tasks, whose own `reset` and `step` run on MJX or on the C engine.

A task calls MJX by name. To give it the C engine's results instead, we call a copy of its method
in which those names mean something else. So no start, observation or reward is written twice.
"""

import contextlib
import functools
import threading
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.deferred import import_deferring
from jaxevo._internal.devices import host_device
from jaxevo._internal.errors import InputError
from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.ranges import require_among
from jaxevo.fused.finite import assume_finite

_WARP = "mujoco.mjx.third_party.mujoco_warp"
# Playground imports these for its robots, its trainers and MuJoCo Warp, which takes seconds.
_UNUSED = (
    *("warp", "warp.JaxCallableGraphMode", "trimesh", "scipy.spatial"),
    *(_WARP + part for part in ("", "._src", "._src.io", "._src.types", "._src.types.Callback")),
    *(
        f"mujoco_playground._src.{part}"
        for part in ("locomotion", "manipulation", "registry", "wrapper", "wrapper_torch")
    ),
)
_REMEMBERED_STARTS = 4096


class Physics(NamedTuple):
    """The fields of MuJoCo's data from which a step computes all others."""

    qpos: Any
    qvel: Any
    act: Any
    qacc_warmstart: Any
    mocap_pos: Any
    mocap_quat: Any

    @classmethod
    def of(cls, data: Any) -> "Physics":
        """Those of MJX's data, or of the C engine's."""
        return cls(*(getattr(data, name) for name in cls._fields))


_READ_BY_TASKS = (
    *Physics._fields,
    *("xpos", "xmat", "xipos", "xanchor", "geom_xpos", "geom_xmat", "site_xpos", "sensordata"),
)


class _Readings(types.SimpleNamespace):
    """Stands for MJX's data, with what tasks read of it."""

    def replace(self, **changes: Any) -> "_Readings":
        return _Readings(**vars(self) | changes)


def read(data: Any) -> np.ndarray:
    """What tasks read of the C engine's data, as one vector, which JAX takes in quickly."""
    fields = [getattr(data, name) for name in _READ_BY_TASKS]
    return np.concatenate(fields, axis=None, dtype=np.float32)


def library() -> Any:
    """The package `mujoco_playground`. Only its robots download files, and we load none."""
    try:
        return import_deferring("mujoco_playground", *_UNUSED)
    except ImportError as error:
        raise InputError(f"{error}. Run: pip install playground") from error


@contextlib.contextmanager
def _as_mjx_expects() -> Iterator[None]:
    with (
        jax.numpy_rank_promotion("allow"),
        jax.default_matmul_precision("highest"),  # a GPU's TF32 makes contacts unstable
        warnings.catch_warnings(action="ignore", category=FutureWarning),  # NumPy's, to MJX
    ):
        yield


@contextlib.contextmanager
def _without_model_warnings() -> Iterator[None]:
    """MuJoCo would print what is outdated in Playground's files, and log it in this folder."""
    import mujoco

    before = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(before)


def _rebound(method: Any, **names: Any) -> Callable[..., Any]:
    """A copy of a method that finds these among its module's names."""
    function = types.FunctionType(method.__code__, method.__globals__ | names)
    return types.MethodType(function, method.__self__)


@in_32_bits
class Task:
    """A task and its model. Make it with `load`, so that MJX is traced once.

    Attributes:
        env: Playground's own environment.
        start: Takes a seed to the `Physics` and the observation at the start of an episode.
        step: Takes `Physics` and an action to the next `Physics`, observation and reward, by MJX.
        observe_and_reward: Takes what `read` gives after a step, and its action, to the
            observation with the reward as one more entry.
    """

    def __init__(self, name: str, options: dict[str, float]) -> None:
        playground = library()
        import mujoco

        require_among("Playground task", name, playground.dm_control_suite.ALL_ENVS)
        with jax.ensure_compile_time_eval(), _as_mjx_expects(), _without_model_warnings():
            self.env = playground.dm_control_suite.load(name, None, options | {"impl": "jax"})
        self._state_type = playground.State
        self._data, self._data_lock = mujoco.MjData(self.env.mj_model), threading.Lock()
        here = jax.sharding.make_single_device_sharding(host_device())
        self._reset = jax.jit(self._trace_reset, in_shardings=here)
        self.observe_and_reward = jax.jit(self._trace_observe_and_reward, in_shardings=here)
        self.step = assume_finite(self._trace_step)
        self.start = functools.lru_cache(_REMEMBERED_STARTS)(self._start)

    def observation_size(self) -> int:
        """The length of an observation."""
        action = np.zeros(self.env.action_size, np.float32)
        return self.observe_and_reward.eval_shape(read(self._data), action).size - 1

    def _start(self, seed: int) -> tuple[Physics, np.ndarray]:
        """The first pass of `reset` says what it asks of the engine, and the second gets it."""
        import mujoco

        model, data = self.env.mj_model, self._data
        with self._data_lock:
            mujoco.mj_resetData(model, data)
            asked, _ = jax.device_get(self._reset(np.int32(seed), read(data)))
            data.qpos, data.qvel = asked["qpos"], asked["qvel"]
            mujoco.mj_forward(model, data)
            mujoco.mj_step(model, data, int(asked["steps"]))
            return jax.device_get(self._reset(np.int32(seed), read(data))[1])

    def _trace_reset(self, seed: jax.Array, vector: jax.Array) -> tuple[Any, Any]:
        answer = self._readings(vector)
        asked = {"qpos": answer.qpos, "qvel": answer.qvel, "steps": 0}

        def make_data(_model: Any, **given: Any) -> None:
            asked.update({name: given[name] for name in asked.keys() & given.keys()})

        def settle(_model: Any, data: _Readings, _no_action: jax.Array, steps: int) -> _Readings:
            asked["steps"] = steps
            return data

        reset = _rebound(
            self.env.reset,
            mjx=types.SimpleNamespace(forward=lambda *_: answer),
            mjx_env=types.SimpleNamespace(State=self._state_type, make_data=make_data, step=settle),
        )
        with _as_mjx_expects():
            state = reset(jax.random.PRNGKey(seed))
        return asked, (Physics.of(state.data), state.obs)

    def _trace_observe_and_reward(self, vector: jax.Array, action: jax.Array) -> jax.Array:
        stepped = types.SimpleNamespace(State=self._state_type, step=lambda _, data, *__: data)
        step = _rebound(self.env.step, mjx_env=stepped)
        _, observation, reward = self._advance(step, self._readings(vector), action)
        return jnp.append(observation, reward)

    def _trace_step(self, physics: Physics, action: jax.Array) -> tuple[Physics, Any, Any]:
        from mujoco import mjx

        with jax.ensure_compile_time_eval():
            blank = mjx.make_data(self.env.mj_model, impl="jax")
        return self._advance(self.env.step, blank.replace(**physics._asdict()), action)

    def _advance(self, step: Callable, data: Any, action: jax.Array) -> tuple[Physics, Any, Any]:
        with _as_mjx_expects():
            state = step(self._state_type(data, None, None, None, {}, {}), action)
        # These tasks end early only if the simulation has diverged, which must earn nothing.
        diverged = (state.done > 0) | ~jnp.isfinite(state.obs).all()
        return Physics.of(state.data), state.obs, jnp.where(diverged, jnp.nan, state.reward)

    def _readings(self, vector: jax.Array) -> _Readings:
        fields, start = {}, 0
        for name in _READ_BY_TASKS:
            field = getattr(self._data, name)
            shape = (len(field), 3, 3) if name.endswith("xmat") else field.shape
            fields[name] = vector[start : start + field.size].reshape(shape)
            start += field.size
        return _Readings(**fields)


@functools.cache
def load(name: str, **options: float) -> Task:
    """The task of this name, with some of its settings changed."""
    return Task(name, options)
