"""The sensors and controls of the Simulated Car Racing (SCR) championship, for one car.

The twin and real TORCS meet here: both produce `Sensors` and obey `Controls`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxevo import noise

SECTORS = 36
RANGE_M = 200.0  # of the rangefinders and of the sensor of opponents


class Sensors(NamedTuple):
    """One tick's readings, with SCR's signs and units. All are float32.

    The last three tell of other cars, and are left out where those do not matter.
    """

    angle_rad: jax.Array  # positive when the nose points right of the track's direction
    lap_time_s: jax.Array  # negative during the countdown
    damage: jax.Array
    from_start_m: jax.Array
    raced_m: jax.Array
    fuel_l: jax.Array
    gear: jax.Array  # -1 to 6
    last_lap_s: jax.Array  # 0 until a lap is done
    rpm: jax.Array  # rad/s times 10, as SCR has it
    speed_x_kmh: jax.Array
    speed_y_kmh: jax.Array
    speed_z_kmh: jax.Array
    rays_m: jax.Array  # [rays] to the road's edge; all -1 off the road
    track_position: jax.Array  # +1 at the left edge, -1 at the right
    wheel_spin_rad_s: jax.Array  # [4] front right, front left, rear right, rear left
    height_m: jax.Array
    opponents_m: jax.Array | None = None  # [36] to the nearest car, clockwise from behind
    place: jax.Array | None = None  # in the race, from 1
    others: jax.Array | None = None  # [opponents, 4] their `SHOWN`, for replays and not for drivers


SHOWN = ("from_start_m", "track_position", "angle_rad", "speed_x_kmh")


class Controls(NamedTuple):
    """One tick's commands. All are float32 scalars."""

    throttle: jax.Array  # 0 to 1
    brake: jax.Array  # 0 to 1
    clutch: jax.Array  # 0 to 1, where 1 is open
    steer: jax.Array  # -1 to 1, positive to the left
    gear: jax.Array  # -1 to 6


def with_noise(sensors: Sensors, stream: noise.Stream, scale: jax.Array | float) -> Sensors:
    """The championship's noise, times a scale: 10% of each ray's reading, and 2% of a sector's."""
    assert sensors.opponents_m is not None
    stream, draws = noise.normal(stream, sensors.rays_m.shape)
    rays_m = sensors.rays_m * jnp.where(sensors.rays_m < 0, 1.0, 1 + 0.1 * scale * draws)
    opponents_m = sensors.opponents_m * (1 + 0.02 * scale * noise.normal(stream, (SECTORS,))[1])
    return sensors._replace(rays_m=rays_m, opponents_m=opponents_m)
