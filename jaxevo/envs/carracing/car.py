"""CarRacing's car: gymnasium's tyre model on a rigid frame, in place of Box2D's joints.

Box2D solves four joints by iteration. Their solution is the one motion of the whole car that has
the momentum of its five bodies, which has a closed form. In the car's frame x points to the right
and y forwards. Wheels are in the order front left, front right, rear left, rear right.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo.envs.carracing.track import rotate

STEP_S = 0.02
WHEEL_X = np.array([-1.1, 1.1, -1.1, 1.1], np.float32)
WHEEL_Y = np.array([1.6, 1.6, -1.64, -1.64], np.float32)
WHEEL_HALF_WIDTH, WHEEL_RADIUS = 0.28, 0.54
IS_FRONT = WHEEL_Y > 0

# Box2D derives these from the shapes. Inertias are about each body's own centre of mass.
_HULL_MASS, _HULL_INERTIA, _HULL_CENTRE_Y = 7.06, 18.212279, -0.08253069
_WHEEL_MASS, _WHEEL_INERTIA = 0.06048, 0.0074592
_MASS = _HULL_MASS + 4 * _WHEEL_MASS
_CENTRE_Y = (_HULL_MASS * _HULL_CENTRE_Y + _WHEEL_MASS * float(WHEEL_Y.sum())) / _MASS
_HULL_ARM = _HULL_CENTRE_Y - _CENTRE_Y
_INERTIA = (
    _HULL_INERTIA
    + _HULL_MASS * _HULL_ARM**2
    + 4 * _WHEEL_INERTIA
    + _WHEEL_MASS * float((WHEEL_X**2 + (WHEEL_Y - _CENTRE_Y) ** 2).sum())
)

_ENGINE_POWER = 40_000.0
_AXLE_INERTIA = 1.6
_GAS_RISE = 0.1  # a step
_BRAKE_RAD_S, _BRAKE_LOCKS = 15.0, 0.9
_TYRE_STIFFNESS = 82.0
_ROAD_GRIP, _GRASS_GRIP = 400.0, 240.0
_STEER_RATE_RAD_S, _STEER_LIMIT_RAD = 3.0, 0.4
_JOINT_SLOP_RAD = np.pi / 90  # how far Box2D lets a joint rest past its limit
_TOP_SPEED = 2 / STEP_S  # Box2D moves no body by more than 2 a step
_SPAWN_TWIST_RAD = 0.0484


class Car(NamedTuple):
    """What Box2D and gymnasium know of the car. Positions and velocities are in the world."""

    x: jax.Array  # of the hull's origin
    y: jax.Array
    angle: jax.Array
    vx: jax.Array  # of the hull's centre of mass
    vy: jax.Array
    yaw_rate: jax.Array
    steer: jax.Array  # the front joints' angle, positive to the left
    steer_rate: jax.Array
    gas: jax.Array
    wheel_vx: jax.Array  # [4]
    wheel_vy: jax.Array  # [4]
    wheel_spin: jax.Array  # [4], in rad/s


def spawn(x: jax.Array, y: jax.Array, angle: jax.Array) -> Car:
    """The car at rest after gymnasium's reset.

    Gymnasium creates the wheels as if the angle were 0, and pulling them in twists the hull.
    """
    twist = _SPAWN_TWIST_RAD * jnp.sin(angle)
    x, y = _move_origin(x, y, angle, angle - twist)
    zero, zeros = jnp.float32(0), jnp.zeros(4, jnp.float32)
    return Car(x, y, angle - twist, zero, zero, zero, twist, zero, zero, zeros, zeros, zeros)


def drive(car: Car, controls: jax.Array, on_road: jax.Array) -> Car:
    """The car one step later, given (steer to the right, gas, brake) and each wheel's ground."""
    gas = jnp.minimum(jnp.clip(controls[1], 0, 1), car.gas + _GAS_RISE)
    spin = _apply_pedals(car.wheel_spin, gas, controls[2])
    spin, force_x, force_y = _tyre_forces(car, spin, on_road)
    steer, steer_rate = _turn_wheels(car.steer, -controls[0])
    moved = _move(car, force_x, force_y, steer_rate)
    return moved._replace(steer=steer, steer_rate=steer_rate, gas=gas, wheel_spin=spin)


def _apply_pedals(spin: jax.Array, gas: jax.Array, brake: jax.Array) -> jax.Array:
    boost = STEP_S * _ENGINE_POWER / _AXLE_INERTIA * gas / (jnp.abs(spin) + 5)
    spin = jnp.where(IS_FRONT, spin, spin + boost)
    most = _BRAKE_RAD_S * jnp.maximum(brake, 0)
    return jnp.where(brake >= _BRAKE_LOCKS, 0, spin - jnp.clip(spin, -most, most))


def _tyre_forces(
    car: Car, spin: jax.Array, on_road: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Each wheel's spin after the ground's reaction, and the force on it in the world."""
    cos = jnp.where(IS_FRONT, jnp.cos(car.angle + car.steer), jnp.cos(car.angle))
    sin = jnp.where(IS_FRONT, jnp.sin(car.angle + car.steer), jnp.sin(car.angle))
    sideways, forwards = rotate(car.wheel_vx, car.wheel_vy, cos, -sin)
    side, push = _limit(
        -_TYRE_STIFFNESS * sideways,
        _TYRE_STIFFNESS * (spin * WHEEL_RADIUS - forwards),
        jnp.where(on_road, _ROAD_GRIP, _GRASS_GRIP),
    )
    return spin - STEP_S * WHEEL_RADIUS / _AXLE_INERTIA * push, *rotate(side, push, cos, sin)


def _turn_wheels(steer: jax.Array, target: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The joint's angle and rate. Its limit acts only on a step that starts beyond it."""
    rate = jnp.clip((target - steer) * (1 / STEP_S), -_STEER_RATE_RAD_S, _STEER_RATE_RAD_S)
    at_limit = jnp.abs(steer) >= _STEER_LIMIT_RAD
    rate = jnp.where(at_limit & (rate * steer > 0), 0, rate)
    steer, stop = steer + rate * STEP_S, _STEER_LIMIT_RAD + _JOINT_SLOP_RAD
    return jnp.where(at_limit, jnp.clip(steer, -stop, stop), steer), rate


def _move(car: Car, force_x: jax.Array, force_y: jax.Array, steer_rate: jax.Array) -> Car:
    """Shares the bodies' momentum out as one rigid motion, and follows it for a step."""
    cos, sin = jnp.cos(car.angle), jnp.sin(car.angle)
    arm_x, arm_y = rotate(WHEEL_X, WHEEL_Y - _CENTRE_Y, cos, sin)
    hull_arm_x, hull_arm_y = -_HULL_ARM * sin, _HULL_ARM * cos

    # Momenta are relative to the hull's velocity, which keeps them small for float32.
    momentum_x = _WHEEL_MASS * (car.wheel_vx - car.vx) + STEP_S * force_x
    momentum_y = _WHEEL_MASS * (car.wheel_vy - car.vy) + STEP_S * force_y
    angular_momentum = (
        (_HULL_INERTIA + 4 * _WHEEL_INERTIA) * car.yaw_rate
        + 2 * _WHEEL_INERTIA * (car.steer_rate - steer_rate)
        + (arm_x * momentum_y - arm_y * momentum_x).sum()
    )
    yaw_rate = angular_momentum * (1 / _INERTIA)
    centre_vx = car.vx + momentum_x.sum() * (1 / _MASS)
    centre_vy = car.vy + momentum_y.sum() * (1 / _MASS)

    vx, vy = _limit(
        centre_vx - yaw_rate * hull_arm_y, centre_vy + yaw_rate * hull_arm_x, _TOP_SPEED
    )
    wheel_vx, wheel_vy = _limit(
        centre_vx - yaw_rate * arm_y, centre_vy + yaw_rate * arm_x, _TOP_SPEED
    )
    angle = car.angle + yaw_rate * STEP_S
    x, y = _move_origin(
        car.x + (_HULL_MASS * vx + _WHEEL_MASS * wheel_vx.sum()) * (STEP_S / _MASS),
        car.y + (_HULL_MASS * vy + _WHEEL_MASS * wheel_vy.sum()) * (STEP_S / _MASS),
        car.angle,
        angle,
    )
    return car._replace(
        x=x, y=y, angle=angle, vx=vx, vy=vy, yaw_rate=yaw_rate, wheel_vx=wheel_vx, wheel_vy=wheel_vy
    )


def _move_origin(
    x: jax.Array, y: jax.Array, before: jax.Array, after: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Where the hull's origin goes when the car turns about its centre of mass."""
    return (
        x + _CENTRE_Y * (jnp.sin(after) - jnp.sin(before)),
        y - _CENTRE_Y * (jnp.cos(after) - jnp.cos(before)),
    )


def _limit(x: jax.Array, y: jax.Array, most: jax.Array | float) -> tuple[jax.Array, jax.Array]:
    """The vector, shortened if it is longer than `most`."""
    scale = most / jnp.maximum(jnp.sqrt(x * x + y * y), most)
    return x * scale, y * scale
