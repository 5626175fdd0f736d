"""One controller playing one episode of a twin: the only definition of a rollout."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxevo._internal.errors import require
from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.trees import PyTree
from jaxevo.controllers.base import Controller, Wiring
from jaxevo.controllers.normalisation import Statistics
from jaxevo.envs.base import Environment, Episode, Measures
from jaxevo.envs.game import for_one_player
from jaxevo.fused.loop import Loop
from jaxevo.spaces import Spaces

RESERVED_NAMES = (
    *("run", "generation", "best", "mean", "ticks", "champion"),  # of metrics.csv
    *("fitness", "std", "seed", "scores"),  # of summary.json and evaluate
    "individual",  # of front.csv
)
"""The columns and keys that stand beside the measures in a run's results."""


def require_free_names(names: Iterable[str], source: str) -> None:
    """Refuses a measure whose name the results use for something else."""
    for name in names:
        require(isinstance(name, str), f"{source} has a measure named {name!r}, which is not text.")
        require(
            name not in RESERVED_NAMES,
            f"{source} has a measure named {name!r}, which clashes with the {name!r} of a run's "
            f"results. Rename it. These names are taken: {', '.join(sorted(RESERVED_NAMES))}.",
        )


def join_measures[T](of_env: Mapping[str, T], of_controller: Mapping[str, T]) -> dict[str, T]:
    """All measures of an episode. None may hide another, or a column of the results."""
    require_free_names(of_env, "The environment")
    require_free_names(of_controller, "The controller")
    both = ", ".join(map(repr, sorted(of_env.keys() & of_controller.keys())))
    require(not both, f"The controller's measure {both} clashes with the environment's. Rename it.")
    return {**of_env, **of_controller}


def all_finite(tree: PyTree) -> jax.Array:
    """Whether no number in the tree is NaN or infinite."""
    floats = [x for x in jax.tree.leaves(tree) if jnp.issubdtype(jnp.result_type(x), jnp.floating)]
    return functools.reduce(
        jnp.logical_and, (jnp.isfinite(x).all() for x in floats), jnp.bool_(True)
    )


@dataclass(frozen=True)
class Policy:
    """A controller fitted to an environment's spaces, which takes its weights as a flat genome.

    Attributes:
        controller: Such as `Spiking()`.
        spaces: The environment's `spaces`.

    Example:
        >>> from jaxevo.controllers.sigmoid import Sigmoid
        >>> spaces = Spaces((jaxevo.Channel("light", 0, 1),), (jaxevo.Channel("gas", 0, 1),))
        >>> policy = Policy(Sigmoid(hidden=(3,)), spaces)
        >>> policy.genes  # 3 + 3 weights, and 3 + 1 biases
        10
        >>> policy.weights(np.zeros(10))[0].from_inputs.shape
        (3, 1)
    """

    controller: Controller
    spaces: Spaces

    @functools.cached_property
    @in_32_bits
    def _layout(self) -> PyTree:
        return jax.eval_shape(lambda: self.controller.init(self.spaces, jax.random.key(0)))

    @property
    def genes(self) -> int:
        """The length of a genome: the weights, and then any `Statistics` of the observations."""
        return self.evolved_genes + sum(map(len, self._first_statistics))

    @property
    def evolved_genes(self) -> int:
        """How many of the genes are weights, which are all that an algorithm sees."""
        return sum(leaf.size for leaf in jax.tree.leaves(self._layout))

    @property
    def _first_statistics(self) -> tuple[np.ndarray, ...]:
        if not self.controller.normalises_observations:
            return ()
        require(self.spaces.image is None, "controller.normalise is for vectors, not for images.")
        return Statistics.neutral(self.spaces)

    def init(self, key: jax.Array) -> jax.Array:
        """A random genome."""
        weights = self.controller.init(self.spaces, key)
        return ravel_pytree((weights, self._first_statistics))[0].astype(jnp.float32)

    def statistics(self, genome: jax.Array | np.ndarray) -> Statistics | None:
        """The mean and standard deviation by which this genome normalises, if it does."""
        is_normalising = self.controller.normalises_observations
        return Statistics.of(self.spaces, genome) if is_normalising else None

    def sense(self, genome: jax.Array, observation: jax.Array) -> jax.Array:
        """The observation as the controller gets it."""
        statistics = self.statistics(genome)
        return statistics.scale(self.spaces, observation) if statistics else observation

    def weights(self, genome: jax.Array | np.ndarray) -> PyTree:
        """The genome, cut into the controller's own arrays."""
        leaves, structure = jax.tree.flatten(self._layout)
        arrays, start = [], 0
        for leaf in leaves:
            arrays.append(genome[start : start + leaf.size].reshape(leaf.shape))
            start += leaf.size
        return jax.tree.unflatten(structure, arrays)

    def wiring(self) -> Wiring | None:
        """Where the controller's graph lies in a genome, if that graph can evolve."""
        return self.controller.wiring(self.spaces, self.weights(np.arange(self.evolved_genes)))

    def reset(self, genome: jax.Array, seed: jax.Array) -> PyTree:
        """The controller's memory at the start of an episode."""
        return self.controller.reset(self.spaces, self.weights(genome), seed)

    def act(
        self, genome: jax.Array, memory: PyTree, observation: jax.Array
    ) -> tuple[PyTree, jax.Array, jax.Array]:
        """The new memory, an action that is always finite, and whether all numbers were."""
        weights, sensed = self.weights(genome), self.sense(genome, observation)
        memory, action = self.controller.act(self.spaces, weights, memory, sensed)
        finite = all_finite((observation, memory, action))
        return memory, jnp.where(finite, action, jnp.zeros_like(action)), finite


class Trial(NamedTuple):
    """One item of an engine's work: who plays, and which episode."""

    genome: jax.Array
    episode: Episode

    @classmethod
    def of(cls, genome: PyTree, seed: PyTree, slot: PyTree) -> "Trial":
        """A trial, or a stack of them, from arrays on the host or from their shapes."""
        return cls(genome, Episode(seed, slot))


class Play(NamedTuple):
    """An episode under way."""

    state: PyTree
    memory: PyTree
    ticks: jax.Array
    finite: jax.Array  # false for good once a NaN or an infinity has appeared
    moments: jax.Array | None  # the sum of `Statistics.moments`, if the controller normalises


class Outcome(NamedTuple):
    """A finished episode. The measures of one that is not finite mean nothing."""

    measures: Measures
    ticks: jax.Array
    finite: jax.Array
    moments: jax.Array | None = None


def rollout(env: Environment, policy: Policy) -> Loop:
    """The loop that takes the environment's world and a `Trial` to an `Outcome`.

    Genomes are taken to be finite: the caller checks them, once and not for every episode.
    """
    env = for_one_player(env)

    def start(world: PyTree, trial: Trial) -> Play:
        memory = policy.reset(trial.genome, trial.episode.seed)
        statistics = policy.statistics(trial.genome)
        moments = jnp.zeros((2, len(statistics.mean)), jnp.float32) if statistics else None
        state = env.reset(world, trial.episode)
        return Play(state, memory, jnp.int32(0), jnp.bool_(True), moments)

    def step(world: PyTree, trial: Trial, play: Play) -> Play:
        observation = env.observe(world, play.state)
        memory, action, finite = policy.act(trial.genome, play.memory, observation)
        statistics = policy.statistics(trial.genome)
        moments = play.moments + statistics.moments(observation) if statistics else None
        state = env.step(world, play.state, action)
        return Play(state, memory, play.ticks + 1, play.finite & finite, moments)

    def done(play: Play) -> jax.Array:
        return env.done(play.state) | ~play.finite

    def finish(play: Play) -> Outcome:
        measures = join_measures(env.measures(play.state), policy.controller.measures(play.memory))
        measures = {name: jnp.asarray(value, jnp.float32) for name, value in measures.items()}
        return Outcome(measures, play.ticks, play.finite, play.moments)

    return Loop(start, step, done, finish, lambda play: env.sort_key(play.state))
