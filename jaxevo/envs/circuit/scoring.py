"""The score of a race, kept from SCR's sensors alone, so the twin and real TORCS share it."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxevo.envs.base import Measures
from jaxevo.envs.circuit.race import COUNTDOWN_TICKS
from jaxevo.envs.circuit.scr import Sensors
from jaxevo.errors import require

MAX_TICKS = 100_000
MAX_DAMAGE = 10_000  # beyond which TORCS takes a car off the track

FITNESS_WEIGHTS = {"distance_m": 1.0, "mean_speed_kmh": 100.0, "ticks_on_road": 1.0, "damage": -1.0}
"""Yee and Teo's fitness: F = d_raced + 100 sum(v) / T_max + (T_max - T_out) - D."""

_MARGIN = 0.3  # the outer share of each half of the road that counts as near the edge


class Tally(NamedTuple):
    """The totals of a race so far. All are float32 scalars."""

    ticks: jax.Array
    distance_m: jax.Array
    speed_sum_kmh: jax.Array
    ticks_off_road: jax.Array
    ticks_near_edge: jax.Array
    off_road: jax.Array  # 1 if the car is off the road now
    damage: jax.Array
    laps: jax.Array
    best_lap_s: jax.Array  # 0 until a lap is done
    lap_time_s: jax.Array
    milestone_m: jax.Array  # where the car last made progress
    milestone_tick: jax.Array


@dataclass(frozen=True)
class Referee:
    """The rules of a race. The fields are documented at `Circuit`."""

    ticks: int
    max_damage: float
    stall_ticks: int | None
    stall_m: float

    def __post_init__(self) -> None:
        require(1 <= self.ticks <= MAX_TICKS, f"env.ticks must be from 1 to {MAX_TICKS:,}.")
        require(
            0 <= self.max_damage <= MAX_DAMAGE, f"env.max_damage must be from 0 to {MAX_DAMAGE:,}."
        )
        require(
            self.stall_ticks is None or COUNTDOWN_TICKS < self.stall_ticks <= MAX_TICKS,
            f"env.stall_ticks must be null, or above the countdown's {COUNTDOWN_TICKS} and at "
            f"most {MAX_TICKS:,}.",
        )
        require(0 < self.stall_m <= 10_000, "env.stall_m must be above 0, at most 10,000.")

    def start(self) -> Tally:
        """The tally before the first action."""
        return Tally(*[jnp.float32(0)] * len(Tally._fields))

    def update(self, tally: Tally, sensors: Sensors) -> Tally:
        """Counts one tick, given the readings that followed its action. It reads no rangefinder."""
        ticks = tally.ticks + 1
        offset = jnp.abs(sensors.track_position)
        off_road = (offset > 1).astype(jnp.float32)
        nearness = jnp.clip((offset - 1) / _MARGIN + 1, 0.0, 1.0)
        lapped = (sensors.lap_time_s < tally.lap_time_s) & (sensors.last_lap_s > 0)
        record = lapped & ((tally.laps == 0) | (sensors.last_lap_s < tally.best_lap_s))
        progress = sensors.raced_m >= tally.milestone_m + self.stall_m
        return Tally(
            ticks=ticks,
            distance_m=sensors.raced_m,
            speed_sum_kmh=tally.speed_sum_kmh + sensors.speed_x_kmh,
            ticks_off_road=tally.ticks_off_road + off_road,
            ticks_near_edge=tally.ticks_near_edge + nearness * nearness,
            off_road=off_road,
            damage=sensors.damage,
            laps=tally.laps + lapped.astype(jnp.float32),
            best_lap_s=jnp.where(record, sensors.last_lap_s, tally.best_lap_s),
            lap_time_s=sensors.lap_time_s,
            milestone_m=jnp.where(progress, sensors.raced_m, tally.milestone_m),
            milestone_tick=jnp.where(progress, ticks, tally.milestone_tick),
        )

    def wrecked(self, tally: Tally) -> jax.Array:
        """Whether the car has too much damage."""
        return tally.damage > self.max_damage

    def retired(self, tally: Tally) -> jax.Array:
        """Whether the car is out of the race: too damaged, or stalled."""
        damaged = self.wrecked(tally)
        if self.stall_ticks is None:
            return damaged
        return damaged | (tally.ticks - tally.milestone_tick >= self.stall_ticks)

    def done(self, tally: Tally) -> jax.Array:
        """Whether the race is over."""
        return (tally.ticks >= self.ticks) | self.retired(tally)

    def measures(self, tally: Tally) -> Measures:
        """The result, as if the car stood where it is for all the ticks that are left."""
        ticks_off_road = tally.ticks_off_road + tally.off_road * (self.ticks - tally.ticks)
        best_lap_s = jnp.where(tally.laps > 0, tally.best_lap_s, jnp.nan)
        return {
            "distance_m": tally.distance_m,
            "mean_speed_kmh": tally.speed_sum_kmh / self.ticks,
            "ticks_on_road": self.ticks - ticks_off_road,
            "ticks_off_road": ticks_off_road,
            "ticks_near_edge": tally.ticks_near_edge,
            "damage": tally.damage,
            "best_lap_s": best_lap_s,
            "laps_per_hour": jnp.where(tally.laps > 0, 3600 / best_lap_s, 0.0),
            "laps": tally.laps,
            "finished": ((tally.ticks >= self.ticks) & ~self.retired(tally)).astype(jnp.float32),
            "wrecked": self.wrecked(tally).astype(jnp.float32),
            "stalled": (self.retired(tally) & ~self.wrecked(tally)).astype(jnp.float32),
        }

    def so_far(self, tally: Tally) -> Tally:
        """A tally whose ticks to come earn nothing until the end, so that rewards arrive evenly."""
        return tally._replace(off_road=jnp.where(self.done(tally), tally.off_road, 1.0))
