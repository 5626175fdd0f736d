"""A spiking network in the Neuromorphic Intermediate Representation (NIR).

References:
    Pedersen et al., "Neuromorphic intermediate representation: A unified instruction set for
    interoperable brain-inspired computing", https://doi.org/10.1038/s41467-024-52259-9
"""

import importlib.util
import io
import json
from typing import Any

import numpy as np

from jaxevo._internal.errors import InputError, require
from jaxevo._internal.precision import in_32_bits
from jaxevo.controllers.layers import connections
from jaxevo.controllers.neurons.base import NirNode
from jaxevo.controllers.spiking import Spiking
from jaxevo.evaluation.agent import Agent
from jaxevo.exporters.arrays import description

_INSTEAD = "A .npz or .jaxexport file holds any controller."


@in_32_bits
def nir_files(agent: Agent, step_s: float) -> tuple[bytes, bytes]:
    """The content of the graph's file, and of the JSON that says how to feed and to read it."""
    network = agent.policy.controller
    require(0 < step_s <= 1, f"step_s must be above 0 and up to 1, got {step_s}.")
    if not isinstance(network, Spiking):
        name = type(network).__name__
        raise InputError(f"NIR holds spiking networks, and this is a {name} controller. {_INSTEAD}")
    require(
        not network.plasticity,
        f"NIR has no plasticity, and this network's is {network.plasticity}. {_INSTEAD}",
    )
    models = [neuron.to_nir(step_s) for neuron in network.neurons_of(agent.weights)]
    require(
        all(models),
        f"NIR cannot hold the neuron {network.neuron}. Of jaxevo's models it has lif and cuba_lif, "
        f"and not Izhikevich's types, alif or adex. {_INSTEAD}",
    )
    require(
        importlib.util.find_spec("nir"),
        "Writing NIR needs its library: pip install nir. Where h5py has no wheel, that first "
        "needs HDF5's headers: sudo apt-get install libhdf5-dev pkg-config.",
    )
    import nir

    described = {name: value.tolist() for name, value in description(agent).items()}
    text = json.dumps(described | {"step_s": step_s}, indent=1)
    nodes, edges = _nodes_and_edges(agent, network, [*filter(None, models)], step_s)
    file = io.BytesIO()
    nir.write(file, nir.NIRGraph(nodes, edges, metadata={"jaxevo": text}))
    return file.getvalue(), text.encode()


def _nodes_and_edges(
    agent: Agent, network: Spiking, models: list[NirNode], step_s: float
) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    import nir

    def neurons(model: NirNode, size: int) -> Any:
        arrays = {name: np.full(size, x, np.float32) for name, x in model.parameters.items()}
        return getattr(nir, model.kind)(**arrays)

    spaces, layers = agent.policy.spaces, network.effective_layers(agent.weights)
    sizes = len(network.input_names(spaces)), *network.sizes(spaces)
    names = ["input", *(f"layer{number}" for number in range(1, len(sizes)))]
    nodes = {"input": nir.Input(np.array(sizes[:1])), "output": nir.Output(np.array(sizes[-1:]))}
    nodes |= dict(zip(names[1:], map(neurons, models, sizes[1:]), strict=True))
    edges = {(names[-1], "output")}

    decay, jump = network.synapse
    synapse = NirNode("LI", {"tau": step_s / (1 - decay), "r": 1.0, "v_leak": 0.0})
    biases = {n: layer.bias for n, layer in enumerate(layers, 1) if layer.bias is not None}
    for source, target, matrix in connections(layers):
        heard, name = names[source], f"{names[source]}_to_{names[target]}"
        if source and decay:
            heard = f"synapses{source}"
            nodes[heard] = neurons(synapse, sizes[source])
            edges.add((names[source], heard))
        gain = jump / (1 - decay) if source else network.input_gain
        bias = network.input_gain * np.asarray(biases.pop(target, np.zeros(sizes[target])))
        nodes[name] = nir.Affine(np.asarray(gain * matrix, np.float32), bias.astype(np.float32))
        edges |= {(heard, name), (name, names[target])}
    return nodes, sorted(edges)
