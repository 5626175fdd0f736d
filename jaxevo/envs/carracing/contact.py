"""Which wheel touches which tile, by the separating axis test."""

import jax
import jax.numpy as jnp

from jaxevo.envs.carracing.car import WHEEL_HALF_WIDTH, WHEEL_RADIUS, WHEEL_X, WHEEL_Y, Car
from jaxevo.envs.carracing.track import HALF_WIDTH, Place, Tracks, rotate
from jaxevo.envs.limits import at_least, at_most

_SKIN = 0.02  # Box2D's polygons touch when they are this near
_REACH_X, _REACH_Y = WHEEL_HALF_WIDTH + _SKIN, WHEEL_RADIUS + _SKIN

Points = tuple[jax.Array, jax.Array]  # x and y


def touching(tracks: Tracks, place: Place, car: Car) -> jax.Array:
    """bool[wheels, 4]: the contacts with the tiles that end at `place.window()[1:]`."""
    x, y, cos, sin = place.surroundings(jnp, tracks)
    middle, across = (x - car.x, y - car.y), (cos, sin)

    # Each axle is tested in a frame turned like its wheels, where they are upright boxes.
    to_rear = jnp.cos(car.angle), -jnp.sin(car.angle)
    to_front = jnp.cos(car.angle + car.steer), -jnp.sin(car.angle + car.steer)
    steered = rotate(*to_front, to_rear[0], -to_rear[1])
    front_wheels = rotate(WHEEL_X[:2], WHEEL_Y[:2], *steered)
    rear_wheels = jnp.asarray(WHEEL_X[2:]), jnp.asarray(WHEEL_Y[2:])
    return jnp.concatenate(
        [
            _overlaps(wheels, rotate(*middle, *turn), rotate(*across, *turn))
            for wheels, turn in ((front_wheels, to_front), (rear_wheels, to_rear))
        ]
    )


def _overlaps(wheels: Points, middle: Points, across: Points) -> jax.Array:
    """bool[wheels, tiles], for upright wheels and the tiles between lines across the road."""
    (x, y), (dx, dy) = middle, across
    left_x, left_y = x - HALF_WIDTH * dx, y - HALF_WIDTH * dy
    right_x, right_y = x + HALF_WIDTH * dx, y + HALF_WIDTH * dy
    behind, ahead = _sides(wheels, middle, across)
    off_left = _sides(wheels, (left_x[1:], left_y[1:]), (jnp.diff(left_x), jnp.diff(left_y)))[1]
    off_right = _sides(wheels, (right_x[1:], right_y[1:]), (jnp.diff(right_x), jnp.diff(right_y)))
    beside = _apart(wheels[0], left_x, right_x, _REACH_X)
    beyond = _apart(wheels[1], left_y, right_y, _REACH_Y)
    return ~(behind[:, :-1] | ahead[:, 1:] | off_left | off_right[0] | beside | beyond)


def _sides(wheels: Points, through: Points, direction: Points) -> tuple[jax.Array, jax.Array]:
    """bool[wheels, lines]: whether a wheel is wholly right of a line, and wholly left of it."""
    (x, y), (dx, dy) = through, direction
    reach = _REACH_X * jnp.abs(dy) + _REACH_Y * jnp.abs(dx)
    rightwards = (dx * y - dy * x)[None] - jnp.outer(wheels[1], dx) + jnp.outer(wheels[0], dy)
    return rightwards > reach[None], rightwards < -reach[None]


def _apart(wheels: jax.Array, left: jax.Array, right: jax.Array, reach: float) -> jax.Array:
    """bool[wheels, tiles]: whether one coordinate sets a wheel and a tile's corners apart."""
    lowest, highest = at_most(left, right), at_least(left, right)
    lowest, highest = at_most(lowest[:-1], lowest[1:]), at_least(highest[:-1], highest[1:])
    return (lowest[None] > wheels[:, None] + reach) | (highest[None] < wheels[:, None] - reach)
