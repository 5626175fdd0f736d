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
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import pandas as pd
from threadpoolctl import threadpool_limits

from jaxevo._internal.errors import InputError, require
from jaxevo._internal.files import write_atomic
from jaxevo._internal.ranges import require_within
from jaxevo.config.parsing import Keys
from jaxevo.config.schema import Config
from jaxevo.engines import cluster
from jaxevo.runs import folder
from jaxevo.runs.run import Run
from jaxevo.studies import manifest, tables
from jaxevo.studies.grid import Setting, settings
from jaxevo.training import launch, loop
from jaxevo.training.plan import Plan
from jaxevo.training.progress import Callback

MAX_PARALLEL = 64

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
        for run, champion in enumerate(
            json.loads((plan.out / "summary.json").read_bytes())["runs"]
        ):
            fitness, _ = champion.pop("fitness"), champion.pop("seed")
            row = swept | {"run": run, "fitness": -math.inf if fitness is None else fitness}
            for name, value in sorted(champion.items()):
                row[f"measure.{name}" if name in swept else name] = (
                    math.nan if value is None else value
                )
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
        parallel: How many settings train at a time, in threads that share the devices.
        callbacks: As in `evolve`, for every setting.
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
    require_within("parallel", parallel, 1, MAX_PARALLEL)
    require(parallel == 1 or jax.process_count() == 1, "parallel= needs a single process.")
    points = settings({} if grid is None else grid)
    out = launch.out_folder(out, "sweep")
    folders = {setting.label: out / setting.folder for setting in points}
    require(len(folders) == len(points), "Two settings of this grid have the same label.")
    manifest.require_usable(out, folders)
    plans = [(each, _plan(each, folders[each.label], experiment, keys)) for each in points]
    finished = cluster.exchange([plan.is_finished() for _, plan in plans])[0]

    swept, recording, is_shown = (
        Sweep(out, plans),
        threading.Lock(),
        not quiet and cluster.is_leader(),
    )

    def say(index: int, news: str) -> None:
        if is_shown:
            label = plans[index][0].label
            print(tables.one_line(f"[{index + 1}/{len(plans)}] {label}: {news}"), flush=True)

    def train(index: int, *more_callbacks: Callback) -> None:
        setting, plan = plans[index]
        say(index, "training")
        try:
            watchers = [*callbacks, *more_callbacks]
            plan.train(callbacks=watchers, tensorboard=tensorboard, quiet=quiet or parallel > 1)
        except Exception as error:
            if jax.process_count() > 1:  # the others may be waiting for this one
                raise
            swept.failed[setting.label] = cause = f"{type(error).__name__}: {error}"
            is_surprise = not isinstance(error, InputError | OSError)
            log.warning("%s failed. %s", setting.label, cause, exc_info=is_surprise)
            return
        with recording:
            fitness = swept._add(setting, plan)
            swept._save()
            say(index, f"mean fitness {sum(fitness) / len(fitness):,.1f}")

    with contextlib.ExitStack() as stack:
        if cluster.is_leader():
            out.mkdir(parents=True, exist_ok=True)
            stack.enter_context(folder.locked(out))
            manifest.write(out, folders)
        stack.enter_context(_saying_how_to_go_on(out))
        for index in (index for index, is_done in enumerate(finished) if is_done):
            swept._add(*plans[index])
            say(index, "trained earlier")
        swept._save()
        missing = [index for index, is_done in enumerate(finished) if not is_done]
        if parallel > 1:
            _in_threads(train, missing, parallel)
        else:
            for index in missing:
                train(index)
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


def _in_threads(train: Callable[..., None], indices: Sequence[int], threads: int) -> None:
    """Signals reach only this thread, so the others look for them after each generation."""
    import scipy.linalg  # noqa: F401 (JAX's LAPACK must be loaded for the limit to hold for it)

    def stop_if_told(_update: object = None) -> None:
        if signals:
            raise loop.Stopped(signals[0], "")

    def work(index: int) -> None:
        stop_if_told()
        train(index, stop_if_told)

    # Each training sets this limit too, but the first to end would lift it for the rest.
    with (
        threadpool_limits(1, "blas"),
        loop.deferred_signals() as signals,
        ThreadPoolExecutor(threads) as pool,
    ):
        try:
            list(pool.map(work, indices))
        finally:
            signals.append(signal.SIGINT)
