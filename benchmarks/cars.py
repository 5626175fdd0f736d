"""What more cars cost: ticks a second, counted for each car."""

import dataclasses
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from jaxevo.runs.run import Run

_EPISODES, _CALLS = 16, 3


@dataclasses.dataclass
class Options:
    """Times races of a champion among scripted cars and among copies of itself, in CPU time.

    Attributes:
        run: A run folder or pretrained:NAME (pretrained:snn_racer_track1).
        cars: How many race, as in [2,8] (2, 4 and 8).
        races: In one batch, as a multiple of 16 (64).
        ticks: Of each race (2,000).
        out: The folder for the JSON and the plot (results).
    """

    run: str = "pretrained:snn_racer_track1"
    cars: tuple[int, ...] = (2, 4, 8)
    races: int = 64
    ticks: int = 2000
    out: str = common.OUT


def _rate(run: "Run", cars: int, copies: bool, options: Options) -> float:
    import numpy as np

    from jaxevo.evaluation.evaluator import Evaluator
    from jaxevo.evaluation.matches import Lineups, MatchEvaluator

    env = {"opponents": cars - 1, "ticks": options.ticks, "max_damage": 10_000, "stall_ticks": None}
    task = dataclasses.replace(run.task_with("twin", env), episodes=_EPISODES, engine="fused")
    genome, count = run.champion().genome, max(options.races // _EPISODES, 1)
    evaluate = (MatchEvaluator if copies else Evaluator)(task, count, count)
    if isinstance(evaluate, MatchEvaluator):
        seats = count * _EPISODES, cars - 1
        evaluate.seat(Lineups(np.tile(genome, (*seats, 1)), np.zeros(seats, bool)))
    slots, rates = np.arange(count), []
    for _ in range(_CALLS):
        began = time.process_time()
        ticks = evaluate(np.tile(genome, (count, 1)), slots * _EPISODES, slots).ticks.sum()
        rates.append(cars * ticks / (time.process_time() - began))
    evaluate.close()
    return float(max(rates))


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax = figure.add_subplot(ylabel="ticks a second for each car, in % of one car's")
    table.pivot(index="cars", columns="opponents", values="of_one_car_%").plot(ax=ax, marker="o")


@cli.command()
def main(words: Sequence[str]) -> None:
    """Times, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.cars [key=value ...]")
    common.check_out(options.out)
    from jaxevo.runs.run import load

    cli.configure_jax()
    run = load(options.run)
    rows: list[Row] = [{"cars": 1, "opponents": "none", "per_s": _rate(run, 1, False, options)}]
    for cars in options.cars:
        for kind in ("scripted", "copies"):
            rate = _rate(run, cars, kind == "copies", options)
            rows.append({"cars": cars, "opponents": kind, "per_s": rate})
    rows = [row | {"of_one_car_%": 100 * row["per_s"] / rows[0]["per_s"]} for row in rows]
    common.finish(options.out, "cars", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
