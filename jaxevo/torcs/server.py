"""Stock TORCS as an SCR server for anybody's clients."""

import itertools
import logging
from collections.abc import Sequence

from jaxevo._internal.ranges import require_seed, require_within
from jaxevo.envs.circuit.real.client import LOOPBACK
from jaxevo.envs.circuit.real.grid import MAX_LAPS, MAX_SCR_CARS, Entrant, Grid, built_in_robot
from jaxevo.envs.circuit.real.process import RESTART_WANTED, Torcs

_log = logging.getLogger(__name__)


def serve(
    track: str,
    port: int = 3001,
    cars: int = 1,
    opponents: Sequence[str] = (),
    laps: int = MAX_LAPS,
    *,
    window: bool = False,
    grid_place: int = 1,
    noisy: bool = False,
    seed: int = 0,
) -> None:
    """Serves races, as often as clients restart them, until one of them is run to its end.

    Args:
        track: Anything that `env.track` takes.
        port: The first car's. The others follow it, or with 0 all get free ones.
        cars: How many clients take part.
        opponents: TORCS's own robots, such as `berniw:3`, in their order on the grid.
        laps: The length of the race.
        window: Shows the race, in real time.
        grid_place: Where the first client starts, from 1. The others start right behind it.
        noisy: Adds the championship's noise to `track`, `opponents` and `focus`.
        seed: Of the first race's noise. Each restart takes the next.
    """
    require_within("cars", cars, 1, MAX_SCR_CARS)
    require_within("grid_place", grid_place, 1, len(opponents) + 1)
    require_seed(seed)
    robots = [built_in_robot(name)._replace(port=None) for name in opponents]
    ports = [port and port + car for car in range(cars)]
    for restarts in itertools.count():
        ours = [Entrant(f"SCR {i + 1}", number=i, port=port) for i, port in enumerate(ports)]
        entrants = (*robots[: grid_place - 1], *ours, *robots[grid_place - 1 :])
        noise_seed = seed + restarts if noisy else None
        with Torcs(Grid(track, entrants, laps, window=window, noise_seed=noise_seed)) as torcs:
            ports = torcs.ports
            _log.info("Serving %s on %s", track, ", ".join(f"{LOOPBACK}:{p}" for p in ports))
            if torcs.wait() != RESTART_WANTED:  # without a window, TORCS restarts by itself
                return
