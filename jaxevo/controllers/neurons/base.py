"""The interface of neuron models."""

import copy
from collections.abc import Mapping
from typing import ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxevo._internal.ranges import Checked


class NirNode(NamedTuple):
    """A neuron as the Neuromorphic Intermediate Representation holds it.

    Attributes:
        kind: The name of a class of the `nir` library, such as "LIF".
        parameters: Its arguments, each a scalar or one value for each neuron.
    """

    kind: str
    parameters: dict[str, float | jax.Array]


class Neuron[Membrane](Checked):
    """A model of a spiking neuron, as a frozen dataclass whose fields are its constants.

    Its methods are pure JAX functions for one layer. Only `rest` and `step` are required. The
    built-in models fire about once in 20 ms at a current of 10, and five times at 50. A model of
    that scale learns with the default `controller.gain`.

    Example:
        >>> from dataclasses import dataclass
        >>> @dataclass(frozen=True)
        ... class IntegrateAndFire(Neuron):
        ...     threshold: float = 200.0
        ...     gene_ranges = {"threshold": (50.0, 500.0)}
        ...
        ...     def rest(self, size):
        ...         return jnp.zeros(size)
        ...
        ...     def step(self, v, current):
        ...         spiked = v + current >= self.threshold
        ...         return jnp.where(spiked, 0.0, v + current), spiked
        >>> int(IntegrateAndFire().respond(jnp.full(20, 50.0))[1].sum())
        5
    """

    _key_prefix = "controller.constants."

    gene_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {}
    """The constants that `controller.evolve_neurons` makes genes, with their lowest and highest.

    The other methods then find one value for each neuron in these fields.
    """

    potential_label: ClassVar[str] = "potential"
    """What an axis of its potentials says, with their unit."""

    def rest(self, size: int) -> Membrane:
        """The state that `size` neurons start from: any pytree of arrays, the potential first."""
        raise NotImplementedError

    def step(self, membrane: Membrane, current: jax.Array) -> tuple[Membrane, jax.Array]:
        """The state 1 ms later under a `current` [size], and [size] bools of who spiked."""
        raise NotImplementedError

    def potential(self, membrane: Membrane, spiked: jax.Array) -> jax.Array:
        """What plots show after a step: by default the state's first array, without peaks."""
        return jax.tree.leaves(membrane)[0]

    def to_nir(self, step_s: float) -> NirNode | None:
        """The node whose Euler steps of `step_s` are this model's steps, if NIR has one."""
        return None

    def vary(self, genes: jax.Array) -> Self:
        """A layer's neurons, each with constants of its own.

        Args:
            genes: [len(gene_ranges), size] shifts of the constants, in tenths of their ranges.

        Returns:
            A copy whose constants are [size] arrays. They stay within their ranges, widened to
            take in the values that they started from.
        """
        varied = copy.copy(self)  # `dataclasses.replace` would check arrays as if they were keys
        for (name, (low, high)), gene in zip(self.gene_ranges.items(), genes, strict=True):
            start = getattr(self, name)
            shifted = start + gene * ((high - low) / 10)
            object.__setattr__(varied, name, jnp.clip(shifted, min(low, start), max(high, start)))
        return varied

    def respond(self, currents: jax.Array) -> tuple[jax.Array, jax.Array]:
        """How one neuron answers `currents` [ms] from its start: potentials and spikes, [ms]."""

        def millisecond(membrane: Membrane, current: jax.Array) -> tuple[Membrane, tuple]:
            membrane, spiked = self.step(membrane, current[None])
            return membrane, (self.potential(membrane, spiked)[0], spiked[0])

        return jax.lax.scan(millisecond, self.rest(1), jnp.asarray(currents, jnp.float32))[1]
