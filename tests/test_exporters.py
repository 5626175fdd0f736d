"""Exported drivers, run by the manual's NumPy code and by NIR's own equations."""

import graphlib
import json
import re

import nir
import numpy as np
import pytest

import jaxevo
from jaxevo import Channel, InputError, Spaces, export, exporters
from jaxevo.controllers.sigmoid import Sigmoid
from jaxevo.controllers.spiking import Spiking
from jaxevo.rollout import Policy
from tests import toy
from tests.commands import ROOT

SPACES = Spaces(
    (Channel("angle", -1, 1), Channel("speed", 0, 300), Channel("ray", 0, 200)),
    (Channel("steer", -1, 1), Channel("gas", 0, 2)),
)
SEEN = np.random.default_rng(0).uniform([-1.2, 0, 0], [1.2, 300, 200], (100, 3)).astype("float32")


@pytest.fixture(scope="module")
def manual():
    page, names = (ROOT / "docs/export.md").read_text(encoding="utf-8"), {}
    for block in re.findall(r"^```python\n(.*?)^```", page, re.M | re.S):
        if block.startswith(("import numpy", "def ")):
            exec(block, names)
    return names


def agent_of(controller):
    policy = Policy(controller, SPACES)
    genome = np.random.default_rng(2).normal(0.8, 1.5, policy.genes)
    if controller.normalises_observations:
        genome[-6:] = 0.1, 100, 50, 0.2, 30, 20
    return jaxevo.Agent(policy, genome)


def assert_acts_alike(agent, actions):
    expected = np.array([agent.act(seen) for seen in SEEN])
    assert len(np.unique(expected, axis=0)) > 4
    assert np.isclose(list(actions), expected, atol=1e-4).all(axis=1).mean() >= 0.99


def test_the_manuals_numpy_driver_acts_like_the_agent(manual, tmp_path):
    keys = {"hidden": (4,), "skip": True, "bias": True, "recurrent": True, "keep_state": True}
    keys |= {"smoothing": 0.3, "root_inputs": ("ray",), "action_scale": {"steer": 0.5}}
    agent = agent_of(Spiking(neuron="lif", evolve_neurons=True, prune=0.2, normalise=True, **keys))
    (file,) = exporters.export(agent, tmp_path / "driver.npz")
    with np.load(file) as arrays:
        assert_acts_alike(agent, manual["drive"](dict(arrays), SEEN))


def test_any_other_controller_is_its_arrays_by_path(tmp_path):
    agent = jaxevo.Agent(Policy(toy.Linear(), toy.Homing.spaces), [1, 2])
    with np.load(*exporters.export(agent, tmp_path / "driver.npz")) as arrays:
        assert (arrays["weights.bias"], arrays["weights.gain"]) == (1, 2)


def simulate(graph, dt):
    """Euler steps of the equations in NIR's reference. A backward link is a step late."""
    sources = {name: [a for a, b in graph.edges if b == name] for name in graph.nodes}
    late = {name for name in graph.nodes if re.fullmatch(r"(\w+)_to_\1", name)}
    order = [*graphlib.TopologicalSorter(sources | dict.fromkeys(late, ())).static_order()]
    out, v, i = (dict.fromkeys(graph.nodes, 0.0) for _ in range(3))
    while True:
        inputs = yield out["output"]
        for name in order:
            node, x = graph.nodes[name], sum(out[source] for source in sources[name])
            if isinstance(node, nir.Affine):
                x = node.weight @ np.broadcast_to(x, node.weight.shape[1]) + node.bias
            if isinstance(node, nir.CubaLIF):
                x = i[name] = i[name] + dt / node.tau_syn * (node.w_in * x - i[name])
            if hasattr(node, "v_leak"):
                tau = node.tau_mem if isinstance(node, nir.CubaLIF) else node.tau
                x = v[name] = v[name] + dt / tau * (node.v_leak - v[name] + node.r * x)
            if hasattr(node, "v_threshold"):
                x = 1.0 * (v[name] > node.v_threshold)
                v[name] = np.where(x, node.v_reset, v[name])
            out[name] = inputs if name == "input" else x


@pytest.mark.parametrize(
    ("keys", "step_s"),
    [
        ({"neuron": "lif", "skip": True, "recurrent": True, "evolve_neurons": True}, 1e-3),
        ({"neuron": "cuba_lif", "synapse_ms": 0, "readout": "leaky", "centred": True}, 1e-4),
    ],
)
def test_a_nir_graph_acts_like_the_agent(keys, step_s, manual, tmp_path):
    agent = agent_of(Spiking(hidden=(4,), bias=True, keep_state=True, **keys))
    graph_file, json_file = exporters.export(agent, tmp_path / "driver.nir", step_s=step_s)
    graph, described = nir.read(graph_file), json.loads(json_file.read_text())
    assert json.loads(graph.metadata["jaxevo"]) == described
    neurons = simulate(graph, described["step_s"])
    next(neurons)

    def act(seen):
        steps = [neurons.send(manual["encode"](described, seen)) for _ in range(20)]
        if described["readout"] == "leaky":
            return manual["decode"](described, np.clip(steps[-1] / described["gain"], -1, 1))
        return manual["decode"](described, np.minimum(sum(steps) / described["full_spikes"], 1))

    assert_acts_alike(agent, map(act, SEEN))


@pytest.mark.parametrize(
    ("controller", "cause"),
    [
        (Sigmoid(hidden=()), "holds spiking networks"),
        (Spiking(neuron="lif", plasticity="hebbian"), "no plasticity"),
    ],
)
def test_nir_says_what_it_cannot_hold(controller, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        exporters.export(agent_of(controller), tmp_path / "driver.nir")


def test_the_command_refuses_izhikevichs_neurons_for_nir_and_writes_nothing(tmp_path, capsys):
    with pytest.raises(SystemExit):
        export.main(["run=pretrained:snn_track2", f"out={tmp_path}/driver.nir"])
    assert "NIR cannot hold the neuron RS" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
