"""One TORCS process, with its own folder and ports, which never outlives its owner."""

import contextlib
import math
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

from jaxevo._internal.errors import InputError, SimulatorError, require
from jaxevo.envs.circuit.formats import install
from jaxevo.envs.circuit.real import protocol
from jaxevo.envs.circuit.real.client import LOOPBACK, Client
from jaxevo.envs.circuit.real.folder import built_in_library, fill_folder
from jaxevo.envs.circuit.real.grid import Entrant, Grid

_WRONG_LAYOUT, RESTART_WANTED = 70, 71  # exit statuses of robot/robot.c

# TORCS joins this shell's process group. Its input ends when we die, even by SIGKILL.
_UNDERTAKER = """
trap '' HUP INT TERM
read -r _
kill -TERM 0
rm -rf -- "$0"
kill -KILL 0
"""


class Torcs(contextlib.AbstractContextManager["Torcs"]):
    """A running TORCS, whose cars wait on the grid for their SCR clients.

    Attributes:
        grid: Its race.
        ports: The loopback port of each entrant that is served over SCR, in the grid's order.
        pid: The id of the process.
    """

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        binary = install.require_binary()
        require(
            not grid.window or os.environ.get("DISPLAY"),
            "A window needs a display, but DISPLAY is not set. Without a screen, use xvfb-run.",
        )
        with contextlib.ExitStack() as running, contextlib.ExitStack() as starting:
            # Bound here and handed down, so that no one can take a port in between.
            sockets = {
                car: starting.enter_context(_bind(car.port))
                for car in grid.entrants
                if car.port is not None
            }
            self.ports = [bound.getsockname()[1] for bound in sockets.values()]
            self._folder = Path(tempfile.mkdtemp(prefix="jaxevo-torcs-")).absolute()
            running.callback(shutil.rmtree, self._folder, ignore_errors=True)
            undertaker = subprocess.Popen(
                ["/bin/sh", "-c", _UNDERTAKER, self._folder], stdin=subprocess.PIPE, process_group=0
            )
            running.enter_context(undertaker)
            race_file = fill_folder(self._folder, grid)
            folders = [word for flag in ("-l", "-L", "-D") for word in (flag, f"{self._folder}/")]
            self._process = subprocess.Popen(
                [str(binary), *folders, *([] if grid.window else ["-r", str(race_file)])],
                cwd=self._folder,
                env=_environment(grid, sockets, binary),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=starting.enter_context((self._folder / "log").open("wb")),
                pass_fds=[bound.fileno() for bound in sockets.values()],
                process_group=undertaker.pid,
            )
            running.enter_context(self._process)
            running.callback(os.killpg, undertaker.pid, signal.SIGKILL)
            self.pid = self._process.pid
            self._end = weakref.finalize(self, running.pop_all().close)

    def client(
        self,
        seat: int = 0,
        rays_deg: Sequence[float] = protocol.DEFAULT_RAYS_DEG,
        timeout_s: float = 10.0,
    ) -> Client:
        """A client for one of `ports`, which notices at once if TORCS dies.

        A window has no timeout, since a person can pause it.
        """
        timeout_s = math.inf if self.grid.window else timeout_s
        return Client(LOOPBACK, self.ports[seat], rays_deg, timeout_s, self.check)

    def check(self) -> None:
        """Raises unless TORCS still runs."""
        if self._process.poll() is not None:
            raise self._failure()

    def wait(self, timeout_s: float | None = None) -> int | None:
        """Waits for TORCS to exit, and raises if it failed.

        Returns:
            0, `RESTART_WANTED` (only with a window), or None if it still runs.
        """
        with contextlib.suppress(subprocess.TimeoutExpired):
            if self._process.wait(timeout_s) not in (0, RESTART_WANTED):
                raise self._failure()
        return self._process.returncode

    def close(self) -> None:
        """Ends TORCS and removes its folder."""
        self._end()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _failure(self) -> InputError | SimulatorError:
        status = self._process.returncode
        last_words = (self._folder / "log").read_text(errors="replace").strip().splitlines()[-1:]
        if status == _WRONG_LAYOUT:
            return InputError(
                f"This TORCS is not laid out in memory like Debian's 1.3.7: {last_words[0]}. "
                "Builds with the SCR patch differ; for those, use `drive` with their own server."
            )
        return SimulatorError(" ".join([f"TORCS has ended with status {status}.", *last_words]))


def _bind(port: int) -> socket.socket:
    bound = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        bound.bind((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        bound.close()
        raise InputError(f"Cannot listen on UDP port {port}: {error}") from None
    return bound


def _environment(grid: Grid, sockets: dict[Entrant, socket.socket], binary: Path) -> dict[str, str]:
    """What TORCS needs to start, and the settings that robot/robot.c lists."""
    variables = {**os.environ, "LD_LIBRARY_PATH": str(binary.with_name("lib")), "LC_ALL": "C"}
    for car, bound in sockets.items():
        variables[f"JAXEVO_SOCKET_{car.module}_{car.number}"] = str(bound.fileno())
    for module in grid.watched_modules:
        variables[f"JAXEVO_DRIVER_{module}"] = str(built_in_library(module))
    if grid.stock_setup:
        variables["JAXEVO_STOCK_SETUP"] = "1"
    if grid.noise_seed is not None:
        variables["JAXEVO_NOISE"] = str(grid.noise_seed)
    if grid.shows_others:
        variables["JAXEVO_SHOW_OTHERS"] = "1"
    if grid.window:
        variables["LD_PRELOAD"] = "./autostart.so"  # relative, as this list cannot hold spaces
    else:
        variables["JAXEVO_FORK"] = "1"
    return variables
