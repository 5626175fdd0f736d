"""Staged contacts of two cars on a flat pad, in real TORCS and in the twin."""

import contextlib
import dataclasses
import math
import selectors
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.ranges import Range

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure

PAD = str(common.ROOT / "tests" / "data" / "circuit" / "flat-pad.xml")
_STRUCK_M_S, _PULL_M_S2 = 40.0, 2.5
_MEETING_S, _MEETING_M, _LET_GO_S = 35.0, 1050.0, 0.3  # when and where, and how long before
_CLOSING_S = 6.0  # for so long the striker has held its angle
_TICKS = 64  # from letting go, so about a second after the contact
_SHIFT_M = 0.01, 0.004  # back and sideways, from one staging of a case to the next
_COAST = (0, 0, 0, 0, 0)


class Case(NamedTuple):
    """Where the striker is as it touches the other car, from that car's centre, and its motion."""

    name: str
    behind_m: float
    right_m: float
    faster_m_s: float = 0.0
    inward_deg: float = 0.0


CASES = (
    *(Case(f"nose to tail, {v} m/s", 4.52, 0.0, v) for v in (2, 5, 10, 20)),
    *(Case(f"nose to tail, 5 m/s, {y} m off line", 4.52, y, 5) for y in (1.0, 1.7)),
    *(Case(f"abreast, {a} degrees", 0.3, 1.94 + 0.04 * a, 0, a) for a in (1, 3, 10)),
    *(Case(f"nose on rear quarter, {a} degrees", 3.5, 1.94 + 0.04 * a, 0, a) for a in (3, 5, 10)),
)


@dataclasses.dataclass
class Options:
    """Two cars meet at 144 km/h and coast. The twin starts from their state just before.

    Attributes:
        stagings: Of each case, a centimetre apart, since so little can change its damage (8).
        out: The folder for the JSON and the plot (results).
    """

    stagings: Annotated[int, Range(1, 100)] = 8
    out: str = common.OUT


def _controls(state: "np.ndarray", case: Case, grid_m: float) -> tuple[float, ...]:
    """Follows a path that passes the case's place, at its speed, at the time of the meeting."""
    top_m_s, slope = _STRUCK_M_S + case.faster_m_s, math.tan(math.radians(case.inward_deg))
    left_s, way_m = _MEETING_S - float(state["curLapTime"]), _MEETING_M + grid_m - case.behind_m
    running_s = max(way_m / top_m_s + top_m_s / (2 * _PULL_M_S2) - left_s, 0.0)
    wanted_m_s, speed_m_s = min(_PULL_M_S2 * running_s, top_m_s), float(state["speedX"]) / 3.6
    lag_m = wanted_m_s * (running_s - wanted_m_s / (2 * _PULL_M_S2)) - float(state["distRaced"])
    pedal = 0.8 * (lag_m + wanted_m_s - speed_m_s) + 0.3 * (running_s > 0)

    lane_m = -case.right_m - slope * top_m_s * min(left_s, _CLOSING_S)
    aim_rad = max(min((lane_m - 100 * float(state["trackPos"])) / 30, 0.15), -0.15)
    steer = 0.8 * (float(state["angle"]) + aim_rad + slope * (left_s < _CLOSING_S))
    gear = 1 + min(int(wanted_m_s / 14), 5)
    return min(max(pedal, 0), 0.5 + speed_m_s / 40), min(max(-pedal, 0), 0.5), 0, steer, gear


def stage(case: Case) -> "tuple[np.ndarray, ...]":
    """TORCS's states [struck, striker] once the cars have let go, and a second after they met."""
    import numpy as np

    from jaxevo.envs.circuit.real.grid import Entrant, Grid
    from jaxevo.envs.circuit.real.process import Torcs

    grid = Grid(PAD, (Entrant("struck"), Entrant("striker", number=1)))
    coasting: tuple[list[Any], ...] = ([], [])
    with Torcs(grid) as torcs, contextlib.ExitStack() as stack:
        clients = [stack.enter_context(torcs.client(seat, [0])) for seat in range(2)]
        for client in clients:
            client.ask_to_join()
        selector = stack.enter_context(selectors.DefaultSelector())
        for car, client in enumerate(clients):
            selector.register(client, selectors.EVENT_READ, car)
        while min(map(len, coasting)) <= _TICKS + 2:
            ready = selector.select(30)
            car = ready[0][0].data if ready else 0  # whose `receive` will then report the silence
            if not isinstance(state := clients[car].receive(), np.ndarray):
                continue
            if state["curLapTime"] > _MEETING_S - _LET_GO_S:
                coasting[car].append(state)
            path = case if car else Case("struck", 0.0, 0.0)
            clients[car].send(_COAST if coasting[car] else _controls(state, path, 20.0 * car))
    return tuple(np.array([states[tick] for states in coasting]) for tick in (2, _TICKS + 2))


def foretell(starts: "np.ndarray") -> "tuple[np.ndarray, np.ndarray]":
    """The twin's damage and yaw in rad [cases, 2], from TORCS's states [cases, 2]."""
    import jax.numpy as jnp
    import numpy as np

    from jaxevo.engines.select import compile_engine
    from jaxevo.envs.base import Episode
    from jaxevo.envs.circuit.car import STEP_S, stock_car
    from jaxevo.envs.circuit.cockpit import Cockpit
    from jaxevo.envs.circuit.env import Circuit, State, World
    from jaxevo.envs.circuit.scr import Controls
    from jaxevo.fused.loop import Loop

    class Neutral(Cockpit):
        def controls(self, sensors: Any, action: Any) -> Controls:
            return Controls(*jnp.zeros(5))

    class Coasting(Circuit):
        @property
        def cockpit(self) -> Cockpit:
            return Neutral(**vars(super().cockpit))

    env = Coasting(track=PAD, opponents=1, max_damage=10_000)
    world = env.world(np.zeros(1))

    def start(world: World, given: dict[str, Any]) -> State:
        state = env.reset(world, Episode(jnp.int32(0), jnp.int32(0)))
        race, motion, tick = state.race, state.race.vehicle.motion, given["tick"]
        body = motion.body._replace(
            x_m=motion.body.x_m[0] + given["x"] - given["x"][0],
            y_m=given["y"] - given["y"][0],
            z_m=motion.body.z_m + given["z"] - 0.345,
            pitch_rad=given["pitch"],
            cos=jnp.cos(given["yaw"]),
            sin=jnp.sin(given["yaw"]),
            vx_m_s=given["speedGlobalX"],
            vy_m_s=given["speedGlobalY"],
            forward_m_s=given["speedX"] / 3.6,
            left_m_s=given["speedY"] / 3.6,
        )
        spin = given["wheelSpinVel"]
        height_m = motion.ride_height_m + (given["z"] - 0.345)[:, None]
        height_m -= (
            np.asarray(stock_car().chassis.wheel_x_m)[None]
            * (given["pitch"] - motion.body.pitch_rad)[:, None]
        )
        motion = motion._replace(
            body=body, spin_rad_s=spin, raw_spin_rad_s=spin, ride_height_m=height_m
        )
        vehicle = race.vehicle._replace(motion=motion)
        return state._replace(race=race._replace(vehicle=vehicle, tick=tick, now=world.clock[tick]))

    def finish(state: State) -> tuple[Any, Any]:
        body = state.race.vehicle.motion.body
        return state.totals.damage, jnp.arctan2(body.sin, body.cos)

    given = {name: starts[name] for name in starts.dtype.names or () if name != "others"}
    given["tick"] = np.searchsorted(world.clock, starts["curLapTime"] / STEP_S - 5).astype(np.int32)
    loop = Loop(
        start,
        lambda world, _, state: env.step(world, state, jnp.zeros((2, 2))),
        lambda state: state.totals.ticks[0] >= _TICKS,
        finish,
    )
    return compile_engine("fused", loop, world, given)(world, given)


def compare(cases: Sequence[Case], stagings: int = 1) -> list[Row]:
    """For each case, both cars' mean damage and the struck car's turn, in TORCS and in the twin."""
    import numpy as np

    shifted = [
        case._replace(
            behind_m=case.behind_m + k * _SHIFT_M[0], right_m=case.right_m + k * _SHIFT_M[1]
        )
        for case in cases
        for k in np.arange(stagings) - (stagings - 1) / 2
    ]
    starts, ends = np.array([stage(case) for case in shifted]).swapaxes(0, 1)
    results = ends["damage"], ends["yaw"], *foretell(starts)
    by_case = (np.reshape(x, (len(cases), stagings, 2)) for x in results)
    return [
        {
            "case": case.name,
            "striker": float(real[:, 1].mean()),
            "twin_striker": float(twin[:, 1].mean()),
            "struck": float(real[:, 0].mean()),
            "twin_struck": float(twin[:, 0].mean()),
            "least_of_both": int(real.sum(axis=1).min()),
            "most_of_both": int(real.sum(axis=1).max()),
            "gap_%": float(100 * (twin.sum() / real.sum() - 1)),
            "within_10_%": int(np.isclose(twin.sum(axis=1), real.sum(axis=1), rtol=0.1).sum()),
            "turn_deg": float(np.degrees(yaw_rad[:, 0].mean())),
            "twin_turn_deg": float(np.degrees(twin_yaw_rad[:, 0].mean())),
        }
        for case, real, yaw_rad, twin, twin_yaw_rad in zip(cases, *by_case, strict=True)
    ]


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax = figure.add_subplot(xlabel="damage of both cars")
    ax.plot(table.striker + table.struck, table.case, "o", label="TORCS", markersize=9, alpha=0.5)
    ax.plot(table.twin_striker + table.twin_struck, table.case, ".", label="twin")
    ax.invert_yaxis()
    ax.legend()


@cli.command()
def main(words: Sequence[str]) -> None:
    """Stages, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.contacts [key=value ...]")
    common.check_out(options.out)
    cli.configure_jax()
    common.finish(options.out, "contacts", compare(CASES, options.stagings), _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
