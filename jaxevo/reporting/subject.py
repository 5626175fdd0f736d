"""One run in a report, with all that is measured for it."""

import contextlib
import itertools
import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxevo._internal.errors import InputError, SimulatorError
from jaxevo.envs.scene import Labels
from jaxevo.evaluation.recording.drive import Drive
from jaxevo.evaluation.task import Task
from jaxevo.plots.episodes import record_drive
from jaxevo.plots.style import COLOURS
from jaxevo.runs.run import Run

log = logging.getLogger("jaxevo")


class Subject:
    """A run, and drives of its champions.

    Attributes:
        task: None if the run names classes that may not be imported.
        labels: What its environment calls its tracks and its real simulator.
        benchmark: Its task's key in `papers`, if its fitness is the environment's own.
        drives: The best champion's episode, by simulator.
        results: By simulator and then by run, the fitness and measures of champions that drove.
        notes: Why anything is missing.
    """

    def __init__(self, run: Run, label: str, colour: str, real: str) -> None:
        self.run, self.label, self.colour = run, label, colour
        self.trained_in = "real" if run.summary["engine"] == "real" else "twin"
        self.results: dict[str, dict[int, dict[str, Any]]] = {
            self.trained_in: dict(enumerate(run.summary["runs"]))
        }
        self.task: Task | None = None
        self.labels, self.benchmark = Labels(), ""
        self.drives: dict[str, Drive] = {}
        self.notes: list[str] = []
        with self.noting("The champion was not replayed."):
            self.task, self.labels = run.task, run.task.env.report_labels()
            if run.task.weights == run.task.env.fitness_weights:
                self.benchmark = self.labels.benchmark
            if "twin" in run.env.simulators:
                self._drive("twin")
        if not self.task or "real" not in run.env.simulators or real == "none":
            return
        with self.noting("Nothing was driven in the real simulator."):
            if real == "all" and self.trained_in != "real":
                self.results["real"] = dict(enumerate(run.evaluate("real")["results"]))
            self._drive("real")

    def _drive(self, simulator: str) -> None:
        drive = self.drives[simulator] = record_drive(self.run, simulator)
        if self.track:  # elsewhere one episode says too little to stand in a table
            self.results.setdefault(simulator, {self.run.best_run: drive.measures})

    @contextlib.contextmanager
    def noting(self, consequence: str) -> Iterator[None]:
        """Turns the lack of something, such as a simulator, into one of the `notes`."""
        try:
            yield
        except (InputError, SimulatorError) as cause:
            self.notes.append(f"{consequence} {cause}")
            log.warning("%s: %s", self.label, self.notes[-1])

    @property
    def track(self) -> str | None:
        """The circuit, if all races are on one."""
        return self.labels.tracks[0] if len(self.labels.tracks) == 1 else None

    @property
    def arena(self) -> str:
        """Where it trained, in a few words."""
        names, env = [Path(track).name for track in self.labels.tracks], self.run.config.env
        if len(names) > 3:
            return f"{names[0]} and {len(names) - 1} more tracks"
        return ", ".join(names) or str(env.get("id") or env["name"])

    def where(self, simulator: str) -> str:
        """What to call a simulator."""
        return self.labels.real_simulator if simulator == "real" else "twin"


def subjects(runs: Sequence[Run] | Mapping[str, Run], real: str) -> list[Subject]:
    """Drives the runs' champions."""
    named = runs.items() if isinstance(runs, Mapping) else zip(_labels(runs), runs, strict=True)
    colours = itertools.cycle(COLOURS)
    return [Subject(run, label, next(colours), real) for label, run in named]


def _labels(runs: Sequence[Run]) -> list[str]:
    """Runs of the same name are told apart by their folders."""
    labels = [run.config.name for run in runs]
    for others in [run.folder.resolve().name for run in runs], map(str, range(1, len(runs) + 1)):
        uses = Counter(labels)
        pairs = zip(labels, others, strict=True)
        labels = [label if uses[label] == 1 else f"{label} ({other})" for label, other in pairs]
    return labels
