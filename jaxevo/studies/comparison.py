"""Compares settings by the scores of their independent runs."""

__lazy_modules__ = ["jaxevo.plots.results", "jaxevo.reporting", "matplotlib.figure"]

import dataclasses
import io
import itertools
import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxevo import cli
from jaxevo._internal.errors import InputError, require
from jaxevo._internal.files import local_path, write_atomic
from jaxevo._internal.ranges import require_among
from jaxevo.plots.results import plot_curves
from jaxevo.reporting import figures
from jaxevo.runs import folder
from jaxevo.runs.run import Run
from jaxevo.studies import contenders, statistics, tables
from jaxevo.studies.contenders import Source

PICTURES = (".png", ".svg", ".pdf")

_ESTIMATES = {"mean": "mean", "iqm": "IQM", "improvement": "P(improvement)"}
_COLUMNS = [
    *("name", "runs", "failed"),
    *(name + end for name in _ESTIMATES for end in ("", "_low", "_high")),
    *("p_value", "verdict"),
]

File = str | os.PathLike[str] | None


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The result of `compare`. Printing it gives the command's table.

    Attributes:
        table: A row for each setting: its `name`, `runs` and `failed` runs; the `mean`, the
            interquartile mean `iqm` and the probability of `improvement` on the baseline, each
            with the ends `_low` and `_high` of its 95% interval; the corrected `p_value`; and the
            `verdict`: baseline, better, worse, unclear or too few runs.
        scores: The value of each run, by name. It is NaN where a run failed.
        baseline: The baseline's name.
        protocol: The `measure`, which way is `better`, and for runs the `simulator`, the number
            of `episodes` and the first one's `seed`.
        notes: What a reader of the table should know.
        runs: The runs by name, without the scores that were given as numbers.
        champions: For each of those, all that `Run.evaluate` found of each champion.

    Example:
        >>> found = compare({"old": [3, 5, 4, 6, 2], "new": [9, 8, 11, 7, 10]})
        >>> found.to_markdown().splitlines()[0]
        '| setting | runs | mean | IQM | P(improvement) | p | verdict |'
        >>> found.save(latex="table.tex")
    """

    table: pd.DataFrame
    scores: dict[str, np.ndarray]
    baseline: str
    protocol: dict[str, Any]
    notes: list[str]
    runs: dict[str, Run]
    champions: dict[str, list[dict[str, Any]]]

    def __repr__(self) -> str:
        rows = [[tables.one_line(cell) for cell in row] for row in self._cells()]
        width = max(len(name) for name, *_ in rows)
        table = cli.columns([[name.ljust(width), *rest] for name, *rest in rows])
        return "\n".join([table, "", *map(tables.one_line, self._legend())])

    def to_csv(self) -> str:
        """`table`, with all its digits."""
        return tables.csv(self.table.to_dict("records"), _COLUMNS)

    def to_markdown(self) -> str:
        """The printed table and its notes."""
        return tables.markdown(self._cells(), self._legend())

    def to_latex(self) -> str:
        """The printed table for the package booktabs, with its notes as comments."""
        return tables.latex(self._cells(), self._legend())

    def curves(self) -> "Figure":
        """A figure of learning curves, with a panel for each run."""
        require(self.runs, "Scores that were given as numbers have no learning curves.")
        metrics = {name: run.metrics for name, run in self.runs.items()}
        columns = math.ceil(math.sqrt(len(metrics)))
        with figures.styled():
            figure = Figure((0.8 + 2.7 * columns, 0.6 + 2.1 * math.ceil(len(metrics) / columns)))
            baseline = self.baseline if self.baseline in metrics else None
            plot_curves(figure, metrics, baseline=baseline, columns=columns)
        return figure

    def save(
        self,
        *,
        json: File = None,
        csv: File = None,
        markdown: File = None,
        latex: File = None,
        curves: File = None,
    ) -> None:
        """Writes the files that are named. That of the curves is a .png, .svg or .pdf."""
        if json is not None:
            rows = [
                row | {"scores": self.scores[row["name"]]} for row in self.table.to_dict("records")
            ]
            found = {"baseline": self.baseline, "results": rows, "notes": self.notes}
            folder.write_json(local_path("json", json), self.protocol | found)
        for key, file in {"csv": csv, "markdown": markdown, "latex": latex}.items():
            if file is not None:
                text = getattr(self, f"to_{key}")()
                write_atomic(local_path(key, file), text.encode(errors="backslashreplace"))
        if curves is not None:
            require_picture(path := local_path("curves", curves))
            with figures.styled():
                self.curves().savefig(picture := io.BytesIO(), format=path.suffix[1:], dpi=150)
            write_atomic(path, picture.getvalue())

    def _cells(self) -> list[list[str]]:
        rows = [["setting", "runs", *_ESTIMATES.values(), "p", "verdict"]]
        for row in self.table.to_dict("records"):
            runs = f"{row['runs']}" + f" ({row['failed']} failed)" * bool(row["failed"])
            p = "<0.001" if row["p_value"] < 0.001 else _digits(row["p_value"], 3)
            estimates = (_with_interval(row, name) for name in _ESTIMATES)
            rows.append([row["name"], runs, *estimates, p, row["verdict"]])
        return rows

    def _legend(self) -> list[str]:
        about = "Compared on {measure}, where {better} is better"
        if "simulator" in self.protocol:
            about += ", over {episodes} episode(s) from seed {seed} in the {simulator} simulator"
        legend = f"{about.format_map(self.protocol)}. In brackets are 95% intervals."
        if tests := self.table.p_value.count():
            legend += f" p is corrected for {tests} comparison(s) with the baseline."
        return [legend, *self.notes]


def require_picture(file: Path) -> None:
    """Refuses a kind of file that curves cannot be drawn in."""
    require(file.suffix.lower() in PICTURES, f"curves={file} must end in {' or '.join(PICTURES)}.")


def _digits(value: float, decimals: int) -> str:
    return "" if math.isnan(value) else f"{value:,.{decimals}f}"


def _with_interval(row: Mapping[str, Any], name: str) -> str:
    """With four digits of the value, or as many more as show two of the interval's width."""
    value, low, high = (row[name + end] for end in ("", "_low", "_high"))
    sizes = ((abs(value), 3), (high - low, 1))
    places = [more - math.floor(math.log10(size)) for size, more in sizes if 0 < size < math.inf]
    decimals = 2 if name == "improvement" else min(max([0, *places]), 9)
    ends = "" if math.isnan(low) else f" ({_digits(low, decimals)} to {_digits(high, decimals)})"
    return _digits(value, decimals) + ends


def compare(
    runs: Source | Iterable[Source] | Mapping[str, Source | Iterable[float]],
    baseline: Source | None = None,
    *,
    measure: str = "fitness",
    better: str | None = None,
    simulator: str | None = None,
    episodes: int | None = None,
    seed: int = 0,
    env: Mapping[str, Any] | None = None,
    engine: str | None = None,
    trust: bool = False,
) -> Comparison:
    """Scores every champion on the same fresh seeds, and tests each setting against a baseline.

    A setting is one run folder, and its sample has one score for each of its `runs`. If none
    truly differs from the baseline, at most 5% of such studies claim that any does.

    Args:
        runs: A sweep, or a list of runs and sweeps, as objects or folders. Or a dict that names
            each setting, whose values are runs or the scores themselves.
        baseline: One of the names, or a run. By default the first.
        measure: What to compare: fitness by the baseline's weights, or a measure. A champion
            without a value has failed, and ranks last.
        better: Whether a "higher" or a "lower" value is better. By default higher for fitness and
            for scores given as numbers, and for a measure as the baseline's fitness weighs it.
        simulator: "twin" or "real". By default the one that they trained in, or else "real".
        episodes: Of each champion. By default 30, rounded up to meet all tracks equally often.
            TORCS repeats exactly, so there it is one for each track.
        seed: Of the first episode. Training and validation meet none below 2^24.
        env: Keys to change for all, such as `{"track": "g-track-1"}`.
        engine: For the twin; by default the one that each trained on.
        trust: Allows importing the classes that the folders name, as in `load`.

    Returns:
        The table of statistics, with the scores and the means to save both.

    Example:
        >>> found = compare({"old": [3, 5, 4, 6, 2], "new": [9, 8, 11, 7, 10]})
        >>> found.table[["name", "mean", "verdict"]].values.tolist()
        [['old', 4.0, 'baseline'], ['new', 9.0, 'better']]
    """
    require_among("better", better, ("higher", "lower"))
    given: dict[str, Any]
    notes: list[str] = []
    if isinstance(runs, Mapping):
        given = {str(name): _contender(name, x, trust) for name, x in runs.items()}
    else:
        given, notes = contenders.open_runs([runs] if isinstance(runs, Source) else runs, trust)
    require(given, "There is nothing to compare.")
    given, name = contenders.with_baseline(given, baseline, trust)

    protocol: dict[str, Any] = {"measure": measure, "better": better or "higher"}
    loaded = {name: run for name, run in given.items() if isinstance(run, Run)}
    champions = {}
    if loaded:
        how = {"simulator": simulator, "episodes": episodes, "seed": seed, "engine": engine}
        reference = loaded.get(name) or next(iter(loaded.values()))
        contenders.require_measure(loaded, reference, measure, env)
        protocol["better"] = better or _better(reference, measure)
        scored = contenders.score(loaded, reference, measure, env=env, **how)
        given, champions = given | scored.values, scored.champions
        protocol, notes = protocol | scored.protocol, notes + scored.notes
    table = _table(given, name, 1 if protocol["better"] == "higher" else -1)
    return Comparison(table, given, name, protocol, notes + _notes(table, name), loaded, champions)


def _better(reference: Run, measure: str) -> str:
    weight = 1.0 if measure == "fitness" else reference.task.weights.get(measure, 0.0)
    require(weight, f"Fitness does not weigh {measure}, so give better=higher or better=lower.")
    return "higher" if weight > 0 else "lower"


def _contender(name: str, given: Any, trust: bool) -> Run | np.ndarray:
    if isinstance(given, Source):
        runs = list(contenders.open_runs([given], trust)[0].values())
        require(len(runs) == 1, f"{name} must be one run, not a sweep.")
        return runs[0]
    try:
        scores = np.array(list(given), float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a run, or a list of numbers.") from None
    require(scores.ndim == 1 and scores.size, f"{name} needs one score for each run, in a list.")
    return np.where(np.isfinite(scores), scores, np.nan)


def _table(values: Mapping[str, np.ndarray], baseline: str, sign: int) -> pd.DataFrame:
    scores = {name: np.where(np.isnan(x), -np.inf, sign * x) for name, x in values.items()}
    rows = []
    for name, own in scores.items():
        row: dict[str, Any] = {"name": name, "runs": len(own), "failed": int(np.isinf(own).sum())}
        for column, estimate in ("mean", statistics.mean), ("iqm", statistics.interquartile_mean):
            value, *ends = (sign * float(x) + 0.0 for x in estimate(own))
            row |= _columns(column, value, *ends[::sign])
        row["verdict"] = "baseline" if name == baseline else "too few runs"
        if name != baseline:
            chance = statistics.probability_of_improvement(own, scores[baseline])
            row |= _columns("improvement", *map(float, chance))
            if min(len(own), len(scores[baseline])) > 1:
                row["p_value"] = float(statistics.p_value(own, scores[baseline]))
        rows.append(row)
    tested = [row for row in rows if "p_value" in row]
    corrected = statistics.holm(np.array([row["p_value"] for row in tested]))
    for row, p in zip(tested, corrected, strict=True):
        direction = "better" if row["improvement"] > 0.5 else "worse"
        row |= {"p_value": p, "verdict": direction if p <= statistics.LEVEL else "unclear"}
    return pd.DataFrame(rows, columns=_COLUMNS)


def _columns(name: str, value: float, low: float, high: float) -> dict[str, float]:
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def _notes(table: pd.DataFrame, baseline: str) -> list[str]:
    notes = []
    if table.failed.any():
        notes.append(
            "A failed run has no value, as when its numbers blew up or it drove no lap. It ranks "
            "last and makes the mean infinite, and its setting gets no interval of either mean."
        )
    if (table.runs == 1).any():
        notes.append("One run gives no interval of a mean and no test. Train with runs=10, say.")
    if (table.mean_low.isna() & (table.runs > 1) & (table.failed == 0)).any():
        notes.append("Where all runs have the same score, they give no interval.")
    if (fewest := table.runs[table.mean_low.notna()].min()) < statistics.ENOUGH_RUNS:
        notes.append(
            f"{fewest} runs can miss an outcome, such as a crash, that befalls up to "
            f"{statistics.unseen_share(fewest):.0%} of all runs. No interval allows for that."
        )
    tests, base = table.p_value.count(), table.runs[table.name == baseline].item()

    def is_hopeless(runs: int, baseline_runs: int) -> bool:
        return tests * statistics.smallest_p_value(runs, baseline_runs) > statistics.LEVEL

    if any(is_hopeless(runs, base) for runs in table.runs[table.verdict == "unclear"]):
        least = next(runs for runs in itertools.count(2) if not is_hopeless(runs, runs))
        notes.append(
            f"With so few runs, even the largest difference may stay unclear. {tests} "
            f"comparison(s) need at least {least} runs of each setting."
        )
    return notes
