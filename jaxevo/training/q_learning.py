"""Double DQN as a `Learner` of the training loop."""

import functools
from typing import NamedTuple

import jax
import numpy as np

from jaxevo._internal.devices import compile_repeatably
from jaxevo._internal.errors import InputError, require
from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.ranges import require_within
from jaxevo._internal.trees import PyTree
from jaxevo.config.schema import Config
from jaxevo.controllers.cnn import CNN
from jaxevo.dqn.agent import AgentState, QAgent
from jaxevo.dqn.ddqn import DDQN
from jaxevo.dqn.games import Games, RealGames, TwinGames
from jaxevo.dqn.replay import Replay
from jaxevo.evaluation.checks import is_built_in
from jaxevo.evaluation.task import Task
from jaxevo.evolution.base import Population
from jaxevo.training.learner import Report
from jaxevo.training.limits import require_memory, working_bytes
from jaxevo.training.seeds import training_seed
from jaxevo.training.teacher import teacher_policy

MAX_ENVIRONMENTS = {"twin": 2**14, "real": 256}

_SEEDS_PER_ENVIRONMENT, _MAX_SEEDS = 2, 512  # of a round; their tracks are built on the host
_OWN_METRICS = "episodes", "loss"
_HOST_COPIES = 3  # a resume holds the checkpoint, an empty state and the restored one


class State(NamedTuple):
    """Of all runs."""

    agent_states: tuple[AgentState, ...]
    scores: np.ndarray  # the means of the last round


@in_32_bits
class QLearner:
    """Plays and learns on one device. Several runs take turns, each with a buffer of its own."""

    def __init__(self, settings: DDQN, task: Task, config: Config) -> None:
        self._agent = _make_agent(settings, task, config)
        self._policy, self._config = task.policy, config
        self._new_agent_state = jax.jit(
            lambda genome: self._agent.init(task.policy.weights(genome))
        )
        agent_state = self._new_agent_state.eval_shape(np.zeros(task.policy.genes, np.float32))
        needed = config.runs * sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(agent_state))
        advice = "Lower algorithm.replay or runs, or raise controller.shrink."
        require_memory(needed, "The replay buffers and networks", advice, 1 / _HOST_COPIES)
        self._games: Games
        if task.simulator == "twin":
            advise = teacher_policy(settings.teacher, task)
            self.engine, self._games = "xla", TwinGames(task.env, advise)
        else:
            self.engine, self._games = "real", RealGames(task.env, config.population)
        play = jax.jit(functools.partial(self._agent.play, self._games), donate_argnums=0)
        self._play = compile_repeatably(play, agent_state, *self._round(0, 0))
        advice = "Lower algorithm.batch or population, or take a smaller network."
        require_memory(working_bytes(self._play), "A round's arrays", advice)

    @staticmethod
    def check(settings: DDQN, task: Task, config: Config) -> None:
        _make_agent(settings, task, config)

    def init(self, genomes: np.ndarray | None) -> State:
        runs = self._config.runs
        first = map(self._random_genome, range(runs)) if genomes is None else genomes[:, 0]
        return State(tuple(map(self._new_agent_state, first)), np.zeros(runs, np.float32))

    def advance(self, state: State, start: int, stop: int) -> tuple[State, Report]:
        settings = self._agent.settings
        played = [
            self._play(b, *self._round(run, start)) for run, b in enumerate(state.agent_states)
        ]
        agent_states, rounds = zip(*played, strict=True)
        scores = np.array([end.score for end in rounds])
        metrics = {
            "best": scores.max(1),
            "mean": scores.mean(1),
            "ticks": np.full(len(rounds), settings.steps * self._config.population),
            "episodes": np.array([end.episodes.sum() for end in rounds]),
            "loss": np.array([end.loss for end in rounds]) / (settings.steps * settings.updates),
        }
        state = State(agent_states, metrics["mean"])
        recommended = np.asarray(self.population(state).genomes)[:, 0]
        return state, Report({name: x[None] for name, x in metrics.items()}, recommended)

    def population(self, state: State) -> Population:
        # The target network is a running mean of the online one, and so the steadier driver.
        weights = (jax.tree.leaves(agent_state.target) for agent_state in state.agent_states)
        # On the host, since `ravel_pytree` would compile a program for each shape.
        genomes = np.array([[np.concatenate(arrays, axis=None)] for arrays in weights])
        return Population(genomes, state.scores[:, None])

    def forget(self, state: State) -> State:
        return state

    def close(self) -> None:
        self._games.close()

    def _random_genome(self, run: int) -> jax.Array:
        return self._policy.init(jax.random.fold_in(jax.random.key(self._config.seed), run))

    def _round(self, run: int, generation: int) -> tuple[PyTree, np.ndarray, np.int32]:
        """What `QAgent.play` takes besides its state."""
        count = min(_SEEDS_PER_ENVIRONMENT * self._config.population, _MAX_SEEDS)
        seeds = training_seed(self._config.seed, run, generation) + np.arange(count, dtype=np.int32)
        return self._games.world(seeds), seeds, np.int32(generation)


def _make_agent(settings: DDQN, task: Task, config: Config) -> QAgent:
    """The agent that learns the task, or an error that says why none can."""
    network, count = task.policy.controller, config.population
    if not isinstance(network, CNN):
        raise InputError("ddqn needs controller.name=cnn.")
    view_shape = network.view_shape(task.env.spaces)
    require(config.validation, "ddqn needs validation.episodes= to choose its champions.")
    require(jax.process_count() == 1, "ddqn runs on one device, and so in one process.")
    require(
        dict(task.weights) == {"score": 1},
        "ddqn learns from the game's rewards, so it takes no fitness weights.",
    )
    require(
        settings.teacher is None or task.simulator == "twin",
        "A teacher reads the twin's state, so it needs simulator=twin.",
    )
    require_within("For ddqn, population", count, 1, MAX_ENVIRONMENTS[task.simulator])
    if "twin" in task.env.simulators and not is_built_in(task.env):
        for name in task.trace().measures:
            require(name not in _OWN_METRICS, f"The measure {name!r} clashes with ddqn's metric.")
    least = count * (settings.n_step + network.frames + 2)
    require(
        settings.replay >= least, f"For this population, algorithm.replay must be {least} or more."
    )
    rows = settings.replay // count
    replay = Replay(rows, count, view_shape, network.frames, settings.n_step, settings.discount)
    return QAgent(settings, network, replay)
