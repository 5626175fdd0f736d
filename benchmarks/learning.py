"""Score against frames and against time in CarRacing: Li's Figures 7 and 8, and the hybrid."""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli, papers
from jaxevo._internal.ranges import require_within

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from jaxevo.runs.run import Run

_GENERATIONS = {
    "carracing_ga": 300,
    "carracing_best": 300,
    "carracing_ddqn": 16,
    "carracing_hybrid": 16,
}
_VALIDATIONS, _EPISODES = 16, 32


@dataclasses.dataclass
class Options:
    """Trains the start of each experiment from several seeds, and follows its validation score.

    Scores are the twin's. Times leave out compilation. The hybrid's teacher is listed apart.

    Attributes:
        runs: Of each experiment, one after the other (5).
        target: The score whose first crossing is timed (900).
        out: The folder for the runs, the JSON and the plot (results). Runs in it are continued.
    """

    runs: int = 5
    target: float = papers.CARRACING_SOLVED
    out: str = common.OUT


def _curve(run: "Run") -> "pd.DataFrame":
    frames = run.metrics.ticks.cumsum() * run.config.env.repeat
    return run.metrics.assign(frames=frames, seconds=run.timing.train_s)


def _row(name: str, runs: Sequence["Run"], target: float) -> Row:
    import numpy as np

    curves = [_curve(run) for run in runs]
    row: Row = {"experiment": name, "reached": sum(c.champion.max() >= target for c in curves)}
    for x in ("frames", "seconds"):
        crossings = [
            np.min(c[x][c.champion >= target].to_numpy(float), initial=np.inf) for c in curves
        ]
        row |= {f"median_{x}": np.median(crossings), f"each_{x}": crossings}
        row[x] = [*np.mean([c[x] for c in curves], axis=0)]
    scores = np.array([c.champion for c in curves])
    return row | {"last_score": scores[:, -1].mean(), "scores": [*scores.mean(axis=0)]}


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    from jaxevo import plots
    from jaxevo.plots.style import COLOURS

    for ax, x in zip(figure.subplots(1, 2, sharey=True), ("frames", "seconds"), strict=True):
        for _, row in table.iterrows():
            ax.plot(row[x], row.scores, label=row.experiment)
        for (method, scores), colour in zip(
            papers.CARRACING_SCORES.items(), COLOURS[::2], strict=False
        ):
            plots.plot_published(ax, *scores[-1][:2], f"Li, {method.upper()}, at the end", colour)
        ax.get_legend().remove()
        ax.set(xscale="log", xlabel=f"{x} of training", ylabel="validation score", ylim=(400, 950))
        ax.label_outer()
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)


@cli.command()
def main(words: Sequence[str]) -> None:
    """Trains, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.learning [key=value ...]")
    require_within("runs", options.runs, 1, 100)
    common.check_out(options.out)
    from jaxevo.runs.run import load

    cli.configure_jax()
    rows = []
    for name, generations in _GENERATIONS.items():
        validation = {"episodes": _EPISODES, "every": generations // _VALIDATIONS}
        keys = {"generations": generations, "validation": validation}
        runs = [
            common.trained(name, Path(options.out, "learning", f"{name}_{seed}"), seed=seed, **keys)
            for seed in range(options.runs)
        ]
        rows.append(_row(name, runs, options.target))
    common.finish(options.out, "learning", rows, _draw)
    teacher = _curve(load("pretrained:carracing_teacher")).iloc[-1]
    print(f"The teacher took {teacher.frames:.2g} frames and {teacher.seconds:.1f} s before that.")


if __name__ == "__main__":
    main(sys.argv[1:])
