"""The score of a race, kept from SCR's sensors alone, so the twin and real TORCS share it."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxevo.envs.base import Measures
from jaxevo.envs.circuit.scr import Sensors

MAX_TICKS = 100_000
MAX_DAMAGE = 10_000  # beyond which TORCS takes a car off the track

FITNESS_WEIGHTS = {"distance_m": 1.0, "mean_speed_kmh": 100.0, "ticks_on_road": 1.0, "damage": -1.0}
"""Yee and Teo's fitness: F = d_raced + 100 sum(v) / T_max + (T_max - T_out) - D."""

PLACE_WEIGHT = -500.0  # added among opponents

_MARGIN = 0.3  # the outer share of each half of the road that counts as near the edge


class Totals(NamedTuple):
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
    place: jax.Array


@dataclass(frozen=True)
class Referee:
    """The rules of a race. The fields are documented at `Circuit`."""

    ticks: int
    max_damage: float
    stall_ticks: int | None
    stall_m: float
    cars: int = 1

    def start(self) -> Totals:
        """The totals before the first action."""
        return Totals(*[jnp.float32(0)] * len(Totals._fields))

    def update(self, totals: Totals, sensors: Sensors) -> Totals:
        """Counts one tick, given the readings that followed its action. It reads no rangefinder."""
        ticks = totals.ticks + 1
        offset = jnp.abs(sensors.track_position)
        off_road = (offset > 1).astype(jnp.float32)
        nearness = jnp.clip((offset - 1) / _MARGIN + 1, 0.0, 1.0)
        lapped = (sensors.lap_time_s < totals.lap_time_s) & (sensors.last_lap_s > 0)
        record = lapped & ((totals.laps == 0) | (sensors.last_lap_s < totals.best_lap_s))
        progress = sensors.raced_m >= totals.milestone_m + self.stall_m
        return Totals(
            ticks=ticks,
            distance_m=sensors.raced_m,
            speed_sum_kmh=totals.speed_sum_kmh + sensors.speed_x_kmh,
            ticks_off_road=totals.ticks_off_road + off_road,
            ticks_near_edge=totals.ticks_near_edge + nearness * nearness,
            off_road=off_road,
            damage=sensors.damage,
            laps=totals.laps + lapped.astype(jnp.float32),
            best_lap_s=jnp.where(record, sensors.last_lap_s, totals.best_lap_s),
            lap_time_s=sensors.lap_time_s,
            milestone_m=jnp.where(progress, sensors.raced_m, totals.milestone_m),
            milestone_tick=jnp.where(progress, ticks, totals.milestone_tick),
            place=totals.place if sensors.place is None else sensors.place,
        )

    def wrecked(self, totals: Totals) -> jax.Array:
        """Whether the car has too much damage."""
        return totals.damage > self.max_damage

    def retired(self, totals: Totals) -> jax.Array:
        """Whether the car is out of the race: too damaged, or stalled."""
        damaged = self.wrecked(totals)
        if self.stall_ticks is None:
            return damaged
        return damaged | (totals.ticks - totals.milestone_tick >= self.stall_ticks)

    def stalled(self, totals: Totals) -> jax.Array:
        """Whether the car is out for being too slow."""
        return self.retired(totals) & ~self.wrecked(totals)

    def done(self, totals: Totals) -> jax.Array:
        """Whether the race is over."""
        return (totals.ticks >= self.ticks) | self.retired(totals)

    def measures(self, totals: Totals) -> Measures:
        """The result, as if the car stood where it is for all the ticks that are left."""
        return self._measures(totals, self.ticks)

    def so_far(self, totals: Totals) -> Measures:
        """Ticks to come count for nothing until the end, so that rewards arrive evenly."""
        return self._measures(totals, jnp.where(self.done(totals), self.ticks, totals.ticks))

    def _measures(self, totals: Totals, counted: jax.Array | int) -> Measures:
        ticks_off_road = totals.ticks_off_road + totals.off_road * (counted - totals.ticks)
        best_lap_s = jnp.where(totals.laps > 0, totals.best_lap_s, jnp.nan)
        return self._standing(totals) | {
            "distance_m": totals.distance_m,
            "mean_speed_kmh": totals.speed_sum_kmh / self.ticks,
            "ticks_on_road": counted - ticks_off_road,
            "ticks_off_road": ticks_off_road,
            "ticks_near_edge": totals.ticks_near_edge,
            "damage": totals.damage,
            "best_lap_s": best_lap_s,
            "laps_per_hour": jnp.where(totals.laps > 0, 3600 / best_lap_s, 0.0),
            "laps": totals.laps,
            "finished": ((totals.ticks >= self.ticks) & ~self.retired(totals)).astype(jnp.float32),
            "wrecked": self.wrecked(totals).astype(jnp.float32),
            "stalled": self.stalled(totals).astype(jnp.float32),
        }

    def _standing(self, totals: Totals) -> Measures:
        if self.cars == 1:
            return {}
        place = jnp.where(self.retired(totals), self.cars, totals.place)
        return {"place": place, "won": (place == 1).astype(jnp.float32)}
