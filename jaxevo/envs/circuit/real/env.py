"""Real TORCS as a gymnasium environment, with the twin's observations, actions and score."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np

from jaxevo._internal.errors import SimulatorError, require
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.circuit.formats import install
from jaxevo.envs.circuit.real.client import Client
from jaxevo.envs.circuit.real.grid import Grid, built_in_robot, shuffled_robots
from jaxevo.envs.circuit.real.process import Torcs
from jaxevo.envs.circuit.real.protocol import Signal
from jaxevo.envs.circuit.real.tracker import RaceTracker
from jaxevo.envs.circuit.scr import Controls
from jaxevo.envs.circuit.tracks import load_track
from jaxevo.spaces import bounds

Info = dict[str, Any]

_BEYOND_ANY_READING = 1e6
_MOST_M_PER_TICK = 2.0


class TorcsEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """Our car in a private TORCS, which starts at the first `reset`.

    An episode's rewards add up to its fitness. `info` holds `sensors` (a `Sensors`) and `pose`
    (x and y in m, yaw in rad, in TORCS's frame); after a step also `controls`; and after the last
    one `measures`. If TORCS dies or hangs, `step` raises `SimulatorError` and `reset` starts anew.

    Args:
        circuit: The task. Its opponents are TORCS's robots. Keys for the twin do not apply.
        render_mode: "human" shows TORCS's window, and races in real time.
        timeout_s: How long TORCS may be silent. A window, which a person can pause, has no limit.

    Attributes:
        torcs: The process, while there is one.
    """

    metadata = {"render_modes": ["human"], "render_fps": 50}  # noqa: RUF012

    def __init__(
        self, circuit: Circuit, render_mode: str | None = None, timeout_s: float = 10.0
    ) -> None:
        require(render_mode in (None, "human"), f"TORCS has no render_mode {render_mode!r}.")
        install.require_binary()
        self.circuit, self.render_mode = circuit, render_mode
        self.action_space = gymnasium.spaces.Box(*bounds(circuit.spaces.actions))
        self.observation_space = gymnasium.spaces.Box(
            -_BEYOND_ANY_READING, _BEYOND_ANY_READING, (len(circuit.spaces.observations),)
        )
        self.torcs: Torcs | None = None
        self._client: Client | None = None
        self._timeout_s = timeout_s
        self._tracker = RaceTracker(circuit)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**31)) if seed is None else seed
        grid = self._grid(seed)
        if self.torcs and self._client and self.torcs.grid == grid and not grid.window:
            with contextlib.suppress(SimulatorError):  # it has died since, so start another
                self._client.ask_to_restart()
                return self._join(self._client, seed)
        self.close()
        self.torcs = Torcs(grid)
        self._client = self.torcs.client(0, self.circuit.rays_deg, self._timeout_s)
        return self._join(self._client, seed)

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, Info]:
        if self._client is None:
            raise gymnasium.error.ResetNeeded("No race is under way: call reset() first.")
        tracker, earned = self._tracker, self._tracker.fitness
        controls = tracker.controls(action)
        with self._closing_on_failure():
            self._client.send(controls)
            message = self._client.receive()
        if isinstance(message, Signal):  # the shutdown, as the car is wrecked, dry or far too slow
            tracker.retire()
            self.close()
        else:
            tracker.update(message)
        info = self._info() | {"controls": Controls._make(controls)}
        if tracker.done:
            info["measures"] = tracker.measures()
        truncated = tracker.done and not tracker.retired
        return tracker.observation, tracker.fitness - earned, tracker.retired, truncated, info

    def render(self) -> None:
        """Does nothing: TORCS draws its own window."""

    def close(self) -> None:
        if self._client:
            self._client.close()
        if self.torcs:
            self.torcs.close()
        self.torcs = self._client = None

    def _grid(self, seed: int) -> Grid:
        circuit = self.circuit
        alone = Grid(circuit.track_of(seed), window=self.render_mode == "human")
        if not circuit.opponents:
            return alone
        names = shuffled_robots(circuit.opponents, seed)
        cars = [built_in_robot(name)._replace(port=None) for name in names]
        cars.insert(circuit.cars_ahead(seed), alone.entrants[0])
        # Robots fuel for the laps, so ask for few more than anyone can drive.
        laps = 1 + int(circuit.ticks * _MOST_M_PER_TICK / load_track(alone.track).length_m)
        return dataclasses.replace(alone, entrants=tuple(cars), laps=laps, shows_others=True)

    def _join(self, client: Client, seed: int) -> tuple[np.ndarray, Info]:
        with self._closing_on_failure():
            client.join()
            state = client.receive()
            if isinstance(state, Signal):
                raise SimulatorError("TORCS ended the race before its first tick.")
        self._tracker.start(state, seed)
        return self._tracker.observation, self._info()

    def _info(self) -> Info:
        return {"sensors": self._tracker.sensors, "pose": self._tracker.pose}

    @contextlib.contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:  # Ctrl-C too, which would leave the exchange half done
            self.close()
            raise
