"""Our own drivers at the wheel of a car on any SCR server."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxevo._internal.errors import InputError
from jaxevo.controllers.sample_driver import SampleDriver
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.circuit.real.client import LOOPBACK, Client
from jaxevo.envs.circuit.real.protocol import Signal
from jaxevo.envs.circuit.real.tracker import RaceTracker
from jaxevo.envs.circuit.scoring import MAX_DAMAGE
from jaxevo.evaluation.agent import Agent
from jaxevo.rollout import Policy
from jaxevo.runs.run import load

SAMPLE = "sample"
_BLANK = (0.0, 0.0, 0.0, 0.0, 0.0)


class Driver(NamedTuple):
    """An agent, with the circuit whose sensors and gearbox it expects."""

    name: str
    agent: Agent
    circuit: Circuit


class Result(NamedTuple):
    """How one car did in one race."""

    driver: str
    laps_s: tuple[float, ...]
    best_lap_s: float | None
    distance_m: float
    damage: float
    ticks: int
    ticks_off_road: int
    fitness: float | None  # Yee and Teo's, which only a race that used up its ticks has
    retired: bool = False  # it was wrecked, or taken off the track before a `race` ended


def load_driver(name: str, *, trust: bool = False) -> Driver:
    """`sample` for SCR's sample driver, `RUN` for a run's best champion, `RUN#3` for run 3's.

    `trust` allows importing the classes that a run names.
    """
    if name == SAMPLE:
        circuit = Circuit(rays_deg=(-5.0, 0.0, 5.0), gearbox="selector")
        return Driver(name, Agent(Policy(SampleDriver(), circuit.spaces), ()), circuit)
    source, _, number = name.rpartition("#")
    numbered = bool(source) and number.isdecimal()
    run = load(source if numbered else name, trust=trust)
    if not isinstance(run.env, Circuit):
        raise InputError(f"{name} was not trained on a circuit, so it cannot drive in TORCS.")
    return Driver(name, run.champion(int(number) if numbered else None), run.env)


class Seat:
    """Answers the states of one car and keeps its score. Only TORCS or the clock takes a car out.

    Args:
        name: What the result calls it.
        driver: Who drives. With none, one of TORCS's drivers does, and the answers are blank.
        ticks: The longest that a race may last.
        noise_seed: If set, SCR's noise is added to what the server sends.
    """

    def __init__(
        self, name: str, driver: Driver | None, ticks: int, noise_seed: int | None = None
    ) -> None:
        circuit = dataclasses.replace(
            driver.circuit if driver else Circuit(),
            ticks=ticks,
            max_damage=MAX_DAMAGE,
            stall_ticks=None,
            opponents=0,  # so that its fitness is Yee and Teo's, whoever else is on the track
            noisy=noise_seed is not None,
        )
        self._noise_seed = noise_seed or 0
        self.rays_deg = circuit.rays_deg
        self.tracker = RaceTracker(circuit)
        self._name, self._agent = name, driver.agent if driver else None
        self.reset()

    def reset(self) -> None:
        """Gets ready for a new race."""
        self.laps_s: list[float] = []
        self.started = False
        if self._agent:
            self._agent.reset()

    @property
    def wrecked(self) -> bool:
        """Whether the car has so much damage that TORCS will take it off the track."""
        return self.started and self.tracker.retired

    def answer(self, state: np.ndarray) -> tuple[float, ...]:
        """The controls for this tick. A wreck rolls on for a while, which does not count."""
        if self.wrecked:
            return _BLANK
        if self.started:
            self.tracker.update(state)
        else:
            self.tracker.start(state, self._noise_seed)
            self.started = True
        if self.tracker.totals.laps > len(self.laps_s):
            self.laps_s.append(round(float(state["lastLapTime"]), 3))
        if self._agent is None:
            return _BLANK
        return self.tracker.controls(self._agent.act(self.tracker.observation))

    def result(self) -> Result:
        """The race so far."""
        totals = self.tracker.totals
        return Result(
            driver=self._name,
            laps_s=tuple(self.laps_s),
            best_lap_s=min(self.laps_s, default=None),
            distance_m=round(float(totals.distance_m), 2),
            damage=float(totals.damage),
            ticks=int(totals.ticks),
            ticks_off_road=int(totals.ticks_off_road),
            fitness=self.tracker.fitness if self.tracker.done else None,
            retired=self.wrecked,
        )


def drive(
    driver: Driver,
    host: str = LOOPBACK,
    port: int = 3001,
    ticks: int | None = None,
    timeout_s: float = 10.0,
) -> Iterator[Result]:
    """Drives on any SCR server, and yields a result for each race that it restarts or ends.

    A race that reaches `ticks` (by default the driver's own `env.ticks`) is the last. The client
    then asks for a restart, as the sample client does, which frees the server for the next one.
    A wreck just leaves, as a restart would end the race of the others.
    """
    seat = Seat(driver.name, driver, driver.circuit.ticks if ticks is None else ticks)
    with Client(host, port, seat.rays_deg, timeout_s) as client:
        while True:
            client.join()
            ending = _drive_one_race(seat, client)
            if seat.started:
                yield seat.result()
            if ending is not Signal.RESTART:
                return
            seat.reset()


def _drive_one_race(seat: Seat, client: Client) -> Signal | None:
    owed = None
    while True:
        message = client.receive()
        if not isinstance(message, Signal):
            owed = seat.answer(message)
            if seat.wrecked:
                client.send(owed)
                return None
            if seat.tracker.done:
                client.ask_to_restart()
                return None
        elif message is not Signal.IDENTIFIED:  # which may answer a handshake that was repeated
            return message
        # Other servers wait only 10 ms. A late answer would leave us a tick behind for good.
        if owed and not client.has_news():
            client.send(owed)
            owed = None
