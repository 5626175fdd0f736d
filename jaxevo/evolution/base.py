"""The interface of search algorithms."""

from typing import ClassVar, NamedTuple

import jax

from jaxevo._internal.ranges import Checked


class Population(NamedTuple):
    """Genomes with their fitness. Higher is better, and a broken individual has minus infinity."""

    genomes: jax.Array  # [size, genes]
    fitness: jax.Array  # [size], or [size, terms] for a multi-objective algorithm


class Algorithm[State](Checked):
    """A search, as a frozen dataclass whose fields are its `algorithm.*` keys.

    Its methods are pure JAX functions for one run; many runs are one `vmap`. The state is any
    pytree of numeric arrays whose shapes never change. Keys are passed in, and never stored.
    """

    _key_prefix = "algorithm."

    multi_objective: ClassVar[bool] = False
    """If true, fitness arrives as its weighted terms and not as their sum."""

    retests: int = 0
    """How many more evaluations a genome gets if its first is above its `threshold`."""

    @property
    def looks_ahead(self) -> bool:
        """Whether a child that loses, as most do, has no effect on later children.

        Later generations can then be evaluated early. It changes the speed, never the result.
        """
        return False

    def init(self, key: jax.Array, genomes: jax.Array) -> State:
        """Starts from unevaluated genomes [population, genes], random or from an earlier run."""
        raise NotImplementedError

    def ask(self, state: State, key: jax.Array) -> jax.Array:
        """The genomes [population, genes] to evaluate next."""
        raise NotImplementedError

    def tell(self, state: State, key: jax.Array, evaluated: Population) -> State:
        """Learns from the fitness of what `ask` returned."""
        raise NotImplementedError

    def threshold(self, state: State) -> jax.Array:
        """The fitness [population] that each genome of the next `ask` must beat to be retested."""
        raise NotImplementedError

    def survivors(self, state: State, evaluated: Population) -> Population:
        """The population after `tell`, which the metrics describe and the checkpoint keeps."""
        return evaluated

    def recommend(self, state: State, best: jax.Array) -> jax.Array:
        """The genome to try on validation seeds; by default `best`, that of the generation."""
        return best

    def forget(self, state: State) -> State:
        """Drops remembered fitness, because the task has changed."""
        return state
