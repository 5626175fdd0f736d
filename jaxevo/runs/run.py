"""A saved run: its config, metrics and champions."""

__lazy_modules__ = ["gymnasium", "jaxevo.evaluation.recording.video", "pandas"]

import contextlib
import copy
import dataclasses
import functools
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import gymnasium
import numpy as np
import pandas as pd

from jaxevo._internal.errors import InputError, require
from jaxevo._internal.files import local_path
from jaxevo._internal.ranges import MAX_SEED, require_among, require_within
from jaxevo.config import components
from jaxevo.config.parsing import typed
from jaxevo.config.schema import ENGINES, MAX_EPISODES, SIMULATORS, Config
from jaxevo.controllers.base import Controller
from jaxevo.envs.base import Environment
from jaxevo.envs.game import players_of
from jaxevo.evaluation.agent import Agent
from jaxevo.evaluation.evaluator import Evaluator
from jaxevo.evaluation.matches import round_robin
from jaxevo.evaluation.recording.video import film
from jaxevo.evaluation.retests import Retests
from jaxevo.evaluation.task import Task
from jaxevo.runs import checkpoint, folder, results

log = logging.getLogger("jaxevo")


def _table(columns: Mapping[str, np.ndarray]) -> "pd.DataFrame":
    # Through text, so that a float32 reads as it does in the CSV files.
    wide = {
        n: x.astype(str).astype(float) if x.dtype.kind == "f" else x for n, x in columns.items()
    }
    return pd.DataFrame(wide)


class Run:
    """The result of an experiment, as of its newest checkpoint. `load` and `evolve` return one.

    It holds `config.runs` independent repeats of the search. Each has a champion: its best genome.

    Attributes:
        folder: Where it is saved.
        config: The experiment, with every key resolved.
        checkpoint: The saved arrays.

    Example:
        >>> run = load("pretrained:snn_track2")
        >>> run.config.env.track, run.config.runs
        ('g-track-1', 10)
        >>> run.metrics.columns[:4].tolist()
        ['run', 'generation', 'best', 'mean']
    """

    def __init__(self, path: Path, trust: bool, given: Mapping[str, Any]) -> None:
        self.folder, self._trust, self._given = path, trust, given
        self.config = typed(Config, folder.read_config(path))
        if (saved := checkpoint.newest(path)) is None:
            advice = "" if folder.has_history(path) else " yet. Continue it with resume="
            raise InputError(f"{path} has no whole checkpoint{advice}.")
        self.checkpoint = saved
        self._changed_content: set[str] = set()  # of which the user has been told

    def __repr__(self) -> str:
        return (
            f"<Run {self.config.name!r}: {self.config.runs} runs of {self.checkpoint.generation} "
            f"generations, best fitness {self.checkpoint.champions.fitness.max():,.1f}>"
        )

    @functools.cached_property
    def metrics(self) -> "pd.DataFrame":
        """One row for each run and generation, as in metrics.csv."""
        return _table(folder.metric_columns(self.checkpoint.metrics))

    @property
    def timing(self) -> "pd.DataFrame":
        """The seconds of training at the end of each generation, as in timing.csv."""
        return _table(results.timing(self.checkpoint))

    @property
    def front(self) -> "pd.DataFrame | None":
        """The Pareto front of a multi-objective search, as in front.csv; see `member`."""
        columns = results.front(self.checkpoint)
        return _table(columns) if columns else None

    @property
    def archive(self) -> "pd.DataFrame | None":
        """The elites of `map_elites`, a row for each filled cell, as in archive.csv.

        Its columns `run` and `individual` are the arguments of `member` and `with_champion`.
        """
        columns = results.archive(self.checkpoint)
        return _table(columns) if columns else None

    @property
    def summary(self) -> dict[str, Any]:
        """The cost of the run and its champions' scores, as in summary.json."""
        return results.summary(self.checkpoint)

    @functools.cached_property
    def task(self) -> Task:
        """The stage that the champions were chosen in."""
        env, controller = (
            self._given.get(kind) or components.build(kind, getattr(self.config, kind), self._trust)
            for kind in ("env", "controller")
        )
        task = Task.at(self.checkpoint.generation - 1, self.config, env, controller)
        task.placement.keep(task.engine, self.checkpoint.summary)
        return task

    @property
    def env(self) -> Environment:
        """The environment, with the keys of the last stage."""
        return self.task.env

    @property
    def controller(self) -> Controller:
        """The controller."""
        return self.task.policy.controller

    @property
    def best_run(self) -> int:
        """The number of the run with the best champion."""
        return int(self.checkpoint.champions.fitness.argmax())

    def champion(self, run: int | None = None) -> Agent:
        """The best individual, ready to act.

        Args:
            run: Which independent repeat, counted from 0; by default the best of them.
        """
        run = self.best_run if run is None else run
        require_within("run", run, 0, self.config.runs - 1)
        return Agent(self.task.policy, self.checkpoint.champions.genome[run])

    def member(self, run: int, individual: int) -> Agent:
        """One individual of a last population, such as a row of `front` or `archive`.

        Args:
            run: Which independent repeat, counted from 0.
            individual: Its place in that population, counted from 0.
        """
        population = self.checkpoint.population
        require_within("run", run, 0, self.config.runs - 1)
        require(population.shape[1], "This run was published without its population.")
        require_within("individual", individual, 0, population.shape[1] - 1)
        require(
            self.checkpoint.population_fitness[run, individual].max() > -np.inf
            or self.archive is None,
            f"Cell {individual} of run {run} is empty. The archive lists those that are not.",
        )
        return Agent(self.task.policy, population[run, individual])

    def with_champion(self, run: int, individual: int) -> "Run":
        """A view of one repeat, with a `member` as its champion: to evaluate, film or plot.

        Args:
            run: Which independent repeat, counted from 0.
            individual: Its place in that population, counted from 0.
        """
        self.member(run, individual)  # it refuses one that is not there
        view = copy.copy(self)
        vars(view).pop("metrics", None)
        view.config = dataclasses.replace(self.config, runs=1)
        view.checkpoint = results.with_champion(self.checkpoint, run, individual)
        return view

    def tournament(
        self, run: int | None = None, episodes: int = 8, seed: int = 0
    ) -> "pd.DataFrame":
        """Lets the hall of fame of a coevolution play itself, to show its progress.

        Args:
            run: Which independent repeat, counted from 0; by default the best of them.
            episodes: For each pairing.
            seed: Of the first episode.

        Returns:
            The mean fitness of each row's generation, when all its opponents are the column's.
        """
        hall, run = self.checkpoint.hall_of_fame, self.best_run if run is None else run
        require(hall, "A tournament needs a run with coevolution.")
        require(players_of(self.env) > 1, "This run's last stage has no opponents.")
        require_within("run", run, 0, self.config.runs - 1)
        require_within("episodes", episodes, 1, MAX_EPISODES)
        require_within("seed", seed, 0, MAX_SEED - episodes)
        taken, task = hall["generations"] > 0, dataclasses.replace(self.task, episodes=episodes)
        fitness = round_robin(task, hall["genomes"][run, taken], seed)
        names = pd.Index(hall["generations"][taken], name="generation")
        return pd.DataFrame(fitness, names, names.rename("against"))

    def make_env(self, render_mode: str | None = None, **keys: Any) -> "gymnasium.Env":
        """The real simulator, with the observations and actions that the champions expect.

        Args:
            render_mode: As in gymnasium; "human" opens a window.
            **keys: The environment's keys to change, such as `track="g-track-1"`.
        """
        return self.task_with("real", keys).env.make_real(render_mode)

    def task_with(self, simulator: str | None, env: Mapping[str, Any] | None) -> Task:
        """The champions' task in another simulator, or with env keys changed."""
        require_among("simulator", simulator, SIMULATORS)
        changed = components.change("env", components.reread(self.env), env or {})
        for name in components.changed_content(changed, self.checkpoint.content_sha256):
            if name not in self._changed_content:
                log.warning("The %s has changed since this run trained on it.", name)
                self._changed_content.add(name)
        simulator = simulator or self.task.simulator
        task = dataclasses.replace(self.task, env=changed, simulator=simulator)
        if players_of(changed) == 1 < players_of(self.env):  # alone, it has no place to be weighed
            kept = task.weights.keys() & task.trace().measures.keys()
            task = dataclasses.replace(task, weights={n: task.weights[n] for n in sorted(kept)})
        return task

    def evaluate(
        self,
        simulator: str | None = None,
        episodes: int | None = None,
        seed: int | Literal["winning"] | None = None,
        env: Mapping[str, Any] | None = None,
        engine: str | None = None,
        video: str | os.PathLike[str] | None = None,
    ) -> dict[str, Any]:
        """Scores each run's champion.

        Args:
            simulator: "twin" or "real"; by default the one that it trained in.
            episodes: By default as many as chose the champions, or one for each `env` track.
                For a twin's champions in the real simulator, up to
                `Environment.max_real_episodes`.
            seed: Of the first episode; the others count on from it. By default 0, which neither
                training nor validation meets. "winning" gives each champion the seed that it
                was chosen on, and so its recorded fitness, luck included.
            env: Keys to change, such as `{"track": "g-track-1"}`.
            engine: For the twin; by default the one that it trained on.
            video: A .gif or .mp4 file for the first episode of the best champion.

        Returns:
            What `evaluate json=` writes: the "simulator", and "results" with one entry a run.
            If a track file has changed since the training, "changed" lists it.
        """
        task, champions = self.task_with(simulator, env), self.checkpoint.champions
        validation = self.config.validation
        if episodes is None:
            chosen_on = Retests(self.summary["retests"]).with_first(task.episodes)
            episodes = validation.episodes if validation else chosen_on
            if env and "track" in env:
                episodes = task.env.episodes
            elif (self.task.simulator, task.simulator) == ("twin", "real"):
                episodes = min(episodes, task.env.max_real_episodes)
        require_within("episodes", episodes, 1, MAX_EPISODES)
        require_among("engine", engine, ENGINES)
        require(
            seed == "winning" or not isinstance(seed, str),
            f"seed must be a whole number or winning, got {seed!r}.",
        )
        if isinstance(seed, str):
            seeds, slots = champions.seed, np.arange(self.config.runs)
        else:
            require_within("seed", seed or 0, 0, MAX_SEED - episodes)
            seeds, slots = np.array([seed or 0]), np.zeros(self.config.runs, int)
        require(
            champions.genome.shape[1] == task.policy.genes,
            "The saved genomes do not fit this controller. Was config.yaml edited?",
        )
        if video is not None:
            first = int(seeds[slots[self.best_run]])
            film(task, champions.genome[self.best_run], first, local_path("video", video))
        task = dataclasses.replace(task, episodes=episodes, engine=engine or task.engine)
        with contextlib.closing(Evaluator(task, len(slots), len(seeds))) as evaluator:
            scores = evaluator(champions.genome, seeds, slots)
        with np.errstate(invalid="ignore"):
            spread = scores.episodes.std(axis=1)
        columns = {"fitness": scores.fitness, **scores.measures, "mean": scores.fitness}
        columns |= {"std": spread, "seed": seeds[slots], "scores": scores.episodes}
        rows = [{"run": i} | {n: x[i] for n, x in columns.items()} for i in range(len(slots))]
        found = {"simulator": task.simulator, "results": rows}
        if changed := components.changed_content(task.env, self.checkpoint.content_sha256):
            found["changed"] = changed
        return folder.json_ready(found)


def load(
    run: str | os.PathLike[str],
    *,
    trust: bool = False,
    env: Environment | None = None,
    controller: Controller | None = None,
) -> Run:
    """Opens a run folder or `pretrained:NAME`, on any device.

    Args:
        run: The folder, or the name of a shipped champion.
        trust: Allows importing the classes that the run names, if they are not jaxevo's own.
            The config and the metrics never need it.
        env: The run's environment, given instead of imported. It must have the saved keys.
        controller: The same for the run's controller.

    Returns:
        The run, as of its newest whole checkpoint.

    Example:
        >>> load("pretrained:snn_track2")
        <Run 'snn_track2': 10 runs of 1000 generations, best fitness ...>
    """
    given = {"env": env, "controller": controller}
    loaded = Run(folder.locate(run), trust, given)
    for kind, component in given.items():
        if component is not None:
            differences = components.differences(kind, component, getattr(loaded.config, kind))
            advice = " To try other keys, use evaluate(env={...})." if kind == "env" else ""
            require(
                not differences,
                f"This is not the {kind} that the run trained: {'; '.join(differences)}.{advice}",
            )
    return loaded
