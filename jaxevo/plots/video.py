"""Records a champion's drive as a GIF or an MP4."""

import contextlib
import itertools
import logging
import math
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from jaxevo.envs.carracing.env import CarRacing
from jaxevo.envs.circuit.env import Circuit
from jaxevo.errors import require
from jaxevo.plots.drive import episode_seed, real_ticks, record_drive
from jaxevo.plots.frames import draw_frames
from jaxevo.runs.task import Task

if TYPE_CHECKING:
    from jaxevo.runs.run import Run

FRAMES_PER_S = 25
MAX_GIF_FRAMES = 750
"""Pillow keeps a whole GIF in memory. A longer lap is sped up, and a game's own film is cut."""


log = logging.getLogger("jaxevo")


def check_video(file: Path, task: Task) -> None:
    """Raises an `InputError` if this task cannot be filmed into this kind of file here."""
    require(file.suffix.lower() in (".gif", ".mp4"), f"video={file} must end in .gif or .mp4.")
    require(
        file.suffix.lower() == ".gif" or shutil.which("ffmpeg"),
        "An MP4 needs ffmpeg. Install it with `sudo apt install ffmpeg`, or ask for a .gif.",
    )
    require(
        task.simulator == "real" or isinstance(task.env, Circuit | CarRacing),
        f"The twin of {type(task.env).__name__} has nothing to film: it has no road.",
    )


def record_video(
    run: "Run",
    file: Path | str,
    *,
    simulator: str | None = None,
    seed: int | None = None,
    env: Mapping[str, Any] | None = None,
) -> None:
    """Films the best champion. The keywords mean what they do in `Run.evaluate`.

    Circuits and the CarRacing twin show the fastest lap from above. Any other real simulator
    shows its own pictures.
    """
    file, task = Path(file), run.task_with(simulator, env)
    check_video(file, task)
    is_gif = file.suffix.lower() == ".gif"
    if task.simulator == "real" and not isinstance(task.env, Circuit):
        with contextlib.closing(task.env.make_real("rgb_array")) as game:
            require(game.render_mode == "rgb_array", "This environment draws no pictures to film.")
            game_per_s = game.metadata.get("render_fps", FRAMES_PER_S)
            stride = math.ceil(game_per_s / FRAMES_PER_S)
            ticks = real_ticks(game, run.champion(), episode_seed(run, run.best_run, seed))
            shown = itertools.islice(ticks, 0, None, stride)
            frames = (Image.fromarray(np.asarray(game.render())) for _ in shown)
            _write(file, frames, game_per_s / stride)
    else:
        road, lap = record_drive(run, simulator, seed=seed, env=env).road_and_lap()
        wanted = np.ptp(lap.time_s) * FRAMES_PER_S + 1
        pace = math.ceil(wanted / MAX_GIF_FRAMES) if is_gif else 1
        caption = f"{road.name[:20]}, {task.simulator}" + (f", {pace}x speed" if pace > 1 else "")
        _write(file, draw_frames(road, lap, pace / FRAMES_PER_S, caption), FRAMES_PER_S)


def _write(file: Path, frames: Iterator[Image.Image], frames_per_s: float) -> None:
    """Writes the file whole or not at all."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".") as scratch:
        draft = Path(scratch, f"draft{file.suffix.lower()}").absolute()
        (_write_gif if draft.suffix == ".gif" else _write_mp4)(draft, frames, frames_per_s)
        draft.replace(file)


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
