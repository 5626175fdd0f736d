"""A rule that takes the wheel of a car that is stuck or has spun, and sets it back on its way.

It reads only SCR's sensors, so it drives the twin and real TORCS alike.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxevo.envs.circuit.scr import Controls, Sensors

_START_S = 3.0  # after the green light, when standing still is no sign of trouble
_STANDING_KMH, _PATIENCE_TICKS = 5.0, 30.0
_SPUN_RAD, _SPUN_KMH = 1.4, 40.0
_FORWARDS_KMH, _BACKWARDS_KMH, _HAND_BACK_KMH = 40.0, 20.0, 25.0
_SHORTEST_TICKS, _LONGEST_TICKS = 75.0, 200.0  # of one move


class Recovery(NamedTuple):
    """What the rule remembers. All are float32 scalars."""

    direction: jax.Array  # 1 forwards, -1 backwards, and 0 while the driver has the wheel
    ticks: jax.Array  # since that last changed
    standing_ticks: jax.Array

    @classmethod
    def start(cls) -> "Recovery":
        """The memory at the start of a race."""
        return cls(*[jnp.float32(0)] * len(cls._fields))


def recover(memory: Recovery, sensors: Sensors, asked: Controls) -> tuple[Recovery, Controls]:
    """The new memory, and the driver's controls or else the rule's."""
    speed_kmh, position = sensors.speed_x_kmh, sensors.track_position
    # It aims along the road, and the more towards its middle the further out the car is.
    error_rad = sensors.angle_rad - jnp.clip(0.5 * position, -0.6, 0.6)
    error_rad -= 2 * math.pi * jnp.round(error_rad / (2 * math.pi))
    under_way = (sensors.lap_time_s > _START_S) | (sensors.last_lap_s > 0)
    stands = under_way & (jnp.abs(speed_kmh) < _STANDING_KMH)
    standing_ticks = jnp.where(stands, memory.standing_ticks + 1, 0.0)
    direction = _direction(memory._replace(standing_ticks=standing_ticks), sensors, error_rad)
    same = direction == memory.direction
    memory = Recovery(
        direction, jnp.where(same, memory.ticks + 1, 0.0), jnp.where(same, standing_ticks, 0.0)
    )

    onward_kmh = direction * speed_kmh
    spare_kmh = jnp.where(direction > 0, _FORWARDS_KMH, _BACKWARDS_KMH) - onward_kmh
    wrong_way = onward_kmh < -_STANDING_KMH
    spin_rad_s = sensors.wheel_spin_rad_s
    slip_rad_s = jnp.abs(spin_rad_s[2] + spin_rad_s[3] - spin_rad_s[0] - spin_rad_s[1]) / 2
    throttle = jnp.clip(spare_kmh / 10, 0.0, 1.0) * jnp.clip(1.5 - slip_rad_s / 10, 0.1, 1.0)
    rule = Controls(
        throttle=jnp.where(wrong_way, 0.0, throttle),
        brake=jnp.where(wrong_way, 0.6, 0.0),
        clutch=jnp.float32(0),
        steer=jnp.clip(2 * direction * error_rad, -1.0, 1.0),
        gear=direction,
    )
    return memory, jax.tree.map(lambda a, b: jnp.where(direction == 0, a, b), asked, rule)


def _direction(memory: Recovery, sensors: Sensors, error_rad: jax.Array) -> jax.Array:
    angle_rad, position, speed_kmh = sensors.angle_rad, sensors.track_position, sensors.speed_x_kmh
    blocked = memory.standing_ticks > _PATIENCE_TICKS
    settled = memory.ticks > _SHORTEST_TICKS
    faces_out = (angle_rad * position < 0) & (jnp.abs(position) > 0.6) & (jnp.abs(angle_rad) > 0.8)
    spun = (jnp.abs(angle_rad) > _SPUN_RAD) & (speed_kmh < _SPUN_KMH)
    on_its_way = (jnp.abs(angle_rad) < 0.5) & (jnp.abs(position) < 0.9)
    faces_in = (angle_rad * position > 0) & (jnp.abs(position) > 0.5)
    has_turned = (jnp.abs(error_rad) < 0.5) | faces_in

    driving = jnp.where(blocked | spun, jnp.where(faces_out, -1.0, 1.0), 0.0)
    forwards = jnp.where(on_its_way & (speed_kmh > _HAND_BACK_KMH), 0.0, 1.0)
    forwards = jnp.where(blocked | (settled & faces_out), -1.0, forwards)
    enough = blocked | (settled & has_turned) | (memory.ticks > _LONGEST_TICKS)
    backwards = jnp.where(enough, 1.0, -1.0)
    recovering = jnp.where(memory.direction > 0, forwards, backwards)
    return jnp.where(memory.direction == 0, driving, recovering)
