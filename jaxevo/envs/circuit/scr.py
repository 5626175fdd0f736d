"""The sensors and controls of the Simulated Car Racing (SCR) championship, for one car.

The twin and real TORCS meet here: both produce `Sensors` and obey `Controls`.
"""

from typing import NamedTuple

import jax


class Sensors(NamedTuple):
    """One tick's readings, with SCR's signs and units. All are float32."""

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


class Controls(NamedTuple):
    """One tick's commands. All are float32 scalars."""

    throttle: jax.Array  # 0 to 1
    brake: jax.Array  # 0 to 1
    clutch: jax.Array  # 0 to 1, where 1 is open
    steer: jax.Array  # -1 to 1, positive to the left
    gear: jax.Array  # -1 to 6
