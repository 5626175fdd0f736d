"""What an environment shows of an episode: plain data, from which plots and videos are drawn."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

SPEED_COLOURS = "plasma"  # the colour map in which plots and videos show a Motion's speed


class Recording(NamedTuple):
    """An episode as it was played. Each array has a row for each tick.

    Attributes:
        observations: [ticks, channels]. Images are left out.
        actions: [ticks, channels], or [ticks] if they are discrete.
        snapshots: What `Environment.snapshot` gave before each action, stacked.

    Example:
        >>> recording = Recording(np.zeros((50, 2)), np.zeros((50, 1)), snapshots=None)
        >>> len(recording.actions)  # ticks
        50
    """

    observations: Any
    actions: Any
    snapshots: Any


class Road(NamedTuple):
    """A closed road seen from above.

    Attributes:
        name: The track's, for titles.
        centre: Rows of x, y and heading in radians, from the start line round to it again.
        width: From edge to edge.
        length: Of one lap.
        car_length: How long a car is drawn.
        length_unit: Of all these lengths, and of x and y.
        speed_unit: Of the cars' speeds.

    Example:
        >>> angle = np.linspace(0, 2 * np.pi, 100)
        >>> circle = np.column_stack([np.cos(angle), np.sin(angle), angle + np.pi / 2])
        >>> Road("ring", circle, width=0.5, length=6.28, car_length=0.1).edge(1)[0].round(2)
        array([0.75, 0.  ])
    """

    name: str
    centre: np.ndarray
    width: float
    length: float
    car_length: float
    length_unit: str = "m"
    speed_unit: str = "km/h"

    def edge(self, track_pos: float) -> np.ndarray:
        """The points [n, 2] that lie this many half widths left of the centre line."""
        (x, y, heading), left = self.centre.T, track_pos * self.width / 2
        return np.column_stack([x - left * np.sin(heading), y + left * np.cos(heading)])


class Motion(NamedTuple):
    """One car's drive, as arrays [ticks] in the units of its road.

    Attributes:
        time_s: Negative in a countdown.
        x: The car's position, in the frame of the road's `centre`.
        y: See `x`.
        heading: Of the car's nose, in radians.
        speed: In the road's `speed_unit`.
        distance: Along the road from the start line, through all laps.
        track_pos: Half widths left of the centre line.
        steer: From -1 to 1, positive to the left.
        pedal: -1 is full brake, and 1 full throttle.

    Example:
        >>> t, zero = np.arange(100.0), np.zeros(100)
        >>> straight = Motion(t, t, zero, zero, zero + 3.6, t, zero, zero, zero)
        >>> straight.thin(4).x.tolist()
        [0.0, 33.0, 66.0, 99.0]
    """

    time_s: np.ndarray
    x: np.ndarray
    y: np.ndarray
    heading: np.ndarray
    speed: np.ndarray
    distance: np.ndarray
    track_pos: np.ndarray
    steer: np.ndarray
    pedal: np.ndarray

    def take(self, ticks: slice | np.ndarray) -> "Motion":
        """Some of the ticks."""
        return Motion(*(field[ticks] for field in self))

    def thin(self, most: int) -> "Motion":
        """At most so many ticks, evenly spaced, with the first and the last among them."""
        return self.take(np.linspace(0, len(self.x) - 1, min(len(self.x), most), dtype=int))

    def fastest_lap(self, road: Road) -> "Motion":
        """The fastest whole lap. Without one, all ticks from the start line on."""
        reached = np.maximum.accumulate(self.distance)
        crossings = np.searchsorted(reached, np.arange(0, reached[-1], road.length))
        if len(crossings) < 2:
            return self.take(slice(crossings[0] if len(crossings) else 0, None))
        lap = np.diff(self.time_s[crossings]).argmin()
        return self.take(slice(crossings[lap], crossings[lap + 1]))


class Scene(NamedTuple):
    """How an episode looks: cars on a road, pictures, or both.

    Attributes:
        road: With it and a car, a report has a racing line, telemetry and a replay.
        cars: The controller's own car comes first, and is the one that plots follow.
        draw: Takes a tick's number to its picture, as uint8 [height, width, 3]. A video calls it
            for the ticks that it shows; without it, a video shows the road from above.
        ticks_per_s: The pace at which those pictures play.

    Example:
        >>> dawn = Scene(draw=lambda tick: np.full((48, 64, 3), tick, np.uint8), ticks_per_s=10)
        >>> dawn.draw(7).shape
        (48, 64, 3)
    """

    road: Road | None = None
    cars: tuple[Motion, ...] = ()
    draw: Callable[[int], np.ndarray] | None = None
    ticks_per_s: float = 25


class Labels(NamedTuple):
    """What a report calls an environment's parts.

    Attributes:
        real_simulator: Its name, such as TORCS.
        tracks: Those that it races on. Runs on one track are compared by their `best_lap_s`.
        benchmark: The key of this very task in the tables of `jaxevo.papers`, if it has one.

    Example:
        >>> Labels("TORCS", tracks=("street-1",)).real_simulator
        'TORCS'
    """

    real_simulator: str = "real"
    tracks: tuple[str, ...] = ()
    benchmark: str = ""
