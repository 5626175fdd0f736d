"""The figures of a rear-driven racing car, in SI units.

Body axes are x forward, y left and z up, from the centre of gravity. Arrays of four are the
wheels: front right, front left, rear right, rear left. Arrays of two are front and rear.
"""

import functools
import json
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from jaxevo.envs.circuit.tyres import fit_grip_curve

CAR_FILE = Path(__file__).with_name("bundled") / "car1-trb1.json"
STEP_S = 0.002  # TORCS's physics step
GRAVITY_M_S2 = 9.80665


class Chassis(NamedTuple):
    """The body, and its steering."""

    mass_kg: jax.Array  # without fuel, which weighs 1 kg a litre
    fuel_l: jax.Array
    inertia_kg_m2: jax.Array  # [3] in roll, pitch and yaw
    centre_height_m: jax.Array  # of the centre of gravity, above the floor
    wheel_x_m: jax.Array  # [4]
    wheel_y_m: jax.Array  # [4]
    corner_x_m: jax.Array  # [4]
    corner_y_m: jax.Array  # [4]
    steer_lock_rad: jax.Array
    steer_rate_rad_s: jax.Array
    damage_factor: jax.Array


class Aero(NamedTuple):
    """Forces in N for each (m/s)^2 of speed."""

    body_drag: jax.Array
    floor_downforce: jax.Array  # [2] with the floor on the road
    wing_drag: jax.Array  # [2] for each unit of the sine of the angle of attack
    wing_downforce: jax.Array  # [2] likewise
    wing_sin: jax.Array  # [2] of the wing's own angle
    wing_cos: jax.Array  # [2]
    wing_x_m: jax.Array  # [2]
    wing_z_m: jax.Array  # [2]


class Suspension(NamedTuple):
    """Springs and dampers as the wheels feel them. Each field has shape [4]."""

    static_load_n: jax.Array
    ride_height_m: jax.Array  # under that load
    travel_m: jax.Array  # the ride height at which a wheel leaves the road
    roll_centre_m: jax.Array
    spring_n_m: jax.Array
    slow_bump_n_s_m: jax.Array
    slow_rebound_n_s_m: jax.Array
    fast_n_s_m: jax.Array  # in both directions, beyond the knee
    knee_m_s: jax.Array


class Wheels(NamedTuple):
    """Wheels, tyres and brakes."""

    radius_m: jax.Array  # [4]
    inertia_kg_m2: jax.Array  # [4] with its share of the axle
    brake_n_m: jax.Array  # [4]
    friction: jax.Array  # [4] with the effect of camber
    grip_curve: jax.Array  # [2, terms], see `tyres.fit_grip_curve`


class Drivetrain(NamedTuple):
    """Engine, gearbox and limited-slip differential."""

    torque_speeds_rad_s: jax.Array  # [points] of the full-throttle curve, from 0
    torques_n_m: jax.Array  # [points]
    idle_rad_s: jax.Array
    limiter_rad_s: jax.Array
    top_rad_s: jax.Array
    engine_braking: jax.Array  # as a share of full torque, at top speed
    engine_inertia_kg_m2: jax.Array
    fuel_l_j: jax.Array
    gears: jax.Array  # [gears from reverse, 2] the overall ratio, and a driven wheel's inertia
    shift_s: jax.Array
    slip_limit: jax.Array  # on the wheels' difference in speed over their sum
    lock_driving_n_m: jax.Array
    lock_braking_n_m: jax.Array


class Car(NamedTuple):
    """A whole car. It is a pytree, so individuals may drive different ones."""

    chassis: Chassis
    aero: Aero
    suspension: Suspension
    wheels: Wheels
    drivetrain: Drivetrain


def from_figures(figures: dict[str, dict]) -> Car:
    """The car that `jaxevo.envs.circuit.formats.car_import` describes."""
    wheels = figures["wheels"] | {"grip_curve": fit_grip_curve(**figures["tyres"])}
    parts = figures | {"wheels": wheels}
    return Car._make(
        part(**{key: np.asarray(value, np.float32) for key, value in parts[name].items()})
        for name, part in Car.__annotations__.items()
    )


@functools.cache
def stock_car() -> Car:
    """TORCS's car1-trb1 with its stock setup and a full tank: the car of the SCR championship."""
    return from_figures(json.loads(CAR_FILE.read_text(encoding="utf-8")))
