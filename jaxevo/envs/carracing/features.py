"""The inputs of Li's genetic MLP, defined once for the twin and for the real simulator."""

from collections.abc import Mapping
from types import ModuleType
from typing import NamedTuple

import gymnasium
import numpy as np

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import require_among
from jaxevo.envs.carracing.track import (
    HALF_WIDTH,
    MAX_LOOKAHEAD,
    POINT_SPACING,
    Array,
    Place,
    Tracks,
    rotate,
    rows_from,
)
from jaxevo.spaces import Channel

LOOKAHEAD = (2, 4, 6, 8, 11, 14, 18, 23)

_MOST_EXCESS = 0.4  # of a limit, so that one spin does not outweigh all else
_CREEP = 1.0  # a forward speed that is added so that the direction of a car at rest is 0


class Motion(NamedTuple):
    """The hull's pose and velocity in the world, and the front wheels' angle to it."""

    x: Array
    y: Array
    angle: Array
    vx: Array
    vy: Array
    yaw_rate: Array
    steer: Array


def channels(lookahead: tuple[int, ...]) -> tuple[Channel, ...]:
    """The features' names and usual ranges. Raises `InputError` for a bad `lookahead`."""
    require(
        len(lookahead)
        and list(lookahead) == sorted(set(lookahead))
        and set(lookahead) <= set(range(1, MAX_LOOKAHEAD + 1)),
        f"lookahead must be rising whole numbers from 1 to {MAX_LOOKAHEAD}, not {list(lookahead)}.",
    )
    return (
        Channel("speed", 0, 100),
        Channel("car_angle", -0.5, 0.5),
        Channel("wheel_angle", -0.4, 0.4),
        Channel("speed_direction", -0.5, 0.5),
        Channel("angular_velocity", -4, 4),
        Channel("centre_distance", -HALF_WIDTH, HALF_WIDTH),
        *(Channel(f"curvature_{tiles}", -0.05, 0.05) for tiles in lookahead),
    )


class Limits:
    """Sizes that some features should not pass, either way. Raises `InputError` for other names."""

    def __init__(self, limits: Mapping[str, float], lookahead: tuple[int, ...]) -> None:
        names = [channel.name for channel in channels(lookahead)]
        for name in limits:
            require_among("feature", name, names)
        self._indices = np.array([names.index(name) for name in limits], np.int32)
        self._per_limit = 1 / np.array(list(limits.values()), np.float32)

    def excess(self, xp: ModuleType, observation: Array) -> Array:
        """The sum of the squared shares by which these features are beyond their limits."""
        shares = xp.abs(observation[self._indices]) * self._per_limit - 1
        return (xp.clip(shares, 0, _MOST_EXCESS) ** 2).sum()


def observation_space(lookahead: tuple[int, ...]) -> gymnasium.Space:
    """The features' gymnasium space, which is wide enough for a car anywhere on the playfield."""
    return gymnasium.spaces.Box(-1000, 1000, (len(channels(lookahead)),))


def features(
    xp: ModuleType, tracks: Tracks, place: Place, car: Motion, lookahead: tuple[int, ...]
) -> Array:
    """The values of `channels(lookahead)`. Whatever has a side is positive to the left.

    Each curvature is the mean over the road from the previous entry of `lookahead` to its own.
    """
    x, y, cos, sin = place.surroundings(xp, tracks)[:, 2]
    right, ahead = rotate(car.x - x, car.y - y, cos, -sin)

    # Headings are interpolated between points, so that no feature jumps from tile to tile.
    past = xp.minimum(xp.maximum(ahead * (1 / POINT_SPACING), -1), 1)
    marks = np.array([0, *lookahead], np.int32)
    behind = place.wrap(xp, place.point - (past < 0))
    road = rows_from(xp, tracks.heading, place.slot, behind, lookahead[-1] + 2)
    before, after = road[marks], road[marks + 1]
    headings = before + (past + (past < 0)) * (after - before)
    per_length = 1 / (POINT_SPACING * (marks[1:] - marks[:-1]).astype(np.float32))

    to_road = car.angle - headings[0]
    sideways, forwards = rotate(car.vx, car.vy, xp.cos(car.angle), -xp.sin(car.angle))
    of_car = [
        xp.sqrt(car.vx**2 + car.vy**2),
        to_road - 2 * np.pi * xp.floor(to_road * (0.5 / np.pi) + 0.5),
        car.steer,
        xp.arctan2(-sideways, forwards + _CREEP),
        car.yaw_rate,
        -right,
    ]
    return xp.concatenate(
        [xp.array(of_car, "float32"), (headings[1:] - headings[:-1]) * per_length], dtype="float32"
    )
