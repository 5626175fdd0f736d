"""What individuals are asked to do, and how their episodes become fitness."""

import functools
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxevo._internal.errors import require, unknown
from jaxevo._internal.precision import in_32_bits
from jaxevo.config import components
from jaxevo.config.schema import Config
from jaxevo.controllers.base import Controller
from jaxevo.engines.placement import Placement
from jaxevo.envs.base import Environment
from jaxevo.evaluation.checks import check_controller, check_environment, is_built_in
from jaxevo.rollout import Outcome, Policy, Trial, rollout

# Three ranges of episode seeds, so that a champion is never reported on what chose it.
FIRST_TRAINING_SEED = 2**24
FIRST_VALIDATION_SEED = 2**30


class Scores(NamedTuple):
    """How some individuals did. A broken one has fitness minus infinity and NaN for measures."""

    fitness: np.ndarray  # [individuals]
    terms: np.ndarray  # [individuals, terms] the weighted measures that add up to it
    measures: dict[str, np.ndarray]  # [individuals] means over the episodes that have one
    ticks: np.ndarray  # [individuals]
    episodes: np.ndarray  # [individuals, episodes] the fitness of each
    moments: np.ndarray | None = None  # [individuals, 2, channels] as in `Play`, of all episodes


def mean_of_finite(
    values: np.ndarray, otherwise: float = np.nan, xp: ModuleType = np
) -> np.ndarray:
    """The float32 mean over the last axis, leaving out NaN and infinities."""
    finite = xp.isfinite(values)
    if values.shape[-1] == 1:
        return xp.where(finite, values, otherwise)[..., 0].astype(np.float32)
    total, count = xp.where(finite, values, 0).sum(-1, dtype=np.float64), finite.sum(-1)
    return xp.where(count > 0, total / xp.maximum(count, 1), otherwise).astype(np.float32)


def _behind_barrier(value: Any, xp: ModuleType) -> Any:
    """XLA would fuse a product into its sum, and multiply where it should divide by a constant."""
    return value if xp is np else jax.lax.optimization_barrier(value)


def _sum_in_order(values: Any, axis: int, xp: ModuleType) -> Any:
    """A sum that NumPy and XLA round alike."""
    return functools.reduce(operator.add, xp.unstack(values, axis=axis))


def _to_float32(values: Any, xp: ModuleType) -> Any:
    """As in XLA, what is too small for a normal float32 becomes zero. So does -0."""
    return xp.where(abs(values) < np.finfo(np.float32).tiny, 0, values).astype(np.float32)


@dataclass(frozen=True)
class Task:
    """One stage of an experiment."""

    env: Environment
    policy: Policy
    weights: Mapping[str, float]
    episodes: int
    simulator: str
    engine: str
    placement: Placement = field(compare=False)

    def __post_init__(self) -> None:
        require(
            self.simulator in self.env.simulators,
            f"{type(self.env).__name__} has no simulator={self.simulator}; "
            f"it has: {', '.join(self.env.simulators)}.",
        )
        require(
            self.env.spaces == self.policy.spaces,
            "These env keys change what the controller sees or does, so its genomes do not fit.",
        )
        require(self.weights, "Every fitness weight is 0.")

    @classmethod
    @in_32_bits
    def at(
        cls, generation: int, config: Config, env: Environment, controller: Controller
    ) -> "Task":
        """The task of a generation: the config's, changed by the stages that have begun."""
        first, weights, episodes = env, dict(config.fitness), config.episodes
        for stage in config.stages:
            if stage.generation <= generation:
                env = components.change("env", env, stage.env)
                weights |= stage.fitness
                episodes = stage.episodes or episodes
        if not is_built_in(env):
            check_environment(env)
        policy = Policy(controller, first.spaces)
        if not is_built_in(controller):
            check_controller(controller, policy.spaces)
        weights = {name: w for name, w in sorted({**env.fitness_weights, **weights}.items()) if w}
        simulator = config.simulator or env.simulators[0]
        episodes = episodes or env.episodes
        placement = Placement.choose(config.engine, config.runs * config.population * episodes)
        return cls(env, policy, weights, episodes, simulator, config.engine, placement)

    def check_terms(self) -> None:
        """Refuses a weight that names no measure, or measures that clash, before the stage begins.

        Without a twin to trace, `score` finds it after the first episode.
        """
        is_known = self.weights.keys() <= self.env.fitness_weights.keys() and all(
            map(is_built_in, (self.env, self.policy.controller))
        )
        if "twin" in self.env.simulators and not is_known:
            self._require_terms(self.trace())

    @in_32_bits
    def trace(self) -> Outcome:
        """The shapes of an episode's outcome in the twin."""
        loop, zero = rollout(self.env, self.policy), np.int32(0)
        trial = Trial.of(np.zeros(self.policy.genes, np.float32), zero, zero)
        world = self.env.world(np.zeros(1, np.int32))
        return jax.eval_shape(lambda *x: loop.finish(loop.start(*x)), world, trial)

    def _require_terms(self, outcome: Outcome) -> None:
        for name in self.weights.keys() - outcome.measures.keys():
            raise unknown("fitness term", name, outcome.measures)

    def score(self, outcomes: Outcome, xp: ModuleType = np) -> Scores:
        """Scores from outcomes [individuals, episodes], in NumPy or in JAX with 64-bit types."""
        self._require_terms(outcomes)
        measures = {name: xp.asarray(values) for name, values in outcomes.measures.items()}
        with np.errstate(invalid="ignore", over="ignore"):
            terms = xp.stack([w * measures[n].astype(float) for n, w in self.weights.items()], -1)
            terms = _behind_barrier(terms, xp)
            episodes = _to_float32(_sum_in_order(terms, -1, xp), xp)
            finite = xp.asarray(outcomes.finite) & xp.isfinite(episodes)
            # A measure of "none", as without a lap, is the worst in its own term and no other.
            usable = xp.asarray(outcomes.finite) & (finite | xp.isnan(terms).any(-1))
            terms = xp.where(usable[..., None] & xp.isfinite(terms), terms, -np.inf)
            counts = _behind_barrier(xp.full_like(terms[:, 0], terms.shape[1]), xp)
            terms = _sum_in_order(terms, 1, xp) / counts
            fitness = _sum_in_order(terms, -1, xp)
            moments = jax.tree.map(lambda x: xp.sum(x, 1, float), outcomes.moments)
        counted = {name: xp.where(finite, values, np.nan) for name, values in measures.items()}
        return Scores(
            fitness=_to_float32(fitness, xp),
            terms=_to_float32(terms, xp),
            measures={n: mean_of_finite(v, xp=xp) for n, v in counted.items()},
            ticks=xp.asarray(outcomes.ticks).sum(1, dtype=np.int64),
            episodes=xp.where(finite, episodes, -np.inf),
            moments=moments,
        )
