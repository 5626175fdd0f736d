"""Two cars against each other, in plan view.

Cars drive each tick alone. A pair that may have touched in it is then moved through that tick
again as two rigid boxes with the accelerations that they had, in TORCS's steps of 2 ms.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxevo.envs.circuit.body import Body, rotate
from jaxevo.envs.circuit.car import STEP_S, Chassis

_MAX_PUSH_M = 0.05  # in one step
_MAX_YAW_RAD_S = 3.0
_DAMAGE_PER_N_S = 0.1
_NOSE_FACTOR, _NOSE_COS = 1.5, 0.5  # a blow within 60 degrees of the nose costs more
_SIDE_COS = 0.7
_TYRE_DAMPING_PER_S = 12.0  # of the yaw that a blow adds, in the rest of its tick
_SLACK_M = 0.1  # for a corner that swings in and out again within a tick


class Box(NamedTuple):
    """A car's place and velocity in plan view."""

    x_m: jax.Array
    y_m: jax.Array
    cos: jax.Array
    sin: jax.Array
    vx_m_s: jax.Array
    vy_m_s: jax.Array
    yaw_rad_s: jax.Array

    @classmethod
    def of(cls, body: Body) -> "Box":
        """The part of a body that contacts change."""
        return cls._make(getattr(body, name) for name in cls._fields)

    def put_into(self, body: Body) -> Body:
        """The body with this place and velocity."""
        change = self.vx_m_s - body.vx_m_s, self.vy_m_s - body.vy_m_s
        forward_m_s, left_m_s = rotate(*change, body.cos, -body.sin)
        return body._replace(
            **self._asdict(),
            forward_m_s=body.forward_m_s + forward_m_s,
            left_m_s=body.left_m_s + left_m_s,
        )

    def stepped(self, felt_rad_s: jax.Array, gain: "Box", alone: "Box") -> "Box":
        """The box a step later. Untouched, it would `gain` so much a step and end as `alone`."""
        vx_m_s, vy_m_s = self.vx_m_s + gain.vx_m_s, self.vy_m_s + gain.vy_m_s
        calmed_rad_s = (felt_rad_s - alone.yaw_rad_s) * (_TYRE_DAMPING_PER_S * STEP_S)
        yaw_rad_s = self.yaw_rad_s + gain.yaw_rad_s - calmed_rad_s
        turn = yaw_rad_s * STEP_S
        cos, sin = rotate(self.cos, self.sin, 1 - turn * turn / 2, turn)
        x_m, y_m = self.x_m + vx_m_s * STEP_S, self.y_m + vy_m_s * STEP_S
        return Box(x_m, y_m, cos, sin, vx_m_s, vy_m_s, yaw_rad_s)


class _Car(NamedTuple):
    """One of a pair, within a tick."""

    box: Box
    damage: jax.Array
    felt_rad_s: jax.Array  # the yaw that its tyres answer, which is that of a step before


class _Touch(NamedTuple):
    """Where a corner of one box is against the nearest face of another."""

    depth_m: jax.Array  # negative if they are apart
    out_x: jax.Array  # the face's direction
    out_y: jax.Array
    x_m: jax.Array
    y_m: jax.Array


def _half_size(chassis: Chassis) -> tuple[jax.Array, jax.Array]:
    return (chassis.corner_x_m[0] - chassis.corner_x_m[2]) / 2, chassis.corner_y_m[1]


def _corner_in_face(chassis: Chassis, box: Box, other: Box) -> _Touch:
    """The other's deepest corner, against the face of this box that it overlaps least."""
    length_m, width_m = _half_size(chassis)
    ahead_m, left_m = rotate(other.x_m - box.x_m, other.y_m - box.y_m, box.cos, -box.sin)
    cos, sin = rotate(other.cos, other.sin, box.cos, -box.sin)
    end_m = length_m * (1 + jnp.abs(cos)) + width_m * jnp.abs(sin) - jnp.abs(ahead_m)
    side_m = width_m * (1 + jnp.abs(cos)) + length_m * jnp.abs(sin) - jnp.abs(left_m)
    at_end = end_m < side_m
    forward = jnp.where(at_end, jnp.where(ahead_m > 0, 1.0, -1.0), 0.0)
    left = jnp.where(at_end, 0.0, jnp.where(left_m > 0, 1.0, -1.0))
    along, across = rotate(forward, left, cos, -sin)
    corner = jnp.where(along > 0, -length_m, length_m), jnp.where(across > 0, -width_m, width_m)
    x_m, y_m = rotate(*corner, cos, sin)
    x_m = jnp.clip(ahead_m + x_m, -length_m, length_m)
    y_m = jnp.clip(left_m + y_m, -width_m, width_m)
    x_m, y_m = rotate(x_m, y_m, box.cos, box.sin)
    out_x, out_y = rotate(forward, left, box.cos, box.sin)
    return _Touch(jnp.minimum(end_m, side_m), out_x, out_y, box.x_m + x_m, box.y_m + y_m)


def _touch(chassis: Chassis, first: Box, second: Box) -> _Touch:
    """The pair's least overlap, with the direction in which it pushes the second."""
    middle_m = jnp.mean(chassis.corner_x_m)  # of a box, ahead of its centre of mass
    first, second = (
        box._replace(x_m=box.x_m + middle_m * box.cos, y_m=box.y_m + middle_m * box.sin)
        for box in (first, second)
    )
    one, other = _corner_in_face(chassis, first, second), _corner_in_face(chassis, second, first)
    other = other._replace(out_x=-other.out_x, out_y=-other.out_y)
    return jax.tree.map(lambda a, b: jnp.where(one.depth_m <= other.depth_m, a, b), one, other)


def nearness_m(chassis: Chassis, first: Box, second: Box) -> jax.Array:
    """How deeply two boxes overlap, with some slack: above 0, they may have touched."""
    return _touch(chassis, first, second).depth_m + _SLACK_M


def collide(
    chassis: Chassis, began: Sequence[Box], ended: Sequence[Box], steps: jax.Array
) -> list[tuple[Box, jax.Array]]:
    """The boxes and damage of two cars, after their contacts in a tick that each drove alone."""
    # Seen from the first car's place, or float32 would round a step's small moves away.
    x_m, y_m, zero = began[0].x_m, began[0].y_m, jnp.float32(0)
    moved = [box._replace(x_m=box.x_m - x_m, y_m=box.y_m - y_m) for box in began]
    pair = [_Car(box, zero, box.yaw_rad_s) for box in moved]
    gains = [
        Box._make((new - old) * (1 / steps) for old, new in zip(*both, strict=True))
        for both in zip(began, ended, strict=True)
    ]
    ticks = list(zip(gains, ended, strict=True))
    _, pair, touched = jax.lax.while_loop(
        lambda loop: loop[0] < steps,
        lambda loop: (loop[0] + 1, *_step(chassis, ticks, *loop[1:])),
        (zero, pair, jnp.bool_(False)),
    )
    struck = [box._replace(x_m=box.x_m + x_m, y_m=box.y_m + y_m) for box, *_ in pair]
    boxes = jax.tree.map(functools.partial(jnp.where, touched), struck, list(ended))
    return [(box, car.damage) for box, car in zip(boxes, pair, strict=True)]


def _push_m(inward_m: jax.Array, sideways_m: jax.Array) -> jax.Array:
    return jnp.minimum(jnp.sqrt(inward_m**2 + sideways_m**2), _MAX_PUSH_M)


def _step(
    chassis: Chassis, ticks: list[tuple[Box, Box]], pair: list[_Car], touched: jax.Array
) -> tuple[list[_Car], jax.Array]:
    """One step. The impulse is TORCS's, whose levers are not those of the textbook."""
    before = [car.box for car in pair]
    boxes = [car.box.stepped(car.felt_rad_s, *tick) for car, tick in zip(pair, ticks, strict=True)]
    touch = _touch(chassis, *before)  # TORCS too finds contacts a step late
    per_mass, per_inertia = 1 / chassis.mass_kg, 1 / chassis.inertia_kg_m2[2]
    normals = (-touch.out_x, -touch.out_y), (touch.out_x, touch.out_y)
    arms, closing_m_s, softness = [], jnp.float32(0), 2 * per_mass
    sliding_m_s = jnp.float32(0)
    for box, old, (x, y) in zip(boxes, before, normals, strict=True):
        arm_x_m, arm_y_m = touch.x_m - old.x_m, touch.y_m - old.y_m
        along_m, across_m = arm_x_m * x + arm_y_m * y, arm_x_m * y - arm_y_m * x
        closing_m_s -= box.vx_m_s * x + box.vy_m_s * y + box.yaw_rad_s * across_m
        sliding_m_s += box.vy_m_s * x - box.vx_m_s * y + box.yaw_rad_s * along_m
        softness += along_m * along_m * per_inertia
        arms.append((along_m, across_m, arm_x_m * box.cos + arm_y_m * box.sin))
    strikes = (touch.depth_m > 0) & (closing_m_s > 0)
    impulse_n_s = jnp.where(strikes, 2 * closing_m_s / softness, 0.0)
    # Each is pushed by the distance between the points that were closest two steps ago.
    inward_m, sideways_m = touch.depth_m + closing_m_s * STEP_S, 2 * sliding_m_s * STEP_S
    first_m = _push_m(inward_m, sideways_m)
    # A blow on the side parts the cars. The next step does not see that yet, and pushes again.
    inward_m += (closing_m_s - 2 * impulse_n_s * per_mass) * STEP_S - 2 * first_m
    on_side = jnp.abs(touch.out_x * before[0].cos + touch.out_y * before[0].sin) < _SIDE_COS
    push_m = jnp.where(touch.depth_m > 0, first_m + on_side * _push_m(inward_m, sideways_m), 0.0)

    after = []
    for box, car, (x, y), arm in zip(boxes, pair, normals, arms, strict=True):
        along_m, across_m, ahead_m = arm
        yaw_rad_s = box.yaw_rad_s - impulse_n_s * across_m * along_m * per_inertia
        yaw_rad_s = jnp.clip(yaw_rad_s, -_MAX_YAW_RAD_S, _MAX_YAW_RAD_S)
        on_nose = ahead_m * jnp.abs(ahead_m) > _NOSE_COS**2 * (along_m**2 + across_m**2)
        harm = chassis.damage_factor * _DAMAGE_PER_N_S * jnp.where(on_nose, _NOSE_FACTOR, 1.0)
        struck = box._replace(
            x_m=box.x_m + push_m * x,
            y_m=box.y_m + push_m * y,
            vx_m_s=box.vx_m_s + impulse_n_s * per_mass * x,
            vy_m_s=box.vy_m_s + impulse_n_s * per_mass * y,
            yaw_rad_s=jnp.where(strikes, yaw_rad_s, box.yaw_rad_s),
        )
        after.append(_Car(struck, car.damage + jnp.floor(harm * impulse_n_s), car.box.yaw_rad_s))
    return after, touched | (touch.depth_m > 0)
