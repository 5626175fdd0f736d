"""Races in TORCS between champions, the sample driver, TORCS's own robots and a person."""

import contextlib
import selectors
import time
from collections.abc import Collection, Sequence

import numpy as np

from jaxevo._internal.errors import SimulatorError, require
from jaxevo._internal.ranges import require_seed
from jaxevo.envs.circuit.real.client import Client
from jaxevo.envs.circuit.real.grid import (
    HUMAN,
    MAX_CARS,
    Entrant,
    Grid,
    built_in_robot,
    built_in_robots,
)
from jaxevo.envs.circuit.real.process import Torcs
from jaxevo.envs.circuit.real.protocol import Signal
from jaxevo.envs.circuit.scoring import MAX_TICKS
from jaxevo.torcs.drivers import SAMPLE, Driver, Result, Seat, load_driver

_SILENCE_S = 60.0  # robots may plan their line round a long track for a while
_PATIENCE_S = 0.2


def race(
    drivers: Sequence[str | Driver],
    track: str | None = None,
    *,
    laps: int = 3,
    ticks: int = MAX_TICKS,
    stock_setup: bool = False,
    window: bool = False,
    trust: bool = False,
    noisy: bool = False,
    seed: int = 0,
) -> list[Result]:
    """Runs one race, and gives the results from the winner down.

    Args:
        drivers: From the front of the grid: a `Driver`, a name that `load_driver` takes, one of
            TORCS's robots such as `berniw:3`, or `human`.
        track: By default that of the first champion.
        laps: The length of the race.
        ticks: Ends it sooner.
        stock_setup: Gives TORCS's robots the stock setup and the full tank that our cars have.
        window: Shows the race, in real time.
        trust: Allows importing the classes that the runs name.
        noisy: Adds the championship's noise to the sensors of our cars.
        seed: Of that noise.
    """
    require_seed(seed)
    require(1 <= len(drivers) <= MAX_CARS, f"A race takes 1 to {MAX_CARS} cars.")
    entrants, ours = _line_up(drivers, trust)
    champions = [driver for driver in ours.values() if driver.name != SAMPLE]
    require(track or champions, "Name the track of this race, as in track=g-track-1.")
    track = track or champions[0].circuit.track_of(0)
    grid = Grid(track, tuple(entrants), laps, stock_setup, window)
    seeds = [seed * MAX_CARS + place if noisy else None for place in range(len(entrants))]
    seats = [Seat(x.name, ours.get(x), ticks, own) for x, own in zip(entrants, seeds, strict=True)]
    with Torcs(grid) as torcs, contextlib.ExitStack() as stack:
        clients = [stack.enter_context(torcs.client(i, s.rays_deg)) for i, s in enumerate(seats)]
        return _run(torcs, dict(zip(clients, seats, strict=True)))


def time_trial(
    driver: str | Driver, track: str, *, stock_setup: bool = False, ticks: int = 10_000
) -> Result:
    """A driver alone, by default as long as in Yee and Teo. TORCS's robots fuel for ten laps."""
    return race([driver], track, laps=10, ticks=ticks, stock_setup=stock_setup)[0]


def _line_up(
    drivers: Sequence[str | Driver], trust: bool
) -> tuple[list[Entrant], dict[Entrant, Driver]]:
    modules = {car.module for car in built_in_robots().values()}
    entrants: list[Entrant] = []
    ours: dict[Entrant, Driver] = {}
    for driver in drivers:
        if driver == HUMAN.name:
            entrants.append(HUMAN)
        elif isinstance(driver, str) and driver.partition(":")[0] in modules:
            entrants.append(built_in_robot(driver))
        else:
            driver = load_driver(driver, trust=trust) if isinstance(driver, str) else driver
            entrants.append(Entrant(driver.name, number=len(ours)))
            ours[entrants[-1]] = driver
    return entrants, ours


class _Standings:
    """Follows a race from its cars' states: who has finished, and who is out."""

    def __init__(self, seats: Collection[Seat], laps: int) -> None:
        self._seats, self._laps = seats, laps
        self._finishers: dict[Seat, Result] = {}
        self._grid_m: dict[Seat, float] = {}  # from the start line, round the track
        self._states, self._last_state = 0, dict.fromkeys(seats, 0)
        self.dismissed: set[Seat] = set()  # TORCS has said that it is done with them
        self.time_is_up = False

    def answer(self, seat: Seat, state: np.ndarray) -> tuple[float, ...]:
        """Takes a car's state, and gives its controls."""
        self._states = self._last_state[seat] = self._states + 1
        self._grid_m.setdefault(seat, float(state["distFromStart"]))
        laps, controls = len(seat.laps_s), seat.answer(state)
        # Once there is a winner, every car finishes at the line, even if it has been lapped.
        if len(seat.laps_s) > laps and (self._finishers or len(seat.laps_s) == self._laps):
            self._finishers.setdefault(seat, seat.result())
        return controls

    @property
    def decided(self) -> bool:
        """Whether nothing that TORCS may still send would change the results."""
        return len(self.dismissed) == len(self._seats) or all(
            seat in self._finishers
            or seat.wrecked
            or (seat in self.dismissed and self._left_behind(seat))
            for seat in self._seats
        )

    def results(self) -> list[Result]:
        """From the winner down, with the cars that are out last."""
        return [self._result(seat) for seat in sorted(self._grid_m, key=self._rank)]

    def _left_behind(self, seat: Seat) -> bool:
        """Whether the others have driven on for some ticks without this car."""
        return self._states - self._last_state[seat] > 3 * len(self._seats)

    def _result(self, seat: Seat) -> Result:
        # TORCS ends the race a lap after the winner's last, when a slow car may still be running.
        running = bool(self.time_is_up or self._finishers) and not self._left_behind(seat)
        retired = seat.wrecked or not running
        return self._finishers.get(seat) or seat.result()._replace(retired=retired)

    def _rank(self, seat: Seat) -> tuple[bool, int, bool, float]:
        result, finished = self._result(seat), seat in self._finishers
        behind = sum(result.laps_s) if finished else -self._grid_m[seat] - result.distance_m
        return result.retired, -len(result.laps_s), finished, behind


def _run(torcs: Torcs, seats: dict[Client, Seat]) -> list[Result]:
    """Answers whichever car TORCS asks about, until the race is decided or the ticks run out."""
    standings = _Standings(seats.values(), torcs.grid.laps)
    with selectors.DefaultSelector() as selector:
        for newcomer in seats:
            newcomer.ask_to_join()
            selector.register(newcomer, selectors.EVENT_READ, newcomer)
        while not standings.decided and (client := _next_to_speak(torcs, selector)):
            seat, message = seats[client], client.receive()
            if message is Signal.IDENTIFIED:
                continue
            if isinstance(message, Signal):
                standings.dismissed.add(seat)
                selector.unregister(client)
            elif seat.started and seat.tracker.done and not seat.wrecked:
                standings.time_is_up = True
                break
            else:
                client.send(standings.answer(seat, message))
    return standings.results()


def _next_to_speak(torcs: Torcs, selector: selectors.BaseSelector) -> Client | None:
    """The next client with a message, or none if someone has closed the window."""
    deadline = time.monotonic() + _SILENCE_S
    while torcs.grid.window or time.monotonic() < deadline:
        for key, _ in selector.select(_PATIENCE_S):
            return key.data
        if torcs.wait(0) is not None:
            return None
    raise SimulatorError(f"TORCS has been silent for {_SILENCE_S:g} s.")
