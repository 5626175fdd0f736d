"""Ticks a second of both engines, on the same work in one run."""

import dataclasses
import json
import math
import os
import sys
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal import devices
from jaxevo._internal.errors import require
from jaxevo._internal.ranges import require_among, require_within
from jaxevo.config.experiments import read_experiment
from jaxevo.config.parsing import Keys

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure

    from jaxevo.evaluation.evaluator import Evaluator
    from jaxevo.evaluation.task import Task

AXES = ("batch", "hidden", "devices")
_SEEDS = 16  # that the individuals of a batch share
_WIDEST = 256  # lanes of xla on a core, beyond which it gets slower
_JITTER = 0.003  # so that no two cars take the same line


@dataclasses.dataclass
class Options:
    """Times both engines on the same individuals, and counts only the ticks of live ones.

    The individuals are the shipped champions of the experiment, jittered, or random ones where
    those do not fit. A time is the best of several calls, with packing but without compilation.

    Attributes:
        experiment: Whose environment and controller to time (snn_track3).
        against: What varies: batch, hidden (neurons) or devices.
        values: Its values, as in [100,4096]. The defaults suit the device.
        batch: Individuals in a call, unless they vary; by default enough to fill the devices.
        env.*, controller.*: Keys to change.
        seconds: How long to repeat each measurement (2).
        out: The folder for the JSON and the plot (results).
    """

    experiment: str = "snn_track3"
    against: str = "batch"
    values: tuple[int, ...] = ()
    batch: int | None = None
    env: Keys = dataclasses.field(default_factory=dict)
    controller: Keys = dataclasses.field(default_factory=dict)
    seconds: float = 2.0
    out: str | None = common.OUT


def task_of(experiment: str, **changes: Keys | str) -> "Task":
    """The first stage of an experiment, with one episode an individual."""
    from jaxevo.evaluation.task import Task
    from jaxevo.training.launch import resolve

    config, parts = resolve(read_experiment(experiment), changes, trust=True)
    return dataclasses.replace(Task.at(0, config, parts["env"], parts["controller"]), episodes=1)


def individuals(experiment: str, task: "Task", count: int) -> "np.ndarray":
    """Genomes that drive whole races if the experiment has champions for this controller."""
    import jax
    import numpy as np

    from jaxevo.runs import folder
    from jaxevo.runs.run import load

    shape = (count, task.policy.genes)
    if experiment in folder.pretrained():
        run = load(f"pretrained:{experiment}")
        if run.task.policy == task.policy:
            jitter = _JITTER * np.random.default_rng(0).standard_normal(shape, np.float32)
            return np.resize(run.checkpoint.champions.genome, shape) + jitter
    return np.asarray(jax.vmap(task.policy.init)(jax.random.split(jax.random.key(0), count)))


def compiled(task: "Task", batch: int) -> tuple["Evaluator", float]:
    """What `time_engine` plays a batch with, and the seconds that it took to compile."""
    from jaxevo.evaluation.evaluator import Evaluator

    began = time.perf_counter()
    return Evaluator(task, batch, min(batch, _SEEDS)), time.perf_counter() - began


def time_engine(task: "Task", genomes: "np.ndarray", seconds: float) -> Row:
    """The ticks a second, and what the first compilation in this process cost."""
    import numpy as np

    evaluate, compile_s = compiled(task, len(genomes))
    seeds, slots = np.arange(min(len(genomes), _SEEDS)), np.arange(len(genomes)) % _SEEDS
    rate = common.best_rate(lambda: evaluate(genomes, seeds, slots).ticks.sum(), seconds)
    evaluate.close()
    return {"engine": evaluate.engine, "ticks_per_s": rate, "compile_s": compile_s}


def _both_engines(options: Options, batch: int, controller: Keys) -> Row:
    from jaxevo.engines import xla as reference
    from jaxevo.engines.placement import Placement

    # The engine keeps one width so that its rounding never changes. Here it gets its best.
    reference.CPU_LANES = min(_WIDEST, 16 * math.ceil(batch / devices.cores() / 16))
    task = task_of(options.experiment, env=options.env, controller=controller)
    task = dataclasses.replace(task, placement=Placement(batch, devices.on_cpu()))  # one chip
    genomes = individuals(options.experiment, task, batch)
    fused, xla = (
        time_engine(dataclasses.replace(task, engine=engine), genomes, options.seconds)
        for engine in ("auto", "xla")
    )
    return {
        "auto_takes": fused["engine"],
        "fused_ticks_per_s": fused["ticks_per_s"] if fused["engine"] == "fused" else None,
        "xla_ticks_per_s": xla["ticks_per_s"],
        "ratio": fused["ticks_per_s"] / xla["ticks_per_s"],
        "auto_compile_s": fused["compile_s"],
        "xla_compile_s": xla["compile_s"],
    }


def visible_devices(count: int) -> dict[str, str]:
    """The variables that give a child process so many devices, out of those that this one has."""
    ours = os.environ.get("CUDA_VISIBLE_DEVICES")  # as under Slurm
    gpus = ours.split(",")[:count] if ours else map(str, range(count))
    return {"JAX_NUM_CPU_DEVICES": str(count), "CUDA_VISIBLE_DEVICES": ",".join(gpus)}


def _rows(options: Options, words: Sequence[str]) -> Iterator[Row]:
    import jax

    on_cpu = devices.on_cpu()
    batch = options.batch or (_WIDEST * devices.cores() if on_cpu else 2**18 * jax.device_count())
    if options.against == "batch":
        sizes = (100, 512, 1024) if on_cpu else (100, 4096, 2**16, 2**18, 2**20)
        for size in options.values or ((options.batch,) if options.batch else sizes):
            yield {"batch": size} | _both_engines(options, size, options.controller)
    elif options.against == "hidden":
        for size in options.values or (8, 16, 32, 64, 128):
            controller = options.controller | {"hidden": [size]}
            yield {"hidden": size} | _both_engines(options, batch, controller)
    else:
        most = devices.cores() if on_cpu else jax.device_count()
        for count in options.values or range(1, most + 1):
            require(on_cpu or count <= most, f"There are only {most} devices, not {count}.")
            child = common.run_python(
                *("-m", "benchmarks.throughput", *words),
                *("against=batch", f"values=[{batch}]", "out=null"),
                **visible_devices(count),
            )
            yield {"devices": count} | child.reply()[0]


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax, x = figure.add_subplot(), table.columns[0]
    for engine in ("fused", "xla"):
        ax.plot(table[x], table[f"{engine}_ticks_per_s"], "o-", label=engine)
    ax.set(xscale="log", yscale="log", xlabel=x, ylabel="ticks a second")
    ax.set_xticks(table[x], map(str, table[x]))
    ax.tick_params(axis="x", which="minor", labelbottom=False)
    ax.legend()


@cli.command()
def main(words: Sequence[str]) -> None:
    """Measures, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.throughput [key=value ...]")
    require_among("against", options.against, AXES)
    for value in (*options.values, options.batch or 1):
        require_within(options.against, value, 1, 2**22)
    if options.out is None:
        print(json.dumps(list(_rows(options, words))))
        return
    common.check_out(options.out)
    common.finish(options.out, f"throughput_{options.against}", list(_rows(options, words)), _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
