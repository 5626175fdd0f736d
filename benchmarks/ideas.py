"""Which changes to a paper's method help: many runs of each at equal cost, scored for real."""

import dataclasses
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import jaxevo
from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.ranges import require_among, require_within
from jaxevo.config.parsing import Keys

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from jaxevo import Comparison


class Study(NamedTuple):
    """An experiment and changes to it. The first is what the others are compared with."""

    experiment: str
    ideas: dict[str, Keys]
    env: Keys | None = None  # keys to change when the champions are scored
    episodes: int | None = None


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
    "opponents": Study(
        "snn_coevolution",
        {
            "scripted drivers": {"coevolution": None, "validation": {}},
            "alone": {
                "coevolution": None,
                "validation": {},
                "env": {"opponents": 0},
                "fitness": {"place": 0},
            },
            "coevolution": {},
        },
        env={"opponents": 2},
        episodes=3,  # one from each place on the grid
    ),
}


@dataclasses.dataclass
class Options:
    """Trains each idea with the same number of evaluations, and scores its champions for real.

    The statistics are those of jaxevo.compare.

    Attributes:
        study: yee_teo (their paper's open questions), coding (its two readings), li (GA, CEM)
            or opponents (scripted, none or coevolved).
        runs: Of each idea (10).
        generations: By default the experiment's own.
        episodes: Of each champion in the real simulator; by default 1 alone on a circuit, 3 among
            opponents, and else 30.
        seed: Of the trainings (0).
        out: The folder for the runs, the JSON and the plot (results). Runs in it are continued.
    """

    study: str = "yee_teo"
    runs: int = 10
    generations: int | None = None
    episodes: int | None = None
    seed: int = 0
    out: str = common.OUT


def _rows(found: "Comparison") -> list[Row]:
    rows = found.table.to_dict("records")
    for row in rows:
        champions = found.champions[row["name"]]
        if laps_s := [each["best_lap_s"] for each in champions if each.get("best_lap_s")]:
            row["mean_lap_s"] = statistics.mean(laps_s)
            row["with_a_lap"] = f"{len(laps_s)}/{len(champions)}"
        row["scores"] = list(found.scores[row["name"]])
    return rows


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax = figure.add_subplot(xlabel="interquartile mean of the real fitness, with its 95% interval")
    ax.hlines(table.name, table.iqm_low.astype(float), table.iqm_high.astype(float))
    ax.plot(table.iqm, table.name, "o")
    ax.axvline(table.iqm[0], linestyle=":")
    ax.invert_yaxis()


@cli.command()
def main(words: Sequence[str]) -> None:
    """Trains, scores, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.ideas [key=value ...]")
    require_among("study", options.study, tuple(STUDIES))
    require_within("runs", options.runs, 2, 1000)
    common.check_out(options.out)
    cli.configure_jax()
    experiment, ideas, env, episodes = STUDIES[options.study]
    budget: Keys = {"runs": options.runs, "seed": options.seed}
    budget |= {"generations": options.generations} if options.generations else {}
    home = Path(options.out, f"{options.study}_seed{options.seed}")
    runs = {
        idea: common.trained(experiment, home / idea.replace(" ", "_"), **keys, **budget)
        for idea, keys in ideas.items()
    }
    found = jaxevo.compare(runs, simulator="real", episodes=options.episodes or episodes, env=env)
    found.save(markdown=home / "table.md", curves=home / "curves.png")
    common.finish(options.out, f"ideas_{options.study}", _rows(found), _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
