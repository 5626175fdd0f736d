"""The body against barriers and against the road."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxevo.envs.circuit.body import Body, rotate
from jaxevo.envs.circuit.car import Chassis
from jaxevo.envs.circuit.road import Place, side_row
from jaxevo.envs.circuit.tables import Barrier, Course, Road
from jaxevo.envs.limits import at_least, at_most, positive_part

_SLACK_M = 0.25  # for what the barrier's curve and the car's turning add within a tick
_SPIN_PER_SCRAPE = 0.1  # rad/s for each m/s that friction takes and each metre of lever
_MAX_SPIN_RAD_S = 6.0


class Fence(NamedTuple):
    """The nearer barrier during one tick, as a parabola seen from where the car began it."""

    gap_m: jax.Array
    out_x: jax.Array  # the direction towards it
    out_y: jax.Array
    bow: jax.Array  # how much nearer it is, for each square metre along it
    friction: jax.Array
    rebound: jax.Array
    damage: jax.Array
    within_reach: jax.Array


def nearer_fence(
    road: Road, course: Course, chassis: Chassis, body: Body, place: Place, time_s: jax.Array
) -> Fence:
    """The barrier on the car's side of the road, and whether it may touch it in the time."""
    barrier = Barrier(*road.barriers[side_row(place.piece, place.left_m)])
    side = jnp.where(place.left_m > 0, 1.0, -1.0)
    beyond_m = jnp.abs(place.left_m) - course.half_width_m
    walled = (barrier.wall_width_m > 0) & (beyond_m < barrier.wall_width_m)
    widening = jnp.where(walled, 0.0, barrier.widening)
    gap_m = jnp.where(walled, 0.0, barrier.beyond_edge_m + widening * place.ahead_m) - beyond_m

    slant = widening * place.stretch
    unit = 1 / jnp.sqrt(1 + slant * slant)
    out_x, out_y = rotate(-slant * unit, side * unit, place.cos, place.sin)
    gap_m = gap_m * unit

    forward, left = rotate(out_x, out_y, body.cos, -body.sin)
    extent_m = functools.reduce(at_least, chassis.corner_x_m * forward + chassis.corner_y_m * left)
    approach_m_s = jnp.abs(body.vx_m_s * out_x + body.vy_m_s * out_y)
    swing_m_s = jnp.abs(body.yaw_rad_s) * chassis.corner_x_m[0]
    within_reach = gap_m < extent_m + (approach_m_s + swing_m_s) * time_s + _SLACK_M
    bow = -side * place.curvature * place.stretch / 2
    return Fence(
        gap_m, out_x, out_y, bow, barrier.friction, barrier.rebound, barrier.damage, within_reach
    )


def hit_fence(chassis: Chassis, fence: Fence, body: Body) -> tuple[Body, jax.Array]:
    """The body, pushed back by every corner that is through the barrier, and the damage done."""
    arm_x_m, arm_y_m = rotate(chassis.corner_x_m, chassis.corner_y_m, body.cos, body.sin)
    out_m, along_m = rotate(body.x_m + arm_x_m, body.y_m + arm_y_m, fence.out_x, -fence.out_y)
    depth_m = positive_part(out_m + fence.bow * along_m * along_m - fence.gap_m)
    touching = depth_m > 0

    # The barrier's direction where the car has come to, or where it touches.
    slant = 2 * fence.bow * jnp.sum(depth_m * along_m) / (jnp.sum(depth_m) + 1e-9)
    out_x, out_y = rotate(fence.out_x, fence.out_y, 1 - slant * slant / 2, slant)
    outward_m_s = body.vx_m_s * out_x + body.vy_m_s * out_y
    closing_m_s = outward_m_s + body.yaw_rad_s * (arm_x_m * out_y - arm_y_m * out_x)
    striking = touching & (closing_m_s > 0)
    scraped_m_s = jnp.where(touching, fence.friction * closing_m_s, 0.0)
    lost_m_s = jnp.sum(scraped_m_s + jnp.where(striking, fence.rebound * closing_m_s, 0.0))
    push_m = jnp.sum(depth_m)

    # A barrier with friction spins the car clockwise, whichever side of the road it is on.
    lever_m = arm_x_m * out_x + arm_y_m * out_y
    spun_rad_s = body.yaw_rad_s - _SPIN_PER_SCRAPE * jnp.sum(scraped_m_s * lever_m)
    spun_rad_s = jnp.clip(spun_rad_s, -_MAX_SPIN_RAD_S, _MAX_SPIN_RAD_S)

    speed_m_s = jnp.maximum(jnp.sqrt(body.vx_m_s**2 + body.vy_m_s**2), 1.0)
    squareness = outward_m_s / speed_m_s
    impact = jnp.square(outward_m_s * squareness) / 2 + 0.005 * speed_m_s * jnp.abs(1 + squareness)
    damage = jnp.floor(chassis.damage_factor * fence.damage * impact)
    body = body._replace(
        x_m=body.x_m - out_x * push_m,
        y_m=body.y_m - out_y * push_m,
        vx_m_s=body.vx_m_s - out_x * lost_m_s,
        vy_m_s=body.vy_m_s - out_y * lost_m_s,
        yaw_rad_s=jnp.where(push_m > 0, spun_rad_s, body.yaw_rad_s),
    )
    return body, jnp.sum(jnp.where(striking, damage, 0.0))


def hit_road(body: Body, ride_height_m: jax.Array, climb_m_s: jax.Array) -> Body:
    """The body, lifted out of a road that rises at `climb_m_s` if its floor has gone through."""
    depth_m = positive_part(-functools.reduce(at_most, ride_height_m))
    vz_m_s = jnp.where(depth_m > 0, at_least(body.vz_m_s, climb_m_s), body.vz_m_s)
    return body._replace(z_m=body.z_m + depth_m, vz_m_s=vz_m_s)
