"""Runs the twin's cockpit and referee on the states of a real SCR server."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxevo._internal.devices import host_device
from jaxevo._internal.errors import InputError
from jaxevo._internal.precision import in_32_bits
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.circuit.real.protocol import STATE
from jaxevo.envs.circuit.recovery import Recovery
from jaxevo.envs.circuit.scoring import Totals
from jaxevo.envs.circuit.scr import Sensors

_SCR_NAMES = {
    "angle_rad": "angle",
    "lap_time_s": "curLapTime",
    "damage": "damage",
    "from_start_m": "distFromStart",
    "raced_m": "distRaced",
    "fuel_l": "fuel",
    "gear": "gear",
    "last_lap_s": "lastLapTime",
    "rpm": "rpm",
    "speed_x_kmh": "speedX",
    "speed_y_kmh": "speedY",
    "speed_z_kmh": "speedZ",
    "rays_m": "track",
    "track_position": "trackPos",
    "wheel_spin_rad_s": "wheelSpinVel",
    "height_m": "z",
    "opponents_m": "opponents",
    "place": "racePos",
    "others": "others",
}
_NUMBERS = STATE.itemsize // 4
_PLACES = np.arange(_NUMBERS, dtype=np.float32).view(STATE)[0]  # of each field, in a flat state
_POSE = np.array([_PLACES[name] for name in ("x", "y", "yaw")], int)
_TOTALS, _RECOVERY = len(Totals._fields), len(Recovery._fields)
_EXACT_IN_FLOAT32 = 2**24


@in_32_bits
class RaceTracker:
    """Follows one car's race: what its driver sees, what an action does, and the score.

    All is compiled here, before any server waits for it. Each call then moves few packed arrays,
    since a tick's cost is their number and not the arithmetic.

    Attributes:
        observation: What the driver sees now.
        fitness: What it has earned so far. At the end of the race this is the twin's fitness.
        done: Whether the race is over.
        retired: Whether that is so because the car is out.
    """

    def __init__(self, circuit: Circuit) -> None:
        self._circuit = dataclasses.replace(circuit, noise_spread=0.0)  # which is for the twin
        places = Sensors(*(_PLACES[_SCR_NAMES[field]].astype(int) for field in Sensors._fields))
        self._places = places._replace(
            rays_m=places.rays_m[: len(circuit.rays_deg)],
            others=_PLACES["others"][: circuit.opponents].astype(int),
        )
        self._actions = len(circuit.spaces.actions)
        self._first_totals = np.array(circuit.referee.start(), np.float32)
        radar, self._unpack_radar = ravel_pytree(circuit.cockpit.first_radar())
        self._first_radar = np.asarray(radar, np.float32)
        # In two arrays, since XLA wakes its threads for a program with one of over 512 bytes.
        self._read = _compile(self._trace_read, _NUMBERS, _TOTALS + len(radar) + 2)
        self._controls = _compile(self._trace_controls, _NUMBERS + _RECOVERY + self._actions)
        self._measures = _compile(lambda totals: circuit.referee.measures(Totals(*totals)), _TOTALS)
        self._totals = self._first_totals

    def start(self, state: np.ndarray, seed: int = 0) -> None:
        """Takes the first state of a race, which does not count, and the seed of any noise."""
        self._draw = np.array([seed % _EXACT_IN_FLOAT32, 0], np.float32)
        self._recovery, self._radar = np.zeros(_RECOVERY, np.float32), self._first_radar
        self.update(state)
        self._totals, self.fitness, self.done, self.retired = self._first_totals, 0.0, False, False

    def update(self, state: np.ndarray) -> None:
        """Takes the state that followed an action."""
        self._state = state.reshape(1).view(np.float32)
        known = np.concatenate([self._totals, self._radar, self._draw])
        packed, seen = np.asarray(self._read(self._state, known)), 3 + _TOTALS + len(self._radar)
        self._draw[1] += 1
        self.fitness, done, retired = packed[:3].tolist()
        self.done, self.retired = bool(done), bool(retired)
        self._totals, self._radar = packed[3 : 3 + _TOTALS], packed[3 + _TOTALS : seen]
        self.observation = packed[seen:].copy()

    def retire(self) -> None:
        """Ends the race where it stands."""
        measures, weights = self.measures(), self._circuit.fitness_weights
        self.fitness = sum(weight * measures[name] for name, weight in weights.items())
        self.done = self.retired = True

    def controls(self, action: np.ndarray) -> tuple[float, ...]:
        """The `Controls` that an action stands for now. NaN counts as 0. Ask once a tick."""
        action = np.asarray(action, np.float32)
        if action.shape != (self._actions,):
            raise InputError(f"An action has {self._actions} numbers, not shape {action.shape}.")
        packed = np.asarray(self._controls(np.concatenate([self._state, self._recovery, action])))
        self._recovery = packed[:_RECOVERY]
        return tuple(packed[_RECOVERY:].tolist())

    @property
    def sensors(self) -> Sensors:
        """The latest readings, as the twin would give them, and without the noise that we add."""
        return self._sensors(self._state)

    @property
    def totals(self) -> Totals:
        """The referee's totals so far."""
        return Totals(*self._totals.tolist())

    @property
    def pose(self) -> np.ndarray:
        """Where the car is: x and y in m, and yaw in rad."""
        return self._state[_POSE]

    def measures(self) -> dict[str, float]:
        """The twin's measures, as if the car stood still from now on."""
        measures = {name: float(value) for name, value in self._measures(self._totals).items()}
        # TORCS itself takes off a car that is far too slow or has run dry.
        return measures | {"stalled": float(self.retired and not measures["wrecked"])}

    def _sensors(self, state: Any) -> Sensors:
        return Sensors(*[state[place] for place in self._places])

    def _trace_read(self, state: jax.Array, known: jax.Array) -> jax.Array:
        sensors, referee = self._sensors(state), self._circuit.referee
        totals = referee.update(Totals(*known[:_TOTALS]), sensors)
        done = referee.done(totals)
        so_far = referee.so_far(totals)
        fitness = sum(w * so_far[name] for name, w in self._circuit.fitness_weights.items())
        scalars = jnp.array([fitness, done, referee.retired(totals), *totals], jnp.float32)
        seed, draw = known[-2:].astype(jnp.int32)
        radar = self._unpack_radar(known[_TOTALS:-2])
        radar, observation = self._circuit.sense(radar, sensors, seed, draw)
        return jnp.concatenate([scalars, *(radar or ()), observation])

    def _trace_controls(self, packed: jax.Array) -> jax.Array:
        cockpit, action = self._circuit.cockpit, jnp.nan_to_num(packed[_NUMBERS + _RECOVERY :])
        before = Recovery(*packed[_NUMBERS : _NUMBERS + _RECOVERY])
        after, controls = cockpit.drive(cockpit.start() and before, self._sensors(packed), action)
        return jnp.stack([*(after or before), *controls])


def _compile(function: Callable[..., object], *sizes: int) -> jax.stages.Compiled:
    with jax.default_device(host_device()):
        return jax.jit(function).lower(*(np.zeros(size, np.float32) for size in sizes)).compile()
