"""How often `compare`'s intervals cover, and how often it claims a difference where none is."""

import dataclasses
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.ranges import require_seed, require_within

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure

Draw = Callable[["np.random.Generator", tuple[int, ...]], "np.ndarray"]

SCORES: dict[str, Draw] = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "exponential": lambda rng, shape: rng.exponential(size=shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "rounded": lambda rng, shape: rng.normal(size=shape).round(),
    "60% at a ceiling": lambda rng, shape: rng.normal(size=shape).clip(max=-0.25),
    "30% fail": lambda rng, shape: rng.normal(size=shape) - 30 * (rng.random(shape) < 0.3),
}
_COMPARISONS = (1, 5)
_MANY = 200_000  # runs, whose statistics stand for the true ones


@dataclasses.dataclass
class Options:
    """Simulates studies whose truth is known, with normal, skewed and tied scores.

    Coverage is the percentage of the given intervals that hold the truth. A study makes a false
    claim if any of its settings, which are all alike, is called better or worse than the baseline.
    With normal scores, that is also tried for a setting that has three times the spread.
    Power is how often a setting is called better when each of its runs is the best of five.

    Attributes:
        runs: The numbers of runs of a setting ([5, 10, 20, 30]).
        studies: For each kind of scores and number of runs (1,000).
        seed: Of the scores (0).
        out: The folder for the JSON and the plot (results).
    """

    runs: tuple[int, ...] = (5, 10, 20, 30)
    studies: int = 1000
    seed: int = 0
    out: str = common.OUT


def simulate(kind: str, runs: int, studies: int, seed: int) -> Row:
    """The percentages for one kind of scores and number of runs."""
    import numpy as np
    from scipy import stats

    from jaxevo.studies import statistics

    rng = np.random.default_rng([seed, runs, *kind.encode()])

    def draw(*shape: int, best_of: int = 1) -> np.ndarray:
        return SCORES[kind](rng, (best_of, *shape)).max(0)

    def coverage(found: statistics.Estimate, truth: float) -> float:
        holds = (found.low <= truth + 1e-9) & (truth - 1e-9 <= found.high)
        return 100 * holds[~np.isnan(found.low)].mean()

    baseline, better = draw(studies, runs), draw(studies, runs, best_of=5)
    many, many_better = draw(_MANY), draw(_MANY, best_of=5)
    chance = np.mean(np.sign(many_better - many) + 1) / 2
    row = {
        "scores": kind,
        "runs": runs,
        "mean": coverage(statistics.mean(baseline), many.mean()),
        "iqm": coverage(statistics.interquartile_mean(baseline), stats.trim_mean(many, 0.25)),
        "improvement": coverage(statistics.probability_of_improvement(better, baseline), chance),
    }
    alike = np.stack([statistics.p_value(draw(studies, runs), baseline) for _ in range(5)], -1)
    for count in _COMPARISONS:
        claims = statistics.holm(alike[:, :count]) <= statistics.LEVEL
        row[f"false_of_{count}"] = 100 * claims.any(-1).mean()
    if kind == "normal":  # of the same level, at any spread
        wider = statistics.p_value(3 * draw(studies, runs), baseline)
        row["false_if_wider"] = 100 * np.mean(wider <= statistics.LEVEL)
    return row | {"power": 100 * np.mean(statistics.p_value(better, baseline) <= statistics.LEVEL)}


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    columns = {"mean": 95, "iqm": 95, "improvement": 95, "false_of_1": 5}
    for ax, (column, stated) in zip(figure.subplots(1, 4), columns.items(), strict=True):
        table.pivot(index="runs", columns="scores", values=column).plot(
            ax=ax, marker="o", title=f"{column} (%)", legend=column == "iqm"
        )
        ax.axhline(stated, linestyle=":")


@cli.command()
def main(words: Sequence[str]) -> None:
    """Simulates, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.coverage [key=value ...]")
    for runs in options.runs or [0]:
        require_within("runs", runs, 2, 100)
    require_within("studies", options.studies, 10, 20_000)
    require_seed(options.seed)
    common.check_out(options.out)
    counts = sorted(set(options.runs))
    rows = [simulate(kind, n, options.studies, options.seed) for kind in SCORES for n in counts]
    common.finish(options.out, "coverage", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
