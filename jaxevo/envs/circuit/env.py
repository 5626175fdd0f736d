"""A car on a TORCS track: alone, which is the task of Yee and Teo, or among opponents."""

__lazy_modules__ = ["gymnasium", "jaxevo.envs.circuit.scene"]

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from jaxevo import noise
from jaxevo._internal.trees import PyTree
from jaxevo.envs.base import Episode, Measures, as_jax
from jaxevo.envs.circuit import hints, lines, race, rangefinders, scripted, traffic
from jaxevo.envs.circuit.car import Car, stock_car
from jaxevo.envs.circuit.radar import Radar
from jaxevo.envs.circuit.recovery import Recovery
from jaxevo.envs.circuit.rules import Rules
from jaxevo.envs.circuit.scene import race_scene
from jaxevo.envs.circuit.scoring import FITNESS_WEIGHTS, PLACE_WEIGHT, Totals
from jaxevo.envs.circuit.scr import RANGE_M, SECTORS, SHOWN, Sensors, with_noise
from jaxevo.envs.circuit.tables import Column, Road, pack
from jaxevo.envs.circuit.tracks import Snapshot, check_track, load_track, track_of
from jaxevo.envs.game import Game, PlayerIndex
from jaxevo.envs.scene import Labels, Recording, Scene
from jaxevo.spaces import Spaces, bounds

_CAR_NOISE, _SENSOR_NOISE, _SCR_NOISE, _START_NOISE, _STYLE_NOISE = range(10, 15)  # of streams
_REAL_RACES = 20  # that prove a champion, if they differ by more than their track


class World(NamedTuple):
    """What all races share. The car is not here: as constants, its figures need no registers."""

    road: Road
    clock: Column
    plans: Column = None  # of the scripted opponents


class State(NamedTuple):
    """One car's race. Among opponents, those of all cars are stacked on a first axis."""

    race: race.Race
    totals: Totals
    seed: jax.Array
    recovery: Recovery | None = None
    radar: Radar | None = None  # before this tick's readings


@dataclass(frozen=True)
class Circuit(Rules, Game[World, State]):
    """A race from a standing start, seen through SCR's sensors. It takes the keys of `Rules`.

    Example:
        >>> race = Circuit(track="g-track-1", sensors=("speed", "rays"), rays_deg=(-10, 0, 10))
        >>> [channel.name for channel in race.spaces.observations]
        ['speed', 'ray_-10', 'ray_0', 'ray_10']

    References:
        Loiacono, Cardamone and Lanzi, "Simulated Car Racing Championship: Competition
        Software Manual", https://arxiv.org/abs/1304.1672
    """

    simulators = ("twin", "real")

    @property
    def spaces(self) -> Spaces:
        return self.cockpit.spaces

    @property
    def fitness_weights(self) -> Mapping[str, float]:
        return FITNESS_WEIGHTS | ({"place": PLACE_WEIGHT} if self.opponents else {})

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
        varies = self.noisy or self.opponents  # or else TORCS repeats exactly
        return max(len(self.tracks), _REAL_RACES if varies else 1)

    def world(self, seeds: np.ndarray) -> World:
        road, plans = _tables(self.snapshots, self.players, self.starts)
        return World(road, race.clock(self.ticks), plans)

    def reset(self, world: World, episode: Episode) -> State:
        world, seed = as_jax(world), jnp.asarray(episode.seed, jnp.int32)
        grid = seed % len(self.tracks)
        if self.starts > 1:
            share = noise.uniform(noise.stream(seed, _START_NOISE))[1]
            grid = grid * self.starts + (share * self.starts).astype(jnp.int32)

        def start(course: jax.Array) -> State:
            started = race.start(self.car(seed), world.road, world.clock, course)
            memories = self.cockpit.start(), self.cockpit.first_radar()
            return State(started, self.referee.start(), seed, *memories)

        if not self.opponents:
            return start(grid)
        ours, others = self.cars_ahead(seed), jnp.arange(self.opponents)
        places = jnp.concatenate([jnp.full(1, ours), others + (others >= ours)])
        state = jax.lax.map(start, grid * self.players + places)
        return state._replace(totals=state.totals._replace(place=jnp.float32(places + 1)))

    def read_sensors(self, world: World, state: State, player: PlayerIndex = 0) -> Sensors:
        """All of SCR's sensors, without noise."""
        own = self._own(state, player)
        (motion, _, place, _), course = own.race.vehicle, own.race.course
        rays_m = rangefinders.measure(as_jax(world.road), course, motion.body, place, self.rays_deg)
        sensors = race.read_sensors(self.car(own.seed), own.race, rays_m)
        if not self.opponents:
            return sensors._replace(opponents_m=jnp.full(SECTORS, RANGE_M), place=jnp.float32(1))
        return sensors._replace(
            opponents_m=traffic.sectors_m(state.race, self._present(state), player),
            place=self._own(traffic.places(state.race), player),
        )

    def pose(self, state: State, player: PlayerIndex = 0) -> tuple[jax.Array, jax.Array, jax.Array]:
        """A car's x and y in m, in the frame of its `Track`, and its heading in rad."""
        body = self._own(state.race.vehicle.motion.body, player)
        return body.x_m, body.y_m, jnp.arctan2(body.sin, body.cos)

    def sense(
        self, radar: Radar | None, sensors: Sensors, seed: jax.Array, draw: jax.Array
    ) -> tuple[Radar | None, jax.Array]:
        """As `Cockpit.observe`, with any noise. Each `draw` of a seed has noise of its own."""
        if self.noisy or self.noise_spread:
            share = noise.uniform(noise.stream(seed, _SCR_NOISE))[1]
            scale = 1.0 if self.noisy else self.noise_spread * share
            sensors = with_noise(sensors, _stream(seed, _SCR_NOISE, draw), scale)
        return self.cockpit.observe(radar, sensors)

    def observe(self, world: World, state: State, player: PlayerIndex = 0) -> jax.Array:
        sensors, own = self.read_sensors(world, state, player), self._own(state, player)
        draw = self._draw(own, player)
        _, observation = self.sense(own.radar, sensors, own.seed, draw)
        # Whichever sensors are chosen, a car whose numbers have blown up must count as broken.
        blown = sensors.speed_x_kmh + sensors.speed_z_kmh + sensors.track_position
        observation = jnp.where(jnp.isfinite(blown), observation, jnp.nan)
        observation = self._faults.observation(observation, own.seed, own.race.tick)
        if not self.sensor_noise:
            return observation
        low, high = bounds(self.spaces.observations)
        errors = noise.normal(_stream(own.seed, _SENSOR_NOISE, draw), low.shape)[1]
        return observation + self.sensor_noise * (high - low) * errors

    def step(self, world: World, state: State, action: jax.Array) -> State:
        world, action = as_jax(world), jnp.asarray(action, jnp.float32)
        car = self.car(self._own(state.seed, 0))
        if not self.opponents:
            return self._counted(car, self._driven(world, car, state, action))
        present = self._present(state)

        def drive(turn: tuple[jax.Array, State, jax.Array]) -> State:
            player, own, action = turn
            drag = car.aero.body_drag * traffic.drag_share(state.race, present, player)
            towed = car._replace(aero=car.aero._replace(body_drag=drag))
            if own.radar:
                sensors, draw = self.read_sensors(world, state, player), self._draw(own, player)
                own = own._replace(radar=self.sense(own.radar, sensors, own.seed, draw)[0])
            is_present = traffic.of_car(present, player)
            return jax.lax.cond(
                is_present, lambda: self._driven(world, towed, own, action), lambda: own
            )

        after = jax.lax.map(drive, (jnp.arange(self.players), state, action))
        after = after._replace(race=traffic.collide(car.chassis, state.race, after.race, present))
        count = functools.partial(self._counted, car)
        totals = jax.vmap(count)(after, traffic.places(after.race)).totals
        totals = jax.tree.map(functools.partial(jnp.where, present), totals, state.totals)
        return after._replace(totals=totals)

    def script(self, world: World, state: State, player: PlayerIndex) -> jax.Array:
        seed = self._own(state.seed, 0)
        whims, draws = noise.uniform(_stream(seed, _STYLE_NOISE, player), (6,))
        style = scripted.Style._make([*draws, whims])
        table, track = jnp.asarray(world.plans), seed % len(self.tracks)
        manners = self.opponent_pace, self.opponent_spread, self.opponent_harshness
        plan = scripted.Plans(table, track, *manners, self.opponent_whims, self.opponent_experts)
        action = scripted.drive(plan, state.race, self._present(state), player, style)
        third = 1.0 if self.gearbox == "shift_point" else 0.0
        return jnp.append(action, third)[: len(self.spaces.actions)]

    def done(self, state: State, player: PlayerIndex = 0) -> jax.Array:
        return self.referee.done(self._own(state.totals, player))

    def measures(self, state: State, player: PlayerIndex = 0) -> Measures:
        return self.referee.measures(self._own(state.totals, player))

    def truncated(self, state: State, ticks: jax.Array, player: PlayerIndex = 0) -> jax.Array:
        return ~self.referee.retired(self._own(state.totals, player))

    def measures_so_far(self, state: State, player: PlayerIndex = 0) -> Measures:
        return self.referee.so_far(self._own(state.totals, player))

    def hints(self, world: World, state: State) -> jax.Array:
        near = hints.of_traffic(state.race, self._present(state)) if self.opponents else hints.ALONE
        return jnp.concatenate([hints.of_lap(self._own(state.race, 0)), near])

    def sort_key(self, state: State) -> jax.Array | None:
        return None if self.opponents else race.sort_key(state.race)

    def make_real(self, render_mode: str | None = None) -> "gymnasium.Env":
        from jaxevo.envs.circuit.real.env import TorcsEnv

        for name in self.tracks:
            check_track(name)
        return TorcsEnv(self, render_mode)

    def scene(self, seed: int, recording: Recording) -> Scene:
        return race_scene(load_track(self.track_of(seed)), recording)

    def snapshot(self, world: World, state: State) -> Sensors:
        sensors = self.read_sensors(world, state)._replace(rays_m=jnp.zeros(0), opponents_m=None)
        if not self.opponents:
            return sensors
        read = functools.partial(race.read_sensors, self.car(state.seed[0]), rays_m=jnp.zeros(0))
        everyone = jax.vmap(read)(state.race)
        return sensors._replace(others=jnp.stack([getattr(everyone, x)[1:] for x in SHOWN], axis=1))

    def real_snapshot(self, simulator: Any, info: dict[str, Any]) -> Sensors:
        return info["sensors"]

    def report_labels(self) -> Labels:
        as_published = len(self.tracks) == self.players == 1 and self.ticks == Circuit.ticks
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

    def _own(self, stacked: PyTree, player: PlayerIndex) -> PyTree:
        return traffic.of_car(stacked, player) if self.opponents else stacked

    def _draw(self, own: State, player: PlayerIndex) -> jax.Array:
        return own.race.tick * self.players + player if self.opponents else own.race.tick

    def _present(self, state: State) -> jax.Array:
        """Which cars are on the track. One that is out is lifted off it at once."""
        return ~self.referee.retired(state.totals)

    def _driven(self, world: World, car: Car, own: State, action: jax.Array) -> State:
        now = own.seed, own.race.tick
        car, action = self._faults.car(car, *now), self._faults.action(action, *now)
        sensors = race.read_sensors(car, own.race, jnp.zeros(0))
        recovery, controls = self.cockpit.drive(own.recovery, sensors, action)
        after = race.advance(car, world.road, world.clock, own.race, controls)
        return own._replace(race=after, recovery=recovery)

    def _counted(self, car: Car, own: State, place: jax.Array | None = None) -> State:
        sensors = race.read_sensors(car, own.race, jnp.zeros(0))._replace(place=place)
        return own._replace(totals=self.referee.update(own.totals, sensors))


def _stream(seed: jax.Array, purpose: int, draw: jax.Array | int) -> noise.Stream:
    return noise.stream(noise.stream(seed, purpose) + jnp.asarray(draw).astype(jnp.uint32), 0)


@functools.lru_cache(maxsize=8)
def _tables(snapshots: tuple[Snapshot, ...], cars: int, starts: int) -> tuple[Road, Column]:
    tracks = [track_of(taken) for taken in snapshots]
    road = pack(tracks)
    if cars > 1 or starts > 1:
        road = road._replace(courses=traffic.grid_courses(road.courses, tracks, cars, starts))
    return road, lines.plan(tracks) if cars > 1 else None
