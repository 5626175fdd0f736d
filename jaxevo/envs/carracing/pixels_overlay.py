"""What stays in place in CarRacing's frame: the car, the gauges and the score.

Lengths are in the pixels of gymnasium's 1000 x 800 window, with y running down. The car and the
digits are drawn once, on the host, as gymnasium draws them: with pygame and its font.
"""

__lazy_modules__ = ["pygame"]

import functools

import gymnasium  # noqa: F401 (it keeps pygame from printing a greeting)
import jax
import jax.numpy as jnp
import numpy as np
import pygame

from jaxevo.envs.carracing import twin
from jaxevo.envs.carracing.car import STEP_S, WHEEL_HALF_WIDTH, WHEEL_RADIUS, WHEEL_X, WHEEL_Y
from jaxevo.envs.carracing.track import Array

SIZE, DASHBOARD_ROW = 96, 84
_WINDOW = (1000, 800)
PIXEL_WIDTH, PIXEL_HEIGHT = _WINDOW[0] / SIZE, _WINDOW[1] / SIZE
CAR_X, CAR_Y = 500, 600
CAR_AREA = np.s_[66:78, 45:51]

# The outlines of Oleg Klimov's car, which gymnasium cannot tell us without Box2D.
HULL = (
    [(-60, 130), (60, 130), (60, 110), (-60, 110)],
    [(-15, 120), (15, 120), (20, 20), (-20, 20)],
    [(25, 20), (50, -10), (50, -40), (20, -90), (-20, -90), (-50, -40), (-50, -10), (-25, 20)],
    [(-50, -120), (50, -120), (50, -90), (-50, -90)],
)
_HULL_UNIT = 0.02

_FIRST_ZOOM, _FULL_ZOOM, _ZOOM_STEPS = 0.6, 16.2, round(1 / STEP_S)
_HULL_RED = 204.0
_GAUGE_X, _GAUGE_Y = 25.0, 20.0  # the grid that gauges are laid out on
_SCORE_CENTRE, _SCORE_COLUMNS, _FONT_SIZE = (60, 750), 12, 42
_SYMBOLS = "0123456789-"


def zoom(steps: Array) -> Array:
    """Window pixels per unit of length. The reset counts as a step of the opening zoom."""
    return _FIRST_ZOOM + (_FULL_ZOOM - _FIRST_ZOOM) * jnp.minimum((steps + 1) / _ZOOM_STEPS, 1)


def add_car(ground: list[jax.Array], steps: jax.Array) -> list[jax.Array]:
    """The three colours of `CAR_AREA` with the car on top. Its wheels do not turn."""
    hull, opacity = jnp.asarray(_car_sprites())[jnp.minimum(steps, _ZOOM_STEPS - 1)]
    red, green, blue = (colour * (1 - opacity) for colour in ground)
    return [red + _HULL_RED * hull, green, blue]


def dashboard(state: twin.State) -> list[jax.Array]:
    """The three colours of the rows below the scene."""
    car = state.car
    wheels = [_upright_bar(7 + i, 0.01 * car.wheel_spin[i]) for i in range(4)]
    # The frame is drawn before the step is charged for.
    score = twin.score(state._replace(steps=jnp.maximum(state.steps - 1, 1)))
    white = _upright_bar(5, 0.02 * jnp.hypot(car.vx, car.vy)) + _score(score)
    steering, gyroscope = _level_bar(20, -10 * car.steer), _level_bar(30, -0.8 * car.yaw_rate)
    return [
        jnp.minimum(255 * (white + gyroscope) + 51 * (wheels[2] + wheels[3]), 255),
        255 * jnp.clip(white + steering - gyroscope, 0, 1),
        255 * jnp.minimum(white + sum(wheels), 1),
    ]


def _upright_bar(place: int, height: jax.Array) -> jax.Array:
    return _bar((place, place + 1), (39, 39 - height), height)


def _level_bar(place: int, length: jax.Array) -> jax.Array:
    return _bar((place, place + length), (36, 38), length)


def _bar(xs: tuple[Array, Array], ys: tuple[Array, Array], reading: jax.Array) -> jax.Array:
    """How much of each pixel a rectangle on the gauges' grid covers."""

    def overlap(ends: tuple[Array, Array], grid: float, first: int, pixel: float) -> jax.Array:
        low = jnp.floor(grid * jnp.minimum(*ends)) / pixel
        high = (jnp.floor(grid * jnp.maximum(*ends)) + 1) / pixel  # pygame fills both edges
        starts = np.arange(first, SIZE, dtype=np.float32)
        return jnp.clip(high - starts, 0, 1) - jnp.clip(low - starts, 0, 1)

    rows = overlap(ys, _GAUGE_Y, DASHBOARD_ROW, PIXEL_HEIGHT) * (jnp.abs(reading) > 1e-5)
    return jnp.outer(rows, overlap(xs, _GAUGE_X, 0, PIXEL_WIDTH))


def _score(score: jax.Array) -> jax.Array:
    """The score as four white symbols."""
    whole = jnp.round(jnp.abs(score)).astype(jnp.int32)
    symbols = whole // np.array([1000, 100, 10, 1], np.int32) % 10
    symbols = symbols.at[0].set(jnp.where(score < 0, _SYMBOLS.index("-"), symbols[0]))
    text = jnp.asarray(_glyphs())[np.arange(4), symbols].sum(0)
    return jnp.pad(text, [(0, 0), (0, SIZE - _SCORE_COLUMNS)])


def _shrunk(window: pygame.Surface) -> np.ndarray:
    """float32[3, 96, 96], from 0 to 1."""
    small = pygame.transform.smoothscale(window, (SIZE, SIZE))
    return pygame.surfarray.array3d(small).T.astype(np.float32) / 253  # white, once shrunk


@functools.cache
def _car_sprites() -> np.ndarray:
    """[steps of the zoom, 2, rows, columns]: the cover of the hull, and of the whole car."""
    wheel = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (WHEEL_HALF_WIDTH, WHEEL_RADIUS)
    shapes = [(wheel + centre, "green") for centre in zip(WHEEL_X, WHEEL_Y, strict=True)]
    shapes += [(_HULL_UNIT * np.array(hull), "yellow") for hull in HULL]
    with jax.ensure_compile_time_eval():
        scales = np.asarray(zoom(np.arange(_ZOOM_STEPS)))
    sprites = []
    for scale in scales:
        window = pygame.Surface(_WINDOW)
        for corners, colour in shapes:
            pygame.draw.polygon(window, colour, corners * (scale, -scale) + (CAR_X, CAR_Y))
        sprites.append(_shrunk(window)[:2, *CAR_AREA])
    return np.stack(sprites)


@functools.cache
def _glyphs() -> np.ndarray:
    """[places, symbols, rows, columns]: each symbol alone in each place of the score."""
    pygame.font.init()
    font = pygame.font.Font(pygame.font.get_default_font(), _FONT_SIZE)
    width, height = font.render("0007", True, "white").get_size()  # as at the start of a game

    def glyph(place: int, symbol: str) -> np.ndarray:
        window = pygame.Surface(_WINDOW)
        corner = _SCORE_CENTRE[0] + width * (place - 2) // 4, _SCORE_CENTRE[1] - height // 2
        window.blit(font.render(symbol, True, "white"), corner)
        return _shrunk(window)[0, DASHBOARD_ROW:, :_SCORE_COLUMNS]

    return np.array([[glyph(place, symbol) for symbol in _SYMBOLS] for place in range(4)])
