"""The car's body as a rigid mass, and the loads that air and springs put on it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name

from jaxevo.envs.circuit.car import GRAVITY_M_S2, STEP_S, Car, Chassis, Suspension
from jaxevo.envs.circuit.tyres import decay
from jaxevo.envs.limits import positive_part

_MAX_YAW_RATE_RAD_S = 9.0
_DOUBLE_DRAG_DAMAGE = 10_000


class Body(NamedTuple):
    """Position and velocity in the track's frame. Roll and pitch stand in for their sines."""

    x_m: jax.Array
    y_m: jax.Array
    z_m: jax.Array
    cos: jax.Array  # of the yaw
    sin: jax.Array
    roll_rad: jax.Array  # positive lifts the left side
    pitch_rad: jax.Array  # positive dips the nose
    vx_m_s: jax.Array
    vy_m_s: jax.Array
    vz_m_s: jax.Array
    yaw_rad_s: jax.Array
    roll_rad_s: jax.Array
    pitch_rad_s: jax.Array
    forward_m_s: jax.Array  # as in TORCS, along the axes that the car had a step ago
    left_m_s: jax.Array


class Load(NamedTuple):
    """Forces and moments about the centre of gravity, along level axes that yaw with the car."""

    forward_n: jax.Array
    left_n: jax.Array
    up_n: jax.Array
    roll_n_m: jax.Array
    pitch_n_m: jax.Array
    yaw_n_m: jax.Array


@jax.jit  # it is called so often that tracing it once shortens the start
def rotate(
    x: jax.Array, y: jax.Array, cos: jax.Array, sin: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """A vector, turned counter-clockwise."""
    return x * cos - y * sin, x * sin + y * cos


def small_turn(angle_rad: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The cosine and sine of an angle. Up to 0.4 rad they are right to 0.0001."""
    square = angle_rad * angle_rad
    return 1 + square * (square * (1 / 24) - 1 / 2), angle_rad * (1 - square * (1 / 6))


def ride_heights(chassis: Chassis, body: Body, road_z_m: jax.Array) -> jax.Array:
    """How high the floor is above the road at each wheel."""
    floor_m = body.z_m - chassis.centre_height_m - road_z_m
    return floor_m - chassis.wheel_x_m * body.pitch_rad + chassis.wheel_y_m * body.roll_rad


def wheel_loads(parts: Suspension, height_m: jax.Array, previous_m: jax.Array) -> jax.Array:
    """The weight on each wheel, from its ride height now and a step ago."""
    spring_n = parts.static_load_n + parts.spring_n_m * (parts.ride_height_m - height_m)
    closing_m_s = (previous_m - height_m) * (1 / STEP_S)
    slow_m_s = jnp.clip(closing_m_s, -parts.knee_m_s, parts.knee_m_s)
    slow_n_s_m = jnp.where(closing_m_s > 0, parts.slow_bump_n_s_m, parts.slow_rebound_n_s_m)
    fast_m_s = checkpoint_name(closing_m_s, "unrounded") - slow_m_s  # see docs/engines.md
    damper_n = slow_n_s_m * slow_m_s + parts.fast_n_s_m * fast_m_s
    load_n = positive_part(positive_part(spring_n) + damper_n)
    return jnp.where(height_m < parts.travel_m, load_n, 0.0)


def air_load(
    car: Car, body: Body, ride_height_m: jax.Array, per_speed: jax.Array, damage: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Drag, downforce and their pitching moment. `per_speed` is 1 over the speed in plan view."""
    aero, speed_m_s = car.aero, body.forward_m_s
    forwards_m_s = positive_part(speed_m_s)
    pressure = forwards_m_s * forwards_m_s
    dented = 1 + damage * (1 / _DOUBLE_DRAG_DAMAGE)

    # The pressure times the sine of the angle of attack, to first order in the air's own angle.
    upwash = pressure * body.pitch_rad + forwards_m_s * body.vz_m_s
    attack = pressure * aero.wing_sin + upwash * aero.wing_cos
    wing_drag_n, wing_down_n = aero.wing_drag * dented * attack, aero.wing_downforce * attack

    ground_effect = decay(3 * jnp.square(jnp.square(1.5 * jnp.sum(ride_height_m))))
    floor_down_n = aero.floor_downforce * (pressure * ground_effect * forwards_m_s * per_speed)

    drag_n = aero.body_drag * dented * speed_m_s * jnp.abs(speed_m_s) + jnp.sum(wing_drag_n)
    # In TORCS the drag of a high wing dips the nose, where a real one would lift it.
    wings_n_m = wing_down_n * aero.wing_x_m + wing_drag_n * aero.wing_z_m
    pitch_n_m = jnp.sum(wings_n_m + floor_down_n * car.chassis.wheel_x_m[::2])
    return drag_n, jnp.sum(wing_down_n + floor_down_n), pitch_n_m


def move(chassis: Chassis, mass_kg: jax.Array, body: Body, load: Load) -> Body:
    """One step of semi-implicit Euler under a load and gravity."""
    per_mass, per_inertia = STEP_S / mass_kg, STEP_S / chassis.inertia_kg_m2
    x_n, y_n = rotate(load.forward_n, load.left_n, body.cos, body.sin)
    vx_m_s, vy_m_s = body.vx_m_s + x_n * per_mass, body.vy_m_s + y_n * per_mass
    vz_m_s = body.vz_m_s + load.up_n * per_mass - GRAVITY_M_S2 * STEP_S
    roll_rad_s = body.roll_rad_s + load.roll_n_m * per_inertia[0]
    pitch_rad_s = body.pitch_rad_s + load.pitch_n_m * per_inertia[1]
    yaw_rad_s = body.yaw_rad_s + load.yaw_n_m * per_inertia[2]
    yaw_rad_s = jnp.clip(yaw_rad_s, -_MAX_YAW_RATE_RAD_S, _MAX_YAW_RATE_RAD_S)
    turn_rad = yaw_rad_s * STEP_S
    cos, sin = rotate(body.cos, body.sin, 1 - turn_rad * turn_rad / 2, turn_rad)
    forward_m_s, left_m_s = rotate(vx_m_s, vy_m_s, body.cos, -body.sin)
    return Body(
        x_m=body.x_m + vx_m_s * STEP_S,
        y_m=body.y_m + vy_m_s * STEP_S,
        z_m=body.z_m + vz_m_s * STEP_S,
        cos=cos,
        sin=sin,
        roll_rad=body.roll_rad + roll_rad_s * STEP_S,
        pitch_rad=body.pitch_rad + pitch_rad_s * STEP_S,
        vx_m_s=vx_m_s,
        vy_m_s=vy_m_s,
        vz_m_s=vz_m_s,
        yaw_rad_s=yaw_rad_s,
        roll_rad_s=roll_rad_s,
        pitch_rad_s=pitch_rad_s,
        forward_m_s=forward_m_s,
        left_m_s=left_m_s,
    )
