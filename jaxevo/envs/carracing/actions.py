"""The three ways to drive: each is a set of channels, and a meaning as (steer, gas, brake)."""

from jaxevo.errors import unknown
from jaxevo.spaces import Channel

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
}


def channels(actions: str) -> tuple[Channel, ...]:
    """The channels of a kind of actions. Raises `InputError` for an unknown kind."""
    if actions == "continuous":
        return Channel("steer", -1, 1), Channel("gas"), Channel("brake")
    if actions not in PRESSES:
        raise unknown("kind of actions", actions, ["continuous", *PRESSES])
    return tuple(Channel(name) for name in PRESSES[actions])
