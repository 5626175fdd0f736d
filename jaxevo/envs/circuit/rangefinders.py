"""Distances to the edge of the road, with all rays walking the road's arcs together.

In the frame of an arc of curvature k, the level g = y - k (x^2 + y^2) / 2 is constant along each
edge, and along a ray it is a parabola. So one formula finds the edges of bends and straights.
It is costly, so a cheaper test first finds the arc in which each ray ends.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo.envs.circuit.body import Body, rotate
from jaxevo.envs.circuit.road import Place
from jaxevo.envs.circuit.scr import RANGE_M
from jaxevo.envs.circuit.tables import Arc, Course, Road
from jaxevo.envs.limits import positive_part

_TINY = 1e-6
_MAX_ARCS = 256  # a bound for the loop, whatever the track


class _Walk(NamedTuple):
    row: jax.Array
    arcs: jax.Array
    last_row: jax.Array  # [rays] the last arc that each has entered
    entry_m: jax.Array  # [rays] and how far it had flown by then

    @property
    def flying(self) -> jax.Array:
        return self.last_row == self.row


def measure(
    road: Road, course: Course, body: Body, place: Place, angles_deg: tuple[float, ...]
) -> jax.Array:
    """SCR's `track` sensor. Negative angles look left; off the road all readings are -1."""
    angles = -np.radians(angles_deg).astype(np.float32)
    dx, dy = rotate(jnp.asarray(np.cos(angles)), jnp.asarray(np.sin(angles)), body.cos, body.sin)
    against_traffic = dx * place.cos + dy * place.sin < 0
    on_road = jnp.abs(place.left_m) <= course.half_width_m

    def seen_from(arc: Arc) -> tuple[jax.Array, ...]:
        """Where the rays begin, and their directions."""
        x_m, y_m = rotate(body.x_m - arc.x_m, body.y_m - arc.y_m, arc.cos, -arc.sin)
        return x_m, y_m, *rotate(dx, dy, arc.cos, -arc.sin)

    def cross_arc(walk: _Walk) -> _Walk:
        arc = _arc(road, walk.row)
        clear, exit_m = _clears(arc.curvature, course.half_width_m, walk.entry_m, *seen_from(arc))
        flying, row = walk.flying & clear & (exit_m < RANGE_M), arc.following.astype(jnp.int32)
        last_row = jnp.where(flying, row, walk.last_row)
        return _Walk(row, walk.arcs + 1, last_row, jnp.where(flying, exit_m, walk.entry_m))

    def walk_one_way(way: jax.Array, ends: tuple[jax.Array, jax.Array]) -> tuple:
        start = _Walk(jnp.where(on_road, 2 * place.arc + way, -1), jnp.int32(0), *ends)
        end = jax.lax.while_loop(_unfinished, cross_arc, start)
        return end.last_row, end.entry_m

    starts = 2 * place.arc + against_traffic.astype(jnp.int32), jnp.zeros_like(dx)
    rows, entry_m = jax.lax.fori_loop(0, 2, walk_one_way, starts)
    arcs = Arc(*map(jnp.stack, zip(*(_arc(road, row) for row in rows), strict=True)))
    x_m, y_m, along, across = seen_from(arcs)
    x_m, y_m = x_m + along * entry_m, y_m + across * entry_m
    reach_m = entry_m + _to_edge(arcs.curvature, course.half_width_m, x_m, y_m, along, across)
    return jnp.where(on_road, jnp.clip(reach_m, 0.0, RANGE_M), -1.0)


def _arc(road: Road, row: jax.Array) -> Arc:
    """Plain indexing would spend time on rows below zero."""
    return Arc(*jax.lax.dynamic_index_in_dim(road.arcs, row, allow_negative_indices=False)[0])


def _unfinished(walk: _Walk) -> jax.Array:
    return walk.flying.any() & (walk.arcs < _MAX_ARCS)


def _clears(
    curvature: jax.Array,
    half_width_m: jax.Array,
    entry_m: jax.Array,
    x_m: jax.Array,
    y_m: jax.Array,
    along: jax.Array,
    across: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """Whether rays from a point get through an arc, and how far from it they leave the arc.

    A ray that enters and leaves between the edges can only have cut the inner one, at the top of
    its parabola.
    """
    exit_m = -x_m / along
    leaves_on_road = (along > 0) & (jnp.abs(y_m + across * exit_m) < half_width_m)
    rise = (1 - curvature * y_m) * across - (curvature * x_m) * along
    has_top = (rise - curvature * entry_m) * (rise - curvature * exit_m) < 0
    level_m = _level(curvature, half_width_m, x_m, y_m)
    too_high = rise * rise > 2 * (jnp.abs(curvature) * half_width_m - curvature * level_m)
    return leaves_on_road & ~(has_top & too_high), exit_m


def _level(
    curvature: jax.Array, half_width_m: jax.Array, x_m: jax.Array, y_m: jax.Array
) -> jax.Array:
    """The level g, shifted so that the edges are at plus and minus half the width."""
    return y_m - curvature / 2 * (x_m * x_m + y_m * y_m - half_width_m * half_width_m)


def _to_edge(
    curvature: jax.Array,
    half_width_m: jax.Array,
    x_m: jax.Array,
    y_m: jax.Array,
    along: jax.Array,
    across: jax.Array,
) -> jax.Array:
    """How far rays go from a point on the road until they meet either circle of an arc."""
    level_m = _level(curvature, half_width_m, x_m, y_m)
    rise = across - curvature * (x_m * along + y_m * across)
    # Mirrored so that every ray starts towards the upper edge. It may curve back to the lower.
    mirror = jnp.where(rise < 0, -1.0, 1.0)
    level_m, rise, bend = level_m * mirror, jnp.abs(rise), 2 * curvature * mirror
    upper_m = positive_part(half_width_m - level_m)
    lower_m = positive_part(half_width_m + level_m)
    reaches = rise * rise >= bend * upper_m
    squared = rise * rise + bend * jnp.where(reaches, -upper_m, lower_m)
    root = rise + jnp.sqrt(positive_part(squared))  # for a grazing ray it may round below 0
    return 2 * jnp.where(reaches, upper_m, root) / jnp.where(reaches, root + _TINY, bend)
