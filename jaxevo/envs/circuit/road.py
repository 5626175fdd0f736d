"""Where a car is on the road, and what lies under its wheels."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name

from jaxevo.envs.circuit.body import Body, rotate, small_turn
from jaxevo.envs.circuit.car import Chassis
from jaxevo.envs.circuit.tables import Course, Margin, Piece, Road, Surface
from jaxevo.envs.limits import within

_MAX_MOVES = 8  # tracks do not quite close, and a point in the gap belongs to no piece


class Place(NamedTuple):
    """A point in the road's coordinates."""

    piece: jax.Array  # int32
    arc: jax.Array  # int32
    half_length_m: jax.Array
    ahead_m: jax.Array  # of the piece's middle, along the centre line
    from_start_m: jax.Array
    left_m: jax.Array  # of the centre line
    cos: jax.Array  # of the road's direction
    sin: jax.Array
    curvature: jax.Array
    stretch: jax.Array  # metres of centre line for each metre driven here


class Ground(NamedTuple):
    """What the wheels stand on. Each field has shape [4]."""

    z_m: jax.Array  # without the bumps
    bump_height_m: jax.Array  # in each wheel's own lane
    bump_phase: jax.Array  # in waves
    bumps_per_m: jax.Array  # of the centre line
    from_start_m: jax.Array
    friction: jax.Array
    rolling_resistance: jax.Array


def wave(phase: jax.Array) -> jax.Array:
    """sin(2 pi phase) to within 0.002, from a parabola."""
    phase = checkpoint_name(phase, "unrounded") - jnp.round(phase)  # see docs/engines.md
    parabola = phase * (8 - 16 * jnp.abs(phase))
    return parabola * (0.775 + 0.225 * jnp.abs(parabola))


def unwrap(course: Course, distance_m: jax.Array) -> jax.Array:
    """A short distance along the track, even if it was measured across the start line."""
    return distance_m - course.length_m * jnp.round(distance_m * (1 / course.length_m))


def side_row(piece: jax.Array, left_m: jax.Array) -> jax.Array:
    """The row, in a table with one for each side of a piece, of the side that a point is on."""
    return 2 * piece + (left_m > 0).astype(jnp.int32)


@jax.jit
def piece_near(course: Course, place: Place, x_m: jax.Array, y_m: jax.Array) -> jax.Array:
    """The piece at a small offset from a place: its own or a neighbour."""
    ahead_m = place.ahead_m + (x_m * place.cos + y_m * place.sin) * place.stretch
    beyond = jnp.abs(ahead_m) > place.half_length_m
    piece = place.piece + jnp.where(beyond, jnp.where(ahead_m > 0, 1.0, -1.0), 0.0)
    piece = jnp.where(piece > course.last_piece, course.first_piece, piece)
    return jnp.where(piece < course.first_piece, course.last_piece, piece).astype(jnp.int32)


@jax.jit
def locate(road: Road, course: Course, guess: jax.Array, x_m: jax.Array, y_m: jax.Array) -> Place:
    """The place of a point that lies on or near the piece `guess`."""

    def lost(search: tuple[jax.Array, Place]) -> jax.Array:
        moves, place = search
        return (jnp.abs(place.ahead_m) > place.half_length_m) & (moves < _MAX_MOVES)

    def move_on(search: tuple[jax.Array, Place]) -> tuple[jax.Array, Place]:
        moves, place = search
        piece = piece_near(course, place, jnp.float32(0), jnp.float32(0))
        return moves + 1, _project(piece, _fetch(road, piece)[0], x_m, y_m)

    first = _project(guess, _fetch(road, guess)[0], x_m, y_m)
    return jax.lax.while_loop(lost, move_on, (jnp.int32(0), first))[1]


@jax.jit
def ground_ahead(
    road: Road, course: Course, chassis: Chassis, body: Body, place: Place, time_s: jax.Array
) -> Ground:
    """The ground where the wheels will be in a moment, if the car keeps its velocity."""
    cos, sin = rotate(body.cos, body.sin, *small_turn(body.yaw_rad_s * time_s))
    x_m, y_m = rotate(chassis.wheel_x_m, chassis.wheel_y_m, cos, sin)
    x_m, y_m = x_m + body.vx_m_s * time_s, y_m + body.vy_m_s * time_s
    axles = []
    for pair in (slice(0, 2), slice(2, 4)):  # the wheels of an axle share their lookups
        piece = piece_near(course, place, jnp.sum(x_m[pair]) / 2, jnp.sum(y_m[pair]) / 2)
        wheels = body.x_m + x_m[pair], body.y_m + y_m[pair]
        axles.append(_ground(road, course, piece, side_row(piece, place.left_m), *wheels))
    return jax.tree.map(lambda *both: jnp.concatenate(both), *axles)


def _fetch(road: Road, index: jax.Array) -> tuple[Piece, Surface]:
    row, split = road.pieces[index], len(Piece._fields)
    return Piece(*row[:split]), Surface(*row[split:])


@jax.jit  # so that it is traced once for each shape
def _project(index: jax.Array, piece: Piece, x_m: jax.Array, y_m: jax.Array) -> Place:
    """Polar coordinates about the piece's centre, in a form that holds as the radius grows."""
    curvature = jnp.asarray(piece.curvature)
    along_m, across_m = rotate(x_m - piece.x_m, y_m - piece.y_m, piece.cos, -piece.sin)
    outward, sideways = 1 - curvature * across_m, curvature * along_m
    radius = jnp.sqrt(outward * outward + sideways * sideways)  # as a share of the centre line's
    stretch = 1 / jnp.maximum(radius, 1e-3)
    ahead_m = jnp.arctan2(sideways, outward) / curvature
    cos, sin = rotate(outward * stretch, sideways * stretch, piece.cos, piece.sin)
    return Place(
        piece=index,
        arc=piece.arc.astype(jnp.int32),
        half_length_m=piece.half_length_m,
        ahead_m=ahead_m,
        from_start_m=piece.from_start_m + ahead_m,
        left_m=(across_m * (1 + outward) - sideways * along_m) / (1 + radius),
        cos=cos,
        sin=sin,
        curvature=curvature,
        stretch=stretch,
    )


@jax.jit
def _ground(
    road: Road, course: Course, index: jax.Array, side: jax.Array, x_m: jax.Array, y_m: jax.Array
) -> Ground:
    piece, paving = _fetch(road, index)
    place = _project(index, piece, x_m, y_m)
    row, split = road.margins[side], len(Margin._fields)
    margin, (border, verge) = Margin(*row[:split]), row[split:].reshape(2, -1)

    on_road_m = within(place.left_m, course.half_width_m)
    beyond_m = jnp.abs(place.left_m - on_road_m)
    on_border = beyond_m < margin.border_width_m
    surface = Surface._make(
        jnp.where(beyond_m > 0, jnp.where(on_border, border[i], verge[i]), paving[i])
        for i in range(len(paving))
    )
    banking = piece.banking + piece.twist * place.ahead_m
    z_m = piece.z_m + piece.grade * place.ahead_m
    z_m += banking * jnp.where(margin.banked > 0, place.left_m, on_road_m)
    # Bumps are waves in both directions, but a kerb's are ribs that grow with its ramp.
    on_kerb = on_border & (beyond_m > 0) & (margin.kerb_height_m > 0)
    ramp = jnp.where(on_kerb, beyond_m / margin.border_width_m, 0.0)
    z_m += ramp * margin.kerb_height_m
    # Each strip counts its waves from its own right edge, and along its own middle.
    inner_m = course.half_width_m + jnp.where(on_border, 0.0, margin.border_width_m)
    half_strip_m = jnp.where(on_border, margin.border_width_m, margin.verge_width_m) / 2
    middle_m = jnp.where(place.left_m > 0, inner_m + half_strip_m, -inner_m - half_strip_m)
    middle_m = jnp.where(beyond_m > 0, middle_m, 0.0)
    right_edge_m = middle_m - jnp.where(beyond_m > 0, half_strip_m, course.half_width_m)
    lane = jnp.where(on_kerb, ramp, wave((place.left_m - right_edge_m) * surface.bumps_per_m))
    bumps_per_m = surface.bumps_per_m * (1 - piece.curvature * middle_m)
    return Ground(
        z_m=z_m,
        bump_height_m=surface.bump_height_m * lane,
        bump_phase=(place.ahead_m + piece.half_length_m) * bumps_per_m,
        bumps_per_m=bumps_per_m,
        from_start_m=place.from_start_m,
        friction=surface.friction,
        rolling_resistance=surface.rolling_resistance,
    )
