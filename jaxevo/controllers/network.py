"""The wiring that spiking and sigmoid networks share."""

import dataclasses
import math
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, ClassVar, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.errors import require, unknown
from jaxevo._internal.ranges import NonNegative, Positive, Range, require_among, require_within
from jaxevo.controllers import coding, plasticity, synops
from jaxevo.controllers.base import Controller, WeightMatrix, Wiring
from jaxevo.controllers.layers import Layer, Layers, adjacency, rewire
from jaxevo.controllers.plasticity import Matrices
from jaxevo.spaces import Spaces, bounds

MAX_HIDDEN_LAYERS = 8
MAX_LAYER_SIZE = 1024
DEFAULT_ROOM, MAX_ROOM = 6, 64  # hidden neurons of a topology that evolves


class Synapses(NamedTuple):
    """What the connections of any network remember of an episode."""

    changes: Matrices | None  # of each weight, if they are plastic
    operations: synops.Counter


class _HasSynapses(Protocol):
    @property
    def synapses(self) -> Synapses: ...


@dataclass(frozen=True)
class Network[Weights, Memory: _HasSynapses](Controller[Weights, Memory]):
    """Fully connected layers between any vector observation and any action.

    Attributes:
        hidden: The size of each hidden layer.
        recurrent: Each hidden layer also feeds itself; with none, the output layer does.
        skip: The inputs also feed the output layer directly.
        bias: Each neuron has a bias.
        centred: Inputs span [-1, 1] and not [0, 1].
        normalise: A channel's usual range is its mean in training, give or take 3 standard
            deviations.
        clip_inputs: An observation outside its channel's usual range counts as the nearest end.
        root_inputs: Channels whose names begin with one of these, such as ray, enter by their
            square root, which leaves more of an input's range to small values.
        action_scale: Factors on the outputs of named actions, as in {steer: 0.5, pedal: 2}.
        init_scale: Weights start uniform within plus and minus this.
        prune: Each weight is its gene, moved so far towards 0. A smaller gene is no connection.
        plasticity: The rule by which weights change in an episode: hebbian, or for a spiking
            network stdp. Each neuron's four coefficients are genes, which start at 0.
        modulated: One more output neuron says how much of the rule applies in each tick.
        learning_rate: The factor on what the rule proposes in a tick.
        forget_ticks: The time constant with which weights return to the inherited ones.
        evolve_topology: `hidden` is the room for neurons that start unconnected, and each may hear
            the inputs and those before it. `algorithm=neat` sets this.
    """

    hidden: tuple[Annotated[int, Range(1, MAX_LAYER_SIZE)], ...] = ()
    recurrent: bool = False
    skip: bool = False
    bias: bool = False
    centred: bool = False
    clip_inputs: bool = True
    root_inputs: tuple[str, ...] = ()
    action_scale: dict[str, Positive] = field(default_factory=dict, hash=False)
    init_scale: NonNegative = 1.0
    _: KW_ONLY
    normalise: bool = False
    prune: NonNegative = 0.0
    plasticity: str | None = None
    modulated: bool = False
    learning_rate: Positive = 0.0005
    forget_ticks: Annotated[float, Range(1)] = 250.0
    evolve_topology: bool = False

    _rules: ClassVar[tuple[str, ...]] = ("hebbian",)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("The length of controller.hidden", len(self.hidden), 0, MAX_HIDDEN_LAYERS)
        require_among("plasticity", self.plasticity, self._rules)
        require(
            self.plasticity or not self.modulated,
            "controller.modulated needs controller.plasticity.",
        )
        if self.evolve_topology:
            object.__setattr__(self, "hidden", self.hidden or (DEFAULT_ROOM,))
            object.__setattr__(self, "skip", True)
            require(
                len(self.hidden) == 1 and self.hidden[0] <= MAX_ROOM,
                "Where the topology evolves, controller.hidden is the room for hidden neurons: "
                f"one number up to {MAX_ROOM}, such as [16].",
            )

    def input_names(self, spaces: Spaces) -> list[str]:
        """What each input of the first layer stands for."""
        return [channel.name for channel in spaces.observations]

    def output_names(self, spaces: Spaces) -> list[str]:
        return coding.output_names(spaces) + ["modulator"] * self.modulated

    @property
    def normalises_observations(self) -> bool:
        return self.normalise

    def sizes(self, spaces: Spaces) -> tuple[int, ...]:
        """How many neurons each layer has, the output layer last."""
        return (*self.hidden, len(self.output_names(spaces)))

    def random_layers(self, spaces: Spaces, key: jax.Array) -> Layers:
        """The weights of all layers, at random. An evolving topology starts with no hidden ones."""
        self._check(spaces)
        sizes, inputs = self.sizes(spaces), len(self.input_names(spaces))
        loops = self.recurrent or self.evolve_topology
        layers = []
        for index, size in enumerate(sizes):
            is_first, is_last = index == 0, index == len(sizes) - 1
            shapes = (
                (size, inputs) if is_first or (is_last and self.skip) else None,
                None if is_first else (size, sizes[index - 1]),
                (size, size) if loops and (is_first or not is_last) else None,
                (size,) if self.bias else None,
            )
            keys = jax.random.split(jax.random.fold_in(key, index), len(shapes))
            rule = jnp.zeros((plasticity.COEFFICIENTS, size), jnp.float32)
            layer = Layer(*map(self._draw, keys, shapes))
            layers.append(layer._replace(rule=rule if self.plasticity else None))
        if self.evolve_topology:
            hidden, output = jax.tree.map(jnp.zeros_like, layers)
            return hidden, layers[1]._replace(from_below=output.from_below)
        return tuple(layers)

    def effective_layers(self, weights: Weights, changes: Matrices | None = None) -> Layers:
        """The weights as they act: pruned, and with the changes of an episode so far."""

        def effective(source: int, target: int, matrix: jax.Array) -> jax.Array:
            if self.prune:
                matrix = matrix - jnp.clip(matrix, -self.prune, self.prune)
            return jnp.tril(matrix, -1) if source == target and not self.recurrent else matrix

        layers = rewire(_layers_of(weights), effective)
        return layers if changes is None else plasticity.changed(layers, changes)

    def first_synapses(self, weights: Weights) -> Synapses:
        """What the synapses remember at the start of an episode."""
        layers = self.effective_layers(weights)
        changes = plasticity.unchanged(layers) if self.plasticity else None
        return Synapses(changes, synops.Counter.start(layers))

    def learn(self, changes: Matrices, proposed: Matrices, outputs: jax.Array) -> Matrices:
        """The weights' changes one tick later, given what the rule proposes."""
        gate = jnp.clip(outputs[-1], 0.0, 1.0) if self.modulated else 1.0
        keep, rate = 1 - gate * (1 / self.forget_ticks), gate * self.learning_rate
        return jax.tree.map(lambda old, new: keep * old + rate * new, changes, proposed)

    def decode(self, spaces: Spaces, outputs: jax.Array) -> jax.Array:
        """The action that the output layer's activity stands for."""
        return coding.decode(spaces, outputs[: coding.output_count(spaces)], self.action_scale)

    def encode(self, spaces: Spaces, observation: jax.Array) -> jax.Array:
        """Maps each channel's range onto [0, 1], or onto [-1, 1] if `centred`.

        The map is linear, or a square root for the channels that `root_inputs` names.
        """
        low, high = bounds(spaces.observations)
        floor, span = (-1.0, 2.0) if self.centred else (0.0, 1.0)
        rise = (observation - low) * (span / (high - low))
        if self.root_inputs:
            rooted = np.array([x.name.startswith(self.root_inputs) for x in spaces.observations])
            rise = jnp.where(rooted, jnp.sqrt(span * jnp.maximum(rise, 0.0)), rise)
        return jnp.clip(rise + floor, floor, 1.0) if self.clip_inputs else rise + floor

    def measures(self, memory: Memory) -> dict[str, jax.Array]:
        return {"synops": memory.synapses.operations.per_tick}

    def with_evolved_topology(self) -> Self:
        return dataclasses.replace(self, evolve_topology=True)

    def wiring(self, spaces: Spaces, indices: Weights) -> Wiring | None:
        if not self.evolve_topology:
            return None
        hidden, output = layers = jax.tree.map(np.asarray, _layers_of(indices))
        links = np.block(
            [[hidden.from_inputs, hidden.from_itself], [output.from_inputs, output.from_below]]
        )
        slots, allowed = self.hidden[0], np.ones(links.shape, bool)
        allowed[:slots, -slots:] = self.recurrent | np.tri(slots, k=-1, dtype=bool)
        traits = []
        for index, (layer, size) in enumerate(zip(layers, self.sizes(spaces), strict=True)):
            own = jax.tree.leaves((layer.bias, layer.rule, self.neuron_genes(indices, index)))
            traits.append(np.vstack([np.zeros((0, size), int), *own]).T)
        most = max(table.shape[1] for table in traits)
        padded = [np.pad(x, [(0, 0), (0, most - x.shape[1])], constant_values=-1) for x in traits]
        return Wiring(links, allowed, np.vstack(padded), slots)

    def neuron_genes(self, weights: Weights, layer: int) -> jax.Array | None:
        """The genes [constants, size] of the neurons of a layer, if they have any."""
        return None

    def weight_matrix(self, spaces: Spaces, weights: Weights, memory: Memory) -> WeightMatrix:
        """All weights as they are now. Of a large network, those from the inputs to its first."""
        layers = self.effective_layers(weights, memory.synapses.changes)
        inputs, outputs = self.input_names(spaces), self.output_names(spaces)
        if sum(self.hidden) > MAX_ROOM:
            return WeightMatrix(jnp.asarray(layers[0].from_inputs), inputs, [])
        hidden = [f"hidden {number + 1}" for number in range(sum(self.hidden))]
        sources = inputs + hidden + ([] if layers[-1].from_itself is None else outputs)
        return WeightMatrix(adjacency(layers)[:, : len(sources)], sources, hidden + outputs)

    def _check(self, spaces: Spaces) -> None:
        require(spaces.image is None, "This network takes a vector of features, not an image.")
        low, high = bounds(spaces.observations)
        require(
            all(0 < span < math.inf for span in high - low),
            "A network scales its inputs, so each observation channel needs a finite low < high.",
        )
        inputs = [channel.name for channel in spaces.observations]
        for start in self.root_inputs:
            if not any(name.startswith(start) for name in inputs):
                raise unknown("channel in controller.root_inputs", start, inputs)
        require(
            not (spaces.discrete and self.action_scale),
            "controller.action_scale needs continuous actions.",
        )
        actions = [channel.name for channel in spaces.actions]
        for name in self.action_scale:
            require_among("action in controller.action_scale", name, actions)

    def _draw(self, key: jax.Array, shape: tuple[int, ...] | None) -> jax.Array | None:
        if shape is None:
            return None
        return jax.random.uniform(key, shape, jnp.float32, -self.init_scale, self.init_scale)


def _layers_of(weights: object) -> Layers:
    nodes = jax.tree.leaves(weights, lambda node: isinstance(node, Layer))
    return tuple(node for node in nodes if isinstance(node, Layer))
