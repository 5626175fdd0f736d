"""A small task with pixels: walk along a row to the beacon, and not off either end."""

from dataclasses import dataclass
from typing import NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

import jaxevo
from jaxevo import Channel, Spaces

WIDTH, TIME_LIMIT = 6, 8


class Walk(NamedTuple):
    walker: jax.Array
    beacon: jax.Array
    steps: jax.Array


def start(seed):
    walker = seed % WIDTH
    return Walk(walker, (walker + 1 + seed // WIDTH % (WIDTH - 1)) % WIDTH, seed * 0)


def picture(xp, walk):
    lit = xp.stack([walk.walker, walk.beacon])[:, None] == xp.arange(WIDTH)[None]
    return (255 * lit).astype("uint8")[..., None]


def move(walk, action):
    return Walk(walk.walker + action - 1, walk.beacon, walk.steps + 1)


def prize(walk):
    return 1.0 * (walk.walker == walk.beacon) - 1.0 * ((walk.walker < 0) | (walk.walker >= WIDTH))


@dataclass(frozen=True)
class Beacon(jaxevo.Environment):
    pixels: bool = True

    simulators = ("twin", "real")

    @property
    def spaces(self):
        actions = Channel("left"), Channel("stay"), Channel("right")
        if self.pixels:
            return Spaces((), actions, discrete=True, image=(2, WIDTH, 1))
        return Spaces((Channel("side", -1, 1),), actions, discrete=True)

    def reset(self, world, episode):
        return start(episode.seed)

    def observe(self, world, state):
        side = jnp.sign(state.beacon - state.walker).astype(jnp.float32)
        return picture(jnp, state) if self.pixels else side[None]

    def step(self, world, state, action):
        return move(state, action)

    def feedback(self, before, after):
        return prize(after), prize(after) != 0, jnp.float32(0)

    def done(self, state):
        return (prize(state) != 0) | (state.steps >= TIME_LIMIT)

    def measures(self, state):
        return {"score": prize(state)}

    def make_real(self, render_mode=None):
        return RealBeacon()


class RealBeacon(gymnasium.Env):
    def reset(self, *, seed=None, options=None):
        self.walk = start(seed)
        return picture(np, self.walk), {}

    def step(self, action):
        walk = self.walk = move(self.walk, int(action))
        reward, late = prize(walk), walk.steps >= TIME_LIMIT
        return picture(np, walk), reward, reward != 0, late, {"measures": {"score": reward}}


KEYS = {
    "env": Beacon(),
    "population": 8,
    "generations": 8,
    "engine": "xla",
    "validation": {"episodes": WIDTH * (WIDTH - 1), "every": 1},  # every start there is
    "controller": {"name": "cnn", "shrink": 1, "kernels": [2], "filters": [16], "hidden": [32]},
}
ALGORITHM = {
    "name": "ddqn",
    "steps": 64,
    "replay": 2048,
    "warmup": 64,
    "batch": 32,
    "learning_rate": 0.005,
    "discount": 0.8,
    "n_step": 2,
    "epsilon": [1.0, 0.1],
    "reward_scale": 1.0,
    "finish_bonus": 0.0,
}


def train(out, algorithm=None, **keys):
    algorithm = ALGORITHM | (algorithm or {})
    return jaxevo.evolve(out=out, quiet=True, algorithm=algorithm, **KEYS | keys)
