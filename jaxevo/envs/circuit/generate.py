"""Random road circuits, in the range of TORCS's own.

A short tour of random points gives a polygon that does not cross itself. Some of its corners are
drawn out into hairpins, all are rounded, and long sides get chicanes or esses. Each step keeps
the ends of the road in place, so the circuit closes exactly.
"""

import itertools
import math

import numpy as np
from numpy.random import Generator

from jaxevo.envs.circuit.layout import Layout, Profile, Segment, Side, Surface, build, plan_pieces
from jaxevo.envs.circuit.track import Grid, Style, chain

MIN_RADIUS_M = 12.0
_BORDER_M = 1.0
_REACH_M = MIN_RADIUS_M - 1  # no barrier is further from the centre line, so none folds over
_GRID_STRAIGHT_M = 260.0  # with the start line half way along, there is room for ten cars
_MAX_SEGMENT_M = 60.0  # heights are set at the ends of segments, so this limits a crest's length
_PIECE_M = 8.0
_PIECE_TURN = math.radians(10)

_LEVEL = Profile(0.0, 0.0)
_BARE = Side(_BORDER_M, 0.0, Style.FLAT, "verge", 0.0, 0.0, "verge", False, "barrier")


def generate(seed: int) -> Layout:
    """The circuit of a seed."""
    rng = np.random.default_rng(seed)
    width_m = float(rng.choice([10, 10, 11, 12, 12, 13, 14, 15, 16]))
    surfaces = _surfaces(rng)
    while True:
        if not (plan := _round_corners(rng, _polygon(rng))):
            continue
        segments = _add_roadsides(rng, _add_hills(rng, plan, width_m), width_m)
        inside = math.copysign(1 / 3, next(segment.turn for segment in plan if segment.turn))
        name = f"generated-{seed}"
        layout = Layout(name, "jaxevo", width_m, Grid(25.0, inside), surfaces, segments)
        if _keeps_clear_of_itself(layout):
            return layout


def _surfaces(rng: Generator) -> dict[str, Surface]:
    return {
        "road": Surface(rng.uniform(1.0, 1.2), rng.uniform(0.001, 0.01), rng.uniform(0, 0.002)),
        "kerb": Surface(1.0, 0.002),
        "verge": Surface(rng.uniform(0.4, 0.9), rng.uniform(0.01, 0.05), 0.01),
        "barrier": Surface(friction=0.0),
    }


def _polygon(rng: Generator) -> np.ndarray:
    """Corners as complex numbers, in m."""
    count = rng.integers(9, 22)
    size_m, stretch = rng.uniform(140, 280) * math.sqrt(count), rng.uniform(1, 1.6)
    points = size_m * (rng.random(count) * stretch + 1j * rng.random(count) / stretch)
    points = _short_tour(points)
    for corner in rng.choice(count, rng.integers(0, 4), replace=False):
        sides = points[corner] - points[[corner - 1, (corner + 1) % count]]
        outwards = np.sum(sides / abs(sides))
        points[corner] += rng.uniform(150, 450) * outwards / abs(outwards)
    return points


def _short_tour(points: np.ndarray) -> np.ndarray:
    """2-opt: reverses stretches of the tour while that shortens it, which undoes all crossings."""
    points = points.copy()
    while True:
        after = np.roll(points, -1)
        side_m = abs(after - points)
        swapped_m = abs(points[:, None] - points) + abs(after[:, None] - after)
        gain_m = np.triu(side_m[:, None] + side_m - swapped_m, 2)
        first, last = np.unravel_index(gain_m.argmax(), gain_m.shape)
        if gain_m[first, last] < 1e-6:
            return points
        points[first + 1 : last + 1] = points[last:first:-1].copy()


def _round_corners(rng: Generator, points: np.ndarray) -> list[Segment]:
    """The plan of the road, from the start line. Empty if the corners do not fit."""
    sides = np.roll(points, -1) - points  # side i leads to corner i
    turns = np.angle(np.roll(sides, -1) / sides)
    # One turn in three is a spiral, whose radius doubles or halves on the way.
    shapes = rng.choice([(1, 1), (1, 2), (2, 1)], len(turns), p=[4 / 6, 1 / 6, 1 / 6])
    radius_m = np.exp(rng.uniform(math.log(18), math.log(rng.uniform(120, 500)), len(turns)))
    hairpins = (abs(turns) > math.radians(125)) & (rng.random(len(turns)) < 0.75)
    radius_m[hairpins] = rng.uniform(MIN_RADIUS_M, 20, hairpins.sum())
    radius_m = _fit_radii(radius_m, np.tan(abs(turns) / 2) * shapes.max(axis=1), abs(sides))
    arcs = list(map(_arc, turns, *(radius_m * shapes.T)))
    before_m, after_m = np.transpose([_tangent_lengths(arc) for arc in arcs])
    straight_m = abs(sides) - before_m - np.roll(after_m, 1)
    if straight_m.min() < 1 or straight_m.max() < _GRID_STRAIGHT_M:
        return []

    first, *rest = np.roll(np.arange(len(arcs)), -straight_m.argmax())
    half = _straights(straight_m[first] / 2)
    plan = [*half, arcs[first]]
    for index in rest:
        plan += [*_link(rng, straight_m[index]), arcs[index]]
    return plan + half


def _fit_radii(radius_m: np.ndarray, reach: np.ndarray, side_m: np.ndarray) -> np.ndarray:
    """Shrinks radii towards the smallest allowed, until neighbouring corners do not overlap.

    A corner takes up at most `reach` times its radius of each of its sides.
    """

    def used_m(radius_m: np.ndarray | float) -> np.ndarray:
        return reach * radius_m + np.roll(reach * radius_m, 1)

    room_m = side_m - 2 - used_m(MIN_RADIUS_M)
    share = np.minimum(room_m / used_m(radius_m - MIN_RADIUS_M), 1)
    return MIN_RADIUS_M + (radius_m - MIN_RADIUS_M) * np.minimum(share, np.roll(share, -1)).clip(0)


def _tangent_lengths(arc: Segment) -> tuple[float, float]:
    """How far before and after the polygon's corner an arc meets its sides."""
    x_m, y_m, _ = (field[-1] for field in chain(*plan_pieces([arc])))
    after_m = y_m / math.sin(arc.turn)
    return x_m - after_m * math.cos(arc.turn), after_m


def _link(rng: Generator, length_m: float) -> list[Segment]:
    """Road between two corners: straight, or with a swerve that comes back to the same line."""
    if rng.random() < 0.45:
        radius_m, turn = rng.uniform(16, 45), rng.uniform(0.4, 0.9)  # a chicane
    else:
        radius_m, turn = rng.uniform(50, 220), rng.uniform(0.2, 0.7)  # esses
    spare_m = length_m - 4 * radius_m * math.sin(turn)
    if spare_m < 10 or rng.random() < 0.4:
        return _straights(length_m)
    turn *= rng.choice([-1, 1])
    swerve = [_arc(share * turn, radius_m, radius_m) for share in (1, -2, 1)]
    before_m = spare_m * rng.uniform(0.2, 0.9)
    return [*_straights(before_m), *swerve, *_straights(spare_m - before_m)]


def _straights(length_m: float) -> list[Segment]:
    count = math.ceil(length_m / _MAX_SEGMENT_M)
    return [_flat(length_m / count, 0.0, 0.0, math.ceil(length_m / count / _PIECE_M))] * count


def _arc(turn: float, start_radius_m: float, end_radius_m: float) -> Segment:
    length_m = abs(turn) * (start_radius_m + end_radius_m) / 2
    pieces = math.ceil(max(length_m / _PIECE_M, abs(turn) / _PIECE_TURN, 2))
    sign = math.copysign(1, turn)
    return _flat(length_m, sign * start_radius_m, sign * end_radius_m, pieces)


def _flat(length_m: float, start_radius_m: float, end_radius_m: float, pieces: int) -> Segment:
    return Segment(
        length_m, start_radius_m, end_radius_m, pieces, "road", _LEVEL, _LEVEL, _BARE, _BARE
    )


def _add_hills(rng: Generator, plan: list[Segment], width_m: float) -> list[Segment]:
    """Height is a sum of waves that fit the lap: three long ones for hills, three for crests."""
    length_m = np.array([segment.length_m for segment in plan])
    joint_m = np.cumulative_sum(length_m, include_initial=True)
    wavelength_m = np.concatenate([rng.uniform(600, 2500, 3), rng.uniform(140, 400, 3)])
    wave_number = math.tau / joint_m[-1] * np.ceil(joint_m[-1] / wavelength_m)
    grade = rng.uniform(0.2, 1) * rng.random(6) * np.repeat([0.07, 0.05], 3)
    phase = joint_m[:, None] * wave_number[None] + rng.uniform(0, math.tau, (1, 6))
    z_m, slope = np.sin(phase) @ (grade / wave_number), np.cos(phase) @ grade

    # Most turns lean inwards, some outwards. A joint follows the turns that meet there.
    steepest = math.radians(rng.choice([0, 3, 5, 8]))
    lean = np.sign([segment.turn for segment in plan]) * rng.uniform(-0.3, 1, len(plan)) * steepest
    banking = -np.convolve(lean, [1, 1]).clip(-steepest, steepest)
    # A short segment cannot twist far, so its ends stay unbanked.
    banking[np.convolve(length_m < 30, [1, 1]) > 0] = 0
    rise_m = np.tan(banking) * width_m / 2
    left, right = (
        [Profile(*z, *s) for z, s in zip(*map(itertools.pairwise, (edge_m, slope)), strict=True)]
        for edge_m in (z_m + rise_m, z_m - rise_m)
    )
    return [
        segment._replace(left_edge=left_edge, right_edge=right_edge)
        for segment, left_edge, right_edge in zip(plan, left, right, strict=True)
    ]


def _add_roadsides(rng: Generator, plan: list[Segment], width_m: float) -> tuple[Segment, ...]:
    """Narrow verges, and kerbs on the inside of tight turns."""
    verge_m = rng.uniform(0.5, _REACH_M - _BORDER_M - width_m / 2)
    plain = _BARE._replace(verge_start_width_m=verge_m, verge_end_width_m=verge_m)
    kerbed = plain._replace(border_height_m=0.05, border_style=Style.KERB, border_surface="kerb")
    return tuple(
        segment._replace(
            left=kerbed if 0 < segment.start_radius_m < 80 else plain,
            right=kerbed if 0 < -segment.start_radius_m < 80 else plain,
        )
        for segment in plan
    )


def _keeps_clear_of_itself(layout: Layout) -> bool:
    """Whether parts of the road that are far apart along the lap leave room for their barriers."""
    track = build(layout)
    points = track.start.x_m + 1j * track.start.y_m
    along_m = abs(track.piece_start_m[:, None] - track.piece_start_m)
    far_apart = np.minimum(along_m, track.length_m - along_m) > 4 * MIN_RADIUS_M
    return bool(abs(points[:, None] - points)[far_apart].min() > 2 * _REACH_M + 1)
