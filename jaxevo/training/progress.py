"""Callbacks that watch a training: a progress bar, plain lines and TensorBoard."""

__lazy_modules__ = ["rich.console", "rich.progress"]

import contextlib
import datetime
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress

from jaxevo._internal.errors import InputError

_LINE_EVERY_S = 5.0
_MISHAPS = ("stalled", "wrecked", "left_field")  # shown if they end most episodes of each champion


class Update(NamedTuple):
    """What a callback of `evolve` learns after each generation.

    Attributes:
        generation: The one that has just ended, counted from 0.
        generations: How many there will be.
        metrics: [runs] for each column of metrics.csv, such as "best" and "champion".
        train_s: The seconds of training so far, without compilation.

    Example:
        >>> def log(update):  # for evolve(..., callbacks=[log])
        ...     print(update.generation, update.metrics["best"].max())
        >>> log(Update(0, 100, {"best": np.array([3.0, 5.0])}, train_s=0.1))
        0 5.0
    """

    generation: int  # counted from 0
    generations: int
    metrics: dict[str, np.ndarray]  # [runs] for each column of metrics.csv
    train_s: float


Callback = Callable[[Update], None]


class _Pace:
    """Follows the updates, and puts the state of the training in words."""

    def __init__(self, start: int, train_s: float) -> None:
        self._start, self._start_s, self._ticks = start, train_s, 0
        self._last: Update | None = None

    def count(self, update: Update) -> None:
        self._ticks += sum(update.metrics["ticks"].tolist())
        self._last = update

    def __str__(self) -> str:
        """It can take longer than a generation, so the bar asks only when it is drawn."""
        if (update := self._last) is None:
            return ""
        done, spent_s = update.generation + 1, max(update.train_s - self._start_s, 1e-9)
        left_s = spent_s / (done - self._start) * (update.generations - done)
        parts = [f"best {update.metrics['champion'].max():,.1f}"]
        if "best_lap_s" in update.metrics:
            lap_s = np.fmin.reduce(update.metrics["best_lap_s"])
            parts.append("no lap" if np.isnan(lap_s) else f"lap {lap_s:.2f} s")
        parts += [name for name in _MISHAPS if np.min(update.metrics.get(name, 0)) >= 0.5]
        parts.append(f"{self._ticks / spent_s:.2e} ticks/s")
        parts.append(f"{datetime.timedelta(seconds=round(left_s))} left")
        return f"{done}/{update.generations}  " + "  ".join(parts)


@contextlib.contextmanager
def display(start: int, generations: int, train_s: float) -> Iterator[Callback]:
    """A progress bar in a terminal, and a line every few seconds anywhere else."""
    console, pace, next_line_s = Console(), _Pace(start, train_s), 0.0

    def print_line(update: Update) -> None:
        nonlocal next_line_s
        pace.count(update)
        if update.generation + 1 == generations or time.monotonic() >= next_line_s:
            print(f"generation {pace}", flush=True)
            next_line_s = time.monotonic() + _LINE_EVERY_S

    if not console.is_terminal:
        yield print_line
        return
    bar = Progress(BarColumn(16), "{task.fields[pace]}", console=console)
    task = bar.add_task("", total=generations, completed=start, pace=pace)

    def move_bar(update: Update) -> None:
        pace.count(update)
        bar.update(task, completed=update.generation + 1)

    with bar:
        yield move_bar


def tensorboard_writer() -> type:
    """TensorBoard's writer, or an error that says how to install it."""
    try:
        from tensorboardX import SummaryWriter
    except ImportError:
        raise InputError("tensorboard=true needs: pip install tensorboardX") from None
    return SummaryWriter


@contextlib.contextmanager
def tensorboard(folder: Path, start: int) -> Iterator[Callback]:
    """Logs the mean over runs of each metric. What a killed run logged past `start` is hidden."""

    def log(update: Update) -> None:
        for name, values in update.metrics.items():
            if (finite := values[np.isfinite(values)]).size:
                writer.add_scalar(name, finite.mean(), update.generation)

    with tensorboard_writer()(str(folder / "tensorboard"), purge_step=start) as writer:
        yield log
