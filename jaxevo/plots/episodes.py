"""One episode of a run's champion, as data to plot or as a video."""

__lazy_modules__ = ["jaxevo.evaluation.recording.video"]

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxevo._internal.files import local_path
from jaxevo._internal.ranges import require_within
from jaxevo.evaluation.recording.drive import Drive, record
from jaxevo.evaluation.recording.video import film
from jaxevo.runs.run import Run


def record_drive(
    run: Run,
    simulator: str | None = None,
    *,
    champion: int | None = None,
    seed: int | None = None,
    env: Mapping[str, Any] | None = None,
) -> Drive:
    """Lets a champion, by default the best, play one episode.

    Args:
        run: A trained run.
        simulator: "twin" or "real"; by default the one that it trained in.
        champion: Which of the run's independent repeats to take the champion of.
        seed: The episode; by default the first of `Run.evaluate`.
        env: Keys of the environment to change, as in `{"track": "g-track-1"}`.

    Returns:
        What it saw, did and scored, and the environment's scene of it.

    Example:
        >>> import jaxevo
        >>> drive = record_drive(jaxevo.load("pretrained:snn_track2"), env={"ticks": 100})
        >>> drive.actions.shape
        (100, 2)
    """
    task, champion = run.task_with(simulator, env), run.best_run if champion is None else champion
    require_within("champion", champion, 0, run.config.runs - 1)
    return record(task, run.checkpoint.champions.genome[champion], seed or 0)


def record_video(
    run: Run,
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
    genome = run.checkpoint.champions.genome[run.best_run]
    film(run.task_with(simulator, env), genome, seed or 0, local_path("file", file))
