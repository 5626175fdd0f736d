"""Distances to the edge of the road, with all rays walking the road's arcs together.

In the frame of an arc of curvature k, the level g = y - k (x^2 + y^2) / 2 is constant along each
edge, and along a ray it is a parabola. So one formula finds the edges of bends and straights.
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
    reach_m: jax.Array  # [rays]
    flying: jax.Array  # [rays]


def measure(
    road: Road, course: Course, body: Body, place: Place, angles_deg: tuple[float, ...]
) -> jax.Array:
    """SCR's `track` sensor. Negative angles look left; off the road all readings are -1."""
    angles = -np.radians(angles_deg).astype(np.float32)
    dx, dy = rotate(jnp.asarray(np.cos(angles)), jnp.asarray(np.sin(angles)), body.cos, body.sin)
    against_traffic = dx * place.cos + dy * place.sin < 0
    on_road = jnp.abs(place.left_m) <= course.half_width_m

    def cross_arc(walk: _Walk) -> _Walk:
        arc = Arc(*road.arcs[walk.row])
        x_m, y_m = rotate(body.x_m - arc.x_m, body.y_m - arc.y_m, arc.cos, -arc.sin)
        along, across = rotate(dx, dy, arc.cos, -arc.sin)
        x_m, y_m = x_m + along * walk.reach_m, y_m + across * walk.reach_m
        edge_m = _to_edge(arc.curvature, course.half_width_m, x_m, y_m, along, across)
        exit_m = -x_m / jnp.maximum(along, _TINY)
        exits = exit_m < edge_m
        flown_m = jnp.where(exits, exit_m, edge_m)
        reach_m = jnp.where(walk.flying, walk.reach_m + flown_m, walk.reach_m)
        flying = walk.flying & exits & (reach_m < RANGE_M)
        return _Walk(arc.following.astype(jnp.int32), walk.arcs + 1, reach_m, flying)

    def walk_one_way(way: jax.Array, reach_m: jax.Array) -> jax.Array:
        flying = on_road & (against_traffic == (way == 1))
        start = _Walk(2 * place.arc + way, jnp.int32(0), reach_m, flying)
        return jax.lax.while_loop(_unfinished, cross_arc, start).reach_m

    reach_m = jax.lax.fori_loop(0, 2, walk_one_way, jnp.zeros_like(dx))
    return jnp.where(on_road, jnp.clip(reach_m, 0.0, RANGE_M), -1.0)


def _unfinished(walk: _Walk) -> jax.Array:
    return walk.flying.any() & (walk.arcs < _MAX_ARCS)


def _to_edge(
    curvature: jax.Array,
    half_width_m: jax.Array,
    x_m: jax.Array,
    y_m: jax.Array,
    along: jax.Array,
    across: jax.Array,
) -> jax.Array:
    """How far rays go from a point on the road until they meet either circle of an arc."""
    level_m = y_m - curvature / 2 * (x_m * x_m + y_m * y_m - half_width_m * half_width_m)
    rise = across - curvature * (x_m * along + y_m * across)
    # Mirrored so that every ray starts towards the upper edge. It may curve back to the lower.
    mirror = jnp.where(rise < 0, -1.0, 1.0)
    level_m, rise, bend = level_m * mirror, jnp.abs(rise), 2 * curvature * mirror
    upper_m = positive_part(half_width_m - level_m)
    lower_m = positive_part(half_width_m + level_m)
    reaches = rise * rise >= bend * upper_m
    root = rise + jnp.sqrt(rise * rise + bend * jnp.where(reaches, -upper_m, lower_m))
    return 2 * jnp.where(reaches, upper_m, root) / jnp.where(reaches, root + _TINY, bend)
