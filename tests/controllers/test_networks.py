import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxevo._internal.errors import InputError
from jaxevo.controllers import coding
from jaxevo.controllers.sigmoid import Sigmoid
from jaxevo.controllers.spiking import Spiking
from jaxevo.rollout import Policy
from jaxevo.spaces import Channel, Spaces

CAR = Spaces(
    tuple(Channel(f"sensor_{i}", -100, 100) for i in range(8)),
    (Channel("steer", -1, 1), Channel("pedal", -1, 1)),
)
RANDOM = np.random.default_rng(0)
OBSERVATIONS = RANDOM.uniform(-120, 120, (30, 8)).astype(np.float32)
SCALED = np.clip(OBSERVATIONS / 200 + 0.5, 0, 1)


def genome_for(controller):
    genes = Policy(controller, CAR).genes
    return np.random.default_rng(1).normal(0.2, 1, genes).astype(np.float32)


@functools.partial(jax.jit, static_argnums=0)
def drive(controller, genome, observations, seed=0):
    policy = Policy(controller, CAR)

    def tick(memory, observation):
        return policy.act(genome, memory, observation)[:2]

    return jax.lax.scan(tick, policy.reset(genome, seed), observations)


def spike_counts(currents):
    """The paper's output neurons for 20 ms from rest, in float64."""
    v, u, count = np.full(currents.shape, -65.0), np.full(currents.shape, -13.0), 0
    for _ in range(20):
        v, u = v + 0.04 * v**2 + 5 * v + 140 - u + currents, u + 0.02 * (0.2 * v - u)
        spiked = v >= 30
        v, u, count = np.where(spiked, -65, np.maximum(v, -90)), u + 8 * spiked, count + spiked
    return count


def test_the_default_spiking_network_is_the_papers():
    genome = genome_for(Spiking())
    counts = spike_counts(10 * SCALED @ genome.reshape(4, 8).T)
    rates = np.minimum(counts / 5, 1)
    memory, actions = drive(Spiking(), genome, OBSERVATIONS)
    np.testing.assert_allclose(actions, rates[:, ::2] - rates[:, 1::2], atol=1e-6)
    assert Spiking().measures(memory)["spikes"] == counts.sum() > 100


def test_the_default_sigmoid_network_is_8_6_4():
    genome = genome_for(Sigmoid())
    first, first_bias, second, second_bias = np.split(genome, [48, 54, 78])
    hidden = 1 / (1 + np.exp(-SCALED @ first.reshape(6, 8).T - first_bias[None]))
    outputs = 1 / (1 + np.exp(-hidden @ second.reshape(4, 6).T - second_bias[None]))
    _, actions = drive(Sigmoid(), genome, OBSERVATIONS)
    np.testing.assert_allclose(actions, outputs[:, ::2] - outputs[:, 1::2], atol=1e-5)


@pytest.mark.parametrize(
    ("controller", "remembers"),
    [
        (Spiking(evolve_neurons=True), False),
        (Spiking(keep_state=True), True),
        (Spiking(smoothing=0.5), True),
        (Spiking(hidden=(5,), recurrent=True), True),
        (Sigmoid(hidden=(4, 3), skip=True, activation="tanh"), False),
        (Sigmoid(hidden=(), recurrent=True), True),
    ],
)
def test_the_past_matters_only_where_asked(controller, remembers):
    genome = genome_for(controller)
    _, forwards = drive(controller, genome, OBSERVATIONS)
    _, backwards = drive(controller, genome, OBSERVATIONS[::-1])
    assert np.ptp(forwards) > 0
    assert np.allclose(forwards, backwards[::-1], atol=1e-5) != remembers


def test_probability_coding_follows_its_seed_and_its_inputs():
    controller, genome = Spiking(coding="probability"), np.full(32, 0.3, np.float32)

    def spikes(level, seed):
        return drive(controller, genome, np.full_like(OBSERVATIONS, level), seed)[0].spikes

    assert spikes(0, seed=1) == spikes(0, seed=1) != spikes(0, seed=2)
    assert 0 == spikes(-100, seed=1) < spikes(-50, seed=1) < spikes(50, seed=1)


def test_a_trace_shows_the_spikes_that_act_counts():
    controller = Spiking(hidden=(5,), bias=True)
    policy, genome = Policy(controller, CAR), genome_for(controller)
    arguments = CAR, policy.weights(genome), policy.reset(genome, 0), OBSERVATIONS[0]
    trace = jax.jit(controller.trace, static_argnums=0)(*arguments)
    memory, _ = jax.jit(controller.act, static_argnums=0)(*arguments)
    assert trace.potential.shape == (20, 5 + 4)
    assert memory.spikes == trace.spiked.sum() == (trace.potential == 30).sum() > 0


def test_outputs_become_signed_unsigned_and_discrete_actions():
    channels = (Channel("steer", -2, 2), Channel("gas", 1, 3), Channel("brake"))
    outputs = jnp.array([0.25, 1.0, 0.5, 1.5])
    assert coding.output_count(Spaces((), channels)) == 4
    assert coding.decode(Spaces((), channels), outputs, {}).tolist() == [-1.5, 2, 1]
    scales = {"steer": 0.5, "gas": 4.0}
    assert coding.decode(Spaces((), channels), outputs, scales).tolist() == [-0.75, 3, 1]
    assert coding.decode(Spaces((), channels, discrete=True), outputs[:3], {}) == 1


def test_rooted_inputs_keep_their_ends_and_spread_small_values():
    spaces = Spaces((Channel("speed", 0, 200), *[Channel("ray_0", 0, 200)] * 3), ())
    network = Sigmoid(centred=True, clip_inputs=False, root_inputs=("ray",))
    inputs = network.encode(spaces, jnp.array([50.0, -1.0, 50.0, 200.0]))
    np.testing.assert_allclose(inputs, [-0.5, -1, 0, 1], atol=1e-6)


@pytest.mark.parametrize(
    ("network", "keys", "cause"),
    [
        (Spiking, {"neuron": "RSS"}, "Did you mean 'RS'"),
        (Spiking, {"coding": "probability", "centred": True}, "centred"),
        (Spiking, {"gain": float("nan")}, "gain"),
        (Spiking, {"tick_ms": 0}, "tick_ms"),
        (Spiking, {"smoothing": 1.0}, "smoothing"),
        (Sigmoid, {"hidden": (10**9,)}, "hidden"),
        (Sigmoid, {"root_inputs": ("sensors",)}, "Did you mean 'sensor_"),
        (Sigmoid, {"action_scale": {"steering": 1.0}}, "Did you mean 'steer'"),
        (Sigmoid, {"action_scale": {"steer": 0.0}}, "above 0"),
        (Sigmoid, {"output": "tan"}, "Did you mean 'tanh'"),
    ],
)
def test_refuses_bad_keys(network, keys, cause):
    with pytest.raises(InputError, match=cause):
        network(**keys).init(CAR, jax.random.key(0))


def test_refuses_images():
    with pytest.raises(InputError, match="not an image"):
        Spiking().init(Spaces((), CAR.actions, image=(96, 96, 3)), jax.random.key(0))
