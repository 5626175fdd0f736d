"""CarRacing's 96 x 96 frame, drawn from the twin's state.

Gymnasium fills polygons in a window of 1000 x 800 and then shrinks it. Here each pixel works out
how much of it each shape covers, from its distance to the shape's edge. That is dense arithmetic
with no loop over tiles: a small block of pixels looks up its nearest point of the track, and can
then only show the two tiles that meet there.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo.envs.carracing import pixels_overlay as overlay
from jaxevo.envs.carracing.pixels_overlay import DASHBOARD_ROW, PIXEL_HEIGHT, PIXEL_WIDTH, SIZE
from jaxevo.envs.carracing.track import HALF_WIDTH, PLAYFIELD, Tracks, nearest_point, rotate
from jaxevo.envs.carracing.twin import State

SHAPE = (SIZE, SIZE, 3)

_BLOCK = 4  # pixels a side
_SHRINKING_LOSS = 2  # pygame rounds down, once along each axis
_GREY, _GRASS_GREEN, _PATCH_GREEN = 102.0, 204.0, 230.0
_PATCH_SIZE = PLAYFIELD / 20
_SHADE_STEP = 2.55  # unvisited tiles are lighter by 0, 1 or 2 of these, in turn
_KERB_WIDTH = 8 / 6
_KERB_TILES, _KERB_TURN_RAD = 4, 0.062  # so many tiles in a row must turn by so much
_REACH = HALF_WIDTH + 4  # no road or kerb is further from its nearest point


class _Tile(NamedTuple):
    """How a tile looks, and how far to the right of its centre line an offset (x, y) leads."""

    right_per_x: jax.Array
    right_per_y: jax.Array
    grey: jax.Array
    kerb_side: jax.Array  # 1 for the right, -1 for the left, 0 for no kerb
    kerb_white: jax.Array  # the kerb's green and blue


@jax.jit  # traced once for training and validation
def render(tracks: Tracks, state: State) -> jax.Array:
    """uint8[96, 96, 3]: what gymnasium shows in this state."""
    # Packed pixels, pasted in place: XLA vectorises this, but not a stack or a concatenation.
    frame = jnp.pad(_pack(_ground(tracks, state)), [(0, SIZE - DASHBOARD_ROW), (0, 0)])
    frame = jax.lax.dynamic_update_slice(frame, _pack(overlay.dashboard(state)), (DASHBOARD_ROW, 0))
    car = _pack(overlay.add_car(_unpack(frame[overlay.CAR_AREA]), state.steps), loss=0)
    frame = jax.lax.dynamic_update_slice(frame, car, [span.start for span in overlay.CAR_AREA])
    return jax.lax.bitcast_convert_type(frame, jnp.uint8)[..., :3]


def _pack(colours: list[jax.Array], loss: int = _SHRINKING_LOSS) -> jax.Array:
    """Red, green and blue as the low three bytes of one integer."""
    red, green, blue = (jnp.maximum(c + (0.5 - loss), 0).astype(jnp.int32) for c in colours)
    return red | green << 8 | blue << 16


def _unpack(pixels: jax.Array) -> list[jax.Array]:
    return [(pixels >> shift & 255).astype(jnp.float32) for shift in (0, 8, 16)]


def _ground(tracks: Tracks, state: State) -> list[jax.Array]:
    """The red, green and blue of grass, road and kerbs, in the rows above the dashboard."""
    blur = (PIXEL_WIDTH + PIXEL_HEIGHT) / 2 / overlay.zoom(state.steps)  # a pixel, on the ground

    def covered(depth: jax.Array) -> jax.Array:
        return jnp.clip(0.5 + depth * (1 / blur), 0, 1)

    x, y = _positions(state, 1)
    in_field = covered(PLAYFIELD - jnp.maximum(jnp.abs(x), jnp.abs(y)))
    patch = covered(_depth_in_stripe(x)) * covered(_depth_in_stripe(y))
    green = _GRASS_GREEN + (_PATCH_GREEN - _GRASS_GREEN) * patch
    grass: tuple[jax.Array | float, ...] = _GREY, green, _GREY

    right, tile = _across_road(tracks, state, x, y, _REACH + _BLOCK * blur)
    road = covered(HALF_WIDTH - jnp.abs(right))
    outwards = right * tile.kerb_side - HALF_WIDTH
    kerb = jnp.abs(tile.kerb_side) * (covered(outwards) - covered(outwards - _KERB_WIDTH))
    bare = in_field * (1 - road - kerb)
    paint: tuple[jax.Array | float, ...] = 255.0, tile.kerb_white, tile.kerb_white
    return [
        bare * of_grass + road * tile.grey + kerb * of_kerb
        for of_grass, of_kerb in zip(grass, paint, strict=True)
    ]


def _positions(state: State, size: int) -> tuple[jax.Array, jax.Array]:
    """Where in the world the middles of the squares of so many pixels a side lie."""
    rows, columns = np.mgrid[:DASHBOARD_ROW:size, :SIZE:size].astype(np.float32) + size / 2
    right, ahead = columns * PIXEL_WIDTH - overlay.CAR_X, overlay.CAR_Y - rows * PIXEL_HEIGHT
    car, scale = state.car, 1 / overlay.zoom(state.steps)
    x, y = rotate(right, ahead, scale * jnp.cos(car.angle), scale * jnp.sin(car.angle))
    return car.x + x, car.y + y


def _depth_in_stripe(coordinate: jax.Array) -> jax.Array:
    """The light patches lie where the stripes along x and along y cross."""
    periods = (coordinate - _PATCH_SIZE / 2) * (0.5 / _PATCH_SIZE)
    return _PATCH_SIZE * (0.5 - 2 * jnp.abs(periods - jnp.floor(periods + 0.5)))


def _across_road(
    tracks: Tracks, state: State, x: jax.Array, y: jax.Array, reach: jax.Array
) -> tuple[jax.Array, _Tile]:
    """How far each pixel is to the right of the centre line, and the tile that it is beside."""
    slot = state.place.slot
    xs, ys, headings = tracks.x[slot], tracks.y[slot], tracks.heading[slot]
    block_x, block_y = _positions(state, _BLOCK)

    guess = nearest_point(jnp, tracks, slot, block_x, block_y)
    around = state.place.wrap(jnp, guess[None] + np.arange(-2, 3, dtype=np.int32)[:, None, None])
    gaps = (xs[around] - block_x[None]) ** 2 + (ys[around] - block_y[None]) ** 2
    point = state.place.wrap(jnp, guess + gaps.argmin(0) - 2)
    far = gaps.min(0) > reach**2
    point_x, point_y = xs[point], ys[point]
    cos, sin = jnp.cos(headings[point]), jnp.sin(headings[point])
    kerbs = _kerb_sides(headings)

    def tile(index: jax.Array, other_end: jax.Array) -> _Tile:
        along_x, along_y = xs[other_end] - point_x, ys[other_end] - point_y
        scale = 1 / (cos * along_y - sin * along_x)
        visited = state.visited[index >> 5] >> (index & 31).astype(jnp.uint32) & 1
        grey = _GREY + jnp.where(visited, 0, jnp.floor(_SHADE_STEP * (index % 3)))
        white = jnp.where(index % 2, 0.0, 255.0)
        return _Tile(scale * along_y, -scale * along_x, grey, kerbs[index], white)

    before, after = state.place.wrap(jnp, point - 1), state.place.wrap(jnp, point + 1)
    blocks = point_x, point_y, cos, sin, far, tile(point, before), tile(after, after)
    point_x, point_y, cos, sin, far, behind, ahead = jax.tree.map(_to_pixels, blocks)
    x, y = x - point_x, y - point_y
    is_ahead = cos * y > sin * x
    beside = jax.tree.map(lambda a, b: jnp.where(is_ahead, a, b), ahead, behind)
    return jnp.where(far, PLAYFIELD, beside.right_per_x * x + beside.right_per_y * y), beside


def _to_pixels(blocks: jax.Array) -> jax.Array:
    return blocks.repeat(_BLOCK, 0).repeat(_BLOCK, 1)


def _kerb_sides(headings: jax.Array) -> jax.Array:
    """Each tile's `kerb_side`. Kerbs line the inside of bends that are sharp for long enough."""
    turn = jnp.diff(headings, prepend=headings[0])
    sharp = jnp.where(jnp.abs(turn) > _KERB_TURN_RAD, jnp.sign(turn), 0)
    ends_run = jnp.abs(sum(jnp.roll(sharp, i) for i in range(_KERB_TILES))) == _KERB_TILES
    in_run = sum(jnp.roll(ends_run, -i) for i in range(_KERB_TILES)) > 0
    return jnp.where(in_run, -sharp, 0)
