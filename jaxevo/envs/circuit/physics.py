"""One tick of a car's motion, in TORCS's explicit steps of 2 ms.

The road is looked up once a tick, where the wheels are about to be, and interpolated between.
TORCS averages each tyre force and wheel speed with its raw value of the step before. That shapes
how the car launches and slides, so it is kept.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo.envs.circuit import collisions, drivetrain, tyres
from jaxevo.envs.circuit.body import (
    Body,
    Load,
    air_load,
    move,
    ride_heights,
    rotate,
    small_turn,
    wheel_loads,
)
from jaxevo.envs.circuit.car import GRAVITY_M_S2, STEP_S, Car, Chassis
from jaxevo.envs.circuit.road import Ground, Place, ground_ahead, locate, piece_near, unwrap, wave
from jaxevo.envs.circuit.scr import Controls
from jaxevo.envs.circuit.tables import Course, Road
from jaxevo.envs.limits import positive_part, within


class Motion(NamedTuple):
    """All that changes at every step."""

    body: Body
    steer_rad: jax.Array
    engine_rad_s: jax.Array
    spin_rad_s: jax.Array  # [4]
    raw_spin_rad_s: jax.Array  # [4]
    raw_along_n: jax.Array  # [4]
    raw_across_n: jax.Array  # [4]
    ride_height_m: jax.Array  # [4]
    burnt_l: jax.Array
    damage: jax.Array


class Vehicle(NamedTuple):
    """A car on the road, between two ticks."""

    motion: Motion
    gearbox: drivetrain.Gearbox
    place: Place
    ground: Ground


class _Tick(NamedTuple):
    """All that holds during one tick."""

    mass_kg: jax.Array
    steer_rad: jax.Array
    drive: drivetrain.Drive
    ground: Ground  # at the first step
    rise_m: jax.Array  # [4] in each step
    bump_growth_m: jax.Array  # [4] likewise
    bump_waves: jax.Array  # [4] likewise
    fence: collisions.Fence


def on_grid(car: Car, road: Road, course: Course) -> Vehicle:
    """The car at rest on its springs, in neutral."""
    chassis, springs, zero = car.chassis, car.suspension, jnp.float32(0)
    body = Body._make([zero] * len(Body._fields))._replace(
        x_m=course.grid_x_m, y_m=course.grid_y_m, cos=course.grid_cos, sin=course.grid_sin
    )
    place = locate(road, course, course.grid_piece.astype(jnp.int32), body.x_m, body.y_m)
    ground = ground_ahead(road, course, chassis, body, place, zero)
    road_z_m = ground.z_m + ground.bump_height_m * wave(ground.bump_phase)

    share = springs.static_load_n / jnp.sum(springs.static_load_n)
    extra_n = (chassis.mass_kg + chassis.fuel_l) * GRAVITY_M_S2 * share - springs.static_load_n
    floor_m = road_z_m + springs.ride_height_m - extra_n / springs.spring_n_m
    forward, left = _slopes(chassis, floor_m)
    z_m = jnp.sum(share * floor_m) + chassis.centre_height_m
    body = body._replace(z_m=z_m, roll_rad=left, pitch_rad=-forward)

    still, height_m = jnp.zeros(4), ride_heights(chassis, body, road_z_m)
    idle_rad_s = jnp.asarray(car.drivetrain.idle_rad_s)
    motion = Motion(body, zero, idle_rad_s, still, still, still, still, height_m, zero, zero)
    return Vehicle(motion, drivetrain.Gearbox(zero, zero), place, ground)


def drive(
    car: Car,
    road: Road,
    course: Course,
    vehicle: Vehicle,
    controls: Controls,
    steps: jax.Array,
    held: jax.Array,
) -> Vehicle:
    """The car after so many steps. If it is `held` on the grid, only engine and steering move."""
    before, gearbox, place, behind = vehicle
    chassis, time_s = car.chassis, steps * STEP_S
    controls = controls._replace(gear=jnp.where(held, 0.0, controls.gear))
    gearbox, pedals = drivetrain.shift(car, gearbox, controls, steps)
    ahead = ground_ahead(road, course, chassis, before.body, place, time_s)
    waves = unwrap(course, ahead.from_start_m - behind.from_start_m) * ahead.bumps_per_m
    tick = _Tick(
        mass_kg=chassis.mass_kg + chassis.fuel_l - before.burnt_l,
        steer_rad=jnp.clip(controls.steer, -1, 1) * chassis.steer_lock_rad,
        drive=pedals,
        ground=ahead._replace(
            z_m=behind.z_m, bump_height_m=behind.bump_height_m, bump_phase=ahead.bump_phase - waves
        ),
        rise_m=(ahead.z_m - behind.z_m) * (1 / steps),
        bump_growth_m=(ahead.bump_height_m - behind.bump_height_m) * (1 / steps),
        bump_waves=waves * (1 / steps),
        fence=collisions.nearer_fence(road, course, chassis, before.body, place, time_s),
    )

    # Steps count from where the tick begins, or float32 would round their small moves away.
    start = before._replace(body=before.body._replace(x_m=jnp.float32(0), y_m=jnp.float32(0)))
    _, after = jax.lax.while_loop(
        lambda loop: loop[0] < steps,
        lambda loop: (loop[0] + 1, _step(car, tick, *loop)),
        (jnp.float32(0), start),
    )
    standing = start._replace(
        steer_rad=after.steer_rad, engine_rad_s=after.engine_rad_s, burnt_l=after.burnt_l
    )
    after = jax.tree.map(functools.partial(jnp.where, held), standing, after)

    body = after.body
    guess = piece_near(course, place, body.x_m, body.y_m)
    unit = 1.5 - (body.cos * body.cos + body.sin * body.sin) / 2  # undoes the drift in length
    body = body._replace(
        x_m=before.body.x_m + body.x_m,
        y_m=before.body.y_m + body.y_m,
        cos=body.cos * unit,
        sin=body.sin * unit,
    )
    place = locate(road, course, guess, body.x_m, body.y_m)
    return Vehicle(after._replace(body=body), gearbox, place, ahead)


def _step(car: Car, tick: _Tick, step: jax.Array, old: Motion) -> Motion:
    chassis, body, ground = car.chassis, old.body, tick.ground
    most_rad = chassis.steer_rate_rad_s * STEP_S
    steer_rad = old.steer_rad + jnp.clip(tick.steer_rad - old.steer_rad, -most_rad, most_rad)
    cos, sin = small_turn(_ackermann(chassis, steer_rad))

    bump_m = ground.bump_height_m + step * tick.bump_growth_m
    bump_m *= wave(ground.bump_phase + step * tick.bump_waves)
    road_z_m = ground.z_m + step * tick.rise_m + bump_m
    clearance_m = ride_heights(chassis, body, road_z_m)
    height_m = positive_part(clearance_m)
    load_n = wheel_loads(car.suspension, height_m, old.ride_height_m)

    hub_x_m_s = body.forward_m_s - body.yaw_rad_s * chassis.wheel_y_m
    hub_y_m_s = body.left_m_s + body.yaw_rad_s * chassis.wheel_x_m
    friction = tyres.load_factor(load_n * (1 / car.suspension.static_load_n))
    raw_along_n, raw_across_n = tyres.tyre_force(
        car.wheels.grip_curve,
        load_n * friction * (car.wheels.friction * ground.friction),
        *_turn_front(hub_x_m_s, hub_y_m_s, cos, -sin),
        old.spin_rad_s * car.wheels.radius_m,
    )
    along_n, across_n = (raw_along_n + old.raw_along_n) / 2, (raw_across_n + old.raw_across_n) / 2

    road_n_m = along_n * car.wheels.radius_m
    engine_rad_s, power_w, raw_spin_rad_s = drivetrain.turn_wheels(
        car.drivetrain, tick.drive, step, old.engine_rad_s, old.spin_rad_s, road_n_m
    )
    tyres_n = _turn_front(along_n, across_n, cos, sin)
    load = _total_load(car, tick, old, road_z_m, height_m, load_n, *tyres_n)
    body = move(chassis, tick.mass_kg, body, load)
    body = collisions.hit_road(body, clearance_m, jnp.mean(tick.rise_m) / STEP_S)
    body, harm = jax.lax.cond(
        tick.fence.within_reach,
        lambda: collisions.hit_fence(chassis, tick.fence, body),
        lambda: (body, jnp.float32(0)),
    )
    return Motion(
        body=body,
        steer_rad=steer_rad,
        engine_rad_s=engine_rad_s,
        spin_rad_s=(raw_spin_rad_s + old.raw_spin_rad_s) / 2,
        raw_spin_rad_s=raw_spin_rad_s,
        raw_along_n=raw_along_n,
        raw_across_n=raw_across_n,
        ride_height_m=height_m,
        burnt_l=old.burnt_l + power_w * (car.drivetrain.fuel_l_j * STEP_S),
        damage=old.damage + harm,
    )


def _total_load(
    car: Car,
    tick: _Tick,
    motion: Motion,
    road_z_m: jax.Array,
    height_m: jax.Array,
    up_n: jax.Array,
    forward_n: jax.Array,
    left_n: jax.Array,
) -> Load:
    """The wheels' forces, with the air's, the slope's and rolling resistance."""
    chassis, body, x_m = car.chassis, motion.body, car.chassis.wheel_x_m
    forward_m_s, left_m_s = body.forward_m_s, body.left_m_s
    per_speed = 1 / (jnp.sqrt(forward_m_s * forward_m_s + left_m_s * left_m_s) + 1e-5)
    drag_n, down_n, air_pitch_n_m = air_load(car, body, height_m, per_speed, motion.damage)

    weight_n = tick.mass_kg * GRAVITY_M_S2
    climb, lean = _slopes(chassis, road_z_m)
    rolling_n = jnp.sum(up_n * tick.ground.rolling_resistance)
    rolling_n_s_m, most_n_m = rolling_n * per_speed, rolling_n * ((x_m[0] - x_m[2]) / 2)
    yaw_drag_n_m = within(body.yaw_rad_s * chassis.inertia_kg_m2[2], most_n_m)
    wheels_pitch_n_m = jnp.sum(up_n * x_m + forward_n * (chassis.centre_height_m + height_m))
    return Load(
        forward_n=jnp.sum(forward_n) - drag_n - weight_n * climb - rolling_n_s_m * forward_m_s,
        left_n=jnp.sum(left_n) - weight_n * lean - rolling_n_s_m * left_m_s,
        up_n=jnp.sum(up_n) - down_n,
        roll_n_m=_leftward_moment(chassis, up_n) + jnp.sum(left_n * car.suspension.roll_centre_m),
        pitch_n_m=air_pitch_n_m - wheels_pitch_n_m,
        yaw_n_m=jnp.sum(left_n * x_m) - _leftward_moment(chassis, forward_n) - yaw_drag_n_m,
    )


def _leftward_moment(chassis: Chassis, force_n: jax.Array) -> jax.Array:
    """The sum of force times y, in a form that is exactly 0 if both sides' forces are equal.

    A launch magnifies any difference between the sides, even a fused multiply-add's last bit.
    """
    return jnp.sum((force_n[1::2] - force_n[::2]) * chassis.wheel_y_m[1::2])


def _slopes(chassis: Chassis, z_m: jax.Array) -> tuple[jax.Array, jax.Array]:
    """How heights at the four wheels rise for each metre forwards and leftwards."""
    x_m, y_m = chassis.wheel_x_m, chassis.wheel_y_m
    forward = (z_m[0] + z_m[1] - z_m[2] - z_m[3]) * (0.5 / (x_m[0] - x_m[2]))
    return forward, (z_m[1] + z_m[3] - z_m[0] - z_m[2]) * (0.5 / (y_m[1] + y_m[3]))


def _ackermann(chassis: Chassis, steer_rad: jax.Array) -> jax.Array:
    """The front wheels' angles. The outer one turns less, since it runs on a wider circle."""
    x_m, y_m = chassis.wheel_x_m, chassis.wheel_y_m
    outer = positive_part(steer_rad * np.array([1, -1], np.float32))
    return steer_rad / (1 + outer * ((y_m[1] + y_m[3]) / (x_m[0] - x_m[2])))


def _turn_front(
    x: jax.Array, y: jax.Array, cos: jax.Array, sin: jax.Array
) -> tuple[jax.Array, jax.Array]:
    front_x, front_y = rotate(x[:2], y[:2], cos, sin)
    return jnp.concatenate([front_x, x[2:]]), jnp.concatenate([front_y, y[2:]])
