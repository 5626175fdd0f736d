"""Yee and Teo's 60 runs, with every champion driven in real TORCS, beside their Tables 1 and 2."""

import dataclasses
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli, papers

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from jaxevo.runs.run import Run

_PREFIXES = {"spiking": "snn", "sigmoid": "sigmoid"}
_ROBOTS = ("berniw:3", "bt:2", "inferno:3", "olethros:2")  # in our car


@dataclasses.dataclass
class Options:
    """Trains the paper's six experiments in the twin, and races all their champions in TORCS.

    Attributes:
        seed: Of the trainings (0).
        pretrained: Takes the shipped champions, and trains nothing (false).
        torcs: With false, only trains (true).
        out: The folder for the runs, the JSON and the plot (results). Runs in it are continued.
    """

    seed: int = 0
    pretrained: bool = False
    torcs: bool = True
    out: str = common.OUT


def train(options: Options, experiments: int = 6, **keys: Any) -> dict[tuple[str, str], "Run"]:
    """The run of each track and controller. One leaves most of a GPU idle, so there all overlap."""
    from jaxevo._internal.devices import on_cpu
    from jaxevo.runs.run import load

    given_up = threading.Event()  # signals reach only the main thread

    def stop_if_given_up(_update: object) -> None:
        if given_up.is_set():
            raise KeyboardInterrupt

    def run(name: str) -> "Run":
        if options.pretrained:
            return load(f"pretrained:{name}")
        folder = Path(options.out, f"paper_seed{options.seed}", name)
        return common.trained(name, folder, [stop_if_given_up], seed=options.seed, **keys)

    names = {
        (track, controller): f"{prefix}_track{number}"
        for number, track in papers.TRACKS.items()
        for controller, prefix in _PREFIXES.items()
    }
    names = dict(list(names.items())[:experiments])
    with ThreadPoolExecutor(len(names)) as threads:
        try:
            runs = (map if on_cpu() else threads.map)(run, names.values())
            return dict(zip(names, runs, strict=True))
        finally:
            given_up.set()


def _laps_row(track: str, driver: str, laps_s: Sequence[float | None]) -> Row:
    import numpy as np

    done_s = np.array([lap_s for lap_s in laps_s if lap_s])
    return {
        "track": track,
        "driver": driver,
        "with_a_lap": f"{len(done_s)}/{len(laps_s)}",
        "mean_s": done_s.mean() if len(done_s) else None,
        "std_s": done_s.std(ddof=1) if len(done_s) > 1 else None,
        "best_s": min(done_s, default=None),
        "laps_s": list(laps_s),
    }


def _champions_row(track: str, controller: str, run: "Run") -> Row:
    real = run.evaluate("real")["results"]
    row = _laps_row(track, controller, [result["best_lap_s"] for result in real])
    published_s = papers.BEST_LAPS_S[controller][track]
    return row | {
        "of_paper": row["mean_s"] and row["mean_s"] * len(published_s) / sum(published_s),
        "finished": f"{sum(result['finished'] == 1 for result in real)}/{len(real)}",
        "twin_gap_%": common.median_gap_percent(run.summary["runs"], real),
        "twin_fitness": run.checkpoint.champions.fitness.mean(),
        "fitness": sum(result["fitness"] or 0 for result in real) / len(real),
    }


def _p_value(one: Row, other: Row) -> float:
    """Mann and Whitney's two-sided test. A champion without a lap ranks last."""
    from scipy.stats import mannwhitneyu

    laps_s = ([lap_s or float("inf") for lap_s in row["laps_s"]] for row in (one, other))
    return mannwhitneyu(*laps_s).pvalue


def _track_rows(track: str, runs: dict[str, "Run"]) -> list[Row]:
    from jaxevo.torcs.races import time_trial

    ours = [_champions_row(track, *each) for each in runs.items()]
    theirs = [_laps_row(track, f"paper, {c}", papers.BEST_LAPS_S[c][track]) for c in runs]
    for spiking, sigmoid in ours, theirs:
        spiking["p_vs_sigmoid"] = _p_value(spiking, sigmoid)
    others = [_laps_row(track, d, [time_trial(d, track).best_lap_s]) for d in ("sample", *_ROBOTS)]
    return [ours[0], theirs[0], ours[1], theirs[1], *others]


def _show_each_run(rows: list[Row]) -> None:
    for table, controller in enumerate(_PREFIXES, start=1):
        print(f"\nBest laps of the {controller} champions in TORCS, and the paper's Table {table}")
        columns = {
            "paper" * row["driver"].startswith("paper") + f" {row['track']}": row["laps_s"]
            for row in rows
            if row["driver"].endswith(controller)
        }
        laps = enumerate(zip(*columns.values(), strict=True))
        common.show([{"run": run} | dict(zip(columns, each, strict=True)) for run, each in laps])
    print()


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    from jaxevo import plots
    from jaxevo.plots.style import COLOURS

    axes = figure.subplots(1, len(papers.TRACKS), sharey=True)
    for ax, (track, rows) in zip(axes, table.groupby("track"), strict=True):
        laps_s = {row.driver: [x or float("nan") for x in row.laps_s] for row in rows.itertuples()}
        plots.plot_lap_times(ax, laps_s, dict(zip(_PREFIXES, COLOURS, strict=False)))
        ax.set_title(track)


@cli.command()
def main(words: Sequence[str]) -> None:
    """Trains, races, prints and saves."""
    began = time.perf_counter()
    options = cli.parse(Options, words, "python -m benchmarks.paper [key=value ...]")
    common.check_out(options.out)
    from jaxevo.envs.circuit.formats import install

    if options.torcs:
        install.require_binary()
    cli.configure_jax()
    runs = train(options)
    print(f"The runs were ready after {time.perf_counter() - began:.1f} s.")
    if options.torcs:
        rows = []
        for track in papers.TRACKS.values():
            rows += _track_rows(track, {kind: runs[track, kind] for kind in _PREFIXES})
        _show_each_run(rows)
        common.finish(options.out, "paper", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
