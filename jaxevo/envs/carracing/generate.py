"""The tracks that CarRacing-v3 makes from its seeds, without Box2D.

The method is Oleg Klimov's: a walker with a limited rate of turn heads for twelve random
checkpoints round the origin, lap after lap, and its last whole lap is the track if the ends meet.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.devices import host_device
from jaxevo._internal.errors import require
from jaxevo.envs.carracing.track import MAX_TILES, POINT_SPACING

_CHECKPOINTS = 12
_SECTOR_RAD = 2 * np.pi / _CHECKPOINTS
_NEAREST, _FARTHEST, _START_RADIUS = 50.0, 150.0, 225.0
_MAX_TURN_RAD = 0.31
_TURN_GAIN, _DEAD_ZONE = 0.006, 0.05  # on how far the checkpoint is to the walker's side
_LAPS, _MAX_STRIDES = 5, 2500


class _Walker(NamedTuple):
    x: jax.Array
    y: jax.Array
    angle: jax.Array
    checkpoint: jax.Array


class _Walk(NamedTuple):
    walker: _Walker
    path: jax.Array
    strides: jax.Array
    laps: jax.Array
    end: jax.Array  # the number of strides at which it stops


def centre_line(seed: int | np.random.Generator) -> np.ndarray:
    """The float64 rows (angle, x, y) of gymnasium's `track` after a reset with this seed.

    A generator advances just as gymnasium's does, so it goes on to give the same later tracks.
    """
    generator = np.random.default_rng(seed)
    with jax.enable_x64(), jax.default_device(host_device()):
        while True:
            path, strides = map(np.asarray, _walk(_draw_checkpoints(generator)))
            if (line := _last_lap(path[:strides])) is not None:
                return line


def _draw_checkpoints(generator: np.random.Generator) -> np.ndarray:
    """The checkpoints' bearings from the origin, their x and their y."""
    draws = generator.uniform([0, _NEAREST], [_SECTOR_RAD, _FARTHEST], (_CHECKPOINTS, 2))
    draws[[0, -1]] = 0, _START_RADIUS
    bearing, radius = _SECTOR_RAD * np.arange(_CHECKPOINTS) + draws[:, 0], draws[:, 1]
    return np.stack([bearing, radius * np.cos(bearing), radius * np.sin(bearing)])


@jax.jit
def _walk(checkpoints: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A row (bearing before the stride, angle, x, y) for each stride, and how many it took."""
    bearings, goals_x, goals_y = checkpoints

    def stride(walker: _Walker) -> tuple[_Walker, jax.Array]:
        bearing = jnp.arctan2(walker.y, walker.x)
        bearing = jnp.where(bearing < 0, bearing + 2 * np.pi, bearing)
        checkpoint = jnp.maximum(walker.checkpoint, (bearings < bearing).sum())
        home_straight = checkpoint == _CHECKPOINTS
        checkpoint = jnp.where(home_straight, 0, checkpoint)
        bearing = jnp.where(home_straight, bearing - 2 * np.pi, bearing)

        cos, sin = jnp.cos(walker.angle), jnp.sin(walker.angle)
        aside = cos * (goals_x[checkpoint] - walker.x) + sin * (goals_y[checkpoint] - walker.y)
        turn = jnp.clip(-_TURN_GAIN * aside, -_MAX_TURN_RAD, _MAX_TURN_RAD)
        turn = jnp.where(jnp.abs(aside) > _DEAD_ZONE, turn, 0)

        lead = walker.angle - bearing  # is kept within three quarters of a turn
        angle = walker.angle - 2 * np.pi * jnp.sign(lead) * jnp.ceil(
            jnp.abs(lead) / (2 * np.pi) - 0.75
        )
        x, y = walker.x - POINT_SPACING * sin, walker.y + POINT_SPACING * cos
        return _Walker(x, y, angle + turn, checkpoint), jnp.stack([bearing, angle + turn / 2, x, y])

    def walk_on(walk: _Walk) -> _Walk:
        walker, row = stride(walk.walker)
        laps = walk.laps + ((walk.walker.y < 0) & (walker.y > 0))
        end = jnp.where(laps == _LAPS, jnp.minimum(walk.end, walk.strides + 2), walk.end)
        return _Walk(walker, walk.path.at[walk.strides].set(row), walk.strides + 1, laps, end)

    zero, whole = jnp.float64(0), jnp.int64(0)
    walker = _Walker(jnp.float64(_START_RADIUS), zero, zero, whole)
    start = _Walk(walker, jnp.zeros((_MAX_STRIDES, 4)), whole, whole, jnp.int64(_MAX_STRIDES))
    walk = jax.lax.while_loop(lambda walk: walk.strides < walk.end, walk_on, start)
    return walk.path, walk.end


def _last_lap(path: np.ndarray) -> np.ndarray | None:
    """The walker's last whole lap, or None if there is none or its ends do not meet."""
    bearing, start_line = path[:, 0], -_SECTOR_RAD / 2
    crossings = np.flatnonzero((bearing[:-1] <= start_line) & (bearing[1:] > start_line)) + 1
    if len(crossings) < 2:
        return None
    line = path[crossings[-2] : crossings[-1] - 1, 1:]
    (angle, *_), (_, gap_x, gap_y) = line[0], line[0] - line[-1]
    if np.hypot(np.cos(angle) * gap_x, np.sin(angle) * gap_y) > POINT_SPACING:
        return None
    require(len(line) <= MAX_TILES, f"The twin holds tracks of up to {MAX_TILES} tiles.")
    return line.copy()
