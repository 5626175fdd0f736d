"""How fast other cars come closer, worked out from SCR's distances alone.

Each sector has an alpha-beta filter, which smooths the championship's noise. A car that moves on to
the next sector takes its filter along.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

_REACH_M = 100.0  # an empty sector reads more than this, even with noise
_ALPHA, _BETA = 0.4, 0.08  # the shares of a surprise that go into the distance and into its change
_SURPRISE_M, _SURPRISE_SHARE = 1.0, 0.08  # a reading further from all forecasts is of a new car
_LENGTH_M, _WIDTH_M = 4.52, 1.94
_HORIZON_TICKS, _MARGIN_M = 25.0, 2.0


class Radar(NamedTuple):
    """The nearest car in each sector, as it was last seen."""

    distance_m: jax.Array
    change_m: jax.Array  # in a tick

    @classmethod
    def start(cls, sectors: int) -> "Radar":
        """The memory of an empty road."""
        return cls(jnp.full(sectors, _REACH_M, jnp.float32), jnp.zeros(sectors, jnp.float32))

    def updated(self, readings_m: jax.Array) -> "Radar":
        """The memory after one more tick's distances."""
        readings_m = jnp.minimum(readings_m, _REACH_M)
        surprise_m = change_m = jnp.zeros_like(readings_m)
        least_m = _SURPRISE_M + _SURPRISE_SHARE * readings_m
        for shift in (0, 1, -1):
            miss_m = readings_m - jnp.roll(self.distance_m + self.change_m, shift)
            fits = jnp.abs(miss_m) < least_m
            least_m = jnp.where(fits, jnp.abs(miss_m), least_m)
            surprise_m = jnp.where(fits, miss_m, surprise_m)
            change_m = jnp.where(fits, jnp.roll(self.change_m, shift), change_m)
        return Radar(readings_m - (1 - _ALPHA) * surprise_m, change_m + _BETA * surprise_m)

    def closing(self, borders_deg: tuple[int, ...]) -> jax.Array:
        """The share of the gap in each sector that would be gone in half a second, from 0 to 1."""
        bearing = np.radians(np.convolve(borders_deg, [0.5, 0.5], "valid"), dtype=np.float32)
        touch_m = 1 / np.maximum(abs(np.cos(bearing)) / _LENGTH_M, abs(np.sin(bearing)) / _WIDTH_M)
        gap_m = jnp.maximum(self.distance_m - touch_m, 0.0) + _MARGIN_M
        return jnp.clip(-_HORIZON_TICKS * self.change_m / gap_m, 0.0, 1.0)
