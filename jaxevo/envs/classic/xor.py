"""Exclusive or: the smallest task that a network cannot solve without a hidden neuron."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxevo.envs.base import Environment, Episode, Measures
from jaxevo.spaces import Channel, Spaces

CASES = 4


class State(NamedTuple):
    """The answers so far."""

    case: jax.Array  # its two bits are the inputs
    squared_error: jax.Array
    correct: jax.Array


@dataclass(frozen=True)
class Xor(Environment[tuple[()], State]):
    """Shows the four cases, one a tick. The score is 4 less the sum of the squared errors.

    The measure `solved` is 1 if all four answers are on the right side of a half. The order never
    changes, so the task means something only for a controller that remembers nothing.

    Example:
        >>> jaxevo.testing.check_environment(Xor())
    """

    @property
    def spaces(self) -> Spaces:
        return Spaces((Channel("a"), Channel("b")), (Channel("answer"),))

    def reset(self, world: tuple[()], episode: Episode) -> State:
        return State(jnp.int32(0), jnp.float32(0), jnp.int32(0))

    def observe(self, world: tuple[()], state: State) -> jax.Array:
        return jnp.stack([state.case >> 1, state.case & 1]).astype(jnp.float32)

    def step(self, world: tuple[()], state: State, action: jax.Array) -> State:
        a, b = self.observe(world, state)
        error = jnp.abs(action[0] - (a != b))
        return State(state.case + 1, state.squared_error + error**2, state.correct + (error < 0.5))

    def done(self, state: State) -> jax.Array:
        return state.case >= CASES

    def measures(self, state: State) -> Measures:
        solved = (state.correct == CASES).astype(jnp.float32)
        return {"score": state.case - state.squared_error, "solved": solved}
