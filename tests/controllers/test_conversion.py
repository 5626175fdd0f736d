import jax
import numpy as np
import pytest

import jaxevo
from jaxevo import Channel, InputError, Spaces
from jaxevo.controllers.conversion import converter
from jaxevo.controllers.sigmoid import Sigmoid
from jaxevo.controllers.spiking import Spiking

pytestmark = pytest.mark.usefixtures("unoptimised")

LAYERS = {"hidden": [16], "skip": True, "centred": True, "clip_inputs": False}
LINEAR = {"neuron": "alif", "constants": {"jump": 0.0}, "full_spikes": 20, "synapse_ms": 0}


def test_a_spiking_network_starts_from_a_sigmoid_champion_and_drives_at_once(tmp_path):
    controller = {"name": "spiking", "bias": True, **LAYERS, **LINEAR}
    keys = {"env": "carracing", "controller": controller, "start_from": "pretrained:carracing_best"}
    run = jaxevo.evolve(out=tmp_path, generations=1, population=1, episodes=8, quiet=True, **keys)
    (champion,) = run.summary["runs"]
    assert champion["score"] > 850 and champion["spikes"] > 0


def test_a_wider_action_scale_reaches_the_actions_that_linear_outputs_do():
    spaces = Spaces((Channel("light", -1, 1),), (Channel("steer", -1, 1), Channel("gas", 0, 1)))
    keys = {"hidden": (), "bias": True, "centred": True}
    source = Sigmoid(output="linear", action_scale={"steer": 0.1, "gas": 0.2}, **keys)
    target = Spiking(tick_ms=100, gain=70, **keys, **LINEAR | {"full_spikes": 100})
    (layer,) = source.init(spaces, jax.random.key(0))
    weights = (layer._replace(from_inputs=np.float32([[5], [-3], [4]]), bias=np.zeros(3)),)
    converted = converter(source, target, spaces)(weights)
    for light, action in (-1, [-0.8, 0]), (0.5, [0.4, 0.4]), (1, [0.8, 0.8]):
        for network, own in (source, weights), (target, converted):
            memory = network.reset(spaces, own, 0)
            acted = network.act(spaces, own, memory, np.float32([light]))[1]
            np.testing.assert_allclose(acted, action, atol=0.03)


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        (Sigmoid(), Spiking(bias=True), r"controller.hidden to be \(6,\)"),
        (Sigmoid(hidden=()), Spiking(), "controller.bias to be True"),
        (Sigmoid(recurrent=True), Spiking(), "no recurrence"),
        (Sigmoid(hidden=()), Spiking(bias=True, action_scale={"b": 2}), "action_scale to be {}"),
    ],
)
def test_says_which_key_is_in_the_way(source, target, cause):
    with pytest.raises(InputError, match=cause):
        converter(source, target, Spaces((Channel("a"),), (Channel("b"),)))


def test_neurons_without_a_leak_give_a_hidden_layers_actions_to_a_spike_or_two():
    spaces = Spaces((Channel("light", -1, 1),), (Channel("steer", -1, 1),))
    keys = {"hidden": (1,), "bias": True, "centred": True}
    source = Sigmoid(activation="hard_tanh", output="linear", **keys)
    steady = {"full_spikes": 100, "constants": {"jump": 0.0, "tau_ms": 500.0, "threshold": 0.28}}
    target = Spiking(tick_ms=100, gain=70, **keys, **LINEAR | steady)
    hidden, last = source.init(spaces, jax.random.key(0))
    weights = (
        hidden._replace(from_inputs=np.float32([[1]]), bias=np.zeros(1)),
        last._replace(from_below=np.float32([[1], [0]]), bias=np.zeros(2)),
    )
    converted, lights = converter(source, target, spaces)(weights), np.linspace(-1, 1, 41)[:, None]
    memory = target.reset(spaces, converted, 0)
    steers = jax.vmap(lambda light: target.act(spaces, converted, memory, light)[1])(lights)
    np.testing.assert_allclose(steers, lights, atol=0.0151)
