"""What an environment shows to a controller, and what it takes back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Channel(NamedTuple):
    """One named number, in the environment's own unit.

    An action stays within `low` and `high`. For an observation they are only the usual range,
    by which networks scale it; the value may leave it.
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
    """

    observations: tuple[Channel, ...]
    actions: tuple[Channel, ...]
    discrete: bool = False
    image: tuple[int, ...] | None = None


def bounds(channels: tuple[Channel, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The channels' lows and highs, as two float32 vectors."""
    low = np.array([channel.low for channel in channels], np.float32)
    high = np.array([channel.high for channel in channels], np.float32)
    return low, high
