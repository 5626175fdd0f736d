"""A champion against the six robots that drive our car, scored as SCR did in 2009."""

import dataclasses
import statistics
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.ranges import Range, Seed

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from jaxevo.torcs.drivers import Driver, Result

POINTS = (10, 8, 6, 5, 4, 3, 2, 1)
BONUS = 2  # for the fastest lap, and for the least damage


@dataclasses.dataclass
class Options:
    """Races in real TORCS from random grids. A driver's score on a track is its median points.

    Attributes:
        run: A run folder or pretrained:NAME (pretrained:snn_racer_track1).
        tracks: A list of tracks, or unseen for the installed roads that the run never met (the
            run's first track).
        races: On each track (10).
        laps: Of each race (5).
        grid_place: Where our car starts, from 1 to 7 (anywhere).
        noisy: Adds the championship's noise to our sensors (false).
        seed: Of the first grid and its noise (0).
        out: The folder for the JSON and the plot (results).
    """

    run: str = "pretrained:snn_racer_track1"
    tracks: str | tuple[str, ...] = ()
    races: Annotated[int, Range(1, 1000)] = 10
    laps: int = 5
    grid_place: Annotated[int, Range(1, 7)] | None = None
    noisy: bool = False
    seed: Seed = 0
    out: str = common.OUT


def points(results: Sequence["Result"]) -> dict[str, int]:
    """What each driver earns in a race whose results are from the winner down."""
    finishers = [result for result in results if not result.retired]
    fastest_s = min((result.best_lap_s for result in results if result.best_lap_s), default=0)
    least = min((result.damage for result in finishers), default=0)
    return {
        result.driver: BONUS * (result.best_lap_s == fastest_s)
        + (0 if result.retired else earned + BONUS * (result.damage == least))
        for result, earned in zip(results, POINTS, strict=False)
    }


def _race(driver: "Driver", track: str, seed: int, options: Options) -> list["Result"]:
    import numpy as np

    from jaxevo.envs.circuit.real.grid import PEERS, shuffled_robots
    from jaxevo.torcs.races import race

    grid: list[str | Driver] = [*shuffled_robots(len(PEERS), seed)]
    anywhere = np.random.default_rng([seed, 1]).integers(len(grid) + 1)
    grid.insert(options.grid_place - 1 if options.grid_place else anywhere, driver)
    return race(grid, track, laps=options.laps, noisy=options.noisy, seed=seed)


def _rows(track: str, races: list[list["Result"]], ours: str) -> list[Row]:
    rows = []
    for name in [ours, *sorted({result.driver for result in races[0]} - {ours})]:
        places = [[result.driver for result in race].index(name) + 1 for race in races]
        own = [race[place - 1] for race, place in zip(races, places, strict=True)]
        row = {
            "score": statistics.median(points(race)[name] for race in races),
            "wins": places.count(1),
            "finished": sum(not result.retired for result in own),
            "median_place": statistics.median(places),
            "median_damage": statistics.median(result.damage for result in own),
            "best_lap_s": min((x.best_lap_s for x in own if x.best_lap_s), default=None),
            "places": places,
        }
        rows.append({"track": track, "driver": name} | row)
    return rows


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    scores = table.pivot(index="driver", columns="track", values="score")
    scores = scores.loc[scores.sum(axis=1).sort_values().index]
    scores.plot.barh(stacked=True, ax=figure.add_subplot(), xlabel="score", ylabel="")


@cli.command()
def main(words: Sequence[str]) -> None:
    """Races, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.championship [key=value ...]")
    common.check_out(options.out)
    from jaxevo.torcs.drivers import load_driver

    cli.configure_jax()
    driver, rows = load_driver(options.run), []
    tracks = options.tracks.split(",") if isinstance(options.tracks, str) else options.tracks
    if tracks == ["unseen"]:
        tracks = common.unseen_roads(driver.circuit.tracks)
    for number, track in enumerate(tracks or driver.circuit.tracks[:1]):
        first = options.seed + number * options.races
        races = [_race(driver, track, first + i, options) for i in range(options.races)]
        rows += _rows(track, races, driver.name)
        print(f"{track}: places {rows[-len(races[0])]['places']}", flush=True)
    common.finish(options.out, "championship", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
