"""`python -m jaxevo.torcs drive | serve | race | tracks`."""

__lazy_modules__ = [
    "jaxevo.envs.circuit.formats.install",
    "jaxevo.envs.circuit.tracks",
    "jaxevo.runs.folder",
    "jaxevo.torcs.drivers",
    "jaxevo.torcs.races",
    "jaxevo.torcs.server",
]

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from jaxevo import cli
from jaxevo._internal.errors import InputError
from jaxevo._internal.ranges import Range
from jaxevo.envs.circuit.formats.install import installed_tracks
from jaxevo.envs.circuit.tracks import BUNDLED, load_track
from jaxevo.runs.folder import write_json
from jaxevo.torcs.drivers import Result, drive, load_driver
from jaxevo.torcs.races import race
from jaxevo.torcs.server import serve


@dataclass(frozen=True)
class Drive:
    """Drives a champion on any SCR server.

    Attributes:
        run: A run folder or pretrained:NAME, with #3 for the champion of run 3; or sample.
        host: The server's name or IPv4 address (127.0.0.1).
        port: Its UDP port (3001).
        ticks: Leaves a race after this many ticks, at most 100,000 (the run's env.ticks).
        timeout_s: Gives up on a server that is silent for this long (10).
        trust: Allows importing the classes that the run names (false).
    """

    run: str
    host: str = "127.0.0.1"
    port: Annotated[int, Range(1, 65535)] = 3001
    ticks: int | None = None
    timeout_s: Annotated[float, Range(0, 86_400, above=True)] = 10.0
    trust: bool = False

    def __call__(self) -> None:
        cli.configure_jax()
        driver = load_driver(self.run, trust=self.trust)
        races = drive(driver, self.host, self.port, self.ticks, self.timeout_s)
        for number, result in enumerate(races, start=1):
            print(_table("race", [result], first=number), flush=True)


@dataclass(frozen=True)
class Serve:
    """Runs stock TORCS as an SCR server on loopback, in lockstep with its clients.

    Attributes:
        track: A track's name or XML file.
        port: The first car's UDP port (3001). 0 picks free ones.
        cars: How many SCR cars there are, up to 10, on consecutive ports (1).
        opponents: TORCS's own robots, from the front, as in berniw:3,olethros:2.
        laps: The server shuts down after this many (10,000).
        window: Shows the race, in real time (false).
        grid_place: Where the first SCR car starts. The others start right behind it (1).
        noisy: Adds the championship's noise to track, opponents and focus (false).
        seed: Of the first race's noise. Each restart takes the next (0).
    """

    track: str
    port: int = 3001
    cars: int = 1
    opponents: str | tuple[str, ...] = ()
    laps: int = 10_000
    window: bool = False
    grid_place: int = 1
    noisy: bool = False
    seed: int = 0

    def __call__(self) -> None:
        keys: dict[str, Any] = vars(self) | {"opponents": _names(self.opponents)}
        serve(**keys)


@dataclass(frozen=True)
class Race:
    """Races champions, the sample driver, TORCS's robots and a person, and prints the results.

    Attributes:
        drivers: From the front of the grid, separated by commas: run folders, pretrained:NAME
            (both with #3 for the champion of run 3), sample, robots such as berniw:3, and human.
        track: A track's name or XML file (that of the first champion).
        laps: The length of the race (3).
        ticks: Ends it sooner, after this many ticks (100,000).
        stock_setup: Gives the robots the stock setup and the full tank of our cars (false).
        window: Shows the race, in real time (false). A human needs it, and uses the arrow keys.
        json: Also writes the results to this file.
        trust: Allows importing the classes that the runs name (false).
        noisy: Adds the championship's noise to the sensors of our cars (false).
        seed: Of that noise (0).
    """

    drivers: str | tuple[str, ...]
    track: str | None = None
    laps: int = 3
    ticks: int = 100_000
    stock_setup: bool = False
    window: bool = False
    json: str | None = None
    trust: bool = False
    noisy: bool = False
    seed: int = 0

    def __call__(self) -> None:
        file = self.json and cli.output_file("json", self.json)
        cli.configure_jax()
        keys: dict[str, Any] = vars(self) | {"drivers": _names(self.drivers)}
        del keys["json"]
        results = race(**keys)
        print(_table("place", results))
        if file:
            write_json(file, {"results": [result._asdict() for result in results]})


@dataclass(frozen=True)
class Tracks:
    """Lists the tracks that env.track takes by name."""

    def __call__(self) -> None:
        kinds = {name: track.category for name, track in installed_tracks().items()}
        kinds |= {name: f"{kinds.get(name, '')} (bundled)".strip() for name in BUNDLED}
        rows = [["track", "kind", "length_m", "width_m"]]
        for name, kind in kinds.items():
            try:
                track = load_track(name)
                rows.append([name, kind, f"{track.length_m:.1f}", f"{track.width_m:g}"])
            except InputError as error:
                print(f"Cannot use {name}: {error}", file=sys.stderr)
        print(cli.columns(rows))


_COMMANDS: dict[str, type] = {"drive": Drive, "serve": Serve, "race": Race, "tracks": Tracks}


def _names(names: str | tuple[str, ...]) -> list[str]:
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else names)]


def _table(heading: str, results: Sequence["Result"], first: int = 1) -> str:
    measures = ["distance_m", "damage", "ticks_off_road"]
    rows = [[heading, "driver", "laps", "time_s", "best_lap_s", *measures]]
    for number, result in enumerate(results, start=first):
        times = [f"{s:.2f}" if s else "-" for s in (sum(result.laps_s), result.best_lap_s)]
        totals = [f"{getattr(result, name):.0f}" for name in measures]
        rank = f"{number} (out)" if result.retired else str(number)
        rows.append([rank, result.driver, str(len(result.laps_s)), *times, *totals])
    return cli.columns(rows)


@cli.command()
def main(words: Sequence[str]) -> None:
    """Runs the command that the first word names."""
    about = {name: str(command.__doc__).splitlines()[0] for name, command in _COMMANDS.items()}
    name = cli.choose("python -m jaxevo.torcs", words, about)
    cli.parse(_COMMANDS[name], words[1:], f"python -m jaxevo.torcs {name} [key=value ...]")()


if __name__ == "__main__":
    main(sys.argv[1:])
