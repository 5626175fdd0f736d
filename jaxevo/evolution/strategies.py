"""Evolution strategies from evosax, which minimise: they are told ranks, of which 0 is the best.

Our shaping functions are evosax's, less its sorting of what is ranked already, which on a quick
task costs as much as the episodes. evosax takes a second to import, so that waits until a
strategy is built.
"""

import dataclasses
import functools
import importlib
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp

from jaxevo._internal.deferred import asleep
from jaxevo._internal.errors import require
from jaxevo._internal.ranges import Positive, require_among
from jaxevo.evolution.draws import normal
from jaxevo.evolution.sampling import Distribution, Sampling
from jaxevo.evolution.schedules import Scheduled

MAX_CMA_GENES = 4096
OPTIMIZERS = ("adam", "adabelief", "lion", "rmsprop", "sgd")

Strategy = Any  # evosax's base classes do not declare what their subclasses have
Params = Any


@functools.cache
def evosax_module(name: str, family: str = "distribution_based") -> ModuleType:
    """That of one algorithm, without the time that all the others take to import."""
    with asleep("flax", "evosax.algorithms", f"evosax.algorithms.{family}"):
        return importlib.import_module(f"evosax.algorithms.{family}.{name}")


def strategy(name: str, size: int, genes: int, **options: object) -> Strategy:
    """The distribution-based algorithm of this class name, for flat genomes."""
    return getattr(evosax_module(name.lower()), name)(size, jnp.zeros(genes), **options)


def _weighted(_genomes: jax.Array, ranks: jax.Array, _state: Any, params: Params) -> jax.Array:
    return params.weights[ranks.astype(int)]


def _centred(_genomes: jax.Array, ranks: jax.Array, _state: Any, _params: Params) -> jax.Array:
    return ranks / (len(ranks) - 1) - 0.5


def settle(state: Any) -> Any:
    """Gives a fresh evosax state the finite values and firm types that checkpoints expect."""
    state = state.replace(best_solution=jnp.zeros_like(state.best_solution), best_fitness=0.0)
    return jax.tree.map(lambda x: jnp.asarray(x, jnp.result_type(x)), state)


def rescaled(cma: Distribution) -> Distribution:
    """Moves the covariance's scale into std, which changes no sample, and lets its limits bind."""
    variance = jnp.mean(jnp.diagonal(cma.C) if cma.C.ndim == 2 else cma.C)
    scale = jnp.sqrt(variance)
    return dataclasses.replace(cma, std=cma.std * scale, C=cma.C / variance, p_c=cma.p_c / scale)


@dataclass(frozen=True)
class Evosax(Sampling):
    """Any of evosax's distribution-based algorithms. A subclass says which, in `build`."""

    def build(self, size: int, genes: int) -> tuple[Strategy, Params]:
        """The evosax algorithm and its parameters."""
        raise NotImplementedError

    def start(self, key: jax.Array, genomes: jax.Array) -> Distribution:
        search, params = self.build(*genomes.shape)
        return settle(search.init(key, genomes[0], params))

    def update(
        self, distribution: Distribution, key: jax.Array, genomes: jax.Array, ranks: jax.Array
    ) -> Distribution:
        search, params = self.build(*genomes.shape)
        with jax.numpy_rank_promotion("allow"):
            return search.tell(key, genomes, ranks.astype(jnp.float32), distribution, params)[0]

    def draw(
        self, distribution: Distribution, key: jax.Array, size: int
    ) -> tuple[jax.Array, Distribution]:
        search, params = self.build(size, len(distribution.mean))
        with jax.numpy_rank_promotion("allow"):
            return search.ask(key, distribution, params)

    def _with_sigma(self, search: Strategy) -> tuple[Strategy, Params]:
        return search, search.default_params.replace(std_init=self.sigma)


@dataclass(frozen=True)
class CMAES(Evosax):
    """Covariance matrix adaptation: samples a Gaussian that learns which genes vary together.

    Its memory grows with the square of the genes. It takes the keys of `Sampling`.

    Example:
        >>> search, key = CMAES(sigma=0.5), jax.random.key(0)
        >>> state = search.init(key, jnp.zeros((8, 3)))  # 8 genomes of 3 genes
        >>> search.ask(state, key).shape
        (8, 3)

    References:
        Hansen, "The CMA Evolution Strategy: A Tutorial",
        https://arxiv.org/abs/1604.00772
    """

    def build(self, size: int, genes: int) -> tuple[Strategy, Params]:
        require(
            genes <= MAX_CMA_GENES,
            f"cma_es takes up to {MAX_CMA_GENES} genes, not {genes}. Use sep_cma_es.",
        )
        return self._with_sigma(strategy("CMA_ES", size, genes, fitness_shaping_fn=_weighted))

    def update(
        self, distribution: Distribution, key: jax.Array, genomes: jax.Array, ranks: jax.Array
    ) -> Distribution:
        return rescaled(super().update(distribution, key, genomes, ranks))

    def draw(
        self, distribution: Distribution, key: jax.Array, size: int
    ) -> tuple[jax.Array, Distribution]:
        if distribution.C.ndim == 1:
            return super().draw(distribution, key, size)
        # evosax's draw, with our quicker `normal`
        C, B, D = evosax_module("cma_es").eigen_decomposition(distribution.C)
        steps = (normal(key, (size, len(D))) * D[None, :]) @ B.T
        genomes = distribution.mean[None, :] + distribution.std * steps
        return genomes, dataclasses.replace(distribution, C=C, B=B, D=D)


@dataclass(frozen=True)
class SepCMAES(CMAES):
    """CMA-ES with a diagonal covariance, whose cost grows only linearly with the genes.

    It takes the keys of `Sampling`.

    Example:
        >>> search, key = SepCMAES(sigma=0.5), jax.random.key(0)
        >>> state = search.init(key, jnp.zeros((8, 3)))  # 8 genomes of 3 genes
        >>> search.ask(state, key).shape
        (8, 3)

    References:
        Ros and Hansen, "A Simple Modification in CMA-ES Achieving Linear Time and Space
        Complexity", https://doi.org/10.1007/978-3-540-87700-4_30
    """

    def build(self, size: int, genes: int) -> tuple[Strategy, Params]:
        search = strategy("Sep_CMA_ES", size, genes, fitness_shaping_fn=_weighted)
        search, params = self._with_sigma(search)
        # A diagonal can be learnt faster than a full matrix, whose rates evosax keeps.
        speedup = (genes + 2) / 3
        c_1 = params.c_1 * speedup
        return search, params.replace(c_1=c_1, c_mu=jnp.minimum(1 - c_1, params.c_mu * speedup))


@dataclass(frozen=True)
class SNES(Evosax):
    """The separable natural evolution strategy: a Gaussian with a step size for each gene.

    Its mean and step sizes follow the natural gradient. It takes the keys of `Sampling`.

    Example:
        >>> search, key = SNES(sigma=0.5), jax.random.key(0)
        >>> state = search.init(key, jnp.zeros((8, 3)))  # 8 genomes of 3 genes
        >>> search.ask(state, key).shape
        (8, 3)

    References:
        Wierstra et al., "Natural Evolution Strategies",
        https://arxiv.org/abs/1106.4487
    """

    def build(self, size: int, genes: int) -> tuple[Strategy, Params]:
        return self._with_sigma(strategy("SNES", size, genes, fitness_shaping_fn=_weighted))


@dataclass(frozen=True)
class Gradient(Scheduled, Evosax):
    """Follows a gradient estimated from mirrored pairs.

    It takes the keys of `Sampling` and `Scheduled` too.

    Attributes:
        optimizer: From optax: adam, adabelief, lion, rmsprop or sgd.
        learning_rate: The optimizer's.
    """

    optimizer: str = "adam"
    learning_rate: Positive = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        require_among("optimizer", self.optimizer, OPTIMIZERS)

    def _mirrored(self, name: str, size: int, genes: int, **options: object) -> Strategy:
        import optax

        require(
            size % 2 == 0,
            f"{type(self).__name__} draws pairs, so the population must be even, not {size}.",
        )
        rate: Any = self.learning_rate
        if self.final_learning_rate:  # a schedule adds a count to the state, which old runs lack
            rate = self.between(rate, self.final_learning_rate)
        optimizer = getattr(optax, self.optimizer)(rate)
        options |= {"optimizer": optimizer, "fitness_shaping_fn": _centred}
        return strategy(name, size, genes, **options)


@dataclass(frozen=True)
class OpenES(Gradient):
    """OpenAI's evolution strategy: gradient ascent on fitness under Gaussian noise.

    It takes the keys of `Gradient`, `Sampling` and `Scheduled` too.

    Attributes:
        final_sigma: Where `sigma` ends; by default it stays as it is.

    Example:
        >>> search, key = OpenES(sigma=0.1, learning_rate=0.02), jax.random.key(0)
        >>> state = search.init(key, jnp.zeros((8, 3)))  # 8 genomes of 3 genes
        >>> search.ask(state, key).shape
        (8, 3)

    References:
        Salimans et al., "Evolution Strategies as a Scalable Alternative to Reinforcement
        Learning", https://arxiv.org/abs/1703.03864
    """

    final_sigma: Positive | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.min_sigma <= (self.final_sigma or self.sigma) <= self.max_sigma,
            f"algorithm.final_sigma must be from min_sigma to max_sigma, not {self.final_sigma}.",
        )

    def build(self, size: int, genes: int) -> tuple[Strategy, Params]:
        sigma = self.between(self.sigma, self.final_sigma)
        search = self._mirrored("Open_ES", size, genes, std_schedule=sigma)
        return search, search.default_params

    def draw(
        self, distribution: Distribution, key: jax.Array, size: int
    ) -> tuple[jax.Array, Distribution]:
        steps = normal(key, (size // 2, len(distribution.mean)))  # evosax's draw, but quicker
        mirrored = jnp.concatenate([steps, -steps])
        return distribution.mean[None, :] + distribution.std * mirrored, distribution


@dataclass(frozen=True)
class PGPE(Gradient):
    """Parameter-exploring policy gradients: as `OpenES`, but each gene's `sigma` adapts.

    It takes the keys of `Gradient` and `Sampling`.

    Example:
        >>> search, key = PGPE(sigma=0.1, learning_rate=0.02), jax.random.key(0)
        >>> state = search.init(key, jnp.zeros((8, 3)))  # 8 genomes of 3 genes
        >>> search.ask(state, key).shape
        (8, 3)

    References:
        Sehnke et al., "Parameter-Exploring Policy Gradients",
        https://doi.org/10.1016/j.neunet.2009.12.004
    """

    def build(self, size: int, genes: int) -> tuple[Strategy, Params]:
        return self._with_sigma(self._mirrored("PGPE", size, genes))
