"""Whole trainings, start-up included: this checkout against an earlier commit, in one run."""

import dataclasses
import io
import itertools
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.errors import require
from jaxevo._internal.ranges import require_among, require_within
from jaxevo.config.experiments import experiments

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_HEADLINES = ("snn_track3", "carracing_best")
_CACHES = ("empty", "warm")


@dataclasses.dataclass
class Options:
    """Times `python -m jaxevo.train experiment=...` here and at an earlier commit, in turns.

    Each side starts with an empty cache, and then runs the command again on what it has compiled.

    Attributes:
        against: The earlier commit (1252261, which is version 0.1.0).
        experiment: By default snn_track3 and carracing_best.
        generations: If set, trainings end after so many.
        cache: empty or warm; by default both.
        repeats: The sides take so many turns, and the median of the turns' ratios counts (1).
        out: The folder for the JSON and the plot (results).
    """

    against: str = "1252261"
    experiment: str | None = None
    generations: int | None = None
    cache: str | None = None
    repeats: int = 1
    out: str = common.OUT


def _check_out(commit: str, folder: Path) -> None:
    command = "git", "archive", "--end-of-options", commit
    archive = subprocess.run(command, cwd=common.ROOT, capture_output=True, check=False)
    complaint = archive.stderr.decode(errors="replace").strip()
    require(not archive.returncode, f"against= needs a commit of this clone. git says: {complaint}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")


def _train(checkout: Path, words: list[str], cache: Path) -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        command = "-m", "jaxevo.train", *words, f"out={scratch}/run"
        done = common.run_python_in(checkout, *command, JAXEVO_CACHE=str(cache))
        summary = common.read_summary(Path(scratch, "run"))
    fitness = [run["fitness"] for run in summary["runs"]]
    return {
        "s": done.seconds,
        "cpu_s": done.cpu_s,
        "ticks": summary["ticks"],
        "best": max(fitness),
        "median": statistics.median(fitness),
    }


def _rows(experiment: str, earlier: Path, options: Options, caches: Path) -> Iterator[Row]:
    sides, named = {"then": earlier, "now": common.ROOT}, f"experiment={experiment}"
    words = [named, *([f"generations={options.generations}"] if options.generations else [])]
    if options.cache == "warm":
        for side, checkout in sides.items():
            _train(checkout, [named, "generations=1"], caches / side)
    for cache in [options.cache] if options.cache else _CACHES:
        turns: dict[str, list[Row]] = {side: [] for side in sides}
        for _, side in itertools.product(range(options.repeats), sides):
            if cache == "empty":
                shutil.rmtree(caches / side, ignore_errors=True)
            turns[side].append(_train(sides[side], words, caches / side))
        pairs = {
            f"{side}_{name}": statistics.median_low(turn[name] for turn in turns[side])
            for name, side in itertools.product(turns["now"][0], sides)
        }
        times = {f"{side}_turns_s": [turn["s"] for turn in turns[side]] for side in sides}
        ratio = common.median_ratio(*times.values())
        yield {"experiment": experiment, "cache": cache, "ratio": ratio} | pairs | times


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax = figure.add_subplot(xlabel="times as fast as the earlier commit, end to end")
    ax.bar_label(ax.barh(table.experiment + ", " + table.cache + " cache", table.ratio), fmt="%.2f")
    ax.invert_yaxis()


@cli.command()
def main(words: Sequence[str]) -> None:
    """Measures, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.release [key=value ...]")
    require_among("experiment", options.experiment, experiments())
    require_among("cache", options.cache, _CACHES)
    require_within("repeats", options.repeats, 1, 100)
    common.check_out(options.out)
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch:
        _check_out(options.against, earlier := Path(scratch, "earlier"))
        for experiment in [options.experiment] if options.experiment else _HEADLINES:
            rows += _rows(experiment, earlier, options, Path(scratch, "caches", experiment))
    common.finish(options.out, "release", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
