"""Proximal policy optimisation as a `Learner` of the training loop."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.devices import compile_repeatably
from jaxevo._internal.errors import InputError, require
from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.ranges import require_within
from jaxevo.config.schema import Config
from jaxevo.controllers.normalisation import Statistics
from jaxevo.controllers.sigmoid import Sigmoid
from jaxevo.engines.select import compile_engine
from jaxevo.envs.base import Episode
from jaxevo.envs.game import for_one_player
from jaxevo.evaluation.limits import require_batch_fits
from jaxevo.evaluation.task import Task, mean_of_finite
from jaxevo.evolution.base import Population
from jaxevo.ppo.actor import Actor
from jaxevo.ppo.critic import Critic
from jaxevo.ppo.play import Player, Seat, Steps
from jaxevo.ppo.ppo import PPO
from jaxevo.ppo.update import Learnt, Updater
from jaxevo.training.learner import Report
from jaxevo.training.limits import require_memory, working_bytes
from jaxevo.training.normalising import after_observing, first_ticks
from jaxevo.training.seeds import training_seed

MAX_STEPS = 2**22  # of a run in one generation

_SEATING, _PLAYING = range(2)  # purposes of random numbers


class RunState(NamedTuple):
    """Of one run."""

    learnt: Learnt
    statistics: Statistics | None
    observed: np.ndarray  # how many observations those stand for
    seats: Seat
    fitness: np.ndarray  # [population] of each seat's last whole episode, or NaN before it


State = tuple[RunState, ...]


@in_32_bits
class PolicyGradientLearner:
    """An engine plays, and XLA learns. Several runs take turns."""

    def __init__(self, settings: PPO, task: Task, config: Config) -> None:
        player = _make_player(settings, task, config)
        self._settings, self._policy, self._config = settings, task.policy, config
        self._ticks = getattr(task.env, "ticks", None) or 0
        first_seeds = training_seed(config.seed, range(config.runs), 0)
        self._seeds = [first + np.arange(settings.seeds, dtype=np.int32) for first in first_seeds]
        self._worlds = [task.env.world(seeds) for seeds in self._seeds]
        episode = Episode._make(np.zeros(2, np.int32))
        self._like = jax.eval_shape(player.env.reset, self._worlds[0], episode)
        self._hints = jax.eval_shape(player.env.hints, self._worlds[0], self._like).size

        shared = self._worlds[0], np.zeros(task.policy.genes, np.float32)
        noise, episodes, order = self._draws(0, 0)
        items = self._empty_seats(0), (noise, episodes)
        self._play = compile_engine(task.engine, player.loop, shared, items, task.placement)
        self.engine = self._play.name

        def update(learnt: Learnt, genome: jax.Array, steps: Steps, *rest: jax.Array) -> Learnt:
            sensed = jnp.vectorize(lambda x: task.policy.sense(genome, x), signature="(n)->(n)")
            steps = steps._replace(observation=sensed(steps.observation))
            updater = Updater(settings, player.actor, settings.discount_for(self._ticks))
            return updater.update(learnt, steps, *rest)

        _, steps = jax.eval_shape(jax.vmap(player.loop.start, (None, 0)), shared, items)
        learnt = jax.eval_shape(self._first_learnt, shared[1], jax.random.key(0))
        examples = learnt, shared[1], steps, noise, order, np.int32(0)
        self._update = compile_repeatably(jax.jit(update), *examples)
        advice = "Lower population or algorithm.steps, or take smaller networks."
        require_memory(working_bytes(self._update), "A generation's arrays", advice)

    @staticmethod
    def check(settings: PPO, task: Task, config: Config) -> None:
        _make_player(settings, task, config)

    def init(self, genomes: np.ndarray | None) -> State:
        first_learnt, states = jax.jit(self._first_learnt), []
        for run in range(self._config.runs):
            key = jax.random.fold_in(jax.random.key(self._config.seed), run)
            genome = self._random_genome(key) if genomes is None else genomes[run, 0]
            fitness = np.full(self._config.population, np.nan, np.float32)
            learnt, statistics = first_learnt(genome, key), self._policy.statistics(genome)
            seats = self._empty_seats(run)
            states.append(RunState(learnt, statistics, first_ticks(genomes), seats, fitness))
        return tuple(states)

    def advance(self, state: State, start: int, stop: int) -> tuple[State, Report]:
        states, played = zip(*(self._advance(*x, start) for x in enumerate(state)), strict=True)
        fitness = np.array([x.fitness for x in states])
        best = np.fmax.reduce(fitness, axis=1)  # NaN until an episode is over
        metrics = {
            "best": best,
            "mean": np.where(np.isfinite(best), mean_of_finite(fitness), best),
            "ticks": np.array([steps.ticks.sum(dtype=np.int64) for steps in played]),
        }
        recommended = np.array([_genome(x) for x in states])
        return states, Report({name: x[None] for name, x in metrics.items()}, recommended)

    def population(self, state: State) -> Population:
        fitness = mean_of_finite(np.array([[x.fitness] for x in state]), otherwise=-np.inf)
        return Population(np.array([[_genome(x)] for x in state]), fitness)

    def forget(self, state: State) -> State:
        inputs = len(self._policy.spaces.observations) + self._hints
        require(
            len(state[0].learnt.critic.weights[0][0]) == inputs,
            "ppo needs as many hints from the environment in every stage.",
        )
        return tuple(
            x._replace(seats=self._empty_seats(run), fitness=np.full_like(x.fitness, np.nan))
            for run, x in enumerate(state)
        )

    def close(self) -> None:
        pass

    def _advance(self, run: int, state: RunState, generation: int) -> tuple[RunState, Steps]:
        genome, (noise, episodes, order) = _genome(state), self._draws(run, generation)
        seats, steps = self._play((self._worlds[run], genome), (state.seats, (noise, episodes)))
        steps = jax.tree.map(np.asarray, steps)
        require(
            np.isfinite(steps.fitness).any(),
            "ppo found no step with a finite reward. Each measure in the fitness must be a number "
            "from the start of an episode on.",
        )
        learnt = self._update(state.learnt, genome, steps, noise, order, np.int32(generation))
        fitness = state.fitness
        for is_whole, reached in zip(steps.is_whole.T, steps.fitness.T, strict=True):
            fitness = np.where(is_whole, reached, fitness)
        state = state._replace(learnt=learnt, seats=seats, fitness=fitness)
        if state.statistics:
            seen = steps.observation[np.isfinite(steps.fitness)]
            moments = state.statistics.moments(seen).sum(axis=1, dtype=float)
            statistics, observed = after_observing(
                self._policy.spaces, state.statistics, state.observed, moments, len(seen)
            )
            state = state._replace(statistics=statistics, observed=observed)
        return state, steps

    def _random_genome(self, key: jax.Array) -> np.ndarray:
        """Its output layer is silent, so that at first the noise alone decides."""
        genome = np.array(self._policy.init(key))
        for weights in jax.tree.leaves(self._policy.weights(genome)[-1]):
            weights[:] = 0
        return genome

    def _first_learnt(self, genome: jax.Array, key: jax.Array) -> Learnt:
        inputs = len(self._policy.spaces.observations) + self._hints
        critic = Critic.start(jax.random.split(key)[1], inputs, self._settings.critic)
        return Learnt.start(self._policy.weights(genome), critic)

    def _empty_seats(self, run: int) -> Seat:
        """Their first episodes are cut at random, so that not all begin and end together."""
        count, random = self._config.population, self._generator(_SEATING, run, 0)
        state = jax.tree.map(lambda x: jnp.zeros((count, *x.shape), x.dtype), self._like)
        cut = random.integers(self._ticks + 1, size=count, dtype=np.int32)
        return Seat._make([state, np.zeros(count, bool), np.zeros(count, np.int32), cut])

    def _draws(self, run: int, generation: int) -> tuple[np.ndarray, Episode, np.ndarray]:
        """Each step's noise and spare episode, and the order [updates, batch] of learning."""
        keys, random = self._settings, self._generator(_PLAYING, run, generation)
        shape = self._config.population, keys.steps
        sigma = np.float32(keys.between(keys.sigma, keys.final_sigma)(generation))
        noise = random.standard_normal((*shape, len(self._policy.spaces.actions)), np.float32)
        slots = random.integers(keys.seeds, size=shape, dtype=np.int32)
        batch = min(keys.batch, slots.size)
        order = [random.permutation(slots.size)[slots.size % batch :] for _ in range(keys.epochs)]
        episodes = Episode._make([self._seeds[run][slots], slots])
        return sigma * noise, episodes, np.array(order, np.int32).reshape(-1, batch)

    def _generator(self, purpose: int, run: int, generation: int) -> np.random.Generator:
        return np.random.default_rng((self._config.seed, purpose, run, generation))


def _genome(state: RunState) -> np.ndarray:
    return np.concatenate(jax.tree.leaves((state.learnt.actor, state.statistics)), axis=None)


def _make_player(settings: PPO, task: Task, config: Config) -> Player:
    """What plays the task, or an error that says why ppo cannot learn it."""
    network = task.policy.controller
    if not isinstance(network, Sigmoid):
        raise InputError(
            "ppo needs controller.name=sigmoid. A spiking network can then start_from= its run."
        )
    require(
        not (network.recurrent or network.plasticity or network.evolve_topology or network.prune),
        "ppo needs a network without controller.recurrent, plasticity, evolve_topology or prune.",
    )
    require(task.simulator == "twin", "ppo needs simulator=twin.")
    require(config.validation, "ppo needs validation.episodes= to choose its champions.")
    require(jax.process_count() == 1, "ppo runs in one process.")
    require_within("population x algorithm.steps", config.population * settings.steps, 2, MAX_STEPS)
    require_batch_fits(task, config.population, config.runs * settings.seeds, "algorithm.seeds")
    require(
        "synops" not in task.weights, "ppo is paid by the environment, so it cannot weigh synops."
    )
    actor = Actor(network, task.policy.spaces)
    return Player(for_one_player(task.env), task.policy, actor, task.weights, settings.hold)
