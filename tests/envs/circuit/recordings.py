"""Recordings of real TORCS, and the twin's replay of their actions."""

import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxevo.engines.select import compile_engine
from jaxevo.envs.circuit import race
from jaxevo.envs.circuit.car import stock_car
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.circuit.scr import Controls, Sensors
from jaxevo.envs.circuit.tracks import BUNDLED
from jaxevo.fused.loop import Loop

DATA = Path(__file__).parents[2] / "data"
FLAT_PAD = DATA / "circuit" / "flat-pad.xml"
FILES = {file.name.removesuffix(".csv.gz"): file for file in sorted(DATA.glob("*/*_*.csv.gz"))}
ON_THE_PAD = [name for name in FILES if name.startswith("flat-pad_")]
ON_ROADS = [name for name in FILES if name.partition("_")[0] in BUNDLED]
COMMANDS = ["cmd_accel", "cmd_brake", "cmd_clutch", "cmd_steer", "cmd_gear"]

_TICKS = 2400  # enough for every manoeuvre on the pad


@functools.cache
def recording(name):
    """A row for every tick."""
    return pd.read_csv(FILES[name])


def sensors_of(rows):
    """Rows of a road recording, as the twin would give them."""
    columns = Sensors(
        *["angle", "curLapTime", "damage", "distFromStart", "distRaced", "fuel", "gear"],
        *["lastLapTime", "rpm", "speedX", "speedY", "speedZ", [f"track{i}" for i in range(19)]],
        *["trackPos", [f"wheelSpinVel{i}" for i in range(4)], "z"],
    )
    return Sensors(*(rows[column].to_numpy(np.float32) for column in columns if column))


def _car():
    return jax.tree.map(jnp.asarray, stock_car())


def _seen(now):
    body = now.vehicle.motion.body
    return race.read_sensors(_car(), now, jnp.zeros(0)), jnp.arctan2(body.sin, body.cos)


def _start(shared, last_tick):
    world, track, _ = shared
    return race.start(_car(), world.road, world.clock, track), last_tick


def _step(shared, last_tick, state):
    (world, _, commands), now = shared, state[0]
    controls = Controls(*commands[now.tick])
    return race.advance(_car(), world.road, world.clock, now, controls), last_tick


@functools.cache
def _engine():
    """Plays up to a tick, on the engine that trains."""
    loop = Loop(_start, _step, lambda at: at[0].tick == at[1], lambda at: _seen(at[0]))
    world = Circuit(track=(str(FLAT_PAD), *BUNDLED)).world(np.zeros(1))
    shared = world, np.int32(0), np.zeros((_TICKS, len(COMMANDS)), np.float32)
    return compile_engine("fused", loop, shared, np.zeros(_TICKS, np.int32)), world


def replay(name, ticks=_TICKS):
    """The rows that have sensors, and the twin's sensors and yaw at them after the same actions."""
    rows, (engine, world) = recording(name)[:ticks], _engine()
    commands = np.resize(rows[COMMANDS].to_numpy(np.float32), (_TICKS, len(COMMANDS)))
    track = np.int32(("flat-pad", *BUNDLED).index(name.partition("_")[0]))
    rows = rows.dropna()
    return rows, *engine((world, track, commands), rows.index.to_numpy(np.int32))


def turn_between(a_rad, b_rad):
    return np.abs(np.angle(np.exp(1j * (np.asarray(a_rad) - np.asarray(b_rad)))))
