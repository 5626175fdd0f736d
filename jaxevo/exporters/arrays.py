"""A champion as plain arrays, whose equations are in docs/export.md."""

import dataclasses
import io
from typing import Any

import jax
import numpy as np

from jaxevo.controllers.network import Network
from jaxevo.controllers.neurons import constants_of
from jaxevo.controllers.normalisation import DEVIATIONS
from jaxevo.controllers.spiking import Spiking
from jaxevo.evaluation.agent import Agent
from jaxevo.spaces import bounds

_ALREADY_APPLIED = ("prune", "normalise", "init_scale", "evolve_neurons")


def description(agent: Agent) -> dict[str, np.ndarray]:
    """The channels and the keys: all that it takes to feed the weights and to read them out."""
    spaces, controller = agent.policy.spaces, agent.policy.controller
    described: dict[str, Any] = {"discrete": spaces.discrete}
    for side, channels in (("observation", spaces.observations), ("action", spaces.actions)):
        described[f"{side}_names"] = np.array([channel.name for channel in channels], str)
        described[f"{side}_low"], described[f"{side}_high"] = bounds(channels)
    if statistics := agent.policy.statistics(agent.genome):
        described["observation_low"] = statistics.mean - DEVIATIONS * statistics.std
        described["observation_high"] = statistics.mean + DEVIATIONS * statistics.std
    if isinstance(controller, Network):
        for key, value in dataclasses.asdict(controller).items():
            if isinstance(value, int | float | str | None) and key not in _ALREADY_APPLIED:
                described[key] = "" if value is None else value
        described |= {
            "sizes": controller.sizes(spaces),
            "input_names": controller.input_names(spaces),
            "output_names": controller.output_names(spaces),
            "rooted": [x.name.startswith(controller.root_inputs) for x in spaces.observations],
            "action_scale": [controller.action_scale.get(x.name, 1.0) for x in spaces.actions],
        }
    if isinstance(controller, Spiking):
        described["gain"] = controller.input_gain
    return {name: np.asarray(value) for name, value in described.items()}


def weight_arrays(agent: Agent) -> dict[str, np.ndarray]:
    """A network's weights as they act and its neurons' constants, or any other's by their paths."""
    controller, arrays = agent.policy.controller, {}
    if not isinstance(controller, Network):
        for path, leaf in jax.tree.leaves_with_path({"weights": agent.weights}):
            arrays[jax.tree_util.keystr(path, simple=True, separator=".")] = np.asarray(leaf)
        return arrays
    for number, layer in enumerate(controller.effective_layers(agent.weights), 1):
        present = {name: x for name, x in layer._asdict().items() if x is not None}
        arrays |= {f"layer{number}_{name}": np.asarray(x) for name, x in present.items()}
    if isinstance(controller, Spiking):
        sizes = controller.sizes(agent.policy.spaces)
        for number, neuron in enumerate(controller.neurons_of(agent.weights), 1):
            for name, value in constants_of(neuron).items():
                arrays[f"layer{number}_neuron_{name}"] = np.full(sizes[number - 1], value)
    return arrays


def npz_bytes(agent: Agent) -> bytes:
    """The content of a .npz file, which holds no pickles."""
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **description(agent), **weight_arrays(agent))
    return file.getvalue()
