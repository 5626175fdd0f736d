"""The interface of controllers."""

from typing import ClassVar, NamedTuple, Self

import jax
import numpy as np

from jaxevo._internal.ranges import Checked
from jaxevo.spaces import Spaces


class Trace(NamedTuple):
    """What spiking neurons did in one tick, in steps of 1 ms. The output neurons come last.

    Attributes:
        potential: [steps, neurons] membrane potentials, in any one unit.
        spiked: [steps, neurons] whether each neuron fired.

    Example:
        >>> potential = jax.numpy.array([[0.4], [0.8], [1.2]])  # one neuron for 3 ms
        >>> Trace(potential, spiked=potential > 1).spiked.shape
        (3, 1)
    """

    potential: jax.Array
    spiked: jax.Array


class WeightMatrix(NamedTuple):
    """Weights to draw: those of a layer, or the adjacency matrix of a graph.

    Attributes:
        values: [targets, sources] the weight from each source to each target.
        sources: A name for each column.
        targets: A name for each row, or none if the rows are hidden neurons. A name that is
            among the sources too stands for the same neuron.

    Example:
        >>> WeightMatrix(jax.numpy.ones((1, 2)), ["x", "y"], ["push"]).values.shape
        (1, 2)
    """

    values: jax.Array
    sources: list[str]
    targets: list[str]


class Wiring(NamedTuple):
    """Where the genes of a graph lie in a genome, for an algorithm that evolves the graph.

    Rows are the hidden neurons and then the outputs. Each index into the genome stands once in
    `links` or `traits`, and -1 fills the gaps.

    Attributes:
        links: [neurons, inputs + hidden] the weight from each source to each neuron.
        allowed: [neurons, inputs + hidden] which of those links have any effect.
        traits: [neurons, traits] each neuron's other genes, such as its bias.
        hidden: How many hidden neurons there is room for.
    """

    links: np.ndarray
    allowed: np.ndarray
    traits: np.ndarray
    hidden: int

    @classmethod
    def flat(cls, genes: int) -> "Wiring":
        """That of a genome without a graph: one neuron, whose traits are all the genes."""
        return cls(np.zeros((1, 0), int), np.zeros((1, 0), bool), np.arange(genes)[None, :], 0)


class Controller[Weights, Memory](Checked):
    """A policy, as a frozen dataclass whose fields are its `controller.*` keys.

    Its methods are pure JAX functions for one individual, and drive twins and real simulators
    alike. Weights are any pytree of float32 arrays; algorithms see them as one flat genome.
    Only `init` and `act` are required. `trace`, `output_names` and `weight_matrix` serve plots.

    Example:
        >>> from jaxevo.spaces import Channel
        >>> class Linear(Controller):
        ...     def init(self, spaces, key):
        ...         return jax.random.normal(key, (len(spaces.actions), len(spaces.observations)))
        ...
        ...     def act(self, spaces, weights, memory, observation):
        ...         return memory, weights @ observation
        >>> spaces = Spaces((Channel("x", -1, 1), Channel("y", -1, 1)), (Channel("push", -1, 1),))
        >>> weights = Linear().init(spaces, jax.random.key(0))
        >>> Linear().act(spaces, weights, (), jax.numpy.ones(2))[1].shape
        (1,)
    """

    _key_prefix = "controller."

    holds_code: ClassVar[bool] = False
    """Whether it wraps a user's object, so that its keys alone cannot make it again."""

    @property
    def normalises_observations(self) -> bool:
        """If true, training measures each channel's mean and standard deviation.

        `act` then gets observations in which the mean is the middle of a channel's usual range,
        and its ends are three standard deviations away.
        """
        return False

    def init(self, spaces: Spaces, key: jax.Array) -> Weights:
        """Draws the weights of one individual.

        Args:
            spaces: What the environment shows and takes.
            key: A random key.

        Returns:
            Any pytree of float32 arrays.

        Raises:
            InputError: If this controller cannot serve these spaces.
        """
        raise NotImplementedError

    def reset(self, spaces: Spaces, weights: Weights, seed: jax.Array) -> Memory:
        """Starts an episode.

        Args:
            spaces: What the environment shows and takes.
            weights: As from `init`.
            seed: The episode's int32 seed, for a controller that draws from `jaxevo.noise`.

        Returns:
            The memory: any pytree of arrays that `act` carries between ticks. By default `()`.
        """
        return ()  # type: ignore[return-value]

    def act(
        self, spaces: Spaces, weights: Weights, memory: Memory, observation: jax.Array
    ) -> tuple[Memory, jax.Array]:
        """Chooses the action for one tick.

        Args:
            spaces: What the environment shows and takes.
            weights: As from `init`.
            memory: From `reset` or the last `act`.
            observation: [observations] float32 in the environment's units, or a uint8 image.

        Returns:
            The new memory, of the same shapes, and the action: [actions] float32 within the
            channels' ranges, or one int32 if `spaces.discrete`.
        """
        raise NotImplementedError

    def measures(self, memory: Memory) -> dict[str, jax.Array]:
        """Scalars about the episode so far that fitness may weigh, such as the spikes used."""
        return {}

    def with_evolved_topology(self) -> Self:
        """The form of this controller that has a `wiring`, if it has such a form."""
        return self

    def wiring(self, spaces: Spaces, indices: Weights) -> Wiring | None:
        """Its graph, if that can evolve, from weights that hold their own indices in a genome."""
        return None

    def trace(
        self, spaces: Spaces, weights: Weights, memory: Memory, observation: jax.Array
    ) -> Trace | None:
        """What its neurons do while `act` runs with the same arguments; `None` if none spike."""
        return None

    def output_names(self, spaces: Spaces) -> list[str]:
        """What the last neurons of a `Trace` stand for. Without names, plots number them."""
        return []

    def weight_matrix(
        self, spaces: Spaces, weights: Weights, memory: Memory
    ) -> WeightMatrix | None:
        """The weights to draw, if any. Those that change in an episode come from `memory`."""
        return None
