"""What the benchmarks share: the machine's description, timing, and the files that they write."""

import importlib.metadata
import json
import os
import platform
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jaxevo import cli
from jaxevo._internal.errors import SimulatorError
from jaxevo.config.experiments import read_experiment

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from jaxevo.runs.run import Run

ROOT = Path(__file__).resolve().parent.parent
OUT = "results"

Row = dict[str, Any]

_PACKAGES = ("jax", "llvmlite", "evosax", "gymnasium", "numpy")


def machine() -> Row:
    """The hardware and the versions."""
    import jax

    import jaxevo
    from jaxevo._internal.devices import cores

    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    return {
        "cpu": model[1] if model else platform.processor(),
        "cores": cores(),
        "devices": [device.device_kind for device in jax.devices()],
        "python": platform.python_version(),
        "jaxevo": jaxevo.__version__,
    } | {package: importlib.metadata.version(package) for package in _PACKAGES}


def best_rate(work: Callable[[], int], seconds: float) -> float:
    """The most units a second of some calls, after one that warms up. `work` counts its units."""
    work()
    rates: list[float] = []
    deadline = time.perf_counter() + seconds
    while not rates or time.perf_counter() < deadline:
        began = time.perf_counter()
        rates.append(work() / (time.perf_counter() - began))
    return max(rates)


def trained(
    experiment: str, folder: Path, callbacks: Sequence[Callable] = (), **keys: Any
) -> "Run":
    """Trains into the folder, or finishes the same training there."""
    from jaxevo.runs.run import load
    from jaxevo.training import launch
    from jaxevo.training.plan import Plan

    plan = Plan(folder.expanduser(), *launch.resolve(read_experiment(experiment), keys, trust=True))
    plan.check()
    if plan.is_finished():
        return load(plan.out)
    quiet = threading.current_thread() is not threading.main_thread()  # bars would collide
    return plan.train(callbacks=callbacks, quiet=quiet)


def median_ratio(theirs_s: Sequence[float], ours_s: Sequence[float]) -> float:
    """Turn by turn: two median times may come from moments when the machine's pace differed."""
    return statistics.median(x / y for x, y in zip(theirs_s, ours_s, strict=True))


def read_summary(run: Path) -> Row:
    """A run's summary.json."""
    return json.loads((run / "summary.json").read_text(encoding="utf-8"))


def unseen_roads(seen: Collection[str]) -> list[str]:
    """TORCS's installed road tracks, but for some."""
    from jaxevo.envs.circuit.formats.install import installed_tracks

    tracks = installed_tracks()
    return [name for name in tracks if tracks[name].category == "road" and name not in seen]


def median_gap_percent(twin: Sequence[Row], real: Sequence[Row]) -> float | None:
    """How far the best laps of the twin are from the real ones. A lap in one alone is 100%."""
    pairs = [
        (one["best_lap_s"], other["best_lap_s"]) for one, other in zip(twin, real, strict=True)
    ]
    gaps = [100 * abs(x / y - 1) if x and y else 100.0 for x, y in pairs if x or y]
    return statistics.median(gaps) if gaps else None


class Finished(NamedTuple):
    """A process that has ended well."""

    seconds: float
    cpu_s: float  # on all cores together
    peak_mb: float
    lines: list[tuple[float, str]]  # what it printed, and how many seconds after its start

    def reply(self) -> Any:
        """The JSON on its last line."""
        return json.loads(self.lines[-1][1])


def run_python(*words: str, **environment: str) -> Finished:
    """Runs `python WORDS` in the repository."""
    return run_python_in(ROOT, *words, **environment)


def run_python_in(folder: Path, *words: str, **environment: str) -> Finished:
    """Runs `python WORDS` in a folder."""
    command, began = [sys.executable, *words], time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process,
    ):
        assert process.stdout
        lines = [(time.perf_counter() - began, line) for line in process.stdout]
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            raise SimulatorError(f"{shlex.join(command)} failed:\n{errors.read()}")
    cpu_s = usage.ru_utime + usage.ru_stime
    return Finished(time.perf_counter() - began, cpu_s, usage.ru_maxrss / 1024, lines)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        size = abs(value)
        return f"{value:.3g}" if size >= 1e6 or size < 1 else f"{value:,.{2 * (size < 1e3)}f}"
    return "-" if value is None else str(value)


def show(rows: Sequence[Mapping[str, Any]]) -> None:
    """Prints rows as a table, without the columns that hold lists."""
    names = list({n: None for row in rows for n, x in row.items() if not isinstance(x, list)})
    print(cli.columns([names, *([_cell(row.get(name)) for name in names] for row in rows)]))


def finish(
    out: str, name: str, rows: list[Row], draw: Callable[["Figure", "pd.DataFrame"], None]
) -> None:
    """Prints the rows, and writes them to NAME.json with a plot in NAME.png."""
    import pandas as pd
    from matplotlib.figure import Figure

    from jaxevo.reporting.figures import styled
    from jaxevo.runs import folder

    rows, about = folder.json_ready(rows), machine()
    show(rows)
    file = Path(out).expanduser() / f"{name}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    folder.write_json(file, {"words": sys.argv[1:], "machine": about, "results": rows})
    with styled():
        figure = Figure((9, 4.5))
        draw(figure, pd.DataFrame(rows))
        where = f"{about['cpu']}, {about['cores']} cores, {about['devices'][0]}, jax {about['jax']}"
        figure.supxlabel(where, size=8, x=0.99, ha="right")
        figure.savefig(file.with_suffix(".png"), dpi=120)
    print(f"Wrote {file} and {file.with_suffix('.png')}")


def check_out(out: str) -> None:
    """Refuses a folder that cannot be written, before the work."""
    cli.output_file("out", f"{out}/results.json")
