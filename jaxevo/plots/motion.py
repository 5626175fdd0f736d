"""A car's motion over a road, in one form for circuits and for CarRacing."""

from typing import NamedTuple

import numpy as np

from jaxevo.envs.circuit.scr import Sensors
from jaxevo.envs.circuit.track import Pose, Track, sidestep


class Road(NamedTuple):
    """A closed road seen from above."""

    name: str
    centre: Pose  # from the start line round to it again
    width: float
    length: float
    car_length: float
    length_unit: str
    speed_unit: str

    def edge(self, track_pos: float) -> np.ndarray:
        """The points [n, 2] that lie this many half widths left of the centre line."""
        return np.column_stack(sidestep(self.centre, track_pos * self.width / 2)[:2])


class Motion(NamedTuple):
    """A drive, tick by tick, in the units of its road."""

    time_s: np.ndarray  # negative in a countdown
    x: np.ndarray
    y: np.ndarray
    heading: np.ndarray  # of the car's nose
    speed: np.ndarray
    distance: np.ndarray  # along the road from the start line, through all laps
    track_pos: np.ndarray  # half widths left of the centre line
    steer: np.ndarray  # -1 to 1, positive to the left
    pedal: np.ndarray  # -1 is full brake, 1 full throttle

    def take(self, ticks: slice | np.ndarray) -> "Motion":
        """Some of the ticks."""
        return Motion(*(field[ticks] for field in self))

    def thin(self, most: int) -> "Motion":
        """At most so many ticks, evenly spaced, with the first and the last among them."""
        count = len(self.time_s)
        return self.take(np.linspace(0, count - 1, min(count, most), dtype=int))


def fastest_lap(road: Road, motion: Motion) -> slice:
    """The ticks of the fastest whole lap. Without one, all ticks from the start line on."""
    reached = np.maximum.accumulate(motion.distance)
    crossings = np.searchsorted(reached, np.arange(0, reached[-1], road.length))
    if len(crossings) < 2:
        return slice(crossings[0] if len(crossings) else 0, len(reached))
    lap = np.diff(motion.time_s[crossings]).argmin()
    return slice(crossings[lap], crossings[lap + 1])


def circuit_road(track: Track) -> Road:
    """The road of a TORCS track."""
    distance_m = np.linspace(0, track.length_m, min(int(track.length_m / 3), 3000))
    centre = track.pose_at(distance_m)
    return Road(track.name, centre, track.width_m, track.length_m, 4.52, "m", "km/h")


def circuit_motion(track: Track, sensors: Sensors, actions: np.ndarray) -> Motion:
    """From SCR's sensors alone, stacked over the ticks, so the twin and TORCS are treated alike."""
    read = {name: np.asarray(field, float) for name, field in sensors._asdict().items()}
    lapped = np.diff(read["lap_time_s"], prepend=-np.inf) < 0
    x_m, y_m, heading = track.pose_at(read["from_start_m"], read["track_position"])
    return Motion(
        time_s=read["lap_time_s"] + np.cumsum(lapped * read["last_lap_s"]),
        x=x_m,
        y=y_m,
        heading=np.unwrap(heading - read["angle_rad"]),
        speed=read["speed_x_kmh"],
        distance=read["raced_m"] + read["from_start_m"][0] - track.length_m,
        track_pos=read["track_position"],
        steer=actions[:, 0].clip(-1, 1),
        pedal=actions[:, 1].clip(-1, 1),
    )


def carracing_road(seed: int) -> Road:
    """The road that CarRacing makes from a seed."""
    from gymnasium.envs.box2d.car_racing import TRACK_WIDTH

    from jaxevo.envs.carracing.generate import centre_line

    line = centre_line(seed)
    angle, x, y = np.concatenate([line, line[:1]]).T
    length = np.hypot(np.diff(x), np.diff(y)).sum()
    centre = Pose(x, y, angle + np.pi / 2)  # the game's angles are from +y
    return Road(f"seed {seed}", centre, 2 * TRACK_WIDTH, length, 5.0, "units", "units/s")


def carracing_motion(road: Road, cars: np.ndarray, controls: np.ndarray, frames: int) -> Motion:
    """From rows of the hull's (x, y, angle, vx, vy) and of (steer, gas, brake), `frames` apart."""
    from gymnasium.envs.box2d.car_racing import FPS

    x, y, angle, vx, vy = cars.T
    points = (road.centre.x_m + 1j * road.centre.y_m)[:-1]
    offsets = (x + 1j * y)[:, None] - points[None]
    nearest = abs(offsets).argmin(axis=1)
    offset = offsets[np.arange(len(x)), nearest] * np.exp(-1j * road.centre.heading[nearest])
    return Motion(
        time_s=np.arange(len(x)) * frames / FPS,
        x=x,
        y=y,
        heading=angle + np.pi / 2,
        speed=np.hypot(vx, vy),
        distance=np.unwrap(nearest * road.length / len(points), period=road.length) + offset.real,
        track_pos=offset.imag / (road.width / 2),
        steer=-controls[:, 0],
        pedal=controls[:, 1] - controls[:, 2],
    )
