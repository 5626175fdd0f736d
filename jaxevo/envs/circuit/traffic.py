"""What the cars of one race do to each other: the grid, slipstream, contacts, and what they sense.

A `Race` here is that of all cars, stacked on a first axis. The functions for one car are run with
`lax.map`, which keeps a kernel as short for eight cars as for two.
"""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.trees import PyTree
from jaxevo.envs.circuit import contacts
from jaxevo.envs.circuit.body import rotate
from jaxevo.envs.circuit.car import Chassis
from jaxevo.envs.circuit.contacts import Box
from jaxevo.envs.circuit.race import Race
from jaxevo.envs.circuit.scr import RANGE_M, SECTORS
from jaxevo.envs.circuit.tables import Column, Course
from jaxevo.envs.circuit.track import Track
from jaxevo.envs.game import PlayerIndex
from jaxevo.envs.limits import at_most

ROW_GAP_M, STAGGER_M = 20.0, 10.0  # on the grid: between rows, and between the cars of a row

_WAKE = 0.6417  # the drag of body and rear wing, which sets how far a slipstream reaches
_SLOWEST_IN_WAKE_M_S = 10.0
_TOW_COS, _ALIGNED_COS = math.cos(math.radians(10)), math.cos(math.radians(8))


def of_car(stacked: PyTree, car: PlayerIndex) -> PyTree:
    """One car's part of a tree that holds all."""
    return jax.tree.map(
        lambda x: jax.lax.dynamic_index_in_dim(jnp.asarray(x), car, keepdims=False), stacked
    )


def grid_courses(courses: Column, tracks: Sequence[Track], cars: int, starts: int) -> Column:
    """The table of courses, with a row for each track, each of its starts, and each grid place.

    The first start is TORCS's own. The others move the whole grid back, but not over the line.
    """
    tables = []
    for row, track in zip(courses, tracks, strict=True):
        course, pole = Course(*row), track.grid
        abreast = round(2 / (1 - abs(pole.track_pos)) - 1)
        rank, column = np.divmod(np.arange(cars), abreast)
        behind_m = pole.distance_m + rank * ROW_GAP_M + column * STAGGER_M
        moved_m = np.arange(starts) / starts * max(track.length_m - behind_m[-1], 0)
        from_start_m = np.mod(-np.add.outer(moved_m, behind_m).ravel(), track.length_m)
        track_pos = np.sign(pole.track_pos) * (1 - 2 * (column + 1) / (abreast + 1))
        x_m, y_m, heading = track.pose_at(from_start_m, np.tile(track_pos, starts))
        piece = np.searchsorted(track.piece_start_m, from_start_m, "right") - 1
        course = course._replace(
            grid_piece=course.first_piece + piece,
            grid_x_m=x_m,
            grid_y_m=y_m,
            grid_cos=np.cos(heading),
            grid_sin=np.sin(heading),
        )
        tables.append(np.column_stack(np.broadcast_arrays(*course)))
    return np.concatenate(tables).astype(np.float32)


def others_present(present: jax.Array, car: PlayerIndex) -> jax.Array:
    """Which cars [cars] this one can meet: those on the track, but for itself."""
    return present & (jnp.arange(len(present)) != car)


def places(races: Race) -> jax.Array:
    """Each car's place in the race, from 1."""
    along_m = races.crossings * races.course.length_m + races.vehicle.place.from_start_m
    return 1 + jnp.sum(along_m[None, :] > along_m[:, None], axis=1, dtype=jnp.float32)


def sectors_m(races: Race, present: jax.Array, car: PlayerIndex) -> jax.Array:
    """SCR's `opponents`: the nearest car in each of 36 sectors, clockwise from straight behind."""
    bodies = races.vehicle.motion.body
    own = of_car(Box.of(bodies), car)
    ahead_m, left_m = rotate(bodies.x_m - own.x_m, bodies.y_m - own.y_m, own.cos, -own.sin)
    distance_m = jnp.sqrt(ahead_m * ahead_m + left_m * left_m)
    seen = others_present(present, car) & (distance_m < RANGE_M)
    sector = jnp.floor(SECTORS / 2 - jnp.arctan2(left_m, ahead_m) * (SECTORS / (2 * math.pi)))
    sector = jnp.where(sector >= SECTORS, 0.0, jnp.maximum(sector, 0.0))
    distance_m = jnp.where(seen, distance_m, RANGE_M)
    nearest_m = jnp.full(SECTORS, RANGE_M, jnp.float32)
    for other in range(len(present)):
        inside = sector[other] == np.arange(SECTORS, dtype=np.float32)
        nearest_m = jnp.where(inside, at_most(nearest_m, distance_m[other]), nearest_m)
    return nearest_m


def drag_share(races: Race, present: jax.Array, car: PlayerIndex) -> jax.Array:
    """What is left of a car's body drag behind another, or just ahead of one."""
    bodies = races.vehicle.motion.body
    own, own_m_s = of_car((Box.of(bodies), bodies.forward_m_s), car)
    x_m, y_m = bodies.x_m - own.x_m, bodies.y_m - own.y_m
    distance_m = jnp.sqrt(x_m * x_m + y_m * y_m)
    aligned = (
        others_present(present, car)
        & (jnp.minimum(own_m_s, bodies.forward_m_s) > _SLOWEST_IN_WAKE_M_S)
        & (own.cos * bodies.cos + own.sin * bodies.sin > _ALIGNED_COS)
    )
    speed_m_s = jnp.sqrt(own.vx_m_s**2 + own.vy_m_s**2 + 1e-9)
    ahead_m = (x_m * own.vx_m_s + y_m * own.vy_m_s) * (1 / speed_m_s)
    towed = aligned & (ahead_m > _TOW_COS * distance_m)
    pushed = aligned & (-ahead_m > _ALIGNED_COS * distance_m)
    tow_s = jnp.min(jnp.where(towed, distance_m / bodies.forward_m_s, 1e3))
    push_s = jnp.min(jnp.where(pushed, distance_m * (1 / own_m_s), 1e3))
    lee = jnp.maximum(jnp.exp(tow_s * (-2 / _WAKE)), 0.15 * jnp.exp(push_s * (-8 / _WAKE)))
    return jnp.square(1 - lee)


def collide(chassis: Chassis, before: Race, races: Race, present: jax.Array) -> Race:
    """The races after the contacts of the last tick. Each car meets only its nearest neighbour."""
    motions = races.vehicle.motion
    boxes, cars = Box.of(motions.body), jnp.arange(len(present))
    began, steps = Box.of(before.vehicle.motion.body), jnp.max(races.now - before.now)
    length_m = chassis.corner_x_m[0] - chassis.corner_x_m[2]
    reach_m = length_m + 2 * chassis.corner_y_m[1]

    def meet(car: jax.Array) -> tuple[Box, jax.Array]:
        own = of_car(boxes, car)
        apart = (boxes.x_m - own.x_m) ** 2 + (boxes.y_m - own.y_m) ** 2
        near = others_present(present, car) & of_car(present, car) & (apart < reach_m**2)

        def with_nearest() -> tuple[Box, jax.Array]:
            depths_m = jax.vmap(lambda other: contacts.nearness_m(chassis, own, other))(boxes)
            depths_m = jnp.where(near, depths_m, -1.0)
            nearest = jnp.argmax(depths_m)

            def strike() -> tuple[Box, jax.Array]:
                # Both cars take the pair in one order, so that they agree on what happened.
                pair = jnp.minimum(car, nearest), jnp.maximum(car, nearest)
                first, last = ([of_car(then, each) for each in pair] for then in (began, boxes))
                results = contacts.collide(chassis, first, last, steps)
                return jax.tree.map(lambda a, b: jnp.where(car < nearest, a, b), *results)

            return jax.lax.cond(jnp.max(depths_m) > 0, strike, lambda: (own, jnp.float32(0)))

        return jax.lax.cond(near.any(), with_nearest, lambda: (own, jnp.float32(0)))

    struck, damage = jax.lax.map(meet, cars)
    motions = motions._replace(body=struck.put_into(motions.body), damage=motions.damage + damage)
    return races._replace(vehicle=races.vehicle._replace(motion=motions))
