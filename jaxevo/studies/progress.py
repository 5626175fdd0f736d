"""Shows how far a sweep is: a line for each setting's news, and one bar for all of them."""

import datetime
import time
from collections.abc import Sequence

from rich.console import Console
from rich.progress import BarColumn, Progress

from jaxevo.studies import tables
from jaxevo.training.progress import Update

_LINE_EVERY_S = 5.0


class SweepProgress:
    """A bar in a terminal, and a line every few seconds anywhere else. Enter `bar` to show it."""

    def __init__(self, labels: Sequence[str], generations: Sequence[int], quiet: bool) -> None:
        self._labels, self._generations, self._quiet = labels, generations, quiet
        self._done: dict[int, int] = {}  # generations, by setting
        self._trained, self._began = 0, time.monotonic()
        self._next_line = self._began + _LINE_EVERY_S
        console = Console()
        is_off = quiet or not console.is_terminal
        self.bar = Progress(BarColumn(16), "{task.description}", console=console, disable=is_off)
        self._task = self.bar.add_task("", total=sum(generations))

    def say(self, index: int, news: str) -> None:
        """Prints a line about a setting."""
        if not self._quiet:
            line = f"[{index + 1}/{len(self._labels)}] {self._labels[index]}: {news}"
            print(tables.one_line(line), flush=True)

    def end(self, index: int, news: str) -> None:
        """The same for a setting that will train no more."""
        self._reach(index, self._generations[index])
        self.say(index, news)

    def count(self, index: int, update: Update) -> None:
        """A setting's callback."""
        self._trained += 1
        self._reach(index, update.generation + 1)
        (task,), now = self.bar.tasks, time.monotonic()
        left_s = (now - self._began) / self._trained * (task.remaining or 0)
        left = datetime.timedelta(seconds=round(left_s))
        task.description = f"{task.completed:,}/{task.total:,} generations in all, {left} left"
        if self.bar.disable and not self._quiet and now >= self._next_line:
            print(task.description, flush=True)
            self._next_line = now + _LINE_EVERY_S

    def _reach(self, index: int, generations: int) -> None:
        self.bar.advance(self._task, generations - self._done.get(index, 0))
        self._done[index] = generations
