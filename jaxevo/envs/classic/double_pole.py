"""Two poles of different lengths, side by side on one cart."""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.ranges import Range
from jaxevo.envs.base import Environment, Episode, Measures
from jaxevo.spaces import Channel, Spaces

CART_KG, FORCE_N, GRAVITY_M_S2 = 1.0, 10.0, -9.8
POLES_KG, HALF_LENGTHS_M = (0.1, 0.01), (0.5, 0.05)
HINGE_FRICTION = 2e-6
TRACK_M, FALLEN_RAD = 2.4, math.radians(36)
STEP_S, STEPS_PER_TICK = 0.01, 2

_POSITIONS = {"cart_m": TRACK_M, "long_rad": FALLEN_RAD, "short_rad": FALLEN_RAD}
_VELOCITIES = {"cart_m_s": 2.0, "long_rad_s": 2.0, "short_rad_s": 2.0}


class State(NamedTuple):
    """The cart and its poles."""

    motion: jax.Array  # [2, 3] positions and then velocities, of the cart and the two poles
    ticks: jax.Array


@dataclass(frozen=True)
class DoublePole(Environment[tuple[()], State]):
    """Keep both poles within 36 degrees of upright, and the cart on its track of 4.8 m.

    The action `push` runs from 0 (10 N to the left) to 1 (10 N to the right). The score is the
    number of ticks of 20 ms that the poles stay up, and `solved` is 1 if that is all of them.

    Attributes:
        ticks: The length of an episode.
        start_deg: How far the long pole leans at the start.
        velocities: The controller also sees the three velocities. Without them it needs memory.

    Example:
        >>> len(DoublePole(velocities=False).spaces.observations)
        3

    References:
        Wieland, "Evolving neural network controllers for unstable systems",
        https://doi.org/10.1109/IJCNN.1991.155416
    """

    ticks: Annotated[int, Range(1, 10**6)] = 100_000
    start_deg: Annotated[float, Range(-30, 30)] = 4.5
    velocities: bool = True

    @property
    def spaces(self) -> Spaces:
        usual = _POSITIONS | (_VELOCITIES if self.velocities else {})
        return Spaces(tuple(Channel(name, -x, x) for name, x in usual.items()), (Channel("push"),))

    def reset(self, world: tuple[()], episode: Episode) -> State:
        motion = [[0, math.radians(self.start_deg), 0], [0, 0, 0]]
        return State(jnp.array(motion, jnp.float32), jnp.int32(0))

    def observe(self, world: tuple[()], state: State) -> jax.Array:
        return state.motion[: 1 + self.velocities].ravel()

    def step(self, world: tuple[()], state: State, action: jax.Array) -> State:
        force_n = FORCE_N * (2 * jnp.clip(action[0], 0.0, 1.0) - 1)

        def runge_kutta(_: jax.Array, motion: jax.Array) -> jax.Array:
            k1 = _rates(motion, force_n)
            k2 = _rates(motion + STEP_S / 2 * k1, force_n)
            k3 = _rates(motion + STEP_S / 2 * k2, force_n)
            k4 = _rates(motion + STEP_S * k3, force_n)
            return motion + STEP_S / 6 * (k1 + 2 * (k2 + k3) + k4)

        motion = jax.lax.fori_loop(0, STEPS_PER_TICK, runge_kutta, state.motion)
        return State(motion, state.ticks + 1)

    def done(self, state: State) -> jax.Array:
        return (state.ticks >= self.ticks) | ~_is_up(state)

    def measures(self, state: State) -> Measures:
        solved = ((state.ticks >= self.ticks) & _is_up(state)).astype(jnp.float32)
        return {"score": (state.ticks - ~_is_up(state)).astype(jnp.float32), "solved": solved}

    def truncated(self, state: State, ticks: jax.Array) -> jax.Array:
        return _is_up(state)


def _is_up(state: State) -> jax.Array:
    return (jnp.abs(state.motion[0]) <= np.array([*_POSITIONS.values()], np.float32)).all()


def _rates(motion: jax.Array, force_n: jax.Array) -> jax.Array:
    """Wieland's equations of motion, without friction between the cart and its track."""
    mass, half = np.array([POLES_KG, HALF_LENGTHS_M], np.float32)
    angle, spin = motion[0, 1:], motion[1, 1:]
    sin, cos = jnp.sin(angle), jnp.cos(angle)
    pull = spin * (HINGE_FRICTION / (mass * half)) + GRAVITY_M_S2 * sin
    forces = mass * (half * spin**2 * sin + 0.75 * cos * pull)
    cart = (force_n + forces.sum()) / (CART_KG + (mass * (1 - 0.75 * cos**2)).sum())
    return jnp.stack([motion[1], jnp.append(cart, (-0.75 / half) * (cart * cos + pull))])
