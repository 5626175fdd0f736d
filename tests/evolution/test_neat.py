import jax
import numpy as np
import pytest

import jaxevo
from jaxevo import Channel, Spaces
from jaxevo.controllers.sigmoid import Sigmoid
from jaxevo.evolution.neat_genes import Table
from jaxevo.rollout import Policy

SPACES = Spaces((Channel("a"), Channel("b")), (Channel("y"),))
NETWORK = Sigmoid(hidden=(4,), evolve_topology=True, activation="linear", output="linear")
POLICY = Policy(NETWORK, SPACES)
TABLE = Table(NETWORK.wiring(SPACES, POLICY.weights(np.arange(POLICY.genes))))
add_neuron, add_link, distance, cross, express, read = map(
    jax.jit,
    (TABLE.add_neuron, TABLE.add_link, TABLE.distance, TABLE.cross, TABLE.express, TABLE.read),
)


@pytest.fixture(scope="module")
def first():
    return read(0.1 * POLICY.init(jax.random.key(0)))


@jax.jit
def answer(genes):
    weights = POLICY.weights(TABLE.express(genes))
    weights = weights[0], weights[1]._replace(bias=weights[1].bias + 0.5)  # clear of the clipping
    memory = NETWORK.reset(SPACES, weights, 0)
    return NETWORK.act(SPACES, weights, memory, np.float32([0.3, 0.9]))[1][0]


@pytest.mark.parametrize("seed", range(8))
def test_a_new_neuron_leaves_a_linear_network_as_it_was_until_the_room_is_full(first, seed):
    genes, rng = first, np.random.default_rng(seed)
    for _ in range(12):
        genes = add_link(genes, True, rng.random(), 0.1)
        before, genes = answer(genes), add_neuron(genes, True, rng.random())
        assert 0 < before < 1 and answer(genes) == pytest.approx(float(before), abs=1e-6)
        assert not (genes.present & ~(TABLE.is_link | TABLE.is_trait)).any()
    assert len({*genes.innovations.tolist()} - {0}) == 4
    np.testing.assert_array_equal(express(read(express(genes))), express(genes))


def test_the_same_innovations_match_in_whichever_slots_they_lie(first):
    # Both split a -> y and b -> y, in opposite orders.
    one = add_neuron(add_neuron(first, True, 0.1), True, 0.5)
    other = add_neuron(add_neuron(first, True, 0.9), True, 0.5)
    assert one.innovations[:2].tolist() == other.innovations[:2].tolist()[::-1]
    assert distance(one, other, 0.4) == 0
    assert distance(one, first, 0.4) == distance(first, one, 0.4) == 2 * 3  # two links and a bias
    other = other._replace(values=2 * other.values + other.present)
    child = cross(one, other, np.ones(one.values.shape, bool))
    np.testing.assert_allclose(child.values, 2 * one.values + one.present)
    assert distance(one, other, 2.0) == pytest.approx(
        float(2 * (one.values + 1)[one.present].mean())
    )
    np.testing.assert_array_equal(cross(first, one, one.present).present, first.present)


def test_neat_solves_xor_by_growing_a_hidden_neuron(tmp_path):
    run = jaxevo.evolve("neat_xor", out=tmp_path, runs=3, quiet=True)
    assert run.summary["engine"] == "fused"
    assert [champion["solved"] for champion in run.summary["runs"]] == [1, 1, 1]
    start = run.metrics[run.metrics.generation == 0]
    assert not start.solved.any() and start.hidden_neurons.max() < 0.3
    assert run.metrics.species.max() > 3
    agent = run.champion()
    cases = [0, 0], [0, 1], [1, 0], [1, 1]
    assert [round(float(agent.act(case)[0])) for case in cases] == [0, 1, 1, 0]
