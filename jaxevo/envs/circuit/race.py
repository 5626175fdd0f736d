"""A car in a race: the countdown, the clock, laps, and SCR's sensors."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo.envs.circuit import physics
from jaxevo.envs.circuit.body import rotate
from jaxevo.envs.circuit.car import STEP_S, Car
from jaxevo.envs.circuit.road import unwrap
from jaxevo.envs.circuit.scr import Controls, Sensors
from jaxevo.envs.circuit.tables import Course, Road

COUNTDOWN_TICKS = 49
_TICK_S = 0.02
_KMH = 3.6
_NEAR_EDGE = 0.9  # of the road's half width


class Race(NamedTuple):
    """One car's race. Times are in steps since the green light."""

    vehicle: physics.Vehicle
    course: Course
    tick: jax.Array  # int32
    now: jax.Array
    lap_began: jax.Array
    last_lap_s: jax.Array
    grid_m: jax.Array  # how far from the start line, going forwards, the race began
    crossings: jax.Array  # of the start line, less those made backwards
    most_crossings: jax.Array


@functools.cache
def clock(ticks: int) -> np.ndarray:
    """The time, in steps since the green light, of ticks 0 to `ticks`.

    TORCS adds up its steps in double precision and ticks once 20 ms have passed. Rounding makes
    that 11 steps instead of 10 for long stretches, so 10,000 ticks last nearly 207 s.
    """
    times: list[int] = []
    now_s, last_tick_s = -2.0, -1.0
    while len(times) <= ticks:
        counting_down, now_s = now_s < 0, now_s + STEP_S
        if counting_down and now_s >= 0:
            now_s = last_tick_s = 0.0
        if now_s - last_tick_s >= _TICK_S:
            last_tick_s = now_s
            times.append(round(now_s / STEP_S) - 1)  # the sensors are those of the step before
    return np.array(times, np.float32)


def start(car: Car, road: Road, times: jax.Array, track: jax.Array) -> Race:
    """The race at its first tick, on the road's track of this index."""
    course, zero = Course(*road.courses[track]), jnp.float32(0)
    vehicle = physics.on_grid(car, road, course)
    grid_m = vehicle.place.from_start_m
    return Race(vehicle, course, jnp.int32(0), times[0], zero, zero, grid_m, zero, zero)


def advance(car: Car, road: Road, times: jax.Array, race: Race, controls: Controls) -> Race:
    """The race one tick later."""
    tick, course = race.tick + 1, race.course
    held, now = tick <= COUNTDOWN_TICKS, times[tick]
    steps = jnp.where(held, _TICK_S / STEP_S, now - race.now)
    vehicle = physics.drive(car, road, course, race.vehicle, controls, steps, held)

    from_start_m = vehicle.place.from_start_m
    jump_m = from_start_m - race.vehicle.place.from_start_m
    crossings = race.crossings - jnp.round(jump_m / course.length_m)
    lapped = crossings > jnp.maximum(race.most_crossings, 1)  # the first ends only the run-up
    steps_since = jnp.floor(steps * jnp.clip(from_start_m / unwrap(course, jump_m), 0, 1))
    lap_began = jnp.where(lapped, now - steps_since, race.lap_began)
    return race._replace(
        vehicle=vehicle,
        tick=tick,
        now=now,
        lap_began=lap_began,
        last_lap_s=jnp.where(lapped, (lap_began - race.lap_began) * STEP_S, race.last_lap_s),
        crossings=crossings,
        most_crossings=jnp.maximum(race.most_crossings, crossings),
    )


def sort_key(race: Race) -> jax.Array:
    """Cars on the road by their place, whose rays cross the same arcs, then those near a fence."""
    place = race.vehicle.place
    offset = jnp.abs(place.left_m) / race.course.half_width_m
    return jnp.where(offset > _NEAR_EDGE, offset, -place.piece.astype(jnp.float32))


@jax.jit  # a tick reads them three times, and this traces them once
def read_sensors(car: Car, race: Race, rays_m: jax.Array) -> Sensors:
    """SCR's sensors. The rangefinders, which cost the most and few need, are the caller's."""
    motion, gearbox, place, _ = race.vehicle
    body, course, weights = motion.body, race.course, car.suspension.static_load_n
    along, across = rotate(place.cos, place.sin, body.cos, -body.sin)
    floor_m = jnp.sum(motion.ride_height_m * weights) / jnp.sum(weights)
    return Sensors(
        angle_rad=jnp.arctan2(across, along),
        lap_time_s=(race.now - race.lap_began) * STEP_S,
        damage=motion.damage,
        from_start_m=place.from_start_m,
        raced_m=race.crossings * course.length_m + (place.from_start_m - race.grid_m),
        fuel_l=car.chassis.fuel_l - motion.burnt_l,
        gear=gearbox.gear,
        last_lap_s=race.last_lap_s,
        rpm=10 * motion.engine_rad_s,
        speed_x_kmh=_KMH * body.forward_m_s,
        speed_y_kmh=_KMH * body.left_m_s,
        speed_z_kmh=_KMH * body.vz_m_s,
        rays_m=rays_m,
        track_position=place.left_m / course.half_width_m,
        wheel_spin_rad_s=motion.spin_rad_s,
        height_m=car.chassis.centre_height_m + floor_m,
    )
