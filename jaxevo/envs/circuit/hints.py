"""What a critic may know of a race beyond SCR's sensors: where the car is, and who is near."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo.envs.circuit import traffic
from jaxevo.envs.circuit.race import Race
from jaxevo.envs.circuit.road import unwrap, wave

_WAVES_PER_LAP = np.float32([1, 2, 4, 8, 16, 32])
_REACHES_M = np.float32([400, 60, 12])
_AHEAD, _BEHIND = 2, 1  # how many cars are described
_FAR_M = 1e4

ALONE = np.zeros((_AHEAD + _BEHIND) * (len(_REACHES_M) + 2) + 1, np.float32)
"""What stands for `of_traffic` in a race without opponents."""


def of_lap(race: Race) -> jax.Array:
    """One car's place on the lap, as waves of many lengths, and how fast it turns."""
    turns = race.vehicle.place.from_start_m / race.course.length_m * _WAVES_PER_LAP
    return jnp.hstack([wave(turns), wave(turns + 0.25), race.vehicle.motion.body.yaw_rad_s])


def of_traffic(races: Race, present: jax.Array) -> jax.Array:
    """The cars nearest to the first of the stacked races, and how many are ahead of it."""
    places, speeds_m_s = races.vehicle.place, races.vehicle.motion.body.forward_m_s
    ahead_m = unwrap(traffic.of_car(races.course, 0), places.from_start_m - places.from_start_m[0])
    apart = jnp.stack([(places.left_m - places.left_m[0]) / 3, (speeds_m_s - speeds_m_s[0]) / 5], 1)
    hints = [(traffic.places(races)[0] - 1) / 2]
    for away_m, count in (ahead_m, _AHEAD), (-ahead_m, _BEHIND):
        away_m = jnp.where(traffic.others_present(present, 0) & (away_m > 0), away_m, _FAR_M)
        for _ in range(count):
            nearest = jnp.argmin(away_m)
            nearness = jnp.maximum(1 - jnp.min(away_m) / _REACHES_M, 0.0)
            hints += [nearness, nearness[1] * traffic.of_car(apart, nearest)]
            away_m = jnp.where(jnp.arange(len(away_m)) == nearest, _FAR_M, away_m)
    return jnp.hstack(hints)
