"""Draws a drive as pictures: a camera that follows the car, a map, and gauges."""

from collections.abc import Iterator

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont

from jaxevo.envs.scene import SPEED_COLOURS, Motion, Road

SIZE = (640, 360)
_OVERSAMPLING = 2  # Pillow does not smooth edges, so pictures are drawn large and then reduced
_VIEW_WIDTHS = 7  # how many road widths the height of a picture spans
_TRAIL_S = 3.0
_GROUND, _ASPHALT, _LINE, _DIM, _PANEL = "#16202c", "#3b4656", "#e8ecf2", "#8b97a8", "#0e151e"
_THROTTLE, _BRAKE = "#3ecf9a", "#ff6b5e"
_CAR = np.array([0.5 + 0.12j, 0.3 + 0.21j, -0.5 + 0.21j, -0.5 - 0.21j, 0.3 - 0.21j, 0.5 - 0.12j])


def draw_frames(road: Road, lap: Motion, step_s: float, caption: str) -> Iterator[Image.Image]:
    """A picture for every `step_s` of the motion."""
    painter = _Painter(road, lap, caption)
    times_s = np.arange(lap.time_s[0], lap.time_s[-1] + 1e-6, step_s)
    for tick in np.searchsorted(lap.time_s, times_s - 1e-4):
        yield painter.paint(tick)


class _Painter:
    """Points are complex numbers. On the screen their imaginary part runs downwards."""

    def __init__(self, road: Road, lap: Motion, caption: str) -> None:
        self._road, self._lap, self._caption = road, lap, caption
        self._width, self._height = (side * _OVERSAMPLING for side in SIZE)
        self._zoom = self._height / (_VIEW_WIDTHS * road.width)
        self._path = lap.x - 1j * lap.y
        self._left, self._centre, self._right = (road.edge(at) @ [1, -1j] for at in (1, 0, -1))
        shade = 0.25 + 0.75 * (lap.speed - lap.speed.min()) / (np.ptp(lap.speed) or 1)
        self._colours = colormaps[SPEED_COLOURS](shade, bytes=True)[:, :3]
        self._large, self._small = ImageFont.load_default(52), ImageFont.load_default(24)

    def paint(self, tick: int) -> Image.Image:
        picture = Image.new("RGB", (self._width, self._height), _GROUND)
        pen = ImageDraw.Draw(picture)
        self._paint_road(pen, tick)
        self._paint_car(pen, tick)
        self._paint_map(pen, tick)
        self._paint_gauges(pen, tick)
        return picture.reduce(_OVERSAMPLING)

    def _view(self, points: np.ndarray, tick: int) -> np.ndarray:
        return (points - self._path[tick]) * self._zoom + complex(self._width, self._height) / 2

    def _paint_road(self, pen: ImageDraw.ImageDraw, tick: int) -> None:
        left, right = self._view(self._left, tick), self._view(self._right, tick)
        seen = np.flatnonzero(abs(self._centre[:-1] - self._path[tick]) * self._zoom < self._width)
        for i in seen:
            pen.polygon(_pairs([left[i], left[i + 1], right[i + 1], right[i]]), _ASPHALT)
        for i in seen:  # edges in two shades, so that a straight is seen to go by
            for edge in left, right:
                pen.line(_pairs(edge[i : i + 2]), _LINE if i // 2 % 2 else _DIM, 3)
        pen.line(_pairs([left[0], right[0]]), _LINE, 8)

    def _paint_car(self, pen: ImageDraw.ImageDraw, tick: int) -> None:
        lap = self._lap
        first = np.searchsorted(lap.time_s, lap.time_s[tick] - _TRAIL_S)
        trail = self._view(self._path[first : tick + 1], tick)
        for i in range(0, len(trail) - 1, 2):
            pen.line(_pairs(trail[i : i + 3]), tuple(self._colours[first + i]), 6)
        body = self._path[tick] + _CAR * self._road.car_length * np.exp(-1j * lap.heading[tick])
        pen.polygon(_pairs(self._view(body, tick)), "white")

    def _paint_map(self, pen: ImageDraw.ImageDraw, tick: int) -> None:
        points = np.append(self._centre, self._path[tick])
        parts = self._centre.real, self._centre.imag
        middle = complex(*((part.min() + part.max()) / 2 for part in parts))
        points = (points - middle) * 200 / max(map(np.ptp, parts)) + complex(self._width - 140, 140)
        pen.rounded_rectangle((self._width - 260, 20, self._width - 20, 260), 16, _PANEL)
        pen.line(_pairs(points[:-1]), _DIM, 4)
        pen.circle((points[-1].real, points[-1].imag), 8, "white")

    def _paint_gauges(self, pen: ImageDraw.ImageDraw, tick: int) -> None:
        lap, top = self._lap, self._height - 90
        pen.rectangle((0, top, self._width, self._height), _PANEL)
        pen.text((130, top + 63), f"{lap.speed[tick]:.0f}", _LINE, self._large, "rs")
        pen.text((142, top + 63), self._road.speed_unit, _DIM, self._small, "ls")
        pen.text(
            (390, top + 63), f"{lap.time_s[tick] - lap.time_s[0]:.1f}", _LINE, self._large, "rs"
        )
        pen.text((402, top + 63), "s", _DIM, self._small, "ls")
        pen.text((self._width - 24, top + 63), self._caption, _DIM, self._small, "rs")
        pedal = lap.pedal[tick]
        gauges = (
            (540, "steering", -lap.steer[tick], _LINE),
            (740, "brake, throttle", pedal, _THROTTLE if pedal > 0 else _BRAKE),
        )
        for middle, name, value, colour in gauges:
            pen.rectangle((middle - 80, top + 22, middle + 80, top + 36), _ASPHALT)
            low, high = sorted((middle, middle + 80 * value))
            pen.rectangle((low - 1, top + 22, high + 1, top + 36), colour)
            pen.text((middle, top + 66), name, _DIM, self._small, "ms")


def _pairs(points: np.ndarray | list[complex]) -> list[tuple[float, float]]:
    return [(point.real, point.imag) for point in points]
