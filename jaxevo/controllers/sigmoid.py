"""A multilayer perceptron: Yee and Teo's 8-6-4 benchmark, and Li's genetic MLP."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.ranges import Range, require_among
from jaxevo.controllers import plasticity, synops
from jaxevo.controllers.layers import Layer, Layers, Product, summed_product, weigh
from jaxevo.controllers.network import MAX_LAYER_SIZE, Network, Synapses
from jaxevo.spaces import Spaces

ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "sigmoid": jax.lax.logistic,
    "tanh": jnp.tanh,
    "softsign": lambda x: x / (1 + jnp.abs(x)),
    "hard_tanh": lambda x: jnp.clip(x, -1, 1),
    "relu": lambda x: jnp.maximum(x, 0.0),
    "linear": lambda x: x,
}


class Memory(NamedTuple):
    """What lasts from tick to tick."""

    activity: tuple[jax.Array | None, ...]  # of each recurrent layer, one tick ago
    synapses: Synapses


@dataclass(frozen=True)
class Sigmoid(Network[Layers, Memory]):
    """A multilayer perceptron, whose neurons pass on numbers and not spikes.

    It takes the keys of `Network` too. The defaults are Yee and Teo's benchmark network.

    Attributes:
        activation: Of the hidden layers: sigmoid, tanh, softsign, hard_tanh, relu or linear.
        output: The activation of the output layer. Actions are clipped to their ranges anyway.

    Example:
        >>> from jaxevo import Channel
        >>> spaces = Spaces((Channel("light", 0, 1),), (Channel("steer", -1, 1),))
        >>> network = Sigmoid(hidden=(3,), activation="tanh")
        >>> weights = network.init(spaces, jax.random.key(0))
        >>> memory = network.reset(spaces, weights, 0)
        >>> memory, action = network.act(spaces, weights, memory, jnp.ones(1))
        >>> action.shape
        (1,)
    """

    hidden: tuple[Annotated[int, Range(1, MAX_LAYER_SIZE)], ...] = (6,)
    bias: bool = True
    activation: str = "sigmoid"
    output: str = "sigmoid"

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in (self.activation, self.output):
            require_among("activation", name, ACTIVATIONS)

    def init(self, spaces: Spaces, key: jax.Array) -> Layers:
        return self.random_layers(spaces, key)

    def reset(self, spaces: Spaces, weights: Layers, seed: jax.Array) -> Memory:
        activity = tuple(
            jnp.zeros(size, jnp.float32) if self.recurrent and x.from_itself is not None else None
            for x, size in zip(weights, self.sizes(spaces), strict=True)
        )
        return Memory(activity, self.first_synapses(weights))

    def act(
        self, spaces: Spaces, weights: Layers, memory: Memory, observation: jax.Array
    ) -> tuple[Memory, jax.Array]:
        changes, operations = memory.synapses
        layers = self.effective_layers(weights, changes)
        activity = self.activity(spaces, layers, memory, observation)
        if changes is not None:
            changes = self.learn(changes, plasticity.hebbian(layers, activity), activity[-1])
        pairs = zip(memory.activity, activity[1:], strict=True)
        remembered = tuple(None if before is None else now for before, now in pairs)
        events = [synops.active_inputs(activity[0]), *(values != 0 for values in activity[1:])]
        synapses = Synapses(changes, operations.add_tick(events))
        return Memory(remembered, synapses), self.decode(spaces, activity[-1])

    def activity(
        self,
        spaces: Spaces,
        layers: Layers,
        memory: Memory,
        observation: jax.Array,
        product: Product = summed_product,
    ) -> list[jax.Array]:
        """That of the inputs and of each layer, given the `effective_layers`."""
        activity = [self.encode(spaces, observation)]
        activations = [self.activation] * len(self.hidden) + [self.output]
        for layer, before, name in zip(layers, memory.activity, activations, strict=True):
            is_chain = self.evolve_topology and layer.from_itself is not None
            total = jnp.asarray(
                weigh(layer.from_inputs, activity[0], product)
                + weigh(layer.from_below, activity[-1], product)
                + (0.0 if is_chain else weigh(layer.from_itself, before, product))
                + (0.0 if layer.bias is None else layer.bias)
            )
            activate = ACTIVATIONS[name]
            activity.append(
                _in_turn(activate, total, layer, before) if is_chain else activate(total)
            )
        return activity


def _in_turn(
    activate: Callable[[jax.Array], jax.Array],
    total: jax.Array,
    layer: Layer,
    before: jax.Array | None,
) -> jax.Array:
    """Each neuron hears those before it in this tick, and any others as they were in the last."""
    links = jnp.asarray(layer.from_itself)
    total += 0.0 if before is None else weigh(jnp.triu(links), before)
    activity = []
    for neuron in range(len(links)):
        activity.append(activate(total[0]))
        total = total[1:] + links[neuron + 1 :, neuron] * activity[-1]
    return jnp.stack(activity)
