"""A task and a controller that compile at once, for testing everything round them."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

import jaxevo
from jaxevo import Channel, Spaces, noise


class Walk(NamedTuple):
    position: jax.Array
    cost: jax.Array
    ticks: jax.Array


@dataclass(frozen=True)
class Homing(jaxevo.Environment):
    """Steer a point to `goal`. Far from it, the episode ends early."""

    goal: float = 1.0
    scatter: float = 0.0
    ticks: int = 12
    crash_marker: str | None = None  # the real simulator fails once for each such file
    crash_kills: bool = False

    simulators = ("twin", "real")
    spaces = Spaces((Channel("position", -1, 1),), (Channel("push", -1, 1),))

    def reset(self, world, episode):
        _, draw = noise.normal(noise.stream(episode.seed, 0))
        return Walk(self.scatter * draw, jnp.float32(0), jnp.int32(0))

    def observe(self, world, state):
        return state.position[None]

    def step(self, world, state, action):
        position = state.position + 0.25 * jnp.clip(action[0], -1, 1)
        return Walk(position, state.cost + jnp.abs(position - self.goal), state.ticks + 1)

    def done(self, state):
        return (state.ticks >= self.ticks) | (jnp.abs(state.position - self.goal) > 3)

    def measures(self, state):
        cost = state.cost + 4 * (self.ticks - state.ticks)
        return {"score": -cost, "position": state.position}

    def make_real(self, render_mode=None):
        return RealHoming(self)


class RealHoming(gymnasium.Env):
    def __init__(self, twin):
        self.twin = twin

    def reset(self, *, seed=None, options=None):
        self.state = self.twin.reset((), jaxevo.Episode(jnp.int32(seed), jnp.int32(0)))
        return np.asarray(self.twin.observe((), self.state)), {}

    def step(self, action):
        assert np.isfinite(action).all()
        self.crash_if_told()
        self.state = self.twin.step((), self.state, action)
        info = {"measures": self.twin.measures(self.state)}
        done = bool(self.twin.done(self.state))
        return np.asarray(self.twin.observe((), self.state)), 0.0, done, False, info

    def crash_if_told(self):
        try:
            Path(self.twin.crash_marker or "no such file").unlink()
        except FileNotFoundError:
            return
        if self.twin.crash_kills:
            os.kill(os.getpid(), signal.SIGKILL)
        raise jaxevo.SimulatorError("told to crash")


@dataclass(frozen=True)
class Linear(jaxevo.Controller):
    """With `fragile`, a negative bias gives NaN."""

    fragile: bool = False

    def init(self, spaces, key):
        gain, bias = jax.random.normal(key, (2,))
        return {"bias": bias, "gain": gain}

    def act(self, spaces, weights, memory, observation):
        bias = jnp.sqrt(weights["bias"]) if self.fragile else weights["bias"]
        return memory, weights["gain"] * observation + bias


EXPERIMENT = """\
runs: 3
generations: 30
population: 5
env: {name: "tests.toy:Homing", scatter: 0.1}
controller: {name: "tests.toy:Linear"}
"""


def evolve(out, **keys):
    defaults = {"env": Homing(), "controller": Linear(), "runs": 3, "population": 5}
    return jaxevo.evolve(out=out, quiet=True, **defaults | {"generations": 30} | keys)
