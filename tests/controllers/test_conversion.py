import pytest

import jaxevo
from jaxevo import Channel, InputError, Spaces
from jaxevo.controllers.conversion import converter
from jaxevo.controllers.sigmoid import Sigmoid
from jaxevo.controllers.spiking import Spiking

LAYERS = {"hidden": [16], "skip": True, "centred": True, "clip_inputs": False}
LINEAR = {"neuron": "alif", "constants": {"jump": 0.0}, "full_spikes": 20, "synapse_ms": 0}


def test_a_spiking_network_starts_from_a_sigmoid_champion_and_drives_at_once(tmp_path):
    controller = {"name": "spiking", "bias": True, **LAYERS, **LINEAR}
    keys = {"env": "carracing", "controller": controller, "start_from": "pretrained:carracing_best"}
    run = jaxevo.evolve(out=tmp_path, generations=1, population=1, episodes=8, quiet=True, **keys)
    (champion,) = run.summary["runs"]
    assert champion["score"] > 850 and champion["spikes"] > 0


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        (Sigmoid(), Spiking(bias=True), r"controller.hidden to be \(6,\)"),
        (Sigmoid(hidden=()), Spiking(), "controller.bias to be True"),
        (Sigmoid(recurrent=True), Spiking(), "no recurrence"),
    ],
)
def test_says_which_key_is_in_the_way(source, target, cause):
    with pytest.raises(InputError, match=cause):
        converter(source, target, Spaces((Channel("a"),), (Channel("b"),)))
