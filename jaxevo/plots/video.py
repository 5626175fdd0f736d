"""Records a champion's drive as a GIF or an MP4."""

import contextlib
import itertools
import logging
import math
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from jaxevo._internal.files import atomic
from jaxevo.envs.base import Environment
from jaxevo.errors import require
from jaxevo.plots.drive import episode_seed, real_ticks, record_drive
from jaxevo.plots.frames import draw_frames
from jaxevo.runs.task import Task

if TYPE_CHECKING:
    from jaxevo.runs.run import Run

FRAMES_PER_S = 25
MAX_GIF_FRAMES = 750
"""Pillow keeps a whole GIF in memory. A longer lap is sped up, and any other film is cut."""


log = logging.getLogger("jaxevo")


def check_video(file: Path, task: Task) -> None:
    """Raises an `InputError` if this task cannot be filmed into this kind of file here."""
    require(file.suffix.lower() in (".gif", ".mp4"), f"video={file} must end in .gif or .mp4.")
    require(
        file.suffix.lower() == ".gif" or shutil.which("ffmpeg"),
        "An MP4 needs ffmpeg. Install it with `sudo apt install ffmpeg`, or ask for a .gif.",
    )
    require(
        type(task.env).scene is not Environment.scene or _renders(task),
        f"{type(task.env).__name__} has nothing to film: it defines no scene().",
    )


def record_video(
    run: "Run",
    file: Path | str,
    *,
    simulator: str | None = None,
    seed: int | None = None,
    env: Mapping[str, Any] | None = None,
) -> None:
    """Films the best champion.

    A real simulator that renders shows its own pictures. Otherwise the video is of the
    environment's `Scene`: its pictures, or else the fastest lap on its road, from above.

    Args:
        run: A trained run.
        file: A .gif, or an .mp4, which needs ffmpeg. It is written whole or not at all.
        simulator: As in `record_drive`.
        seed: As in `record_drive`.
        env: As in `record_drive`.

    Example:
        >>> import tempfile, jaxevo
        >>> run = jaxevo.load("pretrained:snn_track2")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     record_video(run, f"{folder}/start.gif", env={"ticks": 60})
    """
    file, task = Path(file), run.task_with(simulator, env)
    check_video(file, task)
    if _renders(task):
        with contextlib.closing(task.env.make_real("rgb_array")) as game:
            ticks = real_ticks(game, run.champion(), episode_seed(run, run.best_run, seed))
            ticks_per_s = game.metadata.get("render_fps", FRAMES_PER_S)
            return _film(file, ticks, lambda _: game.render(), ticks_per_s)
    drive = record_drive(run, simulator, seed=seed, env=env)
    if drive.scene.draw:
        return _film(file, range(len(drive.actions)), drive.scene.draw, drive.scene.ticks_per_s)
    road, lap = drive.road_and_lap()
    wanted = np.ptp(lap.time_s) * FRAMES_PER_S + 1
    pace = math.ceil(wanted / MAX_GIF_FRAMES) if file.suffix.lower() == ".gif" else 1
    caption = f"{road.name[:20]}, {task.simulator}" + (f", {pace}x speed" if pace > 1 else "")
    return _write(file, draw_frames(road, lap, pace / FRAMES_PER_S, caption), FRAMES_PER_S)


def _renders(task: Task) -> bool:
    """Whether it plays in a real simulator that draws its own pictures."""
    if task.simulator == "twin":
        return False
    with contextlib.closing(task.env.make_real()) as game:
        return "rgb_array" in game.metadata.get("render_modes", ())


def _film(file: Path, ticks: Iterable, draw: Callable, ticks_per_s: float) -> None:
    stride = math.ceil(ticks_per_s / FRAMES_PER_S)
    pictures = map(draw, itertools.islice(ticks, 0, None, stride))
    _write(file, (Image.fromarray(np.asarray(each)) for each in pictures), ticks_per_s / stride)


def _write(file: Path, frames: Iterator[Image.Image], frames_per_s: float) -> None:
    with atomic(file.absolute()) as draft:
        (_write_gif if file.suffix.lower() == ".gif" else _write_mp4)(draft, frames, frames_per_s)


def _write_gif(file: Path, frames: Iterator[Image.Image], frames_per_s: float) -> None:
    kept = itertools.islice(frames, MAX_GIF_FRAMES)
    reduced = (frame.quantize(128, Image.Quantize.FASTOCTREE) for frame in kept)
    timing = {"duration": round(1000 / frames_per_s), "loop": 0}
    next(reduced).save(file, "GIF", save_all=True, append_images=reduced, optimize=False, **timing)
    if next(frames, None):
        log.warning("The GIF ends after %d frames. An .mp4 would hold them all.", MAX_GIF_FRAMES)


def _write_mp4(file: Path, frames: Iterator[Image.Image], frames_per_s: float) -> None:
    first = next(frames)
    command = [
        *("ffmpeg", "-loglevel", "error", "-f", "rawvideo", "-pixel_format", "rgb24"),
        *("-video_size", f"{first.width}x{first.height}", "-framerate", str(frames_per_s)),
        # Most players need this pixel format, which needs even sides.
        *("-i", "-", "-pix_fmt", "yuv420p", "-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2"),
        *("-preset", "veryfast", f"file:{file}"),
    ]
    with (
        contextlib.suppress(BrokenPipeError),  # its exit status tells of it
        subprocess.Popen(command, stdin=subprocess.PIPE) as ffmpeg,
    ):
        assert ffmpeg.stdin
        for frame in itertools.chain([first], frames):
            ffmpeg.stdin.write(frame.tobytes())
    if ffmpeg.wait():
        raise OSError(f"ffmpeg failed with status {ffmpeg.returncode}.")
