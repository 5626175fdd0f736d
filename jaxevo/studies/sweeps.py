"""Trains every setting of a grid into a run folder of its own, and tabulates the champions."""

import contextlib
import functools
import json
import logging
import math
import os
import shlex
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import pandas as pd

from jaxevo._internal.errors import InputError, require
from jaxevo._internal.files import write_atomic
from jaxevo._internal.ranges import require_within
from jaxevo.config.parsing import Keys
from jaxevo.config.schema import Config
from jaxevo.engines import cluster
from jaxevo.runs import folder
from jaxevo.runs.run import Run
from jaxevo.studies import cohorts, manifest, tables
from jaxevo.studies.grid import Setting, settings
from jaxevo.studies.progress import SweepProgress
from jaxevo.training import launch, loop
from jaxevo.training.plan import Plan
from jaxevo.training.progress import Callback, tensorboard_writer

MAX_TOGETHER = MAX_PARALLEL = 64

log = logging.getLogger("jaxevo")


class Sweep:
    """The result of `sweep`, which `compare` takes as it is.

    Attributes:
        folder: Holds a run folder for each setting, and `results.csv`.
        failed: What went wrong, by the label of each setting that failed.

    Example:
        >>> grid = {"algorithm.sigma": [0.3, 1]}
        >>> swept = sweep("snn_track2", grid, generations=1, out="sigmas", quiet=True)
        >>> swept.results.groupby("algorithm.sigma").run.count().to_dict()
        {0.3: 10, 1.0: 10}
        >>> list(swept.runs)
        ['algorithm.sigma=0.3', 'algorithm.sigma=1']
    """

    def __init__(self, out: Path, plans: Sequence[tuple[Setting, Plan]]) -> None:
        self.folder, self._plans = out, plans
        self.failed: dict[str, str] = {}
        self._rows: dict[str, list[Keys]] = {}  # of the finished settings, by label

    def __repr__(self) -> str:
        return f"<Sweep in {self.folder}: {len(self._rows)} of {len(self._plans)} settings trained>"

    @property
    def results(self) -> pd.DataFrame:
        """As in `results.csv`: the swept keys, `run`, and its champion's fitness and measures."""
        rows, columns = self._table()
        return pd.DataFrame(rows, columns=columns)

    @functools.cached_property
    def runs(self) -> dict[str, Run]:
        """The run of each finished setting, by a label such as `algorithm.sigma=0.3 seed=1`."""
        finished = ((s.label, plan) for s, plan in self._plans if s.label in self._rows)
        return {label: Run(plan.out, True, plan.parts) for label, plan in finished}

    def _add(self, setting: Setting, plan: Plan) -> list[float]:
        """Takes the champions of a finished setting into the table, and gives their fitness."""
        swept = {"fitness.*" if key == "fitness" else key: x for key, x in setting.cells.items()}
        rows = self._rows[setting.label] = []
        summary = json.loads((plan.out / "summary.json").read_bytes())
        for run, champion in enumerate(summary["runs"]):
            fitness, _ = champion.pop("fitness"), champion.pop("seed")
            row = swept | {"run": run, "fitness": -math.inf if fitness is None else fitness}
            for name, value in sorted(champion.items()):
                column = f"measure.{name}" if name in swept else name
                row[column] = math.nan if value is None else value
            rows.append(row)
        return [row["fitness"] for row in rows]

    def _table(self) -> tuple[list[Keys], list[str]]:
        rows = [row for setting, _ in self._plans for row in self._rows.get(setting.label, ())]
        columns = dict.fromkeys(name for row in rows for name in row)
        return rows, list(columns or [*self._plans[0][0].cells, "run", "fitness"])

    def _save(self) -> None:
        if cluster.is_leader():
            text = tables.csv(*self._table())
            write_atomic(self.folder / "results.csv", text.encode(errors="backslashreplace"))


def sweep(
    experiment: str | os.PathLike[str] | Config | None = None,
    grid: Mapping[str, Iterable[Any]] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    together: int = 8,
    parallel: int = 1,
    callbacks: Sequence[Callback] = (),
    tensorboard: bool = False,
    quiet: bool = False,
    **keys: Any,
) -> Sweep:
    """Trains an experiment with every combination of some values, each as `evolve` would alone.

    All settings are checked before the first trains. One that fails later does not end the
    sweep. The same call again trains only what is missing, and so resumes after a kill.

    Args:
        experiment: As in `evolve`.
        grid: The values of each swept key, such as `{"algorithm.sigma": [0.3, 1]}`. Any key of
            `evolve` can be swept, and so can "experiment".
        out: A new or empty folder, or that of a sweep to continue or extend. By default a new
            one under runs/.
        together: The most settings in a cohort: those that differ only in numbers, and train
            side by side with one kernel and, where they can, in one batch.
        parallel: How many cohorts train at a time, in threads that share the devices.
        callbacks: As in `evolve`, for every setting. Those of a cohort call them by turns.
        tensorboard: As in `evolve`.
        quiet: Shows no progress.
        **keys: Keys that all settings share, as in `evolve`.

    Returns:
        The table of results, the runs, and the settings that failed.

    Example:
        >>> grid = {"algorithm.sigma": [0.3, 1]}
        >>> sweep("snn_track2", grid, generations=1, out="sigmas", quiet=True)
        <Sweep in sigmas: 2 of 2 settings trained>
    """
    require_within("together", together, 1, MAX_TOGETHER)
    require_within("parallel", parallel, 1, MAX_PARALLEL)
    require(parallel == 1 or jax.process_count() == 1, "parallel= needs a single process.")
    if tensorboard:
        tensorboard_writer()
    points = settings({} if grid is None else grid)
    out = launch.out_folder(out, "sweep")
    folders = {setting.label: out / setting.folder for setting in points}
    require(len(folders) == len(points), "Two settings of this grid have the same label.")
    manifest.require_usable(out, folders)
    plans = [(each, _plan(each, folders[each.label], experiment, keys)) for each in points]
    finished = cluster.exchange([plan.is_finished() for _, plan in plans])[0]

    swept, recording = Sweep(out, plans), threading.Lock()
    generations = [plan.config.generations for _, plan in plans]
    progress = SweepProgress(list(folders), generations, quiet or not cluster.is_leader())

    def train(index: int) -> None:
        setting, plan = plans[index]
        progress.say(index, "training")
        try:
            watchers = [*callbacks, functools.partial(progress.count, index)]
            plan.train(callbacks=watchers, tensorboard=tensorboard, quiet=True)
        except Exception as error:
            if jax.process_count() > 1:  # the others may be waiting for this one
                raise
            swept.failed[setting.label] = cause = f"{type(error).__name__}: {error}"
            is_surprise = not isinstance(error, InputError | OSError)
            log.warning("%s failed. %s", setting.label, cause, exc_info=is_surprise)
            progress.end(index, "failed")
            return
        with recording:
            fitness = swept._add(setting, plan)
            swept._save()
            progress.end(index, f"mean fitness {sum(fitness) / len(fitness):,.1f}")

    with contextlib.ExitStack() as stack:
        if cluster.is_leader():
            out.mkdir(parents=True, exist_ok=True)
            stack.enter_context(folder.locked(out))
            manifest.write(out, folders)
        stack.enter_context(_saying_how_to_go_on(out))
        stack.enter_context(progress.bar)
        for index in (index for index, is_done in enumerate(finished) if is_done):
            swept._add(*plans[index])
            progress.end(index, "trained earlier")
        swept._save()
        missing = {index: plan for index, (_, plan) in enumerate(plans) if not finished[index]}
        cohorts.run(train, cohorts.form(missing, together), parallel)
    return swept


def _plan(setting: Setting, out: Path, experiment: Any, fixed: Keys) -> Plan:
    try:
        changes = setting.changes(fixed)
        base = launch.keys_of(changes.pop("experiment", experiment))
        plan = Plan(out, *launch.resolve(base, changes, trust=True))
        plan.check()
    except InputError as error:
        raise InputError(f"With {setting.label}: {error}" if setting.cells else error) from None
    return plan


@contextlib.contextmanager
def _saying_how_to_go_on(out: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as error:
        advice = f"Stopped. To go on, repeat the sweep with out={shlex.quote(str(out))}"
        raise loop.Stopped(getattr(error, "signal_number", signal.SIGINT), advice) from None
