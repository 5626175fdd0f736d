"""Codings, plasticity and the count of operations, alone and all together in a training."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxevo
from jaxevo import Channel, InputError, Spaces, plots
from jaxevo.controllers.sigmoid import Sigmoid
from jaxevo.controllers.spiking import Spiking
from jaxevo.reporting.panels import champion_panels
from jaxevo.reporting.subject import Subject
from jaxevo.rollout import Policy
from tests import toy

pytestmark = pytest.mark.usefixtures("unoptimised")

SPACES = Spaces(tuple(map(Channel, "abc")), (Channel("steer", -1, 1),))
SEEN = np.float32([[0.5, 0, 1], [0.25, 0.75, 0], [1, 1, 1], [0, 0.1, 0.6]])


def drive(network, mean=1.0):
    """Random weights, and for each tick the memory after it, the action and any trace."""
    policy = Policy(network, SPACES)
    genome = np.random.default_rng(1).normal(mean, 1.5, policy.genes).astype(np.float32)
    weights = policy.weights(genome)

    def tick(before, seen):
        after, action = network.act(SPACES, weights, before, seen)
        return after, (after, action, network.trace(SPACES, weights, before, seen))

    play = jax.jit(lambda: jax.lax.scan(tick, network.reset(SPACES, weights, 0), SEEN))
    return weights, *jax.device_get(play())


def test_a_population_code_shares_each_input_between_its_neighbours():
    code = Spiking(coding="population", centred=True).code
    assert code.spread(jnp.array([-1, 0.5, 9])).tolist() == [1, 0, 0, 0, 0.5, 0.5, 0, 0, 1]


def test_a_latency_code_fires_once_and_sooner_for_more():
    code, inputs = Spiking(coding="latency").code, jnp.array([0, 0.25, 1, 7])

    def millisecond(state, _):
        state, *signals = code.step(inputs, state)
        return state, signals

    current, spikes = jax.lax.scan(millisecond, code.begin(inputs, None), length=20)[1]
    assert np.argwhere(spikes.T).tolist() == [[1, 15], [2, 0], [3, 0]]
    assert current.mean(axis=0).tolist() == [0, 0.25, 1, 1]


@pytest.mark.parametrize("coding", ["current", "latency"])
def test_synops_count_live_weights_that_meet_a_spike_or_a_value(coding):
    network = Spiking(hidden=(4,), skip=True, recurrent=True, bias=True, prune=1.0, coding=coding)
    (layers, _), memory, (_, _, trace) = drive(network, mean=2)
    from_inputs = abs(np.vstack([layers[0].from_inputs, layers[1].from_inputs])) > 1
    from_hidden = abs(np.vstack([layers[0].from_itself, layers[1].from_below])) > 1
    spikes = trace.spiked[..., :4].sum(axis=1)
    assert spikes.any() and not from_inputs.all() and not from_hidden.all()
    expected = ((SEEN != 0) @ from_inputs.T.astype(int)).sum() + (spikes @ from_hidden.T).sum()
    assert network.measures(memory)["synops"] == expected / len(SEEN)


def test_synops_of_a_sigmoid_network_leave_out_silent_neurons():
    network = Sigmoid(hidden=(5,), activation="relu")
    (first, _), memory, _ = drive(network, mean=0)
    active = SEEN @ first.from_inputs.T + first.bias[None] > 0
    assert 0 < active.mean() < 1
    expected = 5 * np.count_nonzero(SEEN) + 2 * active.sum()
    assert network.measures(memory)["synops"] == expected / len(SEEN)


@pytest.mark.parametrize("kind", [Sigmoid, Spiking])
def test_synops_leave_out_a_centred_zero_however_it_rounds(kind):
    limits = np.random.default_rng(0).uniform(0.01, 100, 40)
    spaces = Spaces(tuple(Channel(f"c{x}", -x, x) for x in limits), SPACES.actions)
    network = kind(hidden=(), centred=True)
    weights = network.init(spaces, jax.random.key(0))
    act = jax.jit(
        lambda seen: network.act(spaces, weights, network.reset(spaces, weights, 0), seen)
    )
    assert network.measures(act(np.zeros(40, np.float32))[0])["synops"] == 0


def test_the_hebbian_rule_changes_weights_as_far_as_the_modulator_allows():
    keys = {"plasticity": "hebbian", "modulated": True, "learning_rate": 0.3, "forget_ticks": 4}
    ((layer,), _, (_, actions, _)) = drive(Sigmoid(hidden=(), bias=False, **keys), mean=0)
    (a, b, c, d), change = layer.rule[:, :, None], 0
    for pre, action in zip(SEEN, actions, strict=True):
        post = 1 / (1 + np.exp(-(layer.from_inputs + change) @ pre))[:, None]
        assert action == pytest.approx(post[0] - post[1], abs=1e-5)
        change += post[2] * (0.3 * (a * pre * post + b * pre + c * post + d) - change / 4)
    assert abs(change).max() > 0.1


def test_stdp_sums_its_window_over_all_pairs_of_spikes():
    keys = {"plasticity": "stdp", "learning_rate": 0.01, "forget_ticks": 1e9}
    (layers, _), memory, (_, _, trace) = drive(Spiking(hidden=(3,), neuron="lif", **keys), mean=2)
    pre, post = np.split(trace.spiked.reshape(80, 5) / 5, [3], axis=1)
    gap = np.subtract.outer(np.arange(80), np.arange(80))  # the target's time less the source's
    window = 20 * (1 - np.exp(-1 / 10)) * np.exp(-abs(gap) / 10)
    in_order, reversed_ = (post.T @ (window * side) @ pre for side in (gap >= 0, gap < 0))
    assert in_order.max() > 1 and reversed_.max() > 1
    pre, post = (np.minimum(x.reshape(4, 20, -1).sum(axis=1), 1).sum(axis=0) for x in (pre, post))
    a, b, c, d = layers[1].rule[:, :, None]
    expected = 0.01 * (a * in_order - b * reversed_ + c * pre + d * post[:, None])
    np.testing.assert_allclose(memory.synapses.changes[1, 2], expected, atol=1e-5)


@pytest.mark.parametrize("recurrent", [False, True])
def test_in_an_evolved_topology_signals_cross_all_hidden_neurons_in_one_tick(recurrent):
    network = Sigmoid(hidden=(3,), evolve_topology=True, activation="tanh", recurrent=recurrent)
    (hidden, output), _, (_, actions, _) = drive(network, mean=0)
    activity = np.zeros(3)
    for seen, action in zip(SEEN, actions, strict=True):
        activity *= recurrent
        for i in range(3):
            total = hidden.from_inputs[i] @ seen + hidden.from_itself[i] @ activity
            activity[i] = np.tanh(total + hidden.bias[i])
        total = output.from_inputs @ seen + output.from_below @ activity + output.bias
        assert action == pytest.approx(-np.diff(1 / (1 + np.exp(-total))), abs=1e-5)


@pytest.mark.parametrize(
    ("network", "keys", "cause"),
    [
        (Spiking, {"coding": "latency", "centred": True}, "centred"),
        (Spiking, {"readout": "leaky"}, "give controller.hidden"),
        (Spiking, {"modulated": True}, "needs controller.plasticity"),
        (Sigmoid, {"plasticity": "stdp"}, "Choose from: hebbian"),
        (Sigmoid, {"evolve_topology": True, "hidden": (3, 3)}, "room for hidden neurons"),
    ],
)
def test_refuses_bad_keys(network, keys, cause):
    with pytest.raises(InputError, match=cause):
        network(**keys)


@dataclass(frozen=True)
class IntegrateAndFire(jaxevo.Neuron):
    threshold: float = 50.0

    gene_ranges = {"threshold": (20.0, 100.0)}  # noqa: RUF012

    def rest(self, size):
        return jnp.zeros(size)

    def step(self, v, current):
        spiked = v + current > self.threshold
        return jnp.where(spiked, 0.0, v + current), spiked


EVERYTHING = {
    "controller": {
        "neuron": "tests.controllers.test_laboratory:IntegrateAndFire",
        "evolve_neurons": True,
        "hidden": [2],
        "coding": "population",
        "plasticity": "stdp",
        "modulated": True,
    },
    "algorithm": {"name": "neat", "add_neuron": 0.5},
    "runs": 1,
    "population": 24,
    "engine": "fused",
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return toy.evolve(tmp_path_factory.mktemp("run"), generations=20, **EVERYTHING)


def test_all_parts_together_run_fused_learn_and_resume_exactly(run, tmp_path):
    assert run.metrics.champion.iloc[-1] > max(run.metrics.champion.iloc[0], -2.5)
    assert run.metrics.hidden_neurons.max() > 0.5 and run.metrics.synops.min() > 0
    toy.evolve(tmp_path, generations=7, **EVERYTHING)
    resumed = jaxevo.resume(tmp_path, generations=20, trust=True, quiet=True)
    pd.testing.assert_frame_equal(resumed.metrics, run.metrics, check_exact=True)
    np.testing.assert_equal(resumed.checkpoint.learner, run.checkpoint.learner)


@pytest.mark.parametrize(
    ("neuron", "rule"), [("lif", "hebbian"), ("alif", None), ("cuba_lif", None), ("adex", None)]
)
def test_each_neuron_runs_fused_and_resumes_exactly(neuron, rule, tmp_path):
    controller = {"neuron": neuron, "plasticity": rule, "evolve_neurons": True, "keep_state": True}
    keys = {"controller": controller | {"bias": True, "gain": 60}, "runs": 1, "engine": "fused"}
    whole = toy.evolve(tmp_path / "whole", generations=6, **keys)
    toy.evolve(tmp_path / "cut", generations=3, **keys)
    resumed = jaxevo.resume(tmp_path / "cut", generations=6, trust=True, quiet=True)
    assert whole.metrics.spikes.min() > 0
    pd.testing.assert_frame_equal(resumed.metrics, whole.metrics, check_exact=True)
    np.testing.assert_equal(resumed.checkpoint.learner, whole.checkpoint.learner)


def test_a_saved_run_imports_its_neuron_only_with_trust(run):
    with pytest.raises(InputError, match=r"IntegrateAndFire.*trust=true"):
        jaxevo.load(run.folder, env=toy.Homing()).champion()
    with pytest.raises(InputError, match=r"IntegrateAndFire.*trust=true"):
        jaxevo.resume(run.folder, env=toy.Homing())


def test_the_report_shows_spikes_the_graph_and_weights_over_time(run):
    subject = Subject(run, "everything", "black", real="none")
    stems = [panel.stem for panel in champion_panels(subject)]
    assert stems == ["episode", "spikes", "weights", "network", "plasticity"]
    agent, drive = run.champion(), subject.drives["twin"]
    history = plots.record_weights(agent, drive, samples=4)
    for observation in drive.observations[: history.ticks[-1]]:
        agent.act(observation)
    now = run.controller.weight_matrix(agent.policy.spaces, agent.weights, agent.memory)
    np.testing.assert_allclose(history.values[-1], now.values, atol=1e-6)
    assert np.array_equal(history.values[0] == 0, history.values[-1] == 0)
