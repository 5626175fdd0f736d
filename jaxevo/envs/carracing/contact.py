"""Which wheel touches which tile, by the separating axis test."""

import jax
import jax.numpy as jnp

from jaxevo.envs.carracing.car import WHEEL_HALF_WIDTH, WHEEL_RADIUS, WHEEL_X, WHEEL_Y, Car
from jaxevo.envs.carracing.track import HALF_WIDTH, Place, Tracks, rotate

_SKIN = 0.02  # Box2D's polygons touch when they are this near

Points = tuple[jax.Array, jax.Array]  # x and y


def touching(tracks: Tracks, place: Place, car: Car) -> jax.Array:
    """bool[wheels, 4]: the contacts with the tiles that end at `place.window()[1:]`."""
    points = place.window(jnp)
    x, y = rotate(
        tracks.x[place.slot, points] - car.x,
        tracks.y[place.slot, points] - car.y,
        jnp.cos(car.angle),
        -jnp.sin(car.angle),
    )
    heading = tracks.heading[place.slot, points] - car.angle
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
    # A tile's corners, anticlockwise, as seen from each wheel: [corners, wheels, tiles].
    x, y = (
        jnp.stack([a[:-1], b[:-1], b[1:], a[1:]])[:, None, :] - centre[None, :, None]
        for a, b, centre in zip(left, right, wheels, strict=True)
    )
    reach_x, reach_y = WHEEL_HALF_WIDTH + _SKIN, WHEEL_RADIUS + _SKIN
    beside = (x.min(0) > reach_x) | (x.max(0) < -reach_x)
    beyond = (y.min(0) > reach_y) | (y.max(0) < -reach_y)
    edge_x, edge_y = jnp.roll(x, -1, 0) - x, jnp.roll(y, -1, 0) - y
    outside = edge_x * y - edge_y * x > reach_x * jnp.abs(edge_y) + reach_y * jnp.abs(edge_x)
    return ~(beside | beyond | outside.any(0))
