"""CarRacing's tracks as lookup tables, and how a car's place on one is followed.

The twin and the real simulator's wrapper both run this code, the one with `jax.numpy` as `xp` and
the other with NumPy. Lengths are in Box2D's units. An angle of 0 points along +y, and angles grow
to the left.
"""

__lazy_modules__ = ["jax"]  # the real simulator's processes do without it

from collections.abc import Iterable
from types import ModuleType
from typing import Any, NamedTuple

import jax
import numpy as np

Array = Any  # of NumPy or of JAX, as `xp` is

POINT_SPACING = 3.5
HALF_WIDTH = 40 / 6
PLAYFIELD = 2000 / 6  # a car whose x or y is beyond this is out
MAX_TILES = 512
MAX_LOOKAHEAD = 62  # in tiles

_ROWS = MAX_TILES + MAX_LOOKAHEAD + 2
_CELLS, _CELL_SIZE = 64, 8.0
_OFF_ROAD = HALF_WIDTH + 3  # from here on, no wheel can reach the road


class Tracks(NamedTuple):
    """Tracks stacked on a leading axis of slots. Tile i is the road between points i - 1 and i.

    The rows after a track's last point go on round the lap, so looking ahead needs no wrapping.
    """

    x: Array  # float32[slots, rows]
    y: Array  # float32[slots, rows]
    heading: Array  # float32[slots, rows], with no jumps: a lap adds a full turn
    points: Array  # float32[slots, rows, 4]: x, y, and the heading's cosine and sine
    tiles: Array  # int32[slots]
    nearest: Array  # int32[slots, cells, cells]: the point nearest to each cell beside the road


class Place(NamedTuple):
    """Where on which track a car is. All fields are int32 scalars."""

    slot: Array
    tiles: Array  # of the whole track
    point: Array  # the nearest one on the stretch of road that the car is following

    def wrap(self, xp: ModuleType, points: Array) -> Array:
        """Brings indices that are less than a lap out of range back into it."""
        points = xp.where(points < 0, points + self.tiles, points)
        return xp.where(points >= self.tiles, points - self.tiles, points)

    def window(self, xp: ModuleType) -> Array:
        """The five points around this one. They bound every tile that the car can touch."""
        return self.wrap(xp, self.point + np.arange(-2, 3, dtype=np.int32))

    def surroundings(self, xp: ModuleType, tracks: Tracks) -> Array:
        """The four columns of `points` for those of `window`, as [4, 5]."""
        return rows_from(xp, tracks.points, self.slot, self.window(xp)[0], 5).T


def rows_from(xp: ModuleType, table: Array, slot: Array, start: Array, count: int) -> Array:
    """Neighbouring rows of one slot. As a slice, they cost far less than a lookup each."""
    if xp is np:
        return table[slot, start : start + count]
    corner, sizes = (slot, start, np.int32(0))[: table.ndim], (1, count, *table.shape[2:])
    return jax.lax.dynamic_slice(table, corner, sizes, allow_negative_indices=False)[0]


def stack(tracks: Iterable[Tracks]) -> Tracks:
    """Single tracks, each in a slot of its own."""
    return Tracks(*map(np.stack, zip(*tracks, strict=True)))


def tabulate(centre_line: np.ndarray) -> Tracks:
    """The single track, with no axis of slots, whose points are these rows of (angle, x, y)."""
    tiles = len(centre_line)
    rows = np.arange(_ROWS) % tiles
    angle, x, y = centre_line[rows].T
    x, y, heading = (column.astype(np.float32) for column in (x, y, np.unwrap(angle)))
    points = np.column_stack([x, y, np.cos(heading[rows]), np.sin(heading[rows])])
    return Tracks(x, y, heading, points, np.int32(tiles), _nearest_points(x[:tiles], y[:tiles]))


def _cell(xp: ModuleType, coordinate: Array) -> Array:
    cell = coordinate / _CELL_SIZE + _CELLS / 2
    return xp.minimum(xp.maximum(cell, 0), _CELLS - 1).astype("int32")


def _nearest_points(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each point bids for the 5 x 5 cells around it, with its index in the bid's low bits."""
    points = np.stack([x, y])[..., None]
    cells = np.clip(_cell(np, points) + np.arange(-2, 3), 0, _CELLS - 1)
    gap_x, gap_y = (((cells + 0.5 - _CELLS / 2) * _CELL_SIZE - points) ** 2).astype(np.int32)
    bids = (gap_x[:, :, None] + gap_y[:, None, :]) * MAX_TILES + np.arange(len(x))[:, None, None]
    best = np.full(_CELLS**2, MAX_TILES * 2**20)
    flat_cells = cells[0][:, :, None] * _CELLS + cells[1][:, None, :]
    np.minimum.at(best, flat_cells.ravel(), bids.ravel())
    return (best % MAX_TILES).astype(np.int32).reshape(_CELLS, _CELLS)


def rotate(x: Array, y: Array, cos: Array, sin: Array) -> tuple[Array, Array]:
    """The vector turned to the left by the angle with this cosine and sine."""
    return cos * x - sin * y, sin * x + cos * y


def nearest_point(xp: ModuleType, tracks: Tracks, slot: Array, x: Array, y: Array) -> Array:
    """A point within a few of the nearest to (x, y), if that is on or beside the road."""
    return tracks.nearest[slot, _cell(xp, x), _cell(xp, y)]


def follow(xp: ModuleType, tracks: Tracks, place: Place, x: Array, y: Array) -> Place:
    """The place of a car that has moved to (x, y) in one step.

    The search is local, so that it cannot jump where two stretches of road run side by side.
    Only a car that has left its stretch is handed to a nearer one.
    """

    def squared_distance(points: Array) -> Array:
        return (points[0] - x) ** 2 + (points[1] - y) ** 2

    gaps = squared_distance(place.surroundings(xp, tracks))
    point = place.wrap(xp, place.point + gaps.argmin() - 2)
    elsewhere = nearest_point(xp, tracks, place.slot, x, y)
    to_elsewhere = squared_distance(tracks.points[place.slot, elsewhere])
    strayed = (gaps > xp.maximum(to_elsewhere, _OFF_ROAD**2)).all()
    return place._replace(point=xp.where(strayed, elsewhere, point))
