"""Who races, and where."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import require_among, require_within
from jaxevo.envs.circuit.formats import install
from jaxevo.envs.circuit.formats.params import read_params

SCR_MODULE = "jaxevo"
MAX_SCR_CARS = 10
MAX_CARS = 20
MAX_LAPS = 10_000
PEERS = ("inferno:3", "berniw:3", "tita:3", "lliaw:3", "olethros:2", "bt:2")
"""The robots that drive our car."""
_SEVENTH = "damned:6"


class Entrant(NamedTuple):
    """One car of a race."""

    name: str
    module: str = SCR_MODULE
    number: int = 0  # among its module's cars
    port: int | None = 0  # where it is served over SCR: 0 picks a free port, None serves nothing


HUMAN = Entrant("human", "human", 1)


def built_in_robots() -> dict[str, Entrant]:
    """TORCS's own robots, by names such as `berniw:3`, but for those whose car is not installed."""
    data, robots = install.require_data(), {}
    for library in sorted(install.require_binary().parent.glob("drivers/*/*.so")):
        module = library.stem
        listing = data / "drivers" / module / f"{module}.xml"
        if module == HUMAN.module or not listing.is_file():
            continue
        for index, robot in read_params(listing).at("Robots", "index").sections.items():
            if (data / "cars" / robot.strings["car name"]).is_dir():
                robots[f"{module}:{index}"] = Entrant(f"{module}:{index}", module, int(index))
    return robots


def built_in_robot(name: str) -> Entrant:
    """One of `built_in_robots`, or an `InputError`."""
    robots = built_in_robots()
    require_among("robot", name, robots)
    return robots[name]


def shuffled_robots(count: int, seed: int) -> list[str]:
    """Up to seven robots, in an order that the seed decides. Only a seventh has another car."""
    names = PEERS if count <= len(PEERS) else (*PEERS, _SEVENTH)
    return np.random.default_rng(seed).permutation(names)[:count].tolist()


@dataclass(frozen=True)
class Grid:
    """A race, as TORCS is asked to run it.

    Attributes:
        track: Anything that `env.track` takes.
        entrants: The cars, from the front of the grid backwards.
        laps: The length of the race. TORCS's robots also fill their tanks by it.
        stock_setup: Whether robots that are served over SCR must do without their own setups.
        window: Whether to show the race, in real time.
        noise_seed: If set, the server adds SCR's noise. Each restart takes the next seed.
        shows_others: Whether states have the group `others`, for replays.
    """

    track: str
    entrants: tuple[Entrant, ...] = (Entrant("SCR"),)
    laps: int = MAX_LAPS
    stock_setup: bool = False
    window: bool = False
    noise_seed: int | None = None
    shows_others: bool = False

    def __post_init__(self) -> None:
        seats = [(entrant.module, entrant.number) for entrant in self.entrants]
        ours = [index for module, index in seats if module == SCR_MODULE]
        require(1 <= len(seats) <= MAX_CARS, f"A race takes 1 to {MAX_CARS} cars.")
        require(len(ours) <= MAX_SCR_CARS, f"At most {MAX_SCR_CARS} cars are driven over SCR.")
        require(len(set(seats)) == len(seats), "Each of TORCS's drivers can enter only once.")
        require(self.window or HUMAN not in self.entrants, "A human driver needs window=true.")
        require_within("laps", self.laps, 1, MAX_LAPS)

    @property
    def watched_modules(self) -> set[str]:
        """TORCS's own modules for which our robot stands in, to report on their cars."""
        return {car.module for car in self.entrants if car.port is not None} - {SCR_MODULE}
