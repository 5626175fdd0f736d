"""Records a drive as a GIF or an MP4."""

import contextlib
import itertools
import logging
import math
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from jaxevo._internal.errors import require
from jaxevo._internal.files import atomic
from jaxevo.envs.base import Environment
from jaxevo.evaluation.agent import Agent
from jaxevo.evaluation.recording.drive import real_ticks, record
from jaxevo.evaluation.recording.frames import draw_frames
from jaxevo.evaluation.task import Task

FRAMES_PER_S = 25
MAX_GIF_FRAMES = 750
"""Pillow keeps a whole GIF in memory. A longer lap is sped up, and any other film is cut."""


log = logging.getLogger("jaxevo")


def film(task: Task, genome: np.ndarray, seed: int, file: Path) -> None:
    """Writes a video of one episode, whole or not at all."""
    require(file.suffix.lower() in (".gif", ".mp4"), f"video={file} must end in .gif or .mp4.")
    require(
        file.suffix.lower() == ".gif" or shutil.which("ffmpeg"),
        "An MP4 needs ffmpeg. Install it with `sudo apt install ffmpeg`, or ask for a .gif.",
    )
    if _renders(task):
        with contextlib.closing(task.env.make_real("rgb_array")) as game:
            ticks = real_ticks(game, Agent(task.policy, genome), seed)
            ticks_per_s = game.metadata.get("render_fps", FRAMES_PER_S)
            return _write_ticks(file, ticks, lambda _: game.render(), ticks_per_s)
    require(
        type(task.env).scene is not Environment.scene,
        f"{type(task.env).__name__} has nothing to film: it defines no scene().",
    )
    drive = record(task, genome, seed)
    if draw := drive.scene.draw:
        return _write_ticks(file, range(len(drive.actions)), draw, drive.scene.ticks_per_s)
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


def _write_ticks(file: Path, ticks: Iterable, draw: Callable, ticks_per_s: float) -> None:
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
