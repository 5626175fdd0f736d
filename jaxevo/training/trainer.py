"""A training in memory: stage after stage, a learner advances and a selector chooses champions."""

__lazy_modules__ = [
    "jaxevo.training.coevolution",
    "jaxevo.training.policy_gradient",
    "jaxevo.training.q_learning",
]

import contextlib
from typing import Any

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from jaxevo._internal import turns
from jaxevo._internal.errors import require
from jaxevo.config import components
from jaxevo.config.schema import Config
from jaxevo.controllers.base import Controller
from jaxevo.dqn.ddqn import DDQN
from jaxevo.envs.base import Environment
from jaxevo.evaluation.retests import Retests
from jaxevo.evaluation.task import Task
from jaxevo.evolution.base import Algorithm
from jaxevo.ppo.ppo import PPO
from jaxevo.runs import state
from jaxevo.runs.checkpoint import Candidates, Checkpoint
from jaxevo.training import lookahead
from jaxevo.training.champions import ChampionSelector, measure_of
from jaxevo.training.coevolution import CoevolutionLearner, check_coevolution
from jaxevo.training.learner import Learner
from jaxevo.training.limits import require_training_fits
from jaxevo.training.normalising import NormalisingLearner
from jaxevo.training.policy_gradient import PolicyGradientLearner
from jaxevo.training.q_learning import QLearner
from jaxevo.training.resident import ResidentLearner

Metrics = dict[str, np.ndarray]


def _learner_for(algorithm: Algorithm | DDQN | PPO, task: Task, config: Config) -> type[Learner]:
    """The kind that runs the algorithm fastest."""
    if isinstance(algorithm, DDQN):
        return QLearner
    if isinstance(algorithm, PPO):
        return PolicyGradientLearner
    if config.coevolution:
        return CoevolutionLearner
    if task.policy.controller.normalises_observations:
        return NormalisingLearner
    return lookahead.LookAhead if lookahead.depth(algorithm, task, config) > 1 else ResidentLearner


class Training:
    """All that changes while an experiment runs. It writes no file.

    Attributes:
        generation: How many generations are done.
        train_s: The time that they took, without compilation.
    """

    def __init__(
        self,
        config: Config,
        env: Environment,
        controller: Controller,
        algorithm: Algorithm | DDQN | PPO,
    ) -> None:
        self.config, self._algorithm = config, algorithm
        env = components.reread(env)
        starts = [0, *(stage.generation for stage in config.stages)]
        self._tasks = {start: Task.at(start, config, env, controller) for start in starts}
        for task in self._tasks.values():
            task.check_terms()
            require_training_fits(task, config)
        require(
            not getattr(algorithm, "multi_objective", False)
            or len({tuple(task.weights) for task in self._tasks.values()}) == 1,
            "A multi-objective search needs the same fitness terms in every stage.",
        )
        if config.coevolution:
            check_coevolution(algorithm, list(self._tasks.values()), config)
        self._content = {s: components.content_sha256(t.env) for s, t in self._tasks.items()}
        self.generation, self.train_s, self._compile_s = 0, 0.0, 0.0
        self._champions: Candidates | None = None
        self._final_champions: Candidates | None = None  # after an extra validation at the end
        self._metrics: Metrics = {}
        self._elapsed_s = np.zeros(config.generations, np.float32)
        self._stage = contextlib.ExitStack()

    def check(self) -> None:
        """Refuses now, without compiling, the input that `start` or a later stage would."""
        for task in self._tasks.values():
            if task.simulator == "twin":
                task.env.world(np.zeros(1, np.int32))  # which reads its tracks
            else:
                task.env.make_real().close()
            given = self._algorithm, task, self.config
            _learner_for(*given).check(*given)

    def start(self, genomes: np.ndarray | None) -> None:
        """Begins at generation 0, with random genomes unless some are given."""
        began = turns.clock()
        self._enter_stage(0)
        self._state = self._learner.init(genomes)
        self._compile_s += turns.clock() - began

    def restore(self, checkpoint: Checkpoint) -> None:
        """Goes on from a checkpoint."""
        require(checkpoint.learner, "A published run cannot be resumed. Use start_from= instead.")
        require(
            checkpoint.generation <= self.config.generations,
            f"The run has done {checkpoint.generation} generations; generations= counts them too.",
        )
        for task in self._tasks.values():
            changed = components.changed_content(task.env, checkpoint.content_sha256)
            require(
                not changed,
                f"The {', '.join(changed)} has changed since the run was saved, so it would mix "
                "two tasks. Undo the change, or begin a new run with start_from=.",
            )
        began = turns.clock()
        placement = self._task_at(checkpoint.generation - 1).placement
        placement.keep(self.config.engine, checkpoint.summary)
        self._enter_stage(checkpoint.generation - 1)
        self._champions = checkpoint.scheduled_champions or checkpoint.champions
        self._final_champions = checkpoint.champions if checkpoint.scheduled_champions else None
        self._state = state.unflatten(self._learner.init(None), checkpoint.learner)
        self._record(checkpoint.metrics, checkpoint.elapsed_s)
        self._compile_s = checkpoint.summary["compile_s"] + turns.clock() - began

    def advance(self) -> None:
        """Runs one or more generations. After an error, `checkpoint` gives those before them."""
        start, learnt, champions = self.generation, self._state, self._champions
        if start > 0 and start in self._tasks:
            began = turns.clock()
            self._enter_stage(start)
            learnt, champions = self._learner.forget(learnt), None
            self._compile_s += turns.clock() - began

        began = turns.clock()
        end, validation = self.config.generations, self._selector.next_stop(start, champions)
        stop = int(min(end, validation, *(stage for stage in self._tasks if stage > start)))
        learnt, report = self._learner.advance(learnt, start, stop)
        require(
            report.best or self.config.validation,
            "This algorithm needs validation.episodes= to choose its champions.",
        )
        leaders, final = self._selector.select(champions, report, start), None
        if self.config.validation and start + len(leaders) == end < validation:
            final = self._selector.validate(leaders[-1], report.recommended)
        metrics = report.metrics | {"champion": np.array([leader.fitness for leader in leaders])}
        for name in leaders[-1].measures:
            metrics.setdefault(name, np.array([measure_of(leader, name) for leader in leaders]))
        spent_s = turns.clock() - began
        self._record(metrics, self.train_s + np.linspace(0, spent_s, len(leaders) + 1)[1:])
        self._state, self._champions, self._final_champions = learnt, leaders[-1], final

    def _task_at(self, generation: int) -> Task:
        return self._tasks[max(start for start in self._tasks if start <= generation)]

    def _enter_stage(self, generation: int) -> None:
        self.close()
        self._task = self._task_at(generation)
        given = self._algorithm, self._task, self.config
        self._learner = _learner_for(*given)(*given)
        self._stage.callback(self._learner.close)
        # Compiling has loaded LAPACK, whose threads would spin, and round by their number.
        self._stage.enter_context(threadpool_limits(1, "blas"))
        self._selector = ChampionSelector(self._task, self.config)
        self._stage.callback(self._selector.close)

    def _record(self, metrics: Metrics, elapsed_s: np.ndarray) -> None:
        rows = slice(self.generation, self.generation + len(elapsed_s))
        for name, values in metrics.items():
            if name not in self._metrics:
                if self.generation:  # the columns of metrics.csv are those of its first row
                    continue
                shape = (self.config.generations, self.config.runs)
                self._metrics[name] = np.zeros(shape, values.dtype)
            self._metrics[name][rows] = values
        for name in self._metrics.keys() - metrics.keys():
            if self._metrics[name].dtype.kind == "f":
                self._metrics[name][rows] = np.nan
        self._elapsed_s[rows] = elapsed_s
        self.generation, self.train_s = rows.stop, float(elapsed_s[-1])

    def history(self, start: int = 0) -> tuple[Metrics, np.ndarray]:
        """The metrics [generations, runs] and the elapsed time of generations from `start` on."""
        rows = slice(start, self.generation)
        return {name: x[rows] for name, x in self._metrics.items()}, self._elapsed_s[rows]

    def checkpoint(self) -> Checkpoint:
        """Everything that a resume, an evaluation or a report needs."""
        assert self._champions is not None
        metrics, elapsed_s = self.history()
        population = jax.tree.map(np.asarray, self._learner.population(self._state))
        begun = [content for start, content in self._content.items() if start < self.generation]
        return Checkpoint(
            generation=self.generation,
            champions=self._final_champions or self._champions,
            metrics=metrics,
            elapsed_s=elapsed_s,
            population=population.genomes,
            population_fitness=population.fitness,
            population_measures=population.measures,
            learner=state.flatten(self._state),
            hall_of_fame=self._state.hall_of_fame._asdict() if self.config.coevolution else {},
            summary=self._summary(int(metrics["ticks"].sum())),
            scheduled_champions=self._champions if self._final_champions else None,
            content_sha256={name: digest for content in begun for name, digest in content.items()},
        )

    def _summary(self, ticks: int) -> dict[str, Any]:
        return {
            "engine": self._learner.engine,
            "device": self._task.placement.device_kind(self._learner.engine),
            "devices": jax.device_count(),
            "generations": self.generation,
            "train_s": round(self.train_s, 3),
            "compile_s": round(self._compile_s, 3),
            "ticks": ticks,
            "retests": Retests.of(self._algorithm).times,
            "fitness_weights": dict(self._task_at(self.generation - 1).weights),
        }

    def close(self) -> None:
        """Ends the processes of the current stage."""
        self._stage.close()
