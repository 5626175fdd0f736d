"""The training loop: advance, tell the callbacks, and save."""

import contextlib
import contextvars
import math
import os
import shlex
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxevo._internal.files import naming_errors, write_atomic
from jaxevo.config.components import own_classes
from jaxevo.config.registry import REGISTRY
from jaxevo.config.schema import Config
from jaxevo.controllers.module import Module
from jaxevo.engines import cluster
from jaxevo.runs import arrays, checkpoint, folder
from jaxevo.runs.results import write_results
from jaxevo.training.progress import Callback, Update
from jaxevo.training.trainer import Training

CHECKPOINT_EVERY_S = 20.0
_TRAINING_PER_SAVING = 200  # a big state waits so many times as long as it took to save
_LONGEST_WAIT_S = 300.0  # or one save on a busy machine could put off the next for hours
_MODULE = f"{Module.__module__}:{Module.__name__}"
_SIGNALS: contextvars.ContextVar[list[int]] = contextvars.ContextVar("signals")


class Stopped(KeyboardInterrupt):
    """A signal stopped the training, which was saved first."""

    def __init__(self, signal_number: int, message: str) -> None:
        super().__init__(message)
        self.signal_number = signal_number


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collects the first Ctrl-C or SIGTERM for the loop to act on. Another Ctrl-C acts at once.

    Nested uses share one list, also in threads that run in a copy of this context.
    """
    received = _SIGNALS.get([])

    def defer(number: int, _frame: object) -> None:
        if received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.append(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as handlers:
        handlers.callback(_SIGNALS.reset, _SIGNALS.set(received))
        for number in (signal.SIGINT, signal.SIGTERM) if in_main_thread else ():
            handlers.callback(signal.signal, number, signal.signal(number, defer))
        yield received


def _announce(training: Training, start: int, callbacks: Sequence[Callback]) -> None:
    metrics, elapsed_s = training.history(start)
    for i, train_s in enumerate(elapsed_s):
        row = {name: values[i] for name, values in metrics.items()}
        for callback in callbacks:
            callback(Update(start + i, training.config.generations, row, float(train_s)))


class _Recorder:
    """Keeps a run's folder up with its training. In all but the leading process it does nothing.

    Attributes:
        due: When the next checkpoint is due, on the monotonic clock.
    """

    def __init__(self, training: Training, out: Path, saved: int) -> None:
        self._training, self._out, self._saved = training, out, saved
        self._has_metrics, self._written = False, 0  # the generation of the results on disk
        self._first = 0  # a new run's first checkpoint, which only stands in until the next
        self.due = time.monotonic() + CHECKPOINT_EVERY_S if cluster.is_leader() else math.inf

    def write_metrics(self, start: int) -> None:
        """Adds the rows from generation `start` on to metrics.csv."""
        if not cluster.is_leader():
            return
        file = self._out / "metrics.csv"
        if self._has_metrics:
            columns = folder.metric_columns(self._training.history(start)[0], start)
            with naming_errors(file), file.open("a", encoding="utf-8", newline="") as stream:
                stream.write(folder.csv_text(columns, header=False))
        else:  # this drops what a killed run wrote
            write_atomic(file, folder.csv_text(folder.metric_columns(self._training.history()[0])))
            self._has_metrics = True

    def save(self) -> None:
        """Writes a checkpoint, unless this generation has one, and the files that follow."""
        if not cluster.is_leader() or self._training.generation == self._written:
            return
        arrays.orbax()  # its import is slow, and must not put off the next save
        began = time.monotonic()
        now = self._training.checkpoint()
        if now.generation != self._saved:
            checkpoint.save(self._out, now)
            if self._first:
                checkpoint.remove(self._out, self._first)
            self._first, self._saved = 0 if self._saved else now.generation, now.generation
        write_results(self._out, now)
        self._written, ended = now.generation, time.monotonic()
        wait_s = min(_TRAINING_PER_SAVING * (ended - began), _LONGEST_WAIT_S)
        self.due = ended + max(CHECKPOINT_EVERY_S, wait_s)


def _how_to_resume(config: Config, out: Path) -> str:
    """The command that resumes a run, or the call if only the running program has its classes."""
    own = {x: kind for kind in REGISTRY for x in own_classes(kind, getattr(config, kind))}
    given = "".join(
        f", {kind}=..." for name, kind in own.items() if "<locals>" in name or name == _MODULE
    )
    if given or any(name.startswith("__main__:") for name in own):
        return f"jaxevo.resume({str(out)!r}, trust=True{given}), where your classes are defined"
    command = f"python -m jaxevo.train resume={shlex.quote(str(out))}" + " trust=true" * bool(own)
    script_folder = Path(sys.path[0]).absolute()
    packages = {name.partition(":")[0].partition(".")[0] for name in own}
    is_beside_script = any(
        (script_folder / f"{p}{s}").exists() for p in packages for s in ("", ".py")
    )
    if is_beside_script and script_folder != Path.cwd():
        path = os.pathsep.join(filter(None, [str(script_folder), os.environ.get("PYTHONPATH")]))
        return f"PYTHONPATH={shlex.quote(path)} {command}"
    return command


def train(training: Training, out: Path, saved: int, callbacks: Sequence[Callback]) -> None:
    """Trains to the last generation. Saves on the way, at the end, on a signal and on an error.

    At least one generation is done already. The first `saved` are in a checkpoint, and callbacks
    have heard of them.
    """
    recorder, stop = _Recorder(training, out, saved), 0

    def farewell() -> str:
        how = _how_to_resume(training.config, out)
        return f"Saved after {training.generation} generations. Go on with: {how}"

    with deferred_signals() as signals:
        if not saved:  # so a run that has metrics has a checkpoint, however soon it is killed
            recorder.save()
        try:
            recorder.write_metrics(saved)
            _announce(training, saved, callbacks)
            while training.generation < training.config.generations:
                if stop := max(cluster.exchange(signals[0] if signals else 0)):
                    break
                if time.monotonic() >= recorder.due:
                    recorder.save()
                start = training.generation
                training.advance()
                recorder.write_metrics(start)
                _announce(training, start, callbacks)
        except BaseException as error:
            if not (signals and isinstance(error, KeyboardInterrupt)):  # a second Ctrl-C
                try:
                    recorder.save()
                    error.add_note(farewell())
                except Exception as failure:  # the first error is the one to raise
                    error.add_note(f"The run could not be saved: {failure}")
            raise
        recorder.save()
    # The others may now read it. A signal during the last steps must still stop the caller's loop.
    if stop := max(cluster.exchange(signals[0] if signals else stop)):
        raise Stopped(stop, farewell())
