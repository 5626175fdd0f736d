"""From the pedals to the spin of the wheels: engine, clutch, gearbox, differential and brakes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo.envs.circuit.car import STEP_S, Car, Drivetrain
from jaxevo.envs.circuit.scr import Controls
from jaxevo.envs.limits import at_least, positive_part, within

_SHIFT_THROTTLE = 0.1  # the most that the engine gets while a gear goes in


class Gearbox(NamedTuple):
    """The gear, which can change only as a tick begins."""

    gear: jax.Array  # -1 to 6
    busy_steps: jax.Array  # until the last shift is over


class Drive(NamedTuple):
    """What the driver and the gearbox ask of the engine and brakes during one tick."""

    throttle: jax.Array
    clutch: jax.Array  # 1 if it holds, and 0 if it is open or there is no gear
    ratio: jax.Array
    spin_per_torque: jax.Array  # [4] in rad/s gained in a step for each N m
    brake_rad_s: jax.Array  # [4] lost in a step
    shift_from: jax.Array  # the step at which the gearbox opens the clutch by itself
    shift_until: jax.Array


def shift(
    car: Car, gearbox: Gearbox, controls: Controls, steps: jax.Array
) -> tuple[Gearbox, Drive]:
    """The gearbox after a tick of so many steps, and what holds during that tick."""
    parts = car.drivetrain
    wanted = jnp.clip(jnp.round(controls.gear), -1, len(parts.gears) - 2)
    shifts = (wanted != gearbox.gear) & (gearbox.busy_steps <= 0)
    gear = jnp.where(shifts, wanted, gearbox.gear)
    busy_steps = jnp.where(shifts, jnp.round(parts.shift_s / STEP_S), gearbox.busy_steps)
    ratio, driven_inertia = parts.gears[gear.astype(jnp.int32) + 1]
    inertia = jnp.concatenate([car.wheels.inertia_kg_m2[:2], jnp.full(2, driven_inertia)])
    spin_per_torque = STEP_S / inertia
    clutch = 1 - jnp.clip(controls.clutch, 0, 1)
    drive = Drive(
        throttle=jnp.clip(controls.throttle, 0, 1),
        clutch=jnp.where((gear == 0) | (clutch <= 0.01), 0.0, clutch),
        ratio=ratio,
        spin_per_torque=spin_per_torque,
        brake_rad_s=jnp.clip(controls.brake, 0, 1) * car.wheels.brake_n_m * spin_per_torque,
        shift_from=shifts.astype(jnp.float32),
        shift_until=jnp.where(clutch > 0.99, busy_steps, 0.0),
    )
    return Gearbox(gear, jnp.maximum(busy_steps - steps, 0)), drive


def turn_wheels(
    parts: Drivetrain,
    drive: Drive,
    step: jax.Array,
    engine_rad_s: jax.Array,
    spin_rad_s: jax.Array,
    road_n_m: jax.Array,
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """One step, against the road's torques: the engine's speed, its power and the wheels' spins."""
    # The throttle stays capped until the tick ends, even if the shift ends before.
    capped = (step >= drive.shift_from) & (drive.shift_until > 0)
    throttle = jnp.where(capped, jnp.minimum(drive.throttle, _SHIFT_THROTTLE), drive.throttle)
    clutch = jnp.where(capped & (step < drive.shift_until), 0.0, drive.clutch)

    limited = engine_rad_s > parts.limiter_rad_s
    engine_rad_s = jnp.minimum(engine_rad_s, parts.limiter_rad_s)
    torque_n_m = jnp.where(limited, 0.0, _engine_torque(parts, engine_rad_s, throttle))
    power_w = jnp.abs(torque_n_m) * engine_rad_s
    axle_n_m = torque_n_m * drive.ratio * jnp.minimum(3 * clutch, 1.0)

    driven_rad_s, driven_n_m = _differential(parts, spin_rad_s[2:], axle_n_m, road_n_m[2:])
    gain_rad_s = jnp.concatenate([-road_n_m[:2], driven_n_m]) * drive.spin_per_torque
    spin_rad_s = jnp.concatenate([spin_rad_s[:2], driven_rad_s]) + gain_rad_s
    spin_rad_s = spin_rad_s - within(spin_rad_s, drive.brake_rad_s)

    free_rad_s = engine_rad_s + torque_n_m * (STEP_S / parts.engine_inertia_kg_m2)
    geared_rad_s = (spin_rad_s[2] + spin_rad_s[3]) * (drive.ratio / 2)
    engine_rad_s = free_rad_s + jnp.square(jnp.square(clutch)) * (geared_rad_s - free_rad_s)
    held_back = parts.top_rad_s / jnp.maximum(engine_rad_s, parts.top_rad_s)
    spin_rad_s = jnp.concatenate([spin_rad_s[:2], spin_rad_s[2:] * held_back])
    return jnp.clip(engine_rad_s, parts.idle_rad_s, parts.top_rad_s), power_w, spin_rad_s


def _engine_torque(parts: Drivetrain, speed_rad_s: jax.Array, throttle: jax.Array) -> jax.Array:
    speeds, torques = parts.torque_speeds_rad_s, parts.torques_n_m
    # The curve as a sum of ramps, one from each point, needs no search and no lookup.
    bends = jnp.diff(jnp.diff(torques) / jnp.diff(speeds), prepend=0.0)
    offset_n_m = torques[0] - jnp.sum(bends * speeds[:-1])
    full_n_m = offset_n_m + jnp.sum(bends * at_least(speed_rad_s, speeds[:-1]))
    braking_per_rad_s = parts.engine_braking / (parts.top_rad_s - parts.idle_rad_s)
    braking = braking_per_rad_s * (speed_rad_s - parts.idle_rad_s)
    return full_n_m * (throttle * (1 + braking) - braking)


def _differential(
    parts: Drivetrain, spin_rad_s: jax.Array, axle_n_m: jax.Array, road_n_m: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The driven wheels' spins, drawn together if they slip too much, and their net torques."""
    locked = at_least(
        axle_n_m * (1 / parts.lock_driving_n_m), axle_n_m * (-1 / parts.lock_braking_n_m)
    )
    right, left = spin_rad_s
    total = jnp.abs(right) + jnp.abs(left) + 1e-6
    limit = parts.slip_limit * positive_part(1 - locked) * total
    apart = within(right - left, limit)
    # The slower wheel gets more of the drive, and each is paid what the road takes from the other.
    equal = road_n_m[1] == road_n_m[0]  # a fused multiply-add would leave a last bit between them
    uneven_n_m = jnp.where(equal, 0.0, road_n_m[1] - road_n_m[0])
    bias_n_m = axle_n_m * (apart - (right - left)) / total + uneven_n_m
    bias_n_m = jnp.where(locked < 1, bias_n_m, 0.0)
    shared_n_m = (axle_n_m - road_n_m[0] - road_n_m[1]) / 2
    sides = np.array([1, -1], np.float32)
    return (right + left + apart * sides) / 2, shared_n_m + bias_n_m * sides
