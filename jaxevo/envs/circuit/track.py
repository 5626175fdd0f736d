"""A circuit as TORCS builds it: a chain of straight and circular pieces of road.

These are NumPy arrays on the host, with one row for each piece, in driving order. Left and right
are the driver's, headings are counter-clockwise from +x, and z is up.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np


class Style(IntEnum):
    """What the border of the road is."""

    FLAT = 0
    KERB = 1  # ramps up from the road to its height at its outer edge
    WALL = 2


class Surfaces(NamedTuple):
    """What a strip is paved with. Each field has shape [pieces]."""

    friction: np.ndarray
    rolling_resistance: np.ndarray
    bump_height_m: np.ndarray  # the amplitude of the bumps: half of TORCS's `roughness`
    bump_wavelength_m: np.ndarray


class Roadside(NamedTuple):
    """What lies beside the road, outwards: border, verge, barrier. Absent strips have width 0."""

    border_width_m: np.ndarray  # [pieces]
    border_height_m: np.ndarray  # [pieces]
    border_style: np.ndarray  # [pieces], of Style
    border_surface: Surfaces
    verge_width_m: np.ndarray  # [pieces, 2], at the start and the end. TORCS calls it the side
    verge_surface: Surfaces
    banked: np.ndarray  # [pieces], whether both strips continue the road's banking or are level
    barrier_friction: np.ndarray  # [pieces]
    barrier_rebound: np.ndarray  # [pieces]
    barrier_damage: np.ndarray  # [pieces]


class Grid(NamedTuple):
    """Where the first car starts."""

    distance_m: float  # before the start line
    track_pos: float  # in half widths from the centre line, positive to the left


class Pose(NamedTuple):
    """Points in plan view, each with a direction."""

    x_m: np.ndarray
    y_m: np.ndarray
    heading: np.ndarray


@dataclass(frozen=True, eq=False)
class Track:
    """A closed road of constant width. The start line is at the start of the first piece.

    Within a piece, the height of the right edge and the banking angle vary linearly.

    Example:
        >>> from jaxevo.envs.circuit.tracks import load_track
        >>> track = load_track("g-track-1")
        >>> x_m, y_m, heading = track.pose_at(np.array([0.0]), track_pos=1)  # the left edge
        >>> y_m.round(1).tolist()
        [7.5]
    """

    name: str
    width_m: float
    piece_length_m: np.ndarray  # [pieces], along the centre line
    curvature: np.ndarray  # [pieces], 1 / radius of the centre line; positive turns left
    start: Pose  # [pieces], of the centre line, from the origin along +x; heading is unwrapped
    left_z_m: np.ndarray  # [pieces, 2], the edge's height at the start and the end
    right_z_m: np.ndarray  # [pieces, 2]
    surface: Surfaces
    left: Roadside
    right: Roadside
    grid: Grid

    @cached_property
    def length_m(self) -> float:
        """One lap, along the centre line."""
        return float(self.piece_length_m.sum())

    @cached_property
    def piece_start_m(self) -> np.ndarray:
        """How far each piece starts from the start line. Shape [pieces]."""
        return np.cumsum(self.piece_length_m) - self.piece_length_m

    @cached_property
    def banking(self) -> np.ndarray:
        """The angle, in rad, by which the road rises towards its left edge. Shape [pieces, 2]."""
        return np.arctan2(self.left_z_m - self.right_z_m, self.width_m)

    def pose_at(self, distance_m: np.ndarray, track_pos: np.ndarray | float = 0.0) -> Pose:
        """Where SCR's `distFromStart` and `trackPos` put a point, and the road's heading there."""
        distance_m = np.mod(distance_m, self.length_m)
        piece = np.searchsorted(self.piece_start_m, distance_m, side="right") - 1
        start = Pose(*(field[piece] for field in self.start))
        centre = advance(start, self.curvature[piece], distance_m - self.piece_start_m[piece])
        return sidestep(centre, track_pos * self.width_m / 2)


def advance(start: Pose, curvature: np.ndarray, length_m: np.ndarray) -> Pose:
    """The ends of arcs, or straights, that begin at `start`."""
    turn = curvature * length_m
    chord_m = length_m * np.sinc(turn / (2 * np.pi))
    direction = start.heading + turn / 2
    return Pose(
        start.x_m + chord_m * np.cos(direction),
        start.y_m + chord_m * np.sin(direction),
        start.heading + turn,
    )


def sidestep(pose: Pose, left_m: np.ndarray | float) -> Pose:
    """The poses that lie `left_m` to the left."""
    x_m, y_m, heading = pose
    return Pose(x_m - left_m * np.sin(heading), y_m + left_m * np.cos(heading), heading)


def chain(curvature: np.ndarray, length_m: np.ndarray) -> Pose:
    """The joints, both ends included, of pieces laid end to end from the origin along +x."""
    heading = np.cumulative_sum(curvature * length_m, include_initial=True)
    origin = np.zeros_like(length_m)
    step = advance(Pose(origin, origin, heading[:-1]), curvature, length_m)
    x_m, y_m = np.cumulative_sum([step.x_m, step.y_m], axis=1, include_initial=True)
    return Pose(x_m, y_m, heading)
