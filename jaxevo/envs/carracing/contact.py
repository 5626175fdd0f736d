"""Which wheel touches which tile, by the separating axis test."""

import jax
import jax.numpy as jnp

from jaxevo.envs.carracing.car import WHEEL_HALF_WIDTH, WHEEL_RADIUS, WHEEL_X, WHEEL_Y, Car
from jaxevo.envs.carracing.track import HALF_WIDTH, Place, Tracks, rotate
from jaxevo.envs.limits import at_least, at_most

_SKIN = 0.02  # Box2D's polygons touch when they are this near

Points = tuple[jax.Array, jax.Array]  # x and y


def touching(tracks: Tracks, place: Place, car: Car) -> jax.Array:
    """bool[wheels, 4]: the contacts with the tiles that end at `place.window()[1:]`."""
    x, y, heading = place.surroundings(jnp, tracks)
    x, y = rotate(x - car.x, y - car.y, jnp.cos(car.angle), -jnp.sin(car.angle))
    heading = heading - car.angle
    across_x, across_y = HALF_WIDTH * jnp.cos(heading), HALF_WIDTH * jnp.sin(heading)
    left, right = (x - across_x, y - across_y), (x + across_x, y + across_y)

    # Each axle is tested in a frame turned like its wheels, where they are upright boxes.
    steer = jnp.cos(car.steer), -jnp.sin(car.steer)
    front_wheels = rotate(WHEEL_X[:2], WHEEL_Y[:2], *steer)
    front = _overlaps(front_wheels, rotate(*left, *steer), rotate(*right, *steer))
    rear = _overlaps((jnp.asarray(WHEEL_X[2:]), jnp.asarray(WHEEL_Y[2:])), left, right)
    return jnp.concatenate([front, rear])


def _overlaps(wheels: Points, left: Points, right: Points) -> jax.Array:
    """bool[wheels, tiles], for upright wheels and the tiles between two edges of the road."""
    reach_x, reach_y = WHEEL_HALF_WIDTH + _SKIN, WHEEL_RADIUS + _SKIN
    x, beside = _corners(wheels[0], left[0], right[0], reach_x)
    y, beyond = _corners(wheels[1], left[1], right[1], reach_y)
    edge_x, edge_y = jnp.roll(x, -1, 0) - x, jnp.roll(y, -1, 0) - y
    outside = edge_x * y - edge_y * x > reach_x * jnp.abs(edge_y) + reach_y * jnp.abs(edge_x)
    return ~(beside | beyond | outside.any(0))


def _corners(
    wheels: jax.Array, left: jax.Array, right: jax.Array, reach: float
) -> tuple[jax.Array, jax.Array]:
    """One coordinate of each tile's corners, and whether it sets a wheel and the tile apart.

    The corners go anticlockwise, as seen from each wheel: [corners, wheels, tiles].
    """
    lowest, highest = at_most(left, right), at_least(left, right)
    lowest, highest = at_most(lowest[:-1], lowest[1:]), at_least(highest[:-1], highest[1:])
    wheels = wheels[:, None]
    apart = (lowest[None] - wheels > reach) | (highest[None] - wheels < -reach)
    corners = jnp.stack([left[:-1], right[:-1], right[1:], left[1:]])
    return corners[:, None, :] - wheels[None], apart
