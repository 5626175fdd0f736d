"""What the compiler takes: a loop, in pieces."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.trees import PyTree


class Loop(NamedTuple):
    """The work of one individual, as pure JAX functions. An engine computes, for each item:

        state = start(shared, item)
        while not done(state):
            state = step(shared, item, state)
        result = finish(state)

    It takes the loop in pieces so that it can hand the lane of a finished item to the next one.

    `sort_key(state)` may give a number that is close for states whose steps take the same branches.
    A CPU then keeps such items side by side. It changes the speed, never a result.
    """

    start: Callable[[PyTree, PyTree], PyTree]
    step: Callable[[PyTree, PyTree, PyTree], PyTree]
    done: Callable[[PyTree], jax.Array]
    finish: Callable[[PyTree], PyTree]
    sort_key: Callable[[PyTree], jax.Array | None] = lambda _: None

    @classmethod
    def once(cls, function: Callable[[PyTree, PyTree], PyTree]) -> "Loop":
        """A loop whose result is `function(shared, item)`. It is done as soon as it starts."""
        return cls(function, lambda _, __, state: state, lambda _: jnp.bool_(True), lambda x: x)
