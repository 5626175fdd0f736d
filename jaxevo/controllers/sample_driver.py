"""The rules of SimpleDriver, the sample client of the Simulated Car Racing championship."""

import math
from dataclasses import dataclass
from typing import Annotated

import jax
import jax.numpy as jnp

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import Range
from jaxevo.controllers.base import Controller
from jaxevo.spaces import Spaces

_STEER_LOCK_RAD = 0.366519
_FULL_STEERING_KMH = 80.0  # above which it steers less
_CLEAR_ROAD_M = 70.0
_OFF_ROAD_PEDAL = 0.3
_STUCK_ANGLE_RAD = math.pi / 6
_STUCK_TICKS = 25
_RAY = "ray_"


@dataclass(frozen=True)
class SampleDriver(Controller[tuple[()], jax.Array]):
    """A baseline without weights: it keeps to the middle of the road and slows for bends.

    It judges a bend by the rangefinder at 0 and the narrowest pair about it, which in the
    original is at 5 degrees. It can back out of trouble only with `env.gearbox=selector`.

    Attributes:
        top_speed_kmh: The speed that it holds on a clear road.

    Example:
        >>> from jaxevo import Channel
        >>> seen = dict(angle=0, track_position=0, speed=50, ray_0=200, ray_5=60)
        >>> seen["ray_-5"] = 60  # a clear road
        >>> actions = (Channel("steer", -1, 1), Channel("pedal", -1, 1))
        >>> spaces = Spaces(tuple(map(Channel, seen)), actions)
        >>> observation = jnp.array([*seen.values()], jnp.float32)
        >>> SampleDriver().act(spaces, (), 0, observation)[1].tolist()
        [0.0, 1.0]

    References:
        Loiacono, Cardamone and Lanzi, "Simulated Car Racing Championship: Competition
        Software Manual", https://arxiv.org/abs/1304.1672
    """

    top_speed_kmh: Annotated[float, Range(0, 400, above=True)] = 150.0

    def init(self, spaces: Spaces, key: jax.Array) -> tuple[()]:
        names = {channel.name for channel in spaces.observations}
        require(
            names >= {"angle", "track_position", "speed", "ray_0"} and _side_ray_deg(spaces),
            "The sample driver needs a circuit with the sensors angle, track_position, speed and "
            "rays, and rays at 0 and at a pair of angles such as -5 and 5.",
        )
        return ()

    def reset(self, spaces: Spaces, weights: tuple[()], seed: jax.Array) -> jax.Array:
        """The memory is the number of ticks in a row with the nose far off the road's line."""
        return jnp.int32(0)

    def act(
        self, spaces: Spaces, weights: tuple[()], memory: jax.Array, observation: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        seen = {channel.name: observation[i] for i, channel in enumerate(spaces.observations)}
        angle, position, speed_kmh = seen["angle"], seen["track_position"], seen["speed"]

        steer = (angle - 0.5 * position) / _STEER_LOCK_RAD
        excess_kmh = speed_kmh - _FULL_STEERING_KMH
        steer = steer / jnp.where(excess_kmh > 0, excess_kmh, 1.0)
        pedal = jnp.tanh((self._target_kmh(seen, _side_ray_deg(spaces)) - speed_kmh) / 2)
        pedal = jnp.where(jnp.abs(position) < 1, pedal, _OFF_ROAD_PEDAL)
        action = {"steer": steer, "pedal": pedal}

        askew_ticks = jnp.where(jnp.abs(angle) > _STUCK_ANGLE_RAD, memory + 1, 0)
        if any(channel.name == "selector" for channel in spaces.actions):
            direction = jnp.where(angle * position > 0, 1.0, -1.0)  # forwards if facing the road
            escape = {
                "steer": direction * angle / _STEER_LOCK_RAD,
                "pedal": jnp.float32(1),
                "selector": direction,
            }
            stuck = askew_ticks > _STUCK_TICKS
            action = {key: jnp.where(stuck, escape[key], action.get(key, 0.0)) for key in escape}
        values = [action.get(channel.name, jnp.float32(0)) for channel in spaces.actions]
        return askew_ticks, jnp.clip(jnp.stack(values), -1.0, 1.0)

    def _target_kmh(self, seen: dict[str, jax.Array], side_deg: float) -> jax.Array:
        """Slower, the nearer the edge ahead and the more squarely the car faces it."""
        ahead_m = seen["ray_0"]
        side_m = jnp.maximum(seen[f"{_RAY}{-side_deg:g}"], seen[f"{_RAY}{side_deg:g}"])
        across_m = ahead_m * math.sin(math.radians(side_deg))
        along_m = side_m - ahead_m * math.cos(math.radians(side_deg))
        openness = along_m**2 / jnp.maximum(across_m**2 + along_m**2, 1e-12)
        clear = (ahead_m > _CLEAR_ROAD_M) | (ahead_m >= side_m)
        return self.top_speed_kmh * jnp.where(clear, 1.0, openness * ahead_m / _CLEAR_ROAD_M)


def _side_ray_deg(spaces: Spaces) -> float:
    """The smallest angle with a rangefinder on both sides, or 0 if there is none."""
    names = [channel.name for channel in spaces.observations]
    angles = {float(name.removeprefix(_RAY)) for name in names if name.startswith(_RAY)}
    return min((angle for angle in angles if angle > 0 and -angle in angles), default=0.0)
