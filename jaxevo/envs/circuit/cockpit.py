"""What stands between a controller and the car, in the twin and in real TORCS alike.

It picks the sensors that the controller sees, and turns its action into SCR's controls with the
automatic gears and the anti-lock brakes of the championship's sample client.
"""

import itertools
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import require_among
from jaxevo.envs.circuit.radar import Radar
from jaxevo.envs.circuit.recovery import Recovery, recover
from jaxevo.envs.circuit.scr import RANGE_M, Controls, Sensors
from jaxevo.spaces import Channel, Spaces

MAX_RAYS = 19
SECTOR_BORDERS_DEG = tuple(range(-180, 181, 10))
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
    "opponents": ("opponents_m", None),
    "nearness": ("opponents_m", None),
    "closing": ("opponents_m", None),
    "place": ("place", (1.0, 8.0)),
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
_OPEN_CLUTCH, _CLUTCH_IN_KMH = 0.72, 70.0  # from a standstill, and the speed at which it holds

_ZONE_AHEAD_M, _ZONE_BESIDE_M, _ZONE_BEHIND_M = 60.0, 9.0, 12.0  # within which a car is near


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
    opponents_deg: tuple[int, ...] = SECTOR_BORDERS_DEG
    nearness_range: float = 1.0
    clutch: bool = False
    unstuck: bool = False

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
        borders = list(self.opponents_deg)
        require(
            len(borders) > 1 and borders == sorted(set(borders) & set(SECTOR_BORDERS_DEG)),
            "env.opponents_deg must hold two or more rising multiples of 10, from -180 to 180.",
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
        sectors = [f"{sensor}_{a}_{b}" for a, b in itertools.pairwise(self.opponents_deg)]
        if sensor == "opponents":
            return [Channel(name, 0.0, RANGE_M) for name in sectors]
        if sensor in ("nearness", "closing"):  # centred on 0, so that an empty road is no input
            return [Channel(name, -self.nearness_range, self.nearness_range) for name in sectors]
        usual = _SENSORS[sensor][1] or (-self.angle_range_rad, self.angle_range_rad)
        if sensor == "wheel_spin":
            return [Channel(f"wheel_spin_{wheel}", *usual) for wheel in _WHEELS]
        return [Channel(sensor, *usual)]

    def first_radar(self) -> Radar | None:
        """What `observe` remembers as a race begins."""
        return Radar.start(len(self.opponents_deg) - 1) if "closing" in self.sensors else None

    def observe(self, radar: Radar | None, sensors: Sensors) -> tuple[Radar | None, jax.Array]:
        """The new memory, and the chosen readings as one vector, in SCR's units."""
        radar = radar and radar.updated(self._read(None, sensors, "opponents"))
        readings = [jnp.ravel(self._read(radar, sensors, name)) for name in self.sensors]
        return radar, jnp.concatenate(readings)

    def _read(self, radar: Radar | None, sensors: Sensors, name: str) -> jax.Array:
        if radar and name == "closing":
            return radar.closing(self.opponents_deg)
        reading = getattr(sensors, _SENSORS[name][0])
        if name == "nearness":
            return jnp.maximum(1 - self._least_by_sector(reading * (1 / _zone_m())), 0.0)
        return self._least_by_sector(reading) if name == "opponents" else reading

    def _least_by_sector(self, readings: jax.Array) -> jax.Array:
        sectors = itertools.pairwise(map(SECTOR_BORDERS_DEG.index, self.opponents_deg))
        return jnp.stack([jnp.min(readings[first:stop]) for first, stop in sectors])

    def start(self) -> Recovery | None:
        """What `drive` remembers as a race begins."""
        return Recovery.start() if self.unstuck else None

    def drive(
        self, memory: Recovery | None, sensors: Sensors, action: jax.Array
    ) -> tuple[Recovery | None, Controls]:
        """The new memory, and the `controls` as the aids that are switched on change them."""
        controls = self.controls(sensors, action)
        if memory is not None:
            memory, controls = recover(memory, sensors, controls)
        if self.clutch:
            controls = slip_clutch(sensors, controls)
        return memory, controls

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


def slip_clutch(sensors: Sensors, controls: Controls) -> Controls:
    """The controls, with a clutch that keeps the revs up while the car pulls away in first gear."""
    slowness = 1 - jnp.abs(sensors.speed_x_kmh) / _CLUTCH_IN_KMH
    slips = (slowness > 0) & (sensors.gear < 2) & (controls.gear > 0)
    return controls._replace(
        clutch=jnp.where(slips, _OPEN_CLUTCH * slowness, 0.0),
        gear=jnp.where(slips, 1.0, controls.gear),  # or the free revs would ask for second
    )


def _zone_m() -> np.ndarray:
    """How far an oval round the car reaches in the middle of each of SCR's sectors."""
    bearing = np.radians(np.array(SECTOR_BORDERS_DEG[1:], np.float32) - 5)
    length_m = np.where(np.cos(bearing) > 0, _ZONE_AHEAD_M, _ZONE_BEHIND_M).astype(np.float32)
    return 1 / np.hypot(np.cos(bearing) / length_m, np.sin(bearing) / _ZONE_BESIDE_M)


def anti_lock(sensors: Sensors, brake: jax.Array) -> jax.Array:
    """The brake pedal, eased once the wheels turn over 2 m/s slower than the car moves."""
    spin, speed_m_s = sensors.wheel_spin_rad_s, sensors.speed_x_kmh / 3.6
    rolling_m_s = ((spin[0] + spin[1]) * _FRONT_RADIUS_M + (spin[2] + spin[3]) * _REAR_RADIUS_M) / 4
    relief = jnp.maximum(speed_m_s - rolling_m_s - 2.0, 0.0) / 3.0
    return jnp.where(speed_m_s < 3.0, brake, jnp.maximum(brake - relief, 0.0))
