"""Real TORCS as a gymnasium environment, with the twin's observations, actions and score."""

import contextlib
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np

from jaxevo._internal.errors import SimulatorError, require
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.circuit.formats import install
from jaxevo.envs.circuit.real.client import Client
from jaxevo.envs.circuit.real.grid import Grid
from jaxevo.envs.circuit.real.process import Torcs
from jaxevo.envs.circuit.real.protocol import Signal
from jaxevo.envs.circuit.real.tracker import RaceTracker
from jaxevo.envs.circuit.scr import Controls
from jaxevo.spaces import bounds

Info = dict[str, Any]

_BEYOND_ANY_READING = 1e6


class TorcsEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """One car alone in a private TORCS, which starts at the first `reset`.

    An episode's rewards add up to its fitness. `info` holds `sensors` (a `Sensors`) and `pose`
    (x and y in m, yaw in rad, in TORCS's frame); after a step also `controls`; and after the last
    one `measures`. If TORCS dies or hangs, `step` raises `SimulatorError` and `reset` starts anew.

    Args:
        circuit: The task. Its options for a randomised twin do not apply.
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
        track = self.circuit.track_of(int(self.np_random.integers(2**31)) if seed is None else seed)
        grid = Grid(track, window=self.render_mode == "human")
        if self.torcs and self._client and self.torcs.grid == grid and not grid.window:
            with contextlib.suppress(SimulatorError):  # it has died since, so start another
                self._client.ask_to_restart()
                return self._join(self._client)
        self.close()
        self.torcs = Torcs(grid)
        self._client = self.torcs.client(0, self.circuit.rays_deg, self._timeout_s)
        return self._join(self._client)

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

    def _join(self, client: Client) -> tuple[np.ndarray, Info]:
        with self._closing_on_failure():
            client.join()
            state = client.receive()
            if isinstance(state, Signal):
                raise SimulatorError("TORCS ended the race before its first tick.")
        self._tracker.start(state)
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
