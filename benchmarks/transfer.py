"""Champions on TORCS's road tracks: who laps them, and how closely the twin foretells it."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from jaxevo.runs.run import Run


@dataclasses.dataclass
class Options:
    """Races a run's best champion on each installed road track that it did not train on.

    Attributes:
        run: A run folder or pretrained:NAME (pretrained:snn_generalist).
        ticks: The length of each race (10,000).
        robots: Also lets each robot that drives our car race alone, and gives the best lap (false).
        out: The folder for the JSON and the plot (results).
    """

    run: str = "pretrained:snn_generalist"
    ticks: int = 10_000
    robots: bool = False
    out: str = common.OUT


def _row(run: "Run", track: str, ticks: int) -> Row:
    env = {"track": track, "ticks": ticks, "grip_spread": 0, "mass_spread": 0, "sensor_noise": 0}
    env |= {"opponents": 0, "starts": 1, "noise_spread": 0}
    twin, real = (
        run.evaluate(where, env=env)["results"][run.best_run] for where in ("twin", "real")
    )
    return {
        "track": track,
        "twin_lap_s": twin["best_lap_s"],
        "lap_s": real["best_lap_s"],
        "gap_%": common.median_gap_percent([twin], [real]),
    } | {name: real[name] for name in ("distance_m", "damage", "ticks_off_road")}


def _against_robots(row: Row, ticks: int) -> Row:
    from jaxevo.envs.circuit.real.grid import PEERS
    from jaxevo.torcs.races import time_trial

    results = (time_trial(robot, row["track"], ticks=ticks) for robot in PEERS)
    best_s = min((x.best_lap_s for x in results if x.best_lap_s), default=None)
    slower = best_s and row["lap_s"] and 100 * (row["lap_s"] / best_s - 1)
    return row | {"robot_lap_s": best_s, "slower_%": slower}


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax = figure.add_subplot(xlabel="best lap (s)")
    ax.plot(table.lap_s, table.track, "o", label="TORCS", markersize=9, alpha=0.5)
    ax.plot(table.twin_lap_s, table.track, ".", label="twin")
    ax.invert_yaxis()
    ax.legend()


@cli.command()
def main(words: Sequence[str]) -> None:
    """Races, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.transfer [key=value ...]")
    common.check_out(options.out)
    import numpy as np

    from jaxevo.envs.circuit.formats import install
    from jaxevo.runs.run import load

    install.require_binary()
    cli.configure_jax()
    run = load(options.run)
    envs = [run.config.env, *(stage.env for stage in run.config.stages)]
    seen = {track for env in envs for track in np.ravel(env.get("track", []))}
    rows = [_row(run, track, options.ticks) for track in common.unseen_roads(seen)]
    if options.robots:
        rows = [_against_robots(row, options.ticks) for row in rows]
    common.finish(options.out, "transfer", rows, _draw)
    gaps = [row["gap_%"] for row in rows if row["gap_%"] is not None]
    print(f"A lap in TORCS on {sum(bool(row['lap_s']) for row in rows)} of {len(rows)} tracks.")
    if gaps:
        print(f"The twin's lap is a median {np.median(gaps):.2f}% off; a lap in one alone is 100%.")
    if slower := [row["slower_%"] for row in rows if row.get("slower_%") is not None]:
        print(f"On {len(slower)} tracks, a mean {np.mean(slower):.1f}% slower than the best robot.")


if __name__ == "__main__":
    main(sys.argv[1:])
