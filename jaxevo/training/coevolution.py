"""Competitive coevolution: the opponents of a game's individuals are drawn anew each generation."""

from typing import NamedTuple

import numpy as np

from jaxevo._internal.errors import require
from jaxevo.config import components
from jaxevo.config.registry import REGISTRY
from jaxevo.config.schema import Config
from jaxevo.envs.game import players_of
from jaxevo.evaluation.evaluator import Evaluator
from jaxevo.evaluation.matches import Lineups, MatchEvaluator
from jaxevo.evaluation.task import Task
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.runs.run import load
from jaxevo.training import evolution
from jaxevo.training.learner import Report

_LINEUPS = 0xC0E  # keeps their random numbers apart from the episodes' seeds


class HallOfFame(NamedTuple):
    """What each run recommended at some generations, oldest first. Free places come last."""

    genomes: np.ndarray  # [runs, size, genes]
    generations: np.ndarray  # [size] how many were done then, or 0 for a free place

    @property
    def members(self) -> int:
        """How many places are taken."""
        return int(np.count_nonzero(self.generations))

    def admit(self, genomes: np.ndarray, generation: int) -> "HallOfFame":
        """The hall with a new member [runs, genes]. A full one stays spread over all the past."""
        generations = np.append(self.generations, np.int32(generation))
        leaver = self.members
        if leaver == len(self.generations):
            leaver = 1 + int(np.argmin(generations[2:] - generations[:-2]))
        order = np.delete(np.arange(len(generations)), leaver)
        order = order[np.argsort(generations[order] == 0, kind="stable")]
        return HallOfFame(np.hstack([self.genomes, genomes[:, None]])[:, order], generations[order])


class State(NamedTuple):
    """A search, and the opponents that it keeps."""

    search: evolution.State
    hall_of_fame: HallOfFame
    guests: np.ndarray  # [saved runs, genes] read once, so that a resume does not need them


class _Generations(evolution.Stepwise):
    """The plain loop, a generation at a time, among opponents that it is given."""

    def evaluator(self, genomes: int, seeds: int) -> Evaluator:
        kind = MatchEvaluator if players_of(self.task.env) > 1 else Evaluator
        return kind(self.task, genomes, seeds, self.retests)


def check_coevolution(algorithm: object, tasks: list[Task], config: Config) -> None:
    """Refuses an experiment that cannot coevolve."""
    assert config.coevolution is not None
    require(
        any(players_of(task.env) > 1 for task in tasks),
        "coevolution needs an environment with several players, as with env.opponents=3.",
    )
    require(tasks[0].simulator == "twin", "coevolution needs simulator=twin.")
    require(isinstance(algorithm, Algorithm), "coevolution needs an evolutionary algorithm.")
    require(
        not tasks[0].policy.controller.normalises_observations,
        "coevolution does not work with controller.normalise.",
    )
    require(
        config.runs > 1 or config.coevolution.saved or not config.coevolution.other_runs,
        "coevolution.other_runs needs runs=2 or more, or some coevolution.saved.",
    )


class CoevolutionLearner:
    """All individuals of a run meet the same opponents in the same episodes."""

    def __init__(self, algorithm: Algorithm, task: Task, config: Config) -> None:
        assert config.coevolution is not None
        self._keys, self._task, self._config = config.coevolution, task, config
        self._plain = _Generations(algorithm, task, config)
        self.engine, self.close = self._plain.engine, self._plain.close
        self._remembers = type(algorithm).forget is not Algorithm.forget

    @staticmethod
    def check(algorithm: Algorithm, task: Task, config: Config) -> None:
        _Generations.check(algorithm, task, config)

    def init(self, genomes: np.ndarray | None) -> State:
        size, genes = self._keys.hall_size, self._task.policy.genes
        members = np.zeros((self._config.runs, size, genes), np.float32)
        guests = np.zeros((len(self._keys.saved), genes), np.float32)
        hall = HallOfFame(members, np.zeros(size, np.int32))
        return State(self._plain.init(genomes), hall, guests)

    def advance(self, state: State, start: int, stop: int) -> tuple[State, Report]:
        if start == 0 and self._keys.saved:
            state = state._replace(guests=np.stack([self._guest(x) for x in self._keys.saved]))
        if start and start % self._keys.every == 0 and self._remembers:
            state = self.forget(state)  # what it remembers was earned against other opponents
        if isinstance(self._plain.evaluate, MatchEvaluator):
            survivors = self.population(state)
            runs = [self._lineups(state, survivors, run, start) for run in range(self._config.runs)]
            self._plain.evaluate.seat(Lineups(*map(np.concatenate, zip(*runs, strict=True))))
        search, report = self._plain.advance(state.search, start, start + 1)
        hall = state.hall_of_fame
        if start == 0 or (start + 1) % self._keys.every == 0:
            hall = hall.admit(report.recommended, start + 1)
        return State(search, hall, state.guests), report

    def _guest(self, name: str) -> np.ndarray:
        run, policy = load(name), self._task.policy
        is_ours = run.config.env["name"] in REGISTRY["env"]  # a user's class is not imported
        require(
            not components.differences("controller", policy.controller, run.config.controller)
            and run.checkpoint.champions.genome.shape[1] == policy.genes
            and (
                not is_ours
                or components.build("env", run.config.env, False).spaces == policy.spaces
            ),
            f"coevolution.saved: {name} has another controller or other sensors than this run.",
        )
        return run.checkpoint.champions.genome[run.best_run]

    def _lineups(self, state: State, survivors: Population, run: int, generation: int) -> Lineups:
        hall, keys = state.hall_of_fame, self._keys
        ranked = np.argsort(-evolution.total(survivors.fitness)[run], kind="stable")
        better_half = survivors.genomes[run, ranked[: (len(ranked) + 1) // 2]]
        # Until a generation is done, the population stands in for the halls.
        past = hall.genomes[:, : hall.members] if hall.members else survivors.genomes
        guests = state.guests if keys.saved else np.delete(past[:, -1], run, axis=0)
        pools = better_half, past[run], guests, np.zeros_like(better_half[:1])
        weights = np.array(keys.weights)
        chances = np.concatenate(
            [np.full(len(x), w / max(len(x), 1)) for x, w in zip(pools, weights, strict=True)]
        )
        episodes = self._plain.retests.with_first(self._task.episodes)
        seats = episodes, players_of(self._task.env) - 1
        random = np.random.default_rng([_LINEUPS, self._config.seed, run, generation])
        drawn = random.choice(len(chances), seats, p=chances / chances.sum())
        return Lineups(np.concatenate(pools)[drawn], drawn == len(chances) - 1)

    def population(self, state: State) -> Population:
        return self._plain.population(state.search)

    def forget(self, state: State) -> State:
        return state._replace(search=self._plain.forget(state.search))
