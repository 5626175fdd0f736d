"""Lap time against synaptic operations in real TORCS, for spiking and sigmoid drivers."""

import contextlib
import dataclasses
import math
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import jaxevo
from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.ranges import require_within

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure

    from jaxevo.runs.run import Run


@dataclasses.dataclass
class Options:
    """Races the champion of each run, or members of its Pareto front if it has one.

    Attributes:
        runs: Run folders or pretrained:NAME; by default the shipped ones for g-track-1.
        members: At most so many of a front race: those that lap in the twin, evenly spaced (8).
        out: The folder for the JSON and the plot (results).
    """

    runs: tuple[str, ...] = tuple(
        f"pretrained:{name}"
        for name in ("snn_energy", "sigmoid_energy", "snn_thrifty", "snn_best_track2")
    )
    members: int = 8
    out: str = common.OUT


def _race(run: "Run", genomes: "np.ndarray", simulator: str) -> dict[str, "np.ndarray"]:
    import numpy as np

    from jaxevo.evaluation.evaluator import Evaluator

    task = dataclasses.replace(run.task_with(simulator, None), episodes=1)
    slots = np.zeros(len(genomes), int)
    with contextlib.closing(Evaluator(task, len(genomes), 1)) as evaluate:
        return evaluate(genomes, slots[:1], slots).measures


def _genomes(run: "Run", members: int) -> "np.ndarray":
    import numpy as np

    if run.front is None:
        return run.checkpoint.champions.genome[[run.best_run]]
    front = run.checkpoint.population[run.front.run, run.front.individual]
    twin = _race(run, front, "twin")
    lapping = [i for i in np.argsort(twin["synops"]) if twin["laps"][i]]
    places = np.linspace(0, len(lapping) - 1, min(members, len(lapping))).round().astype(int)
    return front[[lapping[place] for place in places]]


def _rows(run: "Run", members: int) -> list[Row]:
    if not len(genomes := _genomes(run, members)):
        return []
    real, rows, fastest_s = _race(run, genomes, "real"), [], math.inf
    for i in real["synops"].argsort():
        row = {name: float(real[name][i]) for name in ("synops", "best_lap_s", "finished")}
        rows.append({"run": run.config.name, **row, "on_front": row["best_lap_s"] < fastest_s})
        fastest_s = min(fastest_s, row["best_lap_s"])
    return rows


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    from matplotlib.ticker import ScalarFormatter

    from jaxevo.plots.style import as_text

    ax = figure.add_subplot(xlabel="synaptic operations a tick", xscale="log")
    for name, rows in table[table.on_front].groupby("run", sort=False):
        ax.step(rows.synops, rows.best_lap_s, "o-", where="post", label=as_text(str(name)))
    ax.set(ylabel="best lap in real TORCS (s)", xticks=[5, 10, 20, 50, 100, 200, 400])
    ax.xaxis.set_major_formatter(ScalarFormatter())
    ax.legend()


@cli.command()
def main(words: Sequence[str]) -> None:
    """Races, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.energy [key=value ...]")
    require_within("members", options.members, 1, 1000)
    common.check_out(options.out)
    cli.configure_jax()
    runs = [jaxevo.load(name) for name in options.runs]
    rows = [row for run in runs for row in _rows(run, options.members)]
    common.finish(options.out, "energy", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
