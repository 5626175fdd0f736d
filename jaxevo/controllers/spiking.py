"""The network of Yee and Teo, "Evolutionary Spiking Neural Networks as Racing Car Controllers"."""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo import noise
from jaxevo._internal.errors import require
from jaxevo._internal.ranges import (
    Positive,
    Range,
    require_among,
)
from jaxevo.controllers import coding, izhikevich
from jaxevo.controllers.base import Trace
from jaxevo.controllers.izhikevich import Membrane, Neuron
from jaxevo.controllers.network import Layer, Network, weigh
from jaxevo.spaces import Spaces

DEFAULT_GAINS = {"current": 10.0, "probability": 30.0}
MAX_TICK_MS = 1000
_NOISE_PURPOSE = 0x5B1CE


class Weights(NamedTuple):
    """What evolves in a spiking network."""

    layers: tuple[Layer, ...]
    neurons: tuple[jax.Array, ...]  # [4, size] shifts of a, b, c and d a layer, if they evolve


class Cells(NamedTuple):
    """One layer during a tick."""

    membrane: Membrane
    synapse: jax.Array | None  # the filtered spike train, if any neuron listens to it
    spikes: jax.Array  # spikes so far in this tick


class Memory(NamedTuple):
    """What lasts from tick to tick. Parts that a network does not need are `None`."""

    membranes: tuple[Membrane, ...] | None
    synapses: tuple[jax.Array | None, ...]
    outputs: jax.Array | None
    stream: noise.Stream | None
    spikes: jax.Array


@dataclass(frozen=True)
class Spiking(Network[Weights, Memory]):
    """A network of Izhikevich neurons, whose spike counts in a tick are its outputs.

    It takes the keys of `Network` too. The defaults are the paper's network.

    Attributes:
        neuron: The named type: RS, IB, CH, FS, LTS, TC or RZ.
        evolve_neurons: Each neuron's a, b, c and d are genes, which start at the named type.
        coding: With "current", an input is a steady current. With "probability", it is the
            chance that its input neuron spikes, each ms.
        gain: The current from a full input, or from an input spike, through a weight of 1.
            By default 10 for current coding and 30 for probability coding.
        tick_ms: How many steps of 1 ms make a tick.
        full_spikes: So many spikes in a tick are an output of 1, or as strong as a full input.
        keep_state: Membranes keep their state between ticks, and do not start again from rest.
        synapse_ms: The time constant with which the current from a neuron's spike decays.
        smoothing: The share of the last tick's outputs that stays in this tick's.

    Example:
        >>> from jaxevo.spaces import Channel
        >>> spaces = Spaces((Channel("light", 0, 1),), (Channel("steer", -1, 1),))
        >>> network = Spiking(hidden=(3,))
        >>> weights = network.init(spaces, jax.random.key(0))
        >>> memory = network.reset(spaces, weights, 0)
        >>> network.trace(spaces, weights, memory, jnp.ones(1)).spiked.shape
        (20, 5)

    References:
        Izhikevich, "Simple Model of Spiking Neurons", https://doi.org/10.1109/TNN.2003.820440
    """

    neuron: str = "RS"
    evolve_neurons: bool = False
    coding: str = "current"
    gain: Positive | None = None
    tick_ms: Annotated[int, Range(1, MAX_TICK_MS)] = 20
    full_spikes: Positive = 5.0
    keep_state: bool = False
    synapse_ms: Positive = 5.0
    smoothing: Annotated[float, Range(0, 1, under=True)] = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_among("neuron type", self.neuron, izhikevich.TYPES)
        require_among("coding", self.coding, DEFAULT_GAINS)
        require(
            not (self.centred and self.coding == "probability"),
            "controller.centred needs coding=current, since a probability cannot be negative.",
        )

    def init(self, spaces: Spaces, key: jax.Array) -> Weights:
        sizes = self.sizes(spaces) if self.evolve_neurons else ()
        neurons = tuple(jnp.zeros((4, size), jnp.float32) for size in sizes)
        return Weights(self.random_layers(spaces, key), neurons)

    def reset(self, spaces: Spaces, weights: Weights, seed: jax.Array) -> Memory:
        *hidden, outputs = (jnp.zeros(size, jnp.float32) for size in self.sizes(spaces))
        return Memory(
            membranes=self._at_rest(spaces, weights) if self.keep_state else None,
            synapses=(*hidden, None if weights.layers[-1].from_itself is None else outputs),
            outputs=outputs if self.smoothing else None,
            stream=noise.stream(seed, _NOISE_PURPOSE) if self.coding == "probability" else None,
            spikes=jnp.float32(0),
        )

    def act(
        self, spaces: Spaces, weights: Weights, memory: Memory, observation: jax.Array
    ) -> tuple[Memory, jax.Array]:
        (layers, stream), _ = self._tick(spaces, weights, memory, observation, record=False)
        outputs = jnp.minimum(layers[-1].spikes * (1 / self.full_spikes), 1.0)
        if memory.outputs is not None:
            outputs += self.smoothing * (memory.outputs - outputs)
        memory = Memory(
            membranes=tuple(cells.membrane for cells in layers) if self.keep_state else None,
            synapses=tuple(cells.synapse for cells in layers),
            outputs=outputs if self.smoothing else None,
            stream=stream,
            spikes=memory.spikes + sum(cells.spikes.sum() for cells in layers),
        )
        return memory, coding.decode(spaces, outputs, self.action_scale)

    def measures(self, memory: Memory) -> dict[str, jax.Array]:
        return {"spikes": memory.spikes}

    def trace(
        self, spaces: Spaces, weights: Weights, memory: Memory, observation: jax.Array
    ) -> Trace | None:
        """Potentials in mV, as [tick_ms, neurons]. A spike shows as the peak of 30 mV."""
        return self._tick(spaces, weights, memory, observation, record=True)[1]

    def _tick(
        self, spaces: Spaces, weights: Weights, memory: Memory, observation: jax.Array, record: bool
    ) -> tuple["_Carry", Trace | None]:
        """Runs one tick. The trace is `None` unless `record` is set."""
        inputs = self.encode(spaces, observation)
        neurons = self._neurons(weights)
        steady = self._currents(weights, inputs) if memory.stream is None else []

        def millisecond(carry: _Carry, _: None) -> tuple[_Carry, Trace | None]:
            (before, stream), currents = carry, steady
            if stream is not None:
                stream, draws = noise.uniform(stream, inputs.shape)
                currents = self._currents(weights, (draws < inputs).astype(jnp.float32))
            after: list[Cells] = []
            for wiring in zip(weights.layers, neurons, currents, before, strict=True):
                after.append(self._advance(*wiring, below=after[-1].synapse if after else None))
            return (tuple(after), stream), _observe(before, after) if record else None

        membranes = memory.membranes or self._at_rest(spaces, weights)
        start = tuple(
            Cells(membrane, synapse, jnp.zeros_like(membrane.u))
            for membrane, synapse in zip(membranes, memory.synapses, strict=True)
        )
        return jax.lax.scan(millisecond, (start, memory.stream), length=self.tick_ms)

    def _advance(
        self,
        layer: Layer,
        neuron: Neuron,
        current: jax.Array | float,
        cells: Cells,
        below: jax.Array | None,
    ) -> Cells:
        """One layer, 1 ms later."""
        for synapses, heard in ((layer.from_below, below), (layer.from_itself, cells.synapse)):
            if synapses is not None:
                current = current + weigh(synapses, heard)
        membrane, spiked = izhikevich.step(neuron, cells.membrane, jnp.asarray(current))
        synapse = cells.synapse
        if synapse is not None:
            decay = math.exp(-1 / self.synapse_ms)
            jump = self._gain * (1 - decay) * self.tick_ms / self.full_spikes
            synapse = jnp.where(spiked, decay * synapse + jump, decay * synapse)
        return Cells(membrane, synapse, jnp.where(spiked, cells.spikes + 1, cells.spikes))

    def _currents(self, weights: Weights, inputs: jax.Array) -> list[jax.Array | float]:
        """What each layer gets from the inputs and its biases."""
        return [
            self._gain
            * (weigh(layer.from_inputs, inputs) + (0.0 if layer.bias is None else layer.bias))
            for layer in weights.layers
        ]

    @property
    def _gain(self) -> float:
        return self.gain or DEFAULT_GAINS[self.coding]

    def _neurons(self, weights: Weights) -> list[Neuron]:
        named = izhikevich.TYPES[self.neuron]
        if self.evolve_neurons:
            return [izhikevich.vary(named, genes) for genes in weights.neurons]
        return [named] * len(weights.layers)

    def _at_rest(self, spaces: Spaces, weights: Weights) -> tuple[Membrane, ...]:
        return tuple(map(izhikevich.rest, self._neurons(weights), self.sizes(spaces)))


_Carry = tuple[tuple[Cells, ...], noise.Stream | None]


def _observe(before: tuple[Cells, ...], after: list[Cells]) -> Trace:
    pairs = zip(before, after, strict=True)
    spiked = jnp.concatenate([new.spikes > old.spikes for old, new in pairs])
    v_mv = jnp.concatenate([cells.membrane.v_mv for cells in after])
    return Trace(jnp.where(spiked, izhikevich.PEAK_MV, v_mv), spiked)
