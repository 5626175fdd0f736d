"""How long users wait, and how time and memory grow: whole commands, each in a new process."""

import dataclasses
import itertools
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.ranges import require_among

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_FAMILIES = (
    *("snn_track3", "snn_best_track2", "carracing_ga", "carracing_best", "carracing_ddqn"),
    *("carracing_hybrid", "cartpole_snn"),
)
_CHAMPION = "pretrained:snn_track3"
_REPEATS = 3


@dataclasses.dataclass
class Options:
    """Times commands with an empty cache of compiled code, and the median of three repeats.

    Attributes:
        part: commands, saving (what checkpoints cost whole trainings), or scaling (ten times
            the population, generations and ticks).
        out: The folder for the JSON and the plot (results).
    """

    part: str = "commands"
    out: str = common.OUT


def _commands(scratch: Path) -> Iterator[Row]:
    folders = (str(scratch / str(number)) for number in itertools.count())

    def timed(what: str, *words: str, writes: bool = False) -> Row:
        cache, times_s = next(folders), []
        for _ in range(1 + _REPEATS):
            out = Path(next(folders))
            done = common.run_python(*words, *[f"out={out}"] * writes, JAXEVO_CACHE=cache)
            progress_s = (at_s for at_s, line in done.lines if line.startswith("generation"))
            times_s.append(next(progress_s, done.seconds))
        first_s, *repeats_s = times_s
        row: Row = {"what": what, "first_s": first_s, "again_s": statistics.median(repeats_s)}
        row["repeats_s"] = repeats_s
        if (out / "summary.json").exists():
            row["of_which_training_s"] = common.read_summary(out)["train_s"]
        return row | {"peak_mb": round(done.peak_mb)}

    yield timed("import jaxevo", "-c", "import jaxevo")
    yield timed("train --help", "-m", "jaxevo.train", "--help")
    for name in _FAMILIES:
        train = "-m", "jaxevo.train", f"experiment={name}", "generations=1"
        yield timed(f"first generation of {name}", *train, writes=True)
    yield timed("import and load", "-c", f"import jaxevo; jaxevo.load('{_CHAMPION}').champion()")
    for run, simulator in itertools.product(
        (_CHAMPION, "pretrained:carracing_best"), ("twin", "real")
    ):
        words = f"run={run}", f"simulator={simulator}"
        yield timed(f"evaluate {run}, {simulator}", "-m", "jaxevo.evaluate", *words)
    yield timed(f"report {_CHAMPION}", "-m", "jaxevo.report", f"run={_CHAMPION}", writes=True)
    yield {"what": "agent.act", "again_s": _action_s()}


def _action_s() -> float:
    import numpy as np

    import jaxevo

    run = jaxevo.load(_CHAMPION)
    agent, observation = run.champion(), np.zeros(len(run.env.spaces.observations), np.float32)
    return 1 / common.best_rate(lambda: len([agent.act(observation) for _ in range(1000)]), 0.5)


def _saving(scratch: Path) -> Iterator[Row]:
    """All the time that is neither training nor compilation counts as saving."""
    from jaxevo.training.launch import evolve

    cli.configure_jax()
    for name in "snn_track3", "carracing_ddqn":  # the latter's state holds its replay buffer
        began = time.perf_counter()
        summary = evolve(name, out=scratch / name, quiet=True).summary
        whole_s = time.perf_counter() - began
        share = 1 - (summary["train_s"] + summary["compile_s"]) / whole_s
        yield {"what": name, "again_s": whole_s, "saving_percent": 100 * share}


def _scaling(scratch: Path) -> Iterator[Row]:
    base = {"generations": 20, "population": 128, "env.ticks": 2000}
    train = "-m", "jaxevo.train", "experiment=snn_best_track2", "validation=null"
    for number, key in enumerate((None, *base)):
        words = [f"{name}={size * 10 if name == key else size}" for name, size in base.items()]
        warm = "start_from=pretrained:snn_best_track2", "algorithm.sigma=0.002"  # so cars last
        for out in scratch / f"compiling{number}", scratch / str(number):
            done = common.run_python(*train, *warm, *words, f"out={out}")
        row = {"what": " ".join(words), "again_s": done.seconds, "peak_mb": round(done.peak_mb)}
        summary = common.read_summary(out)
        yield row | {name: summary[name] for name in ("train_s", "ticks")}


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax = figure.add_subplot(xlabel="seconds")
    for column in table.columns.intersection(["first_s", "again_s"]):
        ax.barh(table.what, table[column].astype(float).fillna(0), label=column)
    ax.invert_yaxis()
    ax.legend()


@cli.command()
def main(words: Sequence[str]) -> None:
    """Measures, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.latency [key=value ...]")
    parts = {"commands": _commands, "saving": _saving, "scaling": _scaling}
    require_among("part", options.part, tuple(parts))
    common.check_out(options.out)
    with tempfile.TemporaryDirectory() as scratch:
        rows = list(parts[options.part](Path(scratch)))
    common.finish(options.out, f"latency_{options.part}", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
