"""What every algorithm and every controller promises, through the real training loop."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxevo
from jaxevo.config.registry import REGISTRY
from tests import toy
from tests.evolution.algorithms import ALGORITHMS

pytestmark = pytest.mark.usefixtures("unoptimised")

ENVIRONMENTS = {
    "circuit": {"track": "g-track-1", "ticks": 120},
    "carracing": {},
    "gymnax": {"id": "Pendulum-v1", "ticks": 30},
    "gymnasium": {"id": "Acrobot-v1", "ticks": 30},
    "xor": {},
    "double_pole": {"ticks": 30},
    "playground": {"id": "PendulumSwingup", "ticks": 30},
}
# The networks serve all environments. The others say what they lack.
REFUSALS = {"sample_driver": "needs a circuit", "cnn": "needs images"}


@dataclass(frozen=True)
class Treacherous(toy.Linear):
    """Starts far from the goal, where many genomes tie and one in five gives NaN."""

    def init(self, spaces, key):
        return {name: 0.2 * weight for name, weight in super().init(spaces, key).items()}

    def act(self, spaces, weights, memory, observation):
        gain, bias = (jnp.round(8 * weights[name]) / 8 for name in ("gain", "bias"))
        broken = (1000 * weights["bias"]) % 1 < 0.2
        return memory, jnp.where(broken, jnp.nan, gain * observation + bias - 1)


@pytest.fixture(scope="module", params=ALGORITHMS)
def keys(request):
    algorithm = ALGORITHMS[request.param]
    stages = [{"generation": 30, "env": {"goal": 1.1}}]
    return {"algorithm": algorithm, "controller": Treacherous(), "population": 16, "stages": stages}


@pytest.fixture(scope="module")
def run(keys, tmp_path_factory):
    return toy.evolve(tmp_path_factory.mktemp("run"), generations=80, **keys)


def test_an_algorithm_improves_a_toy_task_among_nan_and_ties(run):
    first, last = (run.metrics[run.metrics.generation == at] for at in (0, 79))
    assert first.best.max() < -15
    assert last.champion.min() > -6  # the ideal is -1.8, and there are lesser peaks
    assert np.isfinite(run.checkpoint.population).all()


def test_an_algorithms_champions_give_their_fitness_again(run):
    recorded = [champion["fitness"] for champion in run.summary["runs"]]
    assert [row["fitness"] for row in run.evaluate(seed="winning")["results"]] == recorded


def test_an_algorithm_resumes_exactly(run, keys, tmp_path):
    toy.evolve(tmp_path, generations=17, **keys)
    resumed = jaxevo.resume(tmp_path, generations=80, trust=True, quiet=True)
    pd.testing.assert_frame_equal(resumed.metrics, run.metrics, check_exact=True)
    np.testing.assert_equal(resumed.checkpoint.learner, run.checkpoint.learner)


@pytest.mark.parametrize("env", REGISTRY["env"])
@pytest.mark.parametrize("controller", REGISTRY["controller"])
def test_a_controller_drives_an_environment_or_says_why_not(controller, env, tmp_path):
    def evolve():
        parts = {"controller": controller, "env": {"name": env} | ENVIRONMENTS[env]}
        return jaxevo.evolve(out=tmp_path, quiet=True, generations=1, population=1, **parts)

    if controller in REFUSALS and (controller, env) != ("sample_driver", "circuit"):
        with pytest.raises(jaxevo.InputError, match=REFUSALS[controller]):
            evolve()
        assert not any(tmp_path.iterdir())
        return
    run = evolve()
    assert run.summary["engine"] == ("real" if env == "gymnasium" else "fused")
    assert run.summary["ticks"] >= (4 if env in ("xor", "double_pole") else 30)
    assert np.isfinite(run.summary["runs"][0]["fitness"])


def test_a_spiking_network_solves_cartpole(tmp_path):
    run = jaxevo.evolve("cartpole_snn", out=tmp_path, quiet=True)
    assert run.evaluate(episodes=100)["results"][0]["mean"] >= 475  # gymnasium's threshold
