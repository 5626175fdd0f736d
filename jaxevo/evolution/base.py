"""The interface of search algorithms."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self

import jax
from jax.tree_util import GetAttrKey

from jaxevo._internal.ranges import Checked
from jaxevo.controllers.base import Wiring


class _Pair(NamedTuple):
    genomes: jax.Array
    fitness: jax.Array


@jax.tree_util.register_pytree_with_keys_class
class Population(_Pair):
    """Genomes with their fitness. It unpacks as those two, and carries any measures beside them.

    Attributes:
        genomes: [size, genes]
        fitness: [size], or [size, terms] for a multi-objective algorithm. Higher is better, and a
            broken individual has minus infinity.
        measures: [size] for each of the algorithm's `measure_names`: the mean over an
            individual's episodes, or NaN if it has none.

    Example:
        >>> import numpy as np
        >>> evaluated = Population(np.eye(2), np.zeros(2), {"damage": np.ones(2)})
        >>> genomes, fitness = evaluated
        >>> evaluated.measures["damage"]
        array([1., 1.])
    """

    measures: Mapping[str, jax.Array] = MappingProxyType({})

    def __new__(cls, genomes: Any, fitness: Any, measures: Mapping[str, Any] | None = None) -> Self:
        population = super().__new__(cls, genomes, fitness)
        population.measures = dict(measures or {})
        return population

    def _replace(self, **changes: Any) -> Self:  # type: ignore[override]
        return type(self)(**self._asdict() | {"measures": self.measures} | changes)

    def tree_flatten_with_keys(self) -> tuple[list[tuple[GetAttrKey, Any]], None]:
        fields = self._asdict() | {"measures": dict(self.measures)}
        return [(GetAttrKey(name), value) for name, value in fields.items()], None

    @classmethod
    def tree_unflatten(cls, _: None, children: Sequence[Any]) -> Self:
        population = cls(*children[:2])
        population.measures = children[2]  # JAX may pass anything in a dict's place
        return population


class Algorithm[State](Checked):
    """A search, as a frozen dataclass whose fields are its `algorithm.*` keys.

    In each generation, training calls `ask` for genomes, plays them, and hands their fitness to
    `tell`. Only those two and `init` are required.

    The methods are pure JAX functions for one run; many runs are one `vmap`. The state is any
    pytree of numeric arrays whose shapes never change. Keys are passed in, and never stored.

    Example:
        >>> class HillClimber(Algorithm):
        ...     def init(self, key, genomes):
        ...         return genomes
        ...
        ...     def ask(self, state, key):
        ...         return state + 0.1 * jax.random.normal(key, state.shape)
        ...
        ...     def tell(self, state, key, evaluated):
        ...         return state.at[:].set(evaluated.genomes[evaluated.fitness.argmax()])
        >>> jaxevo.testing.check_algorithm(HillClimber())
    """

    _key_prefix = "algorithm."

    multi_objective: ClassVar[bool] = False
    """If true, fitness arrives as its weighted terms and not as their sum."""

    evolves_topology: ClassVar[bool] = False
    """If true, training takes the controller `with_evolved_topology`, and this search `wired`."""

    retests: int = 0
    """How many more evaluations a genome gets if its first is above its `threshold`."""

    @property
    def looks_ahead(self) -> bool:
        """Whether a child that loses, as most do, has no effect on later children.

        Later generations can then be evaluated early. It changes the speed, never the result.
        """
        return False

    @property
    def measure_names(self) -> tuple[str, ...]:
        """The measures of each individual that `tell` finds in `evaluated.measures`."""
        return ()

    def wired(self, wiring: Wiring | None) -> Self:
        """This search for genomes that hold such a graph. Only if it `evolves_topology`."""
        return self

    def init(self, key: jax.Array, genomes: jax.Array) -> State:
        """Starts a search.

        Args:
            key: A random key.
            genomes: [population, genes] not yet evaluated: random, or from an earlier run.

        Returns:
            The first state.
        """
        raise NotImplementedError

    def ask(self, state: State, key: jax.Array) -> jax.Array:
        """Proposes the next generation.

        Args:
            state: From `init` or the last `tell`.
            key: A random key.

        Returns:
            [population, genes] the genomes to evaluate.
        """
        raise NotImplementedError

    def tell(self, state: State, key: jax.Array, evaluated: Population) -> State:
        """Learns from a generation.

        Args:
            state: The one that `ask` was given.
            key: A random key.
            evaluated: What `ask` returned, in the same order, with its fitness.

        Returns:
            The next state.
        """
        raise NotImplementedError

    def threshold(self, state: State) -> jax.Array:
        """The fitness [population] that each genome of the next `ask` must beat to be retested."""
        raise NotImplementedError

    def survivors(self, state: State, evaluated: Population) -> Population:
        """The population after `tell`, which the metrics describe and the checkpoint keeps."""
        return evaluated

    def metrics(self, state: State) -> dict[str, jax.Array]:
        """Scalars that describe the state after `tell`. Each becomes a column of metrics.csv."""
        return {}

    def recommend(self, state: State, best: jax.Array) -> jax.Array:
        """The genome to try on validation seeds; by default `best`, that of the generation."""
        return best

    def forget(self, state: State) -> State:
        """Drops remembered fitness, because the task has changed."""
        return state
