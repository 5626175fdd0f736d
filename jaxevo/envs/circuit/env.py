"""One car alone on a TORCS track: the task of Yee and Teo."""

__lazy_modules__ = ["gymnasium"]

import functools
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from jaxevo import noise
from jaxevo._internal.errors import require
from jaxevo._internal.ranges import (
    Range,
    Share,
)
from jaxevo.envs.base import Environment, Episode, Measures, as_jax
from jaxevo.envs.circuit import race, rangefinders
from jaxevo.envs.circuit.car import Car, stock_car
from jaxevo.envs.circuit.cockpit import RAY_LIMIT_M, Cockpit
from jaxevo.envs.circuit.faults import Faults
from jaxevo.envs.circuit.race import COUNTDOWN_TICKS
from jaxevo.envs.circuit.scene import race_scene
from jaxevo.envs.circuit.scoring import FITNESS_WEIGHTS, MAX_DAMAGE, MAX_TICKS, Referee, Totals
from jaxevo.envs.circuit.scr import Sensors
from jaxevo.envs.circuit.tables import Column, Road, pack
from jaxevo.envs.circuit.tracks import check_track, load_track
from jaxevo.envs.scene import Labels, Recording, Scene
from jaxevo.spaces import Spaces, bounds

MAX_TRACKS = 256

_Spread = Annotated[float, Range(0, 0.5)]

_CAR_NOISE, _SENSOR_NOISE = 10, 11  # purposes of random streams


class World(NamedTuple):
    """What all races share. The car is not here: as constants, its figures need no registers."""

    road: Road
    clock: Column


class State(NamedTuple):
    """One race."""

    race: race.Race
    totals: Totals
    seed: jax.Array


@dataclass(frozen=True)
class Circuit(Environment[World, State]):
    """A race against the clock from a standing start, seen through SCR's sensors.

    Attributes:
        track: A track's name or XML file, or a list of them, in which generated:1..50 stands
            for 50. The episode of seed s races on track s modulo their number.
        ticks: The length of a race, in ticks of about 20 ms. The first 49 are the countdown.
        sensors: What the controller sees, in this order. Any of angle, track_position, speed,
            rays, lateral_speed, vertical_speed, rpm, gear, wheel_spin, height, damage and fuel.
        rays_deg: The directions of up to 19 rangefinders. Negative angles look left.
        angle_range_rad: The angle to the road that fills a network's input, either way.
        ray_range_m: The distance that fills a network's input.
        gearbox: automatic (the sample client's early shifts), late (shifts near the limiter),
            shift_point (a third action picks between the two, from 0 to 1) or selector
            (automatic, but a third action holds reverse below -0.5 and first gear above 0.5).
        max_damage: A car with more damage than this is disqualified.
        stall_ticks: If set, a car that needs this many ticks to gain `stall_m` is retired.
        stall_m: See `stall_ticks`.
        grip_spread: In the twin, each episode scales grip by a random factor within 1 +- this.
        mass_spread: The same for the car's mass.
        sensor_noise: In the twin, the deviation of each reading, as a share of its usual range.
        faults: In the twin, each race meets one of these, of a size from 0 to 1, as in
            {grip: 0.3, sensor: 1, steering: 0.1}: lost grip, a failed sensor or offset steering.
        fault_tick: When it does.

    Example:
        >>> race = Circuit(track="g-track-1", sensors=("speed", "rays"), rays_deg=(-10, 0, 10))
        >>> [channel.name for channel in race.spaces.observations]
        ['speed', 'ray_-10', 'ray_0', 'ray_10']

    References:
        Loiacono, Cardamone and Lanzi, "Simulated Car Racing Championship: Competition
        Software Manual", https://arxiv.org/abs/1304.1672
    """

    simulators = ("twin", "real")

    track: str | tuple[str, ...] = "street-1"
    ticks: Annotated[int, Range(1, MAX_TICKS)] = 10_000
    sensors: tuple[str, ...] = ("angle", "track_position", "speed", "rays")
    rays_deg: tuple[Annotated[float, Range(-180, 180)], ...] = (-30.0, -10.0, 0.0, 10.0, 30.0)
    angle_range_rad: Annotated[float, Range(0, 4, above=True)] = math.pi
    ray_range_m: Annotated[float, Range(0, RAY_LIMIT_M, above=True)] = 200.0
    gearbox: str = "automatic"
    max_damage: Annotated[float, Range(0, MAX_DAMAGE)] = 1000.0
    stall_ticks: Annotated[int, Range(COUNTDOWN_TICKS, MAX_TICKS, above=True)] | None = None
    stall_m: Annotated[float, Range(0, 10_000, above=True)] = 10.0
    grip_spread: _Spread = 0.0
    mass_spread: _Spread = 0.0
    sensor_noise: _Spread = 0.0
    faults: dict[str, Share] = field(default_factory=dict, hash=False, kw_only=True)
    fault_tick: Annotated[int, Range(0, MAX_TICKS)] = field(default=1000, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        names = tuple(_absolute(name) for entry in self.tracks for name in _spelt_out(entry))
        is_one = isinstance(self.track, str) and len(names) == 1
        object.__setattr__(self, "track", names[0] if is_one else names)
        require(1 <= len(names) <= MAX_TRACKS, f"env.track must name 1 to {MAX_TRACKS} tracks.")
        _ = self.cockpit, self._faults  # they check their own fields

    @property
    def tracks(self) -> tuple[str, ...]:
        """The tracks, as a tuple even if there is one."""
        return (self.track,) if isinstance(self.track, str) else tuple(self.track)

    def track_of(self, seed: int) -> str:
        """The track on which the episode of this seed is raced."""
        return self.tracks[seed % len(self.tracks)]

    @property
    def cockpit(self) -> Cockpit:
        """What turns sensors into observations, and actions into controls."""
        return Cockpit(
            self.sensors, self.rays_deg, self.angle_range_rad, self.ray_range_m, self.gearbox
        )

    @property
    def _faults(self) -> Faults:
        return Faults(self.faults, self.fault_tick)

    @property
    def referee(self) -> Referee:
        """What keeps the score and ends the race."""
        return Referee(self.ticks, self.max_damage, self.stall_ticks, self.stall_m)

    @property
    def spaces(self) -> Spaces:
        return self.cockpit.spaces

    @property
    def fitness_weights(self) -> Mapping[str, float]:
        return FITNESS_WEIGHTS

    @property
    def endings(self) -> Mapping[str, str]:
        stall = f" (under {self.stall_m:g} m in env.stall_ticks={self.stall_ticks})"
        return {
            "finished": "at the time limit",
            "wrecked": f"wrecked (over env.max_damage={self.max_damage:g})",
            "stalled": "stalled" + (stall if self.stall_ticks else ""),
        }

    @property
    def episodes(self) -> int:
        return len(self.tracks)

    @property
    def max_real_episodes(self) -> int:
        return len(self.tracks)  # TORCS repeats exactly

    def world(self, seeds: np.ndarray) -> World:
        return World(_road(self.tracks), race.clock(self.ticks))

    def reset(self, world: World, episode: Episode) -> State:
        world, seed = as_jax(world), jnp.asarray(episode.seed, jnp.int32)
        car, track = self.car(seed), seed % len(self.tracks)
        started = race.start(car, world.road, world.clock, track)
        return State(started, self.referee.start(), seed)

    def read_sensors(self, world: World, state: State) -> Sensors:
        """All of SCR's sensors, without noise."""
        motion, _, place, _ = state.race.vehicle
        course = state.race.course
        rays_m = rangefinders.measure(as_jax(world.road), course, motion.body, place, self.rays_deg)
        return race.read_sensors(self.car(state.seed), state.race, rays_m)

    def pose(self, state: State) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The car's x and y in m, in the frame of its `Track`, and its heading in rad."""
        body = state.race.vehicle.motion.body
        return body.x_m, body.y_m, jnp.arctan2(body.sin, body.cos)

    def observe(self, world: World, state: State) -> jax.Array:
        sensors = self.read_sensors(world, state)
        # Whichever sensors are chosen, a car whose numbers have blown up must count as broken.
        blown = sensors.speed_x_kmh + sensors.speed_z_kmh + sensors.track_position
        observation = jnp.where(jnp.isfinite(blown), self.cockpit.observe(sensors), jnp.nan)
        observation = self._faults.observation(observation, state.seed, state.race.tick)
        if not self.sensor_noise:
            return observation
        low, high = bounds(self.spaces.observations)
        stream = noise.stream(
            noise.stream(state.seed, _SENSOR_NOISE) + state.race.tick.astype(jnp.uint32), 0
        )
        return observation + self.sensor_noise * (high - low) * noise.normal(stream, low.shape)[1]

    def step(self, world: World, state: State, action: jax.Array) -> State:
        world, action = as_jax(world), jnp.asarray(action, jnp.float32)
        now, no_rays = (state.seed, state.race.tick), jnp.zeros(0)
        car, action = (
            self._faults.car(self.car(state.seed), *now),
            self._faults.action(action, *now),
        )
        controls = self.cockpit.controls(race.read_sensors(car, state.race, no_rays), action)
        after = race.advance(car, world.road, world.clock, state.race, controls)
        totals = self.referee.update(state.totals, race.read_sensors(car, after, no_rays))
        return State(after, totals, state.seed)

    def done(self, state: State) -> jax.Array:
        return self.referee.done(state.totals)

    def measures(self, state: State) -> Measures:
        return self.referee.measures(state.totals)

    def truncated(self, state: State, ticks: jax.Array) -> jax.Array:
        return ~self.referee.retired(state.totals)

    def measures_so_far(self, state: State) -> Measures:
        return self.measures(state._replace(totals=self.referee.so_far(state.totals)))

    def make_real(self, render_mode: str | None = None) -> "gymnasium.Env":
        from jaxevo.envs.circuit.real.env import TorcsEnv

        for name in self.tracks:
            check_track(name)
        return TorcsEnv(self, render_mode)

    def scene(self, seed: int, recording: Recording) -> Scene:
        return race_scene(load_track(self.track_of(seed)), recording)

    def snapshot(self, world: World, state: State) -> Sensors:
        return self.read_sensors(world, state)._replace(rays_m=jnp.zeros(0))

    def real_snapshot(self, simulator: Any, info: dict[str, Any]) -> Sensors:
        return info["sensors"]

    def report_labels(self) -> Labels:
        as_published = len(self.tracks) == 1 and self.ticks == Circuit.ticks
        return Labels("TORCS", self.tracks, self.tracks[0] if as_published else "")

    def car(self, seed: jax.Array) -> Car:
        """The car of an episode in the twin."""
        car = as_jax(stock_car())
        if not (self.grip_spread or self.mass_spread):
            return car
        grip, mass = 2 * noise.uniform(noise.stream(seed, _CAR_NOISE), (2,))[1] - 1
        friction = car.wheels.friction * (1 + self.grip_spread * grip)
        mass_kg = car.chassis.mass_kg * (1 + self.mass_spread * mass)
        return car._replace(
            wheels=car.wheels._replace(friction=friction),
            chassis=car.chassis._replace(mass_kg=mass_kg),
        )


@functools.lru_cache(maxsize=8)
def _road(tracks: tuple[str, ...]) -> Road:
    return pack([load_track(name) for name in tracks])


def _spelt_out(track: str) -> list[str]:
    """The names that a range such as `generated:1..50` stands for, up to one too many."""
    if match := re.fullmatch(r"((?:mirrored:)?generated:)([0-9]{1,18})\.\.([0-9]{1,18})", track):
        seeds = range(int(match[2]), int(match[3]) + 1)[: MAX_TRACKS + 1]
        require(seeds, f"The range of tracks {track!r} is empty.")
        return [f"{match[1]}{seed}" for seed in seeds]
    return [track]


def _absolute(track: str) -> str:
    """A file's path in a form that survives a change of folder; a name as it is."""
    mirror = "mirrored:" if track.startswith("mirrored:") else ""
    name = track.removeprefix(mirror)
    is_file = name.lower().endswith(".xml") or "/" in name
    # Unlike pathlib's, this expansion does not raise on an unknown user.
    return mirror + str(Path(os.path.expanduser(name)).absolute()) if is_file else track  # noqa: PTH111
