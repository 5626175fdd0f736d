"""The ways to drive: each is a set of channels, and a meaning as (steer, gas, brake)."""

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from jaxevo._internal.errors import InputError, unknown
from jaxevo.spaces import Channel, bounds

PRESSES = {
    # Gymnasium's own discrete actions.
    "discrete": {
        "nothing": (0.0, 0.0, 0.0),
        "right": (0.6, 0.0, 0.0),
        "left": (-0.6, 0.0, 0.0),
        "gas": (0.0, 0.2, 0.0),
        "brake": (0.0, 0.0, 0.8),
    },
    # Li's outputs: the arrow keys of gymnasium's keyboard game, one at a time.
    "keys": {
        "gas": (0.0, 1.0, 0.0),
        "left": (-1.0, 0.0, 0.0),
        "right": (1.0, 0.0, 0.0),
        "brake": (0.0, 0.0, 0.8),
    },
    # Steering and pedals together, gentle enough to be held for several steps at speed.
    "combined": {
        "gas": (0.0, 0.8, 0.0),
        "coast": (0.0, 0.0, 0.0),
        "brake": (0.0, 0.0, 0.4),
        "bear_left": (-0.06, 0.3, 0.0),
        "bear_right": (0.06, 0.3, 0.0),
        "left": (-0.18, 0.0, 0.0),
        "right": (0.18, 0.0, 0.0),
        "hard_left": (-0.35, 0.0, 0.15),
        "hard_right": (0.35, 0.0, 0.15),
    },
}


def channels(actions: str) -> tuple[Channel, ...]:
    """The channels of a kind of actions. Raises `InputError` for an unknown kind."""
    if actions == "continuous":
        return Channel("steer", -1, 1), Channel("gas"), Channel("brake")
    if actions not in PRESSES:
        raise unknown("kind of actions", actions, ["continuous", *PRESSES])
    return tuple(Channel(name) for name in PRESSES[actions])


def action_space(actions: str) -> gymnasium.Space:
    """The gymnasium space of a kind of actions."""
    if actions in PRESSES:
        return gymnasium.spaces.Discrete(len(PRESSES[actions]))
    return gymnasium.spaces.Box(*bounds(channels(actions)))


def checked(actions: str, action: ArrayLike, batch: tuple[int, ...] = ()) -> np.ndarray:
    """The action, or a batch of them, as an array. Raises `InputError` if it is of no use."""
    array = np.asarray(action)
    if actions in PRESSES:
        count = len(PRESSES[actions])
        if array.shape != batch or array.dtype.kind not in "iu" or (array // count).any():
            raise InputError(f"Expected integers 0 to {count - 1} of shape {batch}, not {array}.")
    elif array.shape != (*batch, 3) or not np.isfinite(array).all():
        raise InputError(f"Expected finite numbers of shape {(*batch, 3)}, not {array}.")
    return array
