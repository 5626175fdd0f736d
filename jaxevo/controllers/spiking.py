"""The network of Yee and Teo, "Evolutionary Spiking Neural Networks as Racing Car Controllers"."""

import functools
import math
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo import noise
from jaxevo._internal.errors import require
from jaxevo._internal.ranges import NonNegative, Positive, Range, require_among
from jaxevo._internal.trees import PyTree
from jaxevo.controllers import input_codes, neurons, plasticity, synops
from jaxevo.controllers.base import Trace
from jaxevo.controllers.layers import Layer, Layers, weigh
from jaxevo.controllers.network import Network, Synapses
from jaxevo.controllers.neurons.base import Neuron
from jaxevo.controllers.neurons.lif import Integrator
from jaxevo.controllers.plasticity import Timing
from jaxevo.spaces import Spaces

MAX_TICK_MS = 1000
MAX_FIELDS = 32


class Weights(NamedTuple):
    """What evolves in a spiking network."""

    layers: Layers
    neurons: tuple[jax.Array, ...]  # [constants, size] shifts for each layer, if they evolve


class Cells(NamedTuple):
    """One layer during a tick."""

    membrane: PyTree
    train: jax.Array | None  # the filtered spike train, if any neuron listens to it
    spikes: jax.Array  # spikes so far in this tick


class Tick(NamedTuple):
    """The whole network during a tick."""

    layers: tuple[Cells, ...]
    code: Any  # the state of the input code
    input_spikes: jax.Array | None  # so far in this tick, unless the inputs are steady
    timing: Timing | None


class Memory(NamedTuple):
    """What lasts from tick to tick. Parts that a network does not need are `None`."""

    membranes: tuple[PyTree, ...] | None
    trains: tuple[jax.Array | None, ...]
    outputs: jax.Array | None
    stream: noise.Stream | None
    spikes: jax.Array
    traces: tuple[jax.Array, ...] | None  # of STDP
    synapses: Synapses


@dataclass(frozen=True)
class Spiking(Network[Weights, Memory]):
    """A network of spiking neurons, whose spike counts in a tick are its outputs.

    It takes the keys of `Network` too. The defaults are the paper's network.

    Attributes:
        neuron: One of Izhikevich's types (RS, IB, CH, FS, LTS, TC or RZ), or lif, alif, cuba_lif
            or adex, or the module:Class of your own `Neuron`.
        constants: Other values for the neuron's constants, as in {tau_ms: 10}.
        evolve_neurons: Each neuron's constants are genes, which start at the model's.
        coding: With "current", an input is a steady current. With "population", it is shared
            among `fields` such currents. With "probability", it is the chance that its input
            neuron spikes, each ms. With "latency", it says how early that neuron's one spike is.
        fields: How many input neurons span each channel's range, in a population code.
        gain: The current from a full input, or from an input spike, through a weight of 1.
            By default 30 for probability coding, and otherwise 10.
        readout: With "count", an output is a neuron's spikes in the tick. With "leaky", output
            neurons do not spike, and an output is a potential at the end of the tick.
        tick_ms: How many steps of 1 ms make a tick.
        full_spikes: So many spikes in a tick are an output of 1, or as strong as a full input.
        keep_state: Membranes keep their state between ticks. Otherwise each tick starts as an
            episode does: Izhikevich's types from -65 mV, adex from `rest_mv`, the others from 0.
        synapse_ms: The time constant with which the current from a neuron's spike decays. With
            0, it lasts one step.
        smoothing: The share of the last tick's outputs that stays in this tick's.
        stdp_ms: The time constant with which the effect of a pair of spikes falls with their gap.

    Example:
        >>> from jaxevo.spaces import Channel
        >>> spaces = Spaces((Channel("light", 0, 1),), (Channel("steer", -1, 1),))
        >>> network = Spiking(hidden=(3,), neuron="lif")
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
    synapse_ms: NonNegative = 5.0
    smoothing: Annotated[float, Range(0, 1, under=True)] = 0.0
    _: KW_ONLY
    constants: dict[str, float] = field(default_factory=dict, hash=False)
    fields: Annotated[int, Range(2, MAX_FIELDS)] = 3
    readout: str = "count"
    stdp_ms: Positive = 10.0

    _rules: ClassVar[tuple[str, ...]] = ("hebbian", "stdp")

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.neuron_model  # which checks the neuron's name and constants
        require_among("coding", self.coding, input_codes.CODES)
        require_among("readout", self.readout, ("count", "leaky"))
        require(
            self.code.is_steady or not self.centred,
            f"controller.centred needs a steady current: a {self.coding} cannot be negative.",
        )
        require(
            self.hidden or self.readout == "count",
            "With controller.readout=leaky only hidden neurons spike, so give controller.hidden.",
        )

    @functools.cached_property
    def neuron_model(self) -> Neuron:
        """The model that `neuron` and `constants` name."""
        return neurons.build(self.neuron, self.constants)

    @property
    def code(self) -> input_codes.Current:
        """How inputs reach the neurons."""
        return input_codes.CODES[self.coding](self.tick_ms, self.fields, self.centred)

    @property
    def input_gain(self) -> float:
        """`gain`, or its default."""
        return self.gain or self.code.gain

    @property
    def synapse(self) -> tuple[float, float]:
        """The share of a filtered spike train that lasts 1 ms, and what a spike adds to it."""
        decay = math.exp(-1 / self.synapse_ms) if self.synapse_ms else 0.0
        return decay, self.input_gain * (1 - decay) * self.tick_ms / self.full_spikes

    def neurons_of(self, weights: Weights) -> list[Neuron]:
        """The model of each layer, with its evolved constants."""
        if not self.evolve_neurons:
            return self._models
        return [model.vary(x) for model, x in zip(self._models, weights.neurons, strict=True)]

    def neuron_genes(self, weights: Weights, layer: int) -> jax.Array | None:
        return weights.neurons[layer] if self.evolve_neurons else None

    def input_names(self, spaces: Spaces) -> list[str]:
        return self.code.names(super().input_names(spaces))

    def init(self, spaces: Spaces, key: jax.Array) -> Weights:
        layers = zip(self._models, self.sizes(spaces), strict=True) if self.evolve_neurons else ()
        genes = [jnp.zeros((len(model.gene_ranges), size), jnp.float32) for model, size in layers]
        return Weights(self.random_layers(spaces, key), tuple(genes))

    def reset(self, spaces: Spaces, weights: Weights, seed: jax.Array) -> Memory:
        sizes = len(self.input_names(spaces)), *self.sizes(spaces)
        _, *hidden, outputs = silence = tuple(jnp.zeros(size, jnp.float32) for size in sizes)
        return Memory(
            membranes=self._at_rest(spaces, weights) if self.keep_state else None,
            trains=(*hidden, None if weights.layers[-1].from_itself is None else outputs),
            outputs=outputs if self.smoothing else None,
            stream=self.code.stream(seed),
            spikes=jnp.float32(0),
            traces=silence if self.plasticity == "stdp" else None,
            synapses=self.first_synapses(weights),
        )

    def act(
        self, spaces: Spaces, weights: Weights, memory: Memory, observation: jax.Array
    ) -> tuple[Memory, jax.Array]:
        inputs = self.code.spread(self.encode(spaces, observation))
        tick, _ = self._tick(spaces, weights, memory, inputs, record=False)
        counts = [cells.spikes for cells in tick.layers]
        activity = [inputs, *(jnp.minimum(count * (1 / self.full_spikes), 1.0) for count in counts)]
        if self.readout == "leaky":
            activity[-1] = jnp.clip(tick.layers[-1].membrane * (1 / self.input_gain), -1.0, 1.0)
        outputs = activity[-1]
        if memory.outputs is not None:
            outputs += self.smoothing * (memory.outputs - outputs)

        changes, operations = memory.synapses
        if changes is not None:
            propose = plasticity.hebbian if tick.timing is None else tick.timing.propose
            changes = self.learn(changes, propose(weights.layers, activity), outputs)
        sent = synops.active_inputs(inputs) if tick.input_spikes is None else tick.input_spikes
        memory = Memory(
            membranes=tuple(cells.membrane for cells in tick.layers) if self.keep_state else None,
            trains=tuple(cells.train for cells in tick.layers),
            outputs=outputs if self.smoothing else None,
            stream=None if memory.stream is None else tick.code,
            spikes=memory.spikes + sum(count.sum() for count in counts),
            traces=None if tick.timing is None else tick.timing.traces,
            synapses=Synapses(changes, operations.add_tick([sent, *counts])),
        )
        return memory, self.decode(spaces, outputs)

    def measures(self, memory: Memory) -> dict[str, jax.Array]:
        return {"spikes": memory.spikes, **super().measures(memory)}

    def trace(
        self, spaces: Spaces, weights: Weights, memory: Memory, observation: jax.Array
    ) -> Trace | None:
        """Potentials in the model's unit, as [tick_ms, neurons]. A spike shows as a peak."""
        inputs = self.code.spread(self.encode(spaces, observation))
        return self._tick(spaces, weights, memory, inputs, record=True)[1]

    def _tick(
        self, spaces: Spaces, weights: Weights, memory: Memory, inputs: jax.Array, record: bool
    ) -> tuple[Tick, Trace | None]:
        """Runs one tick. The trace is `None` unless `record` is set."""
        layers = self.effective_layers(weights, memory.synapses.changes)
        models, code = self.neurons_of(weights), self.code
        steady = self._currents(layers, inputs) if code.is_steady else None

        def millisecond(tick: Tick, _: None) -> tuple[Tick, Trace | None]:
            state, signal, sent = code.step(inputs, tick.code)
            currents = steady or self._currents(layers, signal)
            after: list[Cells] = []
            spiked = []
            for wiring in zip(layers, models, currents, tick.layers, strict=True):
                cells, fired = self._advance(*wiring, below=after[-1].train if after else None)
                after.append(cells)
                spiked.append(fired)
            timing = tick.timing
            if timing is not None:
                shares = [jnp.where(x, jnp.float32(1 / self.full_spikes), 0.0) for x in spiked]
                shares.insert(0, sent * (1 / code.full_spikes))
                timing = timing.step(layers, shares, self.stdp_ms, self.tick_ms)
            input_spikes = None if tick.input_spikes is None else tick.input_spikes + sent
            trace = _observe(models, after, spiked) if record else None
            return Tick(tuple(after), state, input_spikes, timing), trace

        membranes = memory.membranes or self._at_rest(spaces, weights)
        parts = zip(membranes, memory.trains, self.sizes(spaces), strict=True)
        start = Tick(
            tuple(Cells(v, train, jnp.zeros(size, jnp.float32)) for v, train, size in parts),
            code.begin(inputs, memory.stream),
            None if code.is_steady else jnp.zeros_like(inputs),
            None if memory.traces is None else Timing(memory.traces, plasticity.unchanged(layers)),
        )
        return jax.lax.scan(millisecond, start, length=self.tick_ms)

    def _advance(
        self,
        layer: Layer,
        neuron: Neuron,
        current: jax.Array | float,
        cells: Cells,
        below: jax.Array | None,
    ) -> tuple[Cells, jax.Array]:
        """One layer 1 ms later, and which of its neurons spiked."""
        for matrix, heard in ((layer.from_below, below), (layer.from_itself, cells.train)):
            if matrix is not None:
                current = current + weigh(matrix, heard)
        membrane, spiked = neuron.step(cells.membrane, jnp.asarray(current))
        train = cells.train
        if train is not None:
            decay, jump = self.synapse
            train = jnp.where(spiked, decay * train + jump, decay * train)
        return Cells(membrane, train, jnp.where(spiked, cells.spikes + 1, cells.spikes)), spiked

    def _currents(self, layers: Layers, inputs: jax.Array) -> list[jax.Array | float]:
        """What each layer gets from the inputs and its biases."""
        return [
            self.input_gain
            * (weigh(layer.from_inputs, inputs) + (0.0 if layer.bias is None else layer.bias))
            for layer in layers
        ]

    @property
    def _models(self) -> list[Neuron]:
        model = self.neuron_model
        return [*[model] * len(self.hidden), Integrator() if self.readout == "leaky" else model]

    def _at_rest(self, spaces: Spaces, weights: Weights) -> tuple[PyTree, ...]:
        layers = zip(self.neurons_of(weights), self.sizes(spaces), strict=True)
        return tuple(neuron.rest(size) for neuron, size in layers)


def _observe(models: list[Neuron], layers: list[Cells], spiked: list[jax.Array]) -> Trace:
    parts = zip(models, layers, spiked, strict=True)
    potentials = [model.potential(cells.membrane, fired) for model, cells, fired in parts]
    return Trace(jnp.concatenate(potentials), jnp.concatenate(spiked))
