"""The training loop: advance, tell the callbacks, and save."""

import contextlib
import math
import shlex
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxevo.runs import checkpoint, cluster, folder
from jaxevo.runs.progress import Callback, Update
from jaxevo.runs.results import write_results
from jaxevo.runs.training import Training

CHECKPOINT_EVERY_S = 20.0
_TRAINING_PER_SAVING = 200  # a big state waits so many times as long as it took to save


class Stopped(KeyboardInterrupt):
    """A signal stopped the training, which was saved first."""

    def __init__(self, signal_number: int, message: str) -> None:
        super().__init__(message)
        self.signal_number = signal_number


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collects the first Ctrl-C or SIGTERM for the loop to act on. Another Ctrl-C acts at once."""
    received: list[int] = []

    def defer(number: int, _frame: object) -> None:
        if received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.append(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM) if in_main_thread else ():
            handlers.callback(signal.signal, number, signal.signal(number, defer))
        yield received


def _announce(training: Training, start: int, callbacks: Sequence[Callback]) -> None:
    metrics, elapsed_s = training.history(start)
    for i, train_s in enumerate(elapsed_s):
        row = {name: values[i] for name, values in metrics.items()}
        for callback in callbacks:
            callback(Update(start + i, training.config.generations, row, float(train_s)))


def _append_metrics(training: Training, start: int, out: Path) -> None:
    columns = folder.metric_columns(training.history(start)[0], start)
    with (out / "metrics.csv").open("a", encoding="utf-8", newline="") as file:
        file.write(folder.csv_text(columns, header=False))


def _save(training: Training, out: Path) -> float:
    """Saves the run, and says when the next save is due."""
    if not cluster.is_leader():
        return math.inf
    import orbax.checkpoint  # noqa: F401 (its import is slow, and must not put off the next save)

    began = time.monotonic()
    saved = training.checkpoint()
    checkpoint.save(out, saved)
    write_results(out, saved)
    now = time.monotonic()
    return now + max(CHECKPOINT_EVERY_S, _TRAINING_PER_SAVING * (now - began))


def train(training: Training, out: Path, announced: int, callbacks: Sequence[Callback]) -> None:
    """Trains to the last generation, and saves on the way, at the end and on a signal.

    At least one generation is done already, and callbacks have heard of the first `announced`.
    """
    if cluster.is_leader():  # drops the rows that a killed run wrote after its checkpoint
        columns = folder.metric_columns(training.history()[0])
        folder.write_whole(out / "metrics.csv", folder.csv_text(columns))
    due, stop = time.monotonic() + CHECKPOINT_EVERY_S, 0
    with _deferred_signals() as signals:
        _announce(training, announced, callbacks)
        while training.generation < training.config.generations:
            if stop := max(cluster.exchange(signals[0] if signals else 0)):
                break
            if time.monotonic() >= due:
                due = _save(training, out)
            start = training.generation
            training.advance()
            if cluster.is_leader():
                _append_metrics(training, start, out)
            _announce(training, start, callbacks)
        _save(training, out)
    cluster.exchange("saved")  # the others may now read it
    if stop:
        command = f"python -m jaxevo.train resume={shlex.quote(str(out))}"
        raise Stopped(stop, f"Saved after {training.generation} generations. Go on with: {command}")
