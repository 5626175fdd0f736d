"""A sweep beside its settings trained alone: the time, the kernels, the metrics, and kills."""

import dataclasses
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.errors import SimulatorError
from jaxevo._internal.ranges import require_within
from jaxevo.config.parsing import Keys
from jaxevo.studies.grid import parse_grid, settings

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_GRID = ("algorithm.sigma=0.3,1,3", "controller=spiking,sigmoid")
_LAST_KILL, _KILLED_WITHIN = 0.8, 0.02  # of the whole sweep's metrics, and then of its CPU time
# Prints the CPU time from the end of the first generation to that of the last.
_TRAIN = """
import json, sys, time, jaxevo.cli
with jaxevo.cli.command():
    jaxevo.cli.configure_jax()
    marks = []
    mark = lambda update: marks.append(time.process_time())
    jaxevo.evolve(**json.loads(sys.argv[1]), callbacks=[mark], quiet=True)
    print(marks[-1] - marks[0])
"""


@dataclasses.dataclass
class Options:
    """Sweeps 3 step sizes and 2 controllers of snn_track2, and trains the six settings alone.

    The sweep begins with an empty cache, and so does the first of the six. Its whole time is set
    against their training alone, by the clock and, for a busy machine, in CPU seconds.

    Attributes:
        generations: By default the experiment's own.
        runs: Of each setting (10).
        together, parallel: The sweep's (8, 1).
        alone: With false, leaves the six out (true).
        kills: How often to kill a second sweep, at random moments (10).
        seed: Of the trainings and the moments (0).
        out: The folder for the JSON and the plot (results).
    """

    generations: int | None = None
    runs: int = 10
    together: int = 8
    parallel: int = 1
    alone: bool = True
    kills: int = 10
    seed: int = 0
    out: str = common.OUT


def _files(out: Path, pattern: str) -> dict[Path, bytes]:
    return {file.relative_to(out): file.read_bytes() for file in out.glob(pattern)}


def _children_cpu_s() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _cost(
    what: str, commands: Sequence[Sequence[str]], out: Path, cache: Path
) -> tuple[Row, list[common.Finished]]:
    cpu_s = _children_cpu_s()
    ended = [common.run_python(*command, JAXEVO_CACHE=str(cache)) for command in commands]
    summaries = [common.read_summary(file.parent) for file in out.glob("*/summary.json")]
    return {
        "what": what,
        "seconds": sum(each.seconds for each in ended),
        "train_s": sum(summary["train_s"] for summary in summaries),
        "compile_s": sum(summary["compile_s"] for summary in summaries),
        "cpu_s": _children_cpu_s() - cpu_s,
        # Without the tiny one with which the compiler checks itself on a new machine.
        "kernels": len([*cache.glob("kernels/*")]) - len([*cache.glob("checked/*")]),
    }, ended


def _alone(shared: Keys, out: Path, cache: Path) -> Row:
    commands = [
        ["-c", _TRAIN, json.dumps(each.changes(shared) | {"out": str(out / each.folder)})]
        for each in settings(parse_grid(_GRID)[0])
    ]
    row, ended = _cost("six alone", commands, out, cache)
    return row | {"train_cpu_s": sum(each.reply() for each in ended)}


def _written(out: Path) -> int:
    """The bytes of metrics in a sweep's folder, by which its progress shows on any machine."""
    return sum(file.stat().st_size for file in out.glob("*/metrics.csv"))


def _kill(command: Sequence[str], out: Path, cache: Path, written: float, then_s: float) -> bool:
    """Sends SIGKILL some time after the sweep has written so much. Says whether it still ran."""
    with subprocess.Popen(
        [sys.executable, *command],
        cwd=common.ROOT,
        env=os.environ | {"JAXEVO_CACHE": str(cache)},
        stdout=subprocess.DEVNULL,
    ) as process:
        while process.poll() is None and _written(out) < written:
            time.sleep(0.05)
        time.sleep(then_s)
        process.kill()
    if process.returncode > 0:
        raise SimulatorError("The sweep failed after a kill.")
    return process.returncode < 0


def _measure(options: Options, work: Path) -> list[Row]:
    shared: Keys = {"experiment": "snn_track2", "runs": options.runs, "seed": options.seed}
    shared |= {"generations": options.generations} if options.generations else {}
    sweep = ["-m", "jaxevo.sweep", *(f"{key}={x}" for key, x in shared.items()), *_GRID]
    sweep += [f"together={options.together}", f"parallel={options.parallel}"]
    whole, cache = work / "whole", work / "cache"
    rows = [_cost("sweep", [[*sweep, f"out={whole}"]], whole, cache)[0]]
    seconds = rows[0]["seconds"]

    def same(out: Path, pattern: str = "*/metrics.csv") -> bool:
        return _files(out, pattern) == _files(whole, pattern)

    if options.alone:
        alone = _alone(shared, out := work / "alone", work / "other cache")
        rows[0]["of_their_train_s"] = seconds / alone["train_s"]
        rows[0]["of_their_train_cpu_s"] = rows[0]["cpu_s"] / alone["train_cpu_s"]
        rows.append(alone | {"same_metrics": same(out)})
    if options.kills:
        chance, out = random.Random(options.seed), work / "killed"
        marks = [chance.uniform(0, _LAST_KILL * _written(whole)) for _ in range(options.kills)]
        kills = sum(
            _kill(
                [*sweep, f"out={out}"],
                out,
                cache,
                x,
                chance.uniform(0, _KILLED_WITHIN * rows[0]["cpu_s"]),
            )
            for x in sorted(marks)
        )
        common.run_python(*sweep, f"out={out}", JAXEVO_CACHE=str(cache))
        checks = {"same_metrics": same(out), "same_results": same(out, "results.csv")}
        rows.append({"what": f"killed {kills} times"} | checks)
    return rows


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    timed = table.dropna(subset="seconds").set_index("what")[["seconds", "train_s", "compile_s"]]
    timed.plot.barh(ax=figure.add_subplot(), xlabel="seconds", ylabel="")


@cli.command()
def main(words: Sequence[str]) -> None:
    """Measures, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.sweep [key=value ...]")
    require_within("kills", options.kills, 0, 1000)
    common.check_out(options.out)
    with tempfile.TemporaryDirectory(prefix="jaxevo-sweep-") as work:
        rows = _measure(options, Path(work))
    common.finish(options.out, "sweep", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
