"""What stands between a controller and the car, in the twin and in real TORCS alike.

It picks the sensors that the controller sees, and turns its action into SCR's controls with the
automatic gears and the anti-lock brakes of the championship's sample client.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import require_among
from jaxevo.envs.circuit.scr import Controls, Sensors
from jaxevo.spaces import Channel, Spaces

MAX_RAYS = 19
RAY_LIMIT_M = 200.0
TOP_GEAR = 6

# The name of each sensor, its field of `Sensors`, and its usual range if that is not an option.
_SENSORS = {
    "angle": ("angle_rad", None),
    "track_position": ("track_position", (-1.0, 1.0)),
    "speed": ("speed_x_kmh", (0.0, 300.0)),
    "rays": ("rays_m", None),
    "lateral_speed": ("speed_y_kmh", (-50.0, 50.0)),
    "vertical_speed": ("speed_z_kmh", (-30.0, 30.0)),
    "rpm": ("rpm", (0.0, 10_000.0)),
    "gear": ("gear", (0.0, 6.0)),
    "wheel_spin": ("wheel_spin_rad_s", (0.0, 250.0)),
    "height": ("height_m", (0.25, 0.45)),
    "damage": ("damage", (0.0, 1000.0)),
    "fuel": ("fuel_l", (0.0, 100.0)),
}
_WHEELS = ("front_right", "front_left", "rear_right", "rear_left")

# The action that each gearbox adds to `steer` and `pedal`.
_GEARBOXES: dict[str, tuple[Channel, ...]] = {
    "automatic": (),
    "late": (),
    "shift_point": (Channel("shift_point", 0.0, 1.0),),
    "selector": (Channel("selector", -1.0, 1.0),),
}

# Readings of `rpm` at which gears 1 to 5 shift up and gears 2 to 6 shift down. The early ones
# are the sample client's; the late ones keep the engine just under its limiter.
_EARLY_UP = (5000.0, 6000.0, 6000.0, 6500.0, 7000.0)
_EARLY_DOWN = (2500.0, 3000.0, 3000.0, 3500.0, 3500.0)
_LATE_UP = (9400.0, 9400.0, 9400.0, 9400.0, 9400.0)
_LATE_DOWN = (4800.0, 6100.0, 6700.0, 7000.0, 7400.0)

_FRONT_RADIUS_M, _REAR_RADIUS_M = 0.3306, 0.3276


def ray_name(angle_deg: float) -> str:
    """The name of a rangefinder's channel, such as `ray_-10`."""
    return f"ray_{angle_deg + 0.0:g}"


@dataclass(frozen=True)
class Cockpit:
    """A choice of sensors and of a gearbox. The fields are documented at `Circuit`."""

    sensors: tuple[str, ...]
    rays_deg: tuple[float, ...]
    angle_range_rad: float
    ray_range_m: float
    gearbox: str

    def __post_init__(self) -> None:
        for name in self.sensors:
            require_among("sensor", name, _SENSORS)
        require_among("gearbox", self.gearbox, _GEARBOXES)
        require(
            0 < len(self.sensors) == len(set(self.sensors)),
            "env.sensors must name at least one sensor, and none twice.",
        )
        require(
            0 < len(self.rays_deg) == len(set(self.rays_deg)) <= MAX_RAYS,
            f"env.rays_deg must hold 1 to {MAX_RAYS} different angles.",
        )

    @property
    def spaces(self) -> Spaces:
        """The channels of `observe` and of the action that `controls` takes."""
        observations = tuple(channel for name in self.sensors for channel in self._channels(name))
        actions = (Channel("steer", -1.0, 1.0), Channel("pedal", -1.0, 1.0))
        return Spaces(observations, actions + _GEARBOXES[self.gearbox])

    def _channels(self, sensor: str) -> list[Channel]:
        if sensor == "rays":
            return [Channel(ray_name(angle), 0.0, self.ray_range_m) for angle in self.rays_deg]
        usual = _SENSORS[sensor][1] or (-self.angle_range_rad, self.angle_range_rad)
        if sensor == "wheel_spin":
            return [Channel(f"wheel_spin_{wheel}", *usual) for wheel in _WHEELS]
        return [Channel(sensor, *usual)]

    def observe(self, sensors: Sensors) -> jax.Array:
        """The chosen readings as one vector, in SCR's units."""
        readings = [getattr(sensors, _SENSORS[name][0]) for name in self.sensors]
        return jnp.concatenate([jnp.ravel(reading) for reading in readings])

    def controls(self, sensors: Sensors, action: jax.Array) -> Controls:
        """The commands that an action stands for. It reads no rangefinder."""
        action = jnp.clip(action, -1.0, 1.0)
        steer, pedal = action[0], action[1]
        return Controls(
            throttle=jnp.maximum(pedal, 0.0),
            brake=anti_lock(sensors, jnp.maximum(-pedal, 0.0)),
            clutch=jnp.zeros_like(pedal),
            steer=steer,
            gear=self._gear(sensors, action),
        )

    def _gear(self, sensors: Sensors, action: jax.Array) -> jax.Array:
        if self.gearbox == "shift_point":
            return automatic_gear(sensors, jnp.maximum(action[2], 0.0))
        gear = automatic_gear(sensors, 1.0 if self.gearbox == "late" else 0.0)
        if self.gearbox == "selector":
            return jnp.where(jnp.abs(action[2]) > 0.5, jnp.sign(action[2]), gear)
        return gear


def automatic_gear(sensors: Sensors, lateness: jax.Array | float) -> jax.Array:
    """The gear to ask for. A `lateness` of 0 is the sample client's rule; 1 uses all the revs."""
    gear, rpm = sensors.gear, jnp.floor(sensors.rpm)
    wanted = jnp.maximum(gear, 1.0)
    for lower in range(1, TOP_GEAR):
        up, down = (
            early[lower - 1] + lateness * (late[lower - 1] - early[lower - 1])
            for early, late in ((_EARLY_UP, _LATE_UP), (_EARLY_DOWN, _LATE_DOWN))
        )
        wanted = jnp.where((gear == lower) & (rpm >= up), lower + 1.0, wanted)
        wanted = jnp.where((gear == lower + 1) & (rpm <= down), float(lower), wanted)
    return wanted


def anti_lock(sensors: Sensors, brake: jax.Array) -> jax.Array:
    """The brake pedal, eased once the wheels turn over 2 m/s slower than the car moves."""
    spin, speed_m_s = sensors.wheel_spin_rad_s, sensors.speed_x_kmh / 3.6
    rolling_m_s = ((spin[0] + spin[1]) * _FRONT_RADIUS_M + (spin[2] + spin[3]) * _REAR_RADIUS_M) / 4
    relief = jnp.maximum(speed_m_s - rolling_m_s - 2.0, 0.0) / 3.0
    return jnp.where(speed_m_s < 3.0, brake, jnp.maximum(brake - relief, 0.0))
