"""Tracks, packed into the float32 tables that the twin reads while it drives.

A lookup fetches one whole row, so each table has a named tuple of its columns. Several tracks
lie end to end in the same tables.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxevo.envs.circuit.track import Pose, Roadside, Style, Surfaces, Track, advance

Column = Any  # of NumPy while a table is built, and one number of JAX once a row is fetched

_STRAIGHT = 1e-12  # the curvature of a straight, so that one formula serves all pieces
_ARC_TOLERANCE_M = 0.002
_MAX_ARC_RAD = 3.0
_REACH_M, _RIDGE_GRADE = 2.0, 0.03
_MIN_ROWS = 2048
_MAX_WIDENING = 0.6  # a barrier is met as a whole line, and a steeper one would cross the road


class Course(NamedTuple):
    """One track, and where its pieces are in the tables."""

    first_piece: Column
    last_piece: Column
    half_width_m: Column
    length_m: Column
    grid_piece: Column
    grid_x_m: Column
    grid_y_m: Column
    grid_cos: Column
    grid_sin: Column


class Surface(NamedTuple):
    """A paving."""

    friction: Column
    rolling_resistance: Column
    bump_height_m: Column
    bumps_per_m: Column


class Piece(NamedTuple):
    """A piece of road, described at the middle of its centre line. A `Surface` follows."""

    x_m: Column
    y_m: Column
    cos: Column
    sin: Column
    curvature: Column
    half_length_m: Column
    from_start_m: Column
    arc: Column  # the `Arc` that it is part of
    z_m: Column
    grade: Column
    banking: Column  # the rise for each metre to the left
    twist: Column  # its change for each metre ahead


class Margin(NamedTuple):
    """The ground on one side of a piece. The border's `Surface` follows, then the verge's."""

    border_width_m: Column
    verge_width_m: Column  # at the start of the piece
    kerb_height_m: Column
    banked: Column


class Barrier(NamedTuple):
    """What stops a car on one side of a piece."""

    beyond_edge_m: Column  # at the middle of the piece
    widening: Column  # for each metre ahead
    wall_width_m: Column  # of a wall at the road's very edge, or 0
    friction: Column
    rebound: Column
    damage: Column


class Arc(NamedTuple):
    """Pieces that rangefinders may take as one, described where a ray leaves them."""

    x_m: Column
    y_m: Column
    cos: Column
    sin: Column
    curvature: Column
    following: Column  # the row that the ray enters next


class Road(NamedTuple):
    """The tables."""

    courses: jax.Array
    pieces: jax.Array
    margins: jax.Array  # two rows a piece: right, then left
    barriers: jax.Array  # likewise
    arcs: jax.Array  # two rows an arc: for rays that go with the traffic, then against it


def pack(tracks: Sequence[Track]) -> Road:
    """The tables of these tracks."""
    parts, first_piece, first_arc = [], 0, 0
    for track in tracks:
        joints = _arc_joints(track)
        arc_of_piece = first_arc + np.repeat(np.arange(len(joints) - 1), np.diff(joints))
        sides = (track.right, track.left)
        parts.append(
            (
                _rows(_course(track, first_piece)),
                _rows([*_pieces(track, arc_of_piece), *_surface(track.surface)]),
                _interleave(_margin(side) for side in sides),
                _interleave(_barrier(side, track.piece_length_m) for side in sides),
                _interleave(_arcs(track, joints, first_arc)),
            )
        )
        first_piece += len(arc_of_piece)
        first_arc += len(parts[-1][-1]) // 2
    courses, *tables = (np.concatenate(table) for table in zip(*parts, strict=True))
    return Road._make([courses, *map(_padded, tables)])


def _padded(table: np.ndarray) -> np.ndarray:
    """The table at a size that most tracks share, so that one compiled kernel serves them all."""
    rows = max(_MIN_ROWS, 1 << (len(table) - 1).bit_length())
    return np.pad(table, ((0, rows - len(table)), (0, 0)), "edge")


def _rows(columns: Iterable[Column]) -> np.ndarray:
    return np.column_stack(list(columns)).astype(np.float32)


def _interleave(tables: Iterable[Iterable[Column]]) -> np.ndarray:
    pairs = np.stack([_rows(columns) for columns in tables], axis=1)
    return pairs.reshape(-1, pairs.shape[-1])


def _course(track: Track, first_piece: int) -> Course:
    from_start_m = np.mod([-track.grid.distance_m], track.length_m)
    x_m, y_m, heading = track.pose_at(from_start_m, track.grid.track_pos)
    grid_piece = first_piece + np.searchsorted(track.piece_start_m, from_start_m, "right") - 1
    last_piece = first_piece + len(track.curvature) - 1
    extent = np.array([first_piece, last_piece, track.width_m / 2, track.length_m])
    return Course._make([*extent, grid_piece, x_m, y_m, np.cos(heading), np.sin(heading)])


def _pieces(track: Track, arc: np.ndarray) -> Piece:
    length_m = track.piece_length_m
    x_m, y_m, heading = advance(track.start, track.curvature, length_m / 2)
    z_m, banking = (track.left_z_m + track.right_z_m) / 2, np.tan(track.banking)
    return Piece(
        x_m=x_m,
        y_m=y_m,
        cos=np.cos(heading),
        sin=np.sin(heading),
        curvature=np.where(track.curvature == 0, _STRAIGHT, track.curvature),
        half_length_m=length_m / 2,
        from_start_m=track.piece_start_m + length_m / 2,
        arc=arc,
        z_m=z_m.mean(axis=1),
        grade=_grades(track, z_m),
        banking=banking.mean(axis=1),
        twist=(banking[:, 1] - banking[:, 0]) / length_m,
    )


def _grades(track: Track, z_m: np.ndarray) -> np.ndarray:
    """Each piece's grade, but the road's round it for a short one that is much steeper.

    A wheel is placed on the plane of a piece near it. At speed that may be metres away, where the
    plane of a low ridge, such as a rail across the road, would be a high ramp.
    """
    length_m = track.piece_length_m
    own, middle_m = (z_m[:, 1] - z_m[:, 0]) / length_m, track.piece_start_m + length_m / 2
    behind_m, ahead_m = (
        np.interp(middle_m + way_m, track.piece_start_m, z_m[:, 0], period=track.length_m)
        for way_m in (-_REACH_M, _REACH_M)
    )
    around = (ahead_m - behind_m) / (2 * _REACH_M)
    return np.where((length_m < _REACH_M) & (np.abs(own - around) > _RIDGE_GRADE), around, own)


def _surface(paving: Surfaces) -> Surface:
    bumps_per_m = 1 / np.maximum(paving.bump_wavelength_m, 0.01)
    return Surface(paving.friction, paving.rolling_resistance, paving.bump_height_m, bumps_per_m)


def _margin(side: Roadside) -> list[Column]:
    kerb_height_m = np.where(side.border_style == Style.KERB, side.border_height_m, 0.0)
    margin = Margin(side.border_width_m, side.verge_width_m[:, 0], kerb_height_m, side.banked)
    return [*margin, *_surface(side.border_surface), *_surface(side.verge_surface)]


def _barrier(side: Roadside, length_m: np.ndarray) -> Barrier:
    widening = (side.verge_width_m[:, 1] - side.verge_width_m[:, 0]) / length_m
    return Barrier(
        beyond_edge_m=side.border_width_m + side.verge_width_m.mean(axis=1),
        widening=np.clip(widening, -_MAX_WIDENING, _MAX_WIDENING),
        wall_width_m=np.where(side.border_style == Style.WALL, side.border_width_m, 0.0),
        friction=side.barrier_friction,
        rebound=side.barrier_rebound,
        damage=side.barrier_damage,
    )


def _arc_joints(track: Track) -> np.ndarray:
    """The pieces at which arcs start, and the number of pieces.

    An arc grows for as long as one circle stays close to its centre line, so a spiral of many
    short pieces takes a few arcs.
    """
    joints = [0]
    for end in range(2, len(track.curvature) + 1):
        length_m = track.piece_length_m[joints[-1] : end]
        turns = track.curvature[joints[-1] : end] * length_m
        heading_error = np.cumsum(turns - length_m * turns.sum() / length_m.sum())
        stray_m = np.abs(heading_error) @ length_m
        if stray_m > _ARC_TOLERANCE_M or abs(turns.sum()) > _MAX_ARC_RAD:
            joints.append(end - 1)
    return np.array([*joints, len(track.curvature)])


def _arcs(track: Track, joints: np.ndarray, first_arc: int) -> tuple[Arc, Arc]:
    """Two laps of arcs. Rays that cross the start line go on in the second.

    A track need not quite close, and TORCS's rays do not see the gap, so that lap is shifted by it.
    """
    ends = advance(track.start, track.curvature, track.piece_length_m)
    start = Pose(*(field[joints[:-1]] for field in track.start))
    end = Pose(*(field[joints[1:] - 1] for field in ends))
    curvature = (end.heading - start.heading) / np.add.reduceat(track.piece_length_m, joints[:-1])
    gap = np.array([end.x_m[-1] - start.x_m[0], end.y_m[-1] - start.y_m[0], 0.0])[:, None]
    start, end = Pose(*np.hstack([start, start - gap])), Pose(*np.hstack([end, end + gap]))
    curvature = np.tile(curvature, 2)
    rows = 2 * (first_arc + np.arange(len(curvature)))
    forwards = np.cos(end.heading), np.sin(end.heading)
    backwards = -np.cos(start.heading), -np.sin(start.heading)
    return (
        Arc(end.x_m, end.y_m, *forwards, curvature, np.roll(rows, -1)),
        Arc(start.x_m, start.y_m, *backwards, -curvature, np.roll(rows, 1) + 1),
    )
