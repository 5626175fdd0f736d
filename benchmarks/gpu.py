"""Proves and times a GPU in one command, and loses no row to a crash, a hang or the clock."""

import dataclasses
import importlib
import multiprocessing
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.errors import SimulatorError
from jaxevo._internal.ranges import Checked, Range, require_among
from jaxevo.config.parsing import Keys

# Each part's share of the time. What one does not use goes to the next.
SHARES = {"check": 5, "throughput": 4, "paper": 4, "mujoco": 4, "dqn": 2, "registers": 1}

FAMILIES: dict[str, tuple[str, Keys]] = {
    "MuJoCo": ("mujoco_cheetah_es", {}),  # first, since it is the slowest to compile
    "spiking, circuit": ("snn_track3", {"env": {"ticks": 3000}}),
    "sigmoid, circuit": ("sigmoid_track3", {"env": {"ticks": 3000}}),
    "hidden neurons": ("snn_best_track2", {"env": {"ticks": 3000}}),
    "sigmoid, CarRacing": ("carracing_best", {}),
    "spiking, CarRacing": ("carracing_snn", {}),
    "gymnax": ("cartpole_snn", {}),
}
_SMALL_MUJOCO = "mujoco_cheetah_es", {"env": {"id": "CartpoleSwingup", "ticks": 20}}
_SMALL_PAPER = {"runs": 2, "generations": 2, "env": {"ticks": 100}}
_SMALL_DQN = {
    "generations": 1,
    "population": 2,
    "engine": "xla",
    "validation": {"episodes": 1},
    "controller": {"shrink": 8, "filters": [2, 2], "hidden": [4]},
    "algorithm": {"steps": 8, "replay": 32, "warmup": 4, "batch": 4},
}
_CORES_PER_CHECK = 2
_MOST_ON_CPU = 2**14  # a larger batch only takes longer there
_STARTING_S = 120.0


@dataclasses.dataclass
class Options(Checked):
    """Checks each family of experiments against the xla engine on JAX's device, and times it.

    It writes gpu.json after each row. A step that fails, or runs out of time, leaves a row with an
    error, and the others go on. The exit status is 1 if any step failed.

    Attributes:
        parts: Some of [check,throughput,paper,mujoco,dqn,registers]; by default all.
        small: Tiny sizes, which prove only that it all runs; by default where there is no GPU.
        minutes: The most that it takes (8).
        out: The folder for the JSON (results).
    """

    parts: tuple[str, ...] = tuple(SHARES)
    small: bool | None = None
    minutes: Annotated[float, Range(0, 1440, above=True)] = 8.0
    out: str = common.OUT


class Step(NamedTuple):
    """A call to make in a worker, and the columns that say what its row is."""

    label: Row
    function: str
    arguments: tuple = ()
    module: str = "benchmarks.gpu_steps"


def _sweep(
    experiment: str, keys: Keys, batches: Sequence[int], small: bool, has_gpu: bool
) -> Iterator[Step]:
    for engine in ["fused", "xla", *["fused on the CPU"] * has_gpu]:
        for batch in batches:
            if engine != "fused on the CPU" or batch <= _MOST_ON_CPU:
                arguments = experiment, keys, engine, batch, 0.05 if small else 1.0
                yield Step({"engine": engine, "batch": batch}, "throughput", arguments)


def steps(part: str, small: bool, has_gpu: bool) -> list[Step]:
    """The work of a part, the most wanted first."""
    families = {"gymnax": FAMILIES["gymnax"]} if small else FAMILIES
    if part == "check":
        return [Step({"family": name}, "check", family) for name, family in families.items()]
    if part == "throughput":
        family = FAMILIES["gymnax"] if small else ("snn_track3", {})
        batches = (128,) if small else (2**18, 2**7, 2**10, 2**14)
        return list(_sweep(*family, batches, small, has_gpu))
    if part == "paper":
        sizes = (_SMALL_PAPER, 1) if small else ({}, 6)
        engines = ["fused", *["auto"] * has_gpu]
        return [Step({"engine": x}, "papers_runs", (x, *sizes)) for x in engines]
    if part == "mujoco" and small:  # XLA compiles even the smallest model slowly
        return list(_sweep(*_SMALL_MUJOCO, [16], small, has_gpu))[:1]
    if part == "mujoco":
        return list(_sweep(*FAMILIES["MuJoCo"], [2**14], small, has_gpu))
    if part == "dqn":
        keys = _SMALL_DQN if small else {"generations": 8, "validation": {"episodes": 4}}
        return [Step({}, "dqn", (keys,))]
    return [
        Step({"family": name, "chip": f"sm_{chip}"}, "registers", (*family, chip))
        for name, family in sorted(families.items(), key=lambda pair: pair[0] == "MuJoCo")
        for chip in (75, 90)
    ]


def compilations(parts: Sequence[str], small: bool) -> list[Step]:
    """Steps that put the xla programs of some parts in the cache, and can run side by side."""
    timed = (step for part in reversed(parts) for step in steps(part, small, has_gpu=False))
    return [
        Step({"part": "compile", "experiment": x.arguments[0]} | x.label, "compile_", x.arguments)
        for x in timed
        if x.label.get("engine") == "xla"
    ]


def _serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    cli.configure_jax()
    while True:
        try:
            module, function, arguments = connection.recv()
        except EOFError:
            return
        try:
            connection.send(getattr(importlib.import_module(module), function)(*arguments))
        except Exception as error:
            connection.send({"error": f"{error!r:.200}", "traceback": [traceback.format_exc()]})


class Worker:
    """A process that takes steps. After a failure it is replaced, since a GPU's errors stick."""

    def __init__(self) -> None:
        self._process: Any = None

    def take(self, step: Step, deadline: float) -> Row:
        """The step's results, or an "error". A step that runs out of time has "late" too."""
        late = {"error": "out of time", "late": True}
        if time.monotonic() >= deadline:
            return late
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._connection, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
            self._process.start()
            theirs.close()
        try:
            self._connection.send((step.module, step.function, step.arguments))
            in_time = self._connection.poll(max(0.0, deadline - time.monotonic()))
            row = self._connection.recv() if in_time else late
        except (EOFError, OSError):
            row = {"error": "the process died"}
        if "error" in row:
            self.close()
        return row

    def close(self) -> None:
        """Ends the process."""
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.join()


class Results:
    """The rows so far, which are always on disk."""

    def __init__(self, file: Path, about: Row) -> None:
        self.rows: list[Row] = []
        self._file, self._about, self._lock = file, about, threading.Lock()

    def add(self, row: Row) -> None:
        """Saves a row, and prints it."""
        from jaxevo.runs import folder

        with self._lock:
            self.rows.append(folder.json_ready(row))
            folder.write_json(self._file, self._about | {"results": self.rows})
            told = (f"{k}={x:.3g}" if isinstance(x, float) else f"{k}={x}" for k, x in row.items())
            print(*(word for word in told if not word.startswith("traceback=")), flush=True)


def _run_part(
    part: str, work: Sequence[Step], workers: Sequence[Worker], deadline: float, results: Results
) -> None:
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def take(step: Step) -> None:
        worker, began = idle.get(), time.monotonic()
        row = worker.take(step, deadline)
        idle.put(worker)
        results.add({"part": part} | step.label | row | {"took_s": time.monotonic() - began})

    threads = ThreadPoolExecutor(len(workers))
    try:
        list(threads.map(take, work))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def measure(options: Options, words: Sequence[str], file: Path) -> list[Row]:
    """Runs the parts in turn. Checks are not timed, so they run side by side."""
    end, workers = time.monotonic() + 60 * options.minutes, [Worker()]
    try:
        describe = Step({}, "machine", module="benchmarks.common")
        machine = workers[0].take(describe, time.monotonic() + _STARTING_S)
        if "error" in machine:
            raise SimulatorError(f"JAX did not start: {machine['error']}")
        has_gpu = machine["devices"][0] != "cpu"
        small = not has_gpu if options.small is None else options.small
        print(f"The {'small' if small else 'full'} version, on {', '.join(machine['devices'])}")
        results = Results(file, {"words": list(words), "small": small, "machine": machine})
        waiting = [part for part in SHARES if part in options.parts]
        while waiting:
            share = SHARES[waiting[0]] / sum(SHARES[part] for part in waiting)
            part, now = waiting.pop(0), time.monotonic()
            work = steps(part, small, has_gpu)
            if part == "check":  # compilations are not timed either
                work += compilations(waiting, small)
            if part in ("check", "registers"):
                count = min(len(work), machine["cores"] // _CORES_PER_CHECK)
                workers += [Worker() for _ in range(count - 1)]
            # The small version's parts are short, so none has to leave time for the next.
            _run_part(part, work, workers, end if small else now + share * (end - now), results)
            while len(workers) > 1:
                workers.pop().close()
        return results.rows
    finally:
        for worker in workers:
            worker.close()


@cli.command()
def main(words: Sequence[str]) -> None:
    """Measures, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.gpu [key=value ...]")
    for part in options.parts:
        require_among("part", part, tuple(SHARES))
    common.check_out(options.out)
    file = Path(options.out).expanduser() / "gpu.json"
    rows = measure(options, words, file)
    for part in dict.fromkeys(row["part"] for row in rows):
        print()
        common.show([row for row in rows if row["part"] == part])
    late = sum("late" in row for row in rows)
    failed = sum("error" in row or row.get("passed") is False for row in rows) - late
    print(f"Wrote {file}. Of {len(rows)} steps, {failed} failed and {late} ran out of time.")
    if failed:
        raise SystemExit(1)


if __name__ == "__main__":
    main(sys.argv[1:])
