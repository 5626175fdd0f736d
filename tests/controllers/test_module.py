"""Users' flax and equinox networks evolve, and are known again."""

import equinox as eqx
import flax.linen as nn
import jax
import numpy as np
import pytest

import jaxevo
from tests import toy

pytestmark = pytest.mark.usefixtures("unoptimised")

NETWORKS = {
    "flax": lambda width: nn.Sequential([nn.Dense(width), nn.tanh, nn.Dense(1)]),
    "equinox": lambda width: eqx.nn.MLP(1, "scalar", width, 1, jax.nn.tanh, key=jax.random.key(0)),
}


@pytest.fixture(scope="module", params=NETWORKS)
def make(request):
    return NETWORKS[request.param]


@pytest.fixture(scope="module")
def run(make, tmp_path_factory):
    keys = {"controller": jaxevo.Module(make(3)), "algorithm": "ars", "population": 16, "runs": 1}
    return toy.evolve(tmp_path_factory.mktemp("run"), generations=60, **keys)


def test_it_learns_on_the_fused_engine_and_drives_the_real_simulator(run):
    fitness = run.summary["runs"][0]["fitness"]
    assert run.summary["engine"] == "fused" and fitness > -2.5  # the ideal is -1.5
    assert run.evaluate("real", 2)["results"][0]["mean"] == pytest.approx(fitness, abs=1e-4)


def test_a_champion_is_the_network_with_its_weights(run, make):
    loaded = jaxevo.load(run.folder, env=toy.Homing(), controller=jaxevo.Module(make(3)))
    agent, observation = loaded.champion(), np.float32([0.95])
    output = loaded.controller.with_weights(agent.weights)(observation)
    assert abs(output) < 1
    np.testing.assert_allclose(agent.act(observation), np.ravel(output), atol=1e-6)


def test_another_network_or_none_is_refused(run, make):
    with pytest.raises(jaxevo.InputError, match="not the controller that the run trained"):
        jaxevo.load(run.folder, controller=jaxevo.Module(make(4)))
    with pytest.raises(jaxevo.InputError, match=r"controller=jaxevo.Module\(net\)"):
        jaxevo.resume(run.folder, trust=True)


def test_a_discrete_action_is_the_largest_output_and_normalised_inputs_are_standard_scores():
    channels = (jaxevo.Channel("a", 0, 6), jaxevo.Channel("b", -30, 30))
    spaces = jaxevo.Spaces(channels, channels, discrete=True)
    identity = jax.tree_util.Partial(jax.numpy.multiply, np.ones(2))
    for normalise, choice in (False, 1), (True, 0):
        controller = jaxevo.Module(identity, normalise=normalise)
        assert controller.act(spaces, controller.init(spaces, None), (), [5, 10])[1] == choice


@pytest.mark.parametrize(
    ("net", "cause"),
    [
        (nn.Dense, "an instance of"),
        (len, "an instance of"),
        (nn.Dense(2), "1 number"),
        (nn.BatchNorm(use_running_average=True), "batch_stats"),
    ],
)
def test_refuses(net, cause, tmp_path):
    with pytest.raises(jaxevo.InputError, match=cause):
        toy.evolve(tmp_path, controller=jaxevo.Module(net))
