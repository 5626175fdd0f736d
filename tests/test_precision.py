"""`JAX_ENABLE_X64=1` changes no result, and stays set for the user's own code."""

import contextlib
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxevo
from jaxevo.envs.gymnasium import TwinEnv
from jaxevo.plots import record_drive
from tests import toy
from tests.dqn import beacon

pytestmark = pytest.mark.usefixtures("unoptimised")


@contextlib.contextmanager
def x64_in_every_thread():
    """As the environment variable does."""
    jax.config.update("jax_enable_x64", True)
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", False)


@dataclass(frozen=True)
class Windy(toy.Homing):
    """Leaves its dtypes to NumPy's and JAX's defaults, as most users' code does."""

    def world(self, seeds):
        return np.linspace(0, 0.1, 3)

    def step(self, world, state, action):
        return super().step(world, state, action + world.sum() + jnp.ones(1) / 30)


def evolution(out, engine):
    keys = {"env": Windy(scatter=0.1), "algorithm": "ga", "population": 100, "engine": engine}
    setting = []
    toy.evolve(out, generations=2, callbacks=[lambda _: setting.append(jnp.ones(1).dtype)], **keys)
    assert setting == [jnp.ones(1).dtype] * 2
    run = jaxevo.resume(out, generations=4, trust=True, quiet=True)
    agent, env = run.champion(), TwinEnv(run.env)
    observation, _ = env.reset(seed=3)
    exported = agent.export()
    return {
        "metrics": run.metrics.to_numpy(),
        "evaluated": run.evaluate(seed=1),
        "stepped": env.step(agent.act(observation))[:2],
        "exported": np.asarray(exported.call(np.zeros(1, np.uint8), observation)[1]),
        "drive": record_drive(run, seed=1).actions if engine == "fused" else None,
    }


def q_learning(out, _):
    return beacon.train(out, generations=1).checkpoint.learner


@pytest.mark.parametrize(
    ("work", "engine"), [(evolution, "fused"), (evolution, "xla"), (q_learning, "xla")]
)
def test_results_are_the_same_with_x64(work, engine, tmp_path):
    with x64_in_every_thread():
        results = work(tmp_path / "with", engine)
        assert jnp.ones(1).dtype == np.float64
    np.testing.assert_equal(results, work(tmp_path / "without", engine))
