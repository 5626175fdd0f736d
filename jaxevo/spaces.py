"""What an environment shows to a controller, and what it takes back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Channel(NamedTuple):
    """One named number, in the environment's own unit.

    An action stays within `low` and `high`. For an observation they are only the usual range,
    by which networks scale it; the value may leave it.

    Attributes:
        name: What plots and keys call it. End it in its unit, as in `speed_kmh`.
        low: The lower end of its range.
        high: The upper end.

    Example:
        >>> Channel("speed_kmh", 0, 300).high
        300
    """

    name: str
    low: float = 0.0
    high: float = 1.0


@dataclass(frozen=True)
class Spaces:
    """The layout of observations and actions.

    Attributes:
        observations: One channel for each entry of the float32 observation vector.
        actions: One channel for each entry of the float32 action vector.
        discrete: If true, an action is instead one int32: the index of the chosen channel.
        image: If given, an observation is instead a uint8 array of this shape.

    Example:
        >>> sensors = (Channel("angle", -3.2, 3.2), Channel("speed_kmh", 0, 300))
        >>> spaces = Spaces(sensors, actions=(Channel("left"), Channel("right")), discrete=True)
        >>> [channel.name for channel in spaces.actions]
        ['left', 'right']
    """

    observations: tuple[Channel, ...]
    actions: tuple[Channel, ...]
    discrete: bool = False
    image: tuple[int, ...] | None = None


def bounds(channels: tuple[Channel, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The ranges of channels, as arrays.

    Args:
        channels: Such as `spaces.observations`.

    Returns:
        The lows and the highs, each [channels] float32.

    Example:
        >>> low, high = bounds((Channel("steer", -1, 1), Channel("gas", 0, 1)))
        >>> low.tolist(), high.tolist()
        ([-1.0, 0.0], [1.0, 1.0])
    """
    low = np.array([channel.low for channel in channels], np.float32)
    high = np.array([channel.high for channel in channels], np.float32)
    return low, high
