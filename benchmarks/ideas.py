"""Which changes to a paper's method help: many runs of each at equal cost, scored for real."""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.ranges import require_among, require_within
from jaxevo.config.parsing import Keys

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure

    from jaxevo.runs.run import Run


class Study(NamedTuple):
    """An experiment and changes to it. The first is what the others are compared with."""

    experiment: str
    ideas: dict[str, Keys]


_EASIER_FIRST = {
    "env": {"track": "a-speedway"},
    "stages": [{"generation": 100, "env": {"track": "g-track-1"}}],
}
_PACE_FIRST = {
    "fitness": {"ticks_on_road": 0, "damage": 0},
    "stages": [{"generation": 200, "fitness": {"ticks_on_road": 1, "damage": -1}}],
}
STUDIES = {
    "yee_teo": Study(
        "snn_track2",
        {
            "the paper": {},
            "tournament": {"algorithm": {"selection": "tournament"}},
            "round robin": {"algorithm": {"selection": "round_robin"}},
            "hall of fame": {"algorithm": {"hall_of_fame": 3}},
            "self-adaptive steps": {"algorithm": {"self_adaptive": True}},
            "evolved a, b, c, d": {"controller": {"evolve_neurons": True}},
            "6 hidden neurons": {"controller": {"hidden": [6]}},
            "recurrence": {"controller": {"recurrent": True}},
            "sigmoid, no hidden layer": {"controller": {"name": "sigmoid", "hidden": []}},
            "evolved gear shifts": {"env": {"gearbox": "shift_point"}},
            "adaptive fitness": _PACE_FIRST,
            "incremental learning": _EASIER_FIRST,
            "multi-objective": {"algorithm": "nsga2"},
            "CMA-ES": {"algorithm": {"name": "cma_es", "sigma": 1}},
        },
    ),
    "coding": Study(
        "snn_track2",
        {"current": {}, "probability": {"controller": {"coding": "probability"}}},
    ),
    "li": Study("carracing_ga", {"GA": {}, "CEM": {"algorithm": "cem"}}),
}


@dataclasses.dataclass
class Options:
    """Trains each idea with the same number of evaluations, and scores its champions for real.

    Intervals are 95% ones, from Student's t for a mean and from Welch's for a difference.

    Attributes:
        study: yee_teo (their paper's open questions), coding (its two readings) or li (GA, CEM).
        runs: Of each idea (10).
        generations: By default the experiment's own.
        episodes: Of each champion in the real simulator; by default 1 on a circuit and else 30.
        seed: Of the trainings (0).
        out: The folder for the runs, the JSON and the plot (results). Runs in it are continued.
    """

    study: str = "yee_teo"
    runs: int = 10
    generations: int | None = None
    episodes: int | None = None
    seed: int = 0
    out: str = common.OUT


def _half_width(scores: "np.ndarray") -> float:
    from scipy import stats

    return stats.sem(scores) * stats.t.ppf(0.975, len(scores) - 1)


def _row(idea: str, run: "Run", episodes: int | None, baseline: Row | None) -> Row:
    import numpy as np
    from scipy import stats

    episodes = episodes or (30 if run.config.validation else 1)
    results = run.evaluate("real", episodes=episodes)["results"]
    scores = np.array([result["fitness"] for result in results], float)
    row = {"idea": idea, "fitness": scores.mean(), "+-": _half_width(scores), "scores": [*scores]}
    row["verdict"] = "baseline"
    if baseline:
        low, high = stats.ttest_ind(
            scores, baseline["scores"], equal_var=False
        ).confidence_interval()
        row |= {"gain_from": low, "gain_to": high}
        row["verdict"] = "helps" if low > 0 else "harms" if high < 0 else "unclear"
    if laps_s := [result["best_lap_s"] for result in results if result.get("best_lap_s")]:
        row |= {"mean_lap_s": np.mean(laps_s), "with_a_lap": f"{len(laps_s)}/{len(results)}"}
    return row | {"twin_fitness": run.checkpoint.champions.fitness.mean()}


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax = figure.add_subplot(xlabel="fitness in the real simulator, with its 95% interval")
    ax.errorbar(table.fitness, table.idea, xerr=table["+-"], fmt="o", capsize=3)
    ax.axvline(table.fitness[0], linestyle=":")
    ax.invert_yaxis()


@cli.command()
def main(words: Sequence[str]) -> None:
    """Trains, scores, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.ideas [key=value ...]")
    require_among("study", options.study, tuple(STUDIES))
    require_within("runs", options.runs, 2, 1000)
    common.check_out(options.out)
    cli.configure_jax()
    experiment, ideas = STUDIES[options.study]
    budget: Keys = {"runs": options.runs, "seed": options.seed}
    budget |= {"generations": options.generations} if options.generations else {}
    rows: list[Row] = []
    for idea, keys in ideas.items():
        folder = Path(options.out, f"{options.study}_seed{options.seed}", idea.replace(" ", "_"))
        run = common.trained(experiment, folder, **keys, **budget)
        rows.append(_row(idea, run, options.episodes, rows[0] if rows else None))
    common.finish(options.out, f"ideas_{options.study}", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
