"""A CarRacing episode's scene. It needs no Box2D."""

import numpy as np

from jaxevo.envs.carracing.actions import PRESSES
from jaxevo.envs.carracing.generate import centre_line
from jaxevo.envs.carracing.track import HALF_WIDTH
from jaxevo.envs.scene import Motion, Recording, Road, Scene

_FRAMES_PER_S = 50


def game_scene(seed: int, recording: Recording, actions: str, repeat: int) -> Scene:
    """The seed's road and the car on it. Snapshots are the hull's x, y, angle, vx and vy."""
    line = centre_line(seed)
    angles, xs, ys = np.concatenate([line, line[:1]]).T
    headings, points = angles + np.pi / 2, xs + 1j * ys  # the game's angles are from +y
    centre, length = np.column_stack([xs, ys, headings]), abs(np.diff(points)).sum()
    road = Road(f"seed {seed}", centre, 2 * HALF_WIDTH, length, 5.0, "units", "units/s")

    (x, y, angle, vx, vy), controls = recording.snapshots, recording.actions
    if actions in PRESSES:
        controls = np.array(list(PRESSES[actions].values()))[controls]
    nearest = abs((x + 1j * y)[:, None] - points[:-1]).argmin(axis=1)
    offset = (x + 1j * y - points[nearest]) * np.exp(-1j * headings[nearest])
    car = Motion(
        time_s=np.arange(len(x)) * repeat / _FRAMES_PER_S,
        x=x,
        y=y,
        heading=angle + np.pi / 2,
        speed=np.hypot(vx, vy),
        distance=np.unwrap(nearest * length / len(line), period=length) + offset.real,
        track_pos=offset.imag / HALF_WIDTH,
        steer=-controls[:, 0],
        pedal=controls[:, 1] - controls[:, 2],
    )
    return Scene(road, (car,))
