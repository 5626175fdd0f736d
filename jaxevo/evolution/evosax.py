"""Each of evosax's algorithms as an `Algorithm`, with its own parameters as keys.

`algorithm=evosax:PSO` builds this module's `PSO`, a class that is made when it is first asked for.
"""

import dataclasses
import functools
import inspect
import sys
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.errors import InputError, require, unknown
from jaxevo._internal.ranges import NonNegative, Positive, Range, require_among
from jaxevo.evolution import evosax_repairs
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.evolution.draws import normal
from jaxevo.evolution.ranking import best_first, inverse, nan_last
from jaxevo.evolution.sampling import MIN_POPULATION, Stepping, choose
from jaxevo.evolution.strategies import (
    MAX_CMA_GENES,
    OPTIMIZERS,
    Gradient,
    Params,
    Strategy,
    rescaled,
)

# Only numbers and flags become keys. A path must not, since evosax would unpickle the file.
_KEY_TYPES: dict[Any, Any] = {
    bool: bool,
    int: Annotated[int, Range(1, 2**20)],
    int | None: Annotated[int, Range(1, 2**20)],
    float: NonNegative,
    float | jax.Array: NonNegative,
    jax.Array: NonNegative,
}
_NOT_KEYS = ("population_size", "weights", "weights_hat", "alphas", "c_d")
_WITH_ELITES = ("ARS", "SimpleES", "SimpleGA", "SAMR_GA", "GESMR_GA")


class State(NamedTuple):
    """evosax's state, and the generation that was last drawn from it."""

    search: Any  # its genomes are relative to `origin`, since some algorithms are drawn to 0
    origin: jax.Array
    candidates: jax.Array
    worst: jax.Array  # the highest finite cost that the search has seen
    started: jax.Array


@dataclass(frozen=True)
class Wrapper(Stepping[State]):
    """The base of this module's classes, which add their algorithm's parameters as fields.

    A parameter that is None has evosax's default. The search starts from generation 0: from all
    of it, or from its best genome. If its state ever stops being finite, it starts again.

    Example:
        >>> search, key = algorithm_class("PSO")(inertia_coeff=0.6), jax.random.key(0)
        >>> search.ask(jax.jit(search.init)(key, jnp.zeros((8, 3))), key).shape
        (8, 3)

    References:
        Lange, "evosax: JAX-based Evolution Strategies", https://arxiv.org/abs/2212.04180
    """

    source: ClassVar[type]

    def __post_init__(self) -> None:
        super().__post_init__()
        require_among("optimizer", getattr(self, "optimizer", None), OPTIMIZERS)

    def init(self, key: jax.Array, genomes: jax.Array) -> State:
        (size, genes), name = genomes.shape, self.source.__name__
        require(size >= MIN_POPULATION, f"{name} needs a population of {MIN_POPULATION} or more.")
        require(genes, f"{name} needs a controller that has weights.")
        shapes = jax.eval_shape(self._start, key, genomes, jnp.zeros(size))
        largest = max(x.size for x in jax.tree.leaves(shapes))
        require(
            largest <= max(MAX_CMA_GENES**2, genomes.size),
            f"{name} would keep an array of {largest:,} numbers for {genes:,} genes, and the limit "
            f"is {MAX_CMA_GENES**2:,}. Choose an algorithm that scales, such as sep_cma_es.",
        )
        if hasattr(shapes, "population"):  # clones have no differences to breed from
            genomes = genomes.at[1:].add(self.sigma * normal(key, (size - 1, genes)))
        search = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), shapes)
        return State(search, genomes[0], genomes, jnp.float32(-jnp.inf), jnp.bool_(False))

    def ask(self, state: State, key: jax.Array) -> jax.Array:
        return state.candidates

    def tell(self, state: State, key: jax.Array, evaluated: Population) -> State:
        tie_key, start_key, tell_key, ask_key = jax.random.split(key, 4)
        genomes, fitness = evaluated.genomes, nan_last(evaluated.fitness)
        search, params = _build(self, *genomes.shape)
        order, finite = best_first(tie_key, fitness), jnp.isfinite(fitness)
        untied, best = jnp.mean(fitness[order][1:] != fitness[order][:-1]), genomes[order[0]]
        # Sums would turn infinity into NaN, so a broken genome is just worse than any yet seen.
        worst = jnp.maximum(state.worst, jnp.where(finite, -fitness, -jnp.inf).max())
        cost = jnp.where(finite, -fitness, jnp.nan_to_num(jnp.nextafter(worst, jnp.inf), neginf=0))
        if _takes_ranks(self.source):
            cost = inverse(order).astype(jnp.float32)

        origin, before = jnp.where(state.started, state.origin, best), state.search
        genomes = genomes - origin[None, :]
        with jax.default_matmul_precision("highest"), jax.numpy_rank_promotion("allow"):
            learnt, _ = search.tell(tell_key, genomes, cost, before, params)
            learnt = self._limited(learnt, before, untied)
            if hasattr(before, "mean"):  # where all tie, a random walk can leave the plateau
                before = before.replace(mean=jnp.broadcast_to(best - origin, before.mean.shape))
            fresh = self._start(start_key, genomes, cost)
            present = choose(state.started, choose(untied > 0, learnt, before), fresh)
            steps, after = search.ask(ask_key, present, params)
        after = jax.tree.map(lambda new, old: new.astype(old.dtype), after, before)
        going = State(after, origin, origin[None, :] + steps, worst, state.started | finite.any())
        noise = self.sigma * normal(ask_key, genomes.shape)
        anew = state._replace(candidates=best[None, :] + noise, started=jnp.bool_(False))
        return choose(going.started & jnp.isfinite(going.candidates).all(), going, anew)

    def recommend(self, state: State, best: jax.Array) -> jax.Array:
        mean = getattr(state.search, "mean", None)
        if mean is None or mean.ndim > 1:
            return best
        return jnp.where(state.started, state.origin + mean, best)

    def forget(self, state: State) -> State:
        return state._replace(worst=jnp.float32(-jnp.inf), started=jnp.bool_(False))

    def _start(self, key: jax.Array, genomes: jax.Array, cost: jax.Array) -> Any:
        search, params = _build(self, *genomes.shape)
        with jax.numpy_rank_promotion("allow"):
            if hasattr(search, "get_population"):
                return search.init(key, genomes, cost, params)
            if hasattr(search, "num_populations"):
                return search.init(key, genomes[cost.argsort()[: search.num_populations]], params)
            return search.init(key, jnp.zeros_like(genomes[0]), params)

    def _limited(self, learnt: Any, before: Any, untied: jax.Array) -> Any:
        """With the step size kept from collapsing or exploding, as in `Sampling`."""
        if self.source.__name__ in ("CMA_ES", "Sep_CMA_ES"):
            learnt = rescaled(learnt)
        field = evosax_repairs.STEP_SIZES.get(self.source.__name__, "std")
        if not field or not hasattr(learnt, field):
            return learnt
        step = self.damped(getattr(before, field), getattr(learnt, field), untied)
        return learnt.replace(**{field: step})


def _arguments(source: type) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(source).parameters)


def _shaping(source: type) -> str:
    """What evosax makes of costs by default: "identity", "weights" or "centered_rank"."""
    return _arguments(source)["fitness_shaping_fn"].default.__name__.partition("_fitness")[0]


def _takes_ranks(source: type) -> bool:
    """Whether an algorithm ranks what it is told, so that we can break its ties."""
    return _shaping(source) != "identity" and source.__name__ not in evosax_repairs.NEED_COSTS


@functools.lru_cache(maxsize=64)  # evosax traces its methods anew for each instance
def _build(algorithm: Wrapper, size: int, genes: int) -> tuple[Strategy, Params]:
    """The evosax algorithm and its parameters, for a population of this shape."""
    import optax

    source, sigma = algorithm.source, algorithm.sigma
    keys = {name: x for name, x in dataclasses.asdict(algorithm).items() if x is not None}
    offered = keys | {
        "std_schedule": lambda _: sigma,
        "sampling_fn": lambda key: sigma * jax.random.normal(key, (genes,)),
    }
    if "optimizer" in keys:
        offered["optimizer"] = getattr(optax, keys["optimizer"])(keys["learning_rate"])
    groups = keys.get("num_populations", 1)
    unit = groups * (2 if source.__name__ == "ESMC" else 1)
    require(
        size % unit == 0, f"{source.__name__} needs a population that {unit} divides, not {size}."
    )
    require(size >= 2 * groups, f"A population of {size} is too small for {groups} populations.")
    options = {name: offered[name] for name in offered.keys() & _arguments(source).keys()}
    with jax.ensure_compile_time_eval(), jax.numpy_rank_promotion("allow"):
        try:
            search = source(population_size=size // groups, solution=jnp.zeros(genes), **options)
        except AssertionError as error:
            shape = f"a population of {size} and {genes} genes"
            raise InputError(f"{source.__name__} refuses {shape}: {error}") from None
        search.elite_ratio = keys.get("elite_ratio", search.elite_ratio)
        params = search.default_params
        given = {"std_init": sigma} | keys
        own = [field.name for field in dataclasses.fields(params) if field.name in given]
        params = params.replace(
            **{name: jnp.full(jnp.shape(getattr(params, name)), given[name]) for name in own}
        )
        return search, evosax_repairs.repair(search, params)


def _fields(source: type) -> list[tuple[str, Any, Any]]:
    """The keys of an algorithm, from its constructor and its `Params`: name, type and default."""
    arguments = _arguments(source)
    hints = {name: argument.annotation for name, argument in arguments.items()}
    hints |= {x.name: x.type for x in dataclasses.fields(sys.modules[source.__module__].Params)}
    defaults = evosax_repairs.DEFAULTS.get(source.__name__, {})
    fields: list[tuple[str, Any, Any]] = [
        (name, _KEY_TYPES[hint] | None, defaults.get(name))
        for name, hint in hints.items()
        if hint in _KEY_TYPES and name not in _NOT_KEYS
    ]
    if source.__name__ in _WITH_ELITES:
        fields.append(("elite_ratio", Annotated[float, Range(0, 1, above=True)] | None, None))
    if "optimizer" in arguments:
        # A weighted mean of the best genomes is a step already; a gradient has no such scale.
        is_step = _shaping(source) == "weights"
        fields.append(("optimizer", str, "sgd" if is_step else Gradient.optimizer))
        fields.append(("learning_rate", Positive, 1.0 if is_step else Gradient.learning_rate))
    return fields


def names() -> list[str]:
    """The class names of all of evosax's algorithms."""
    from evosax.algorithms import algorithms

    return [source.__name__ for source in algorithms.values()]


def algorithm_class(name: str) -> type[Wrapper]:
    """The class for an algorithm, by its class name or its short name in evosax, in any case."""
    from evosax.algorithms import algorithms

    for short, source in algorithms.items():
        if name.lower() in (short.lower(), source.__name__.lower()):
            return _wrap(source)
    raise unknown("evosax algorithm", name, names())


@functools.cache
def _wrap(source: type) -> type[Wrapper]:
    namespace: dict[str, Any] = {"source": source, "__doc__": source.__doc__}
    if _takes_ranks(source):  # it remembers no fitness, so it can go on when the task changes
        namespace["forget"] = Algorithm.forget
    return dataclasses.make_dataclass(
        source.__name__,
        _fields(source),
        bases=(Wrapper,),
        namespace=namespace,
        frozen=True,
        module=__name__,
    )


def __getattr__(name: str) -> type[Wrapper]:
    if name.startswith("_") or name not in names():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return algorithm_class(name)
