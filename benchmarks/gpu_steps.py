"""The measurements of `benchmarks.gpu`. Each gives one row, and runs in a worker process."""

import dataclasses
import re
import subprocess
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

from benchmarks import paper
from benchmarks.common import Row
from benchmarks.throughput import compiled, individuals, task_of, time_engine
from jaxevo._internal import devices
from jaxevo._internal.errors import require
from jaxevo._internal.trees import PyTree
from jaxevo.config.parsing import Keys
from jaxevo.engines import first_use
from jaxevo.engines.fused import FusedEngine
from jaxevo.engines.placement import Placement
from jaxevo.engines.select import compile_engine
from jaxevo.evaluation.task import Task
from jaxevo.fused import cuda, llvm
from jaxevo.fused.kernel import Program
from jaxevo.fused.loop import Loop
from jaxevo.rollout import Outcome, Trial, rollout
from jaxevo.training.launch import evolve

_EPISODES, _SEEDS = 256, 4
_FIRST_TICKS = 4
_TOLERANCE, _LEAST_AGREEING = 1e-2, 0.9  # XLA rounds otherwise, and a last bit can tip a spike


def _episodes(experiment: str, keys: Keys) -> tuple[Task, Loop, PyTree, Trial]:
    task = task_of(experiment, **keys)
    slots = np.arange(_EPISODES, dtype=np.int32) % _SEEDS
    trials = Trial.of(individuals(experiment, task, _EPISODES), slots, slots)
    return task, rollout(task.env, task.policy), task.env.world(slots[:_SEEDS]), trials


def _share_alike(one: PyTree, other: PyTree, tolerance: float) -> float:
    return 1 - float(first_use.differing(one, other, tolerance).mean())


def _unlike(one: PyTree, other: PyTree) -> str | None:
    """The names of the results in which too few episodes agree."""
    pairs = zip(jax.tree.leaves_with_path(one), jax.tree.leaves(other), strict=True)
    paths = (path for (path, x), y in pairs if _share_alike(x, y, _TOLERANCE) < _LEAST_AGREEING)
    return " ".join(map(jax.tree_util.keystr, paths)) or None


def check(experiment: str, keys: Keys) -> Row:
    """The fused engine against `xla` on the device, against itself, and against the CPU's kernel.

    Last bits grow over a race, so `xla` must agree only on the first ticks.
    """
    task, loop, world, trials = _episodes(experiment, keys)
    if not devices.on_cpu():  # raises if the check at first use fails
        compile_engine("fused", loop, world, trials)(world, trials)
    loop = first_use.stoppable(loop, Program(loop, world, trials).live)
    whole = trials, np.zeros(_EPISODES, np.int32)
    short = trials, first_use.countdown(1 + np.arange(_EPISODES) // _SEEDS % _FIRST_TICKS)
    fused, xla = FusedEngine(loop, world, whole), compile_engine("xla", loop, world, whole)
    ours, theirs = fused(world, whole), xla(world, whole)

    def fitness(outcome: Outcome) -> float:
        return float(np.median(task.score(jax.tree.map(lambda x: x[:, None], outcome)).fitness))

    firsts = fused(world, short), xla(world, short)
    row: Row = {
        "first_ticks_as_xla": _share_alike(*firsts, _TOLERANCE),
        "unlike_xla": _unlike(*firsts),
        "median_fitness": fitness(ours[0]),
        "xla_median_fitness": fitness(theirs[0]),
        "repeats": _share_alike(fused(world, whole), ours, 0) == 1,
        "xla_repeats": _share_alike(xla(world, whole), theirs, 0) == 1,
    }
    if not devices.on_cpu():
        on_cpu = FusedEngine(loop, world, whole, on_cpu=True)(world, whole)
        row["episodes_as_on_cpu"] = _share_alike(ours, on_cpu, 0)
    agrees = row["first_ticks_as_xla"] >= _LEAST_AGREEING
    return row | {"passed": agrees and row["repeats"] and row["xla_repeats"]}


def registers(experiment: str, keys: Keys, capability: int) -> Row:
    """What NVIDIA's assembler makes of the kernel that trains on a GPU. It needs no GPU."""
    from cuda.pathfinder import find_nvidia_binary_utility

    ptxas = find_nvidia_binary_utility("ptxas")
    require(ptxas, "ptxas is not installed. NVIDIA's package nvidia-cuda-nvcc has it.")
    _, loop, world, trials = _episodes(experiment, keys)
    loop = first_use.stoppable(loop, Program(loop, world, trials).live)
    text = cuda.module_text(Program(loop, world, (trials, trials.episode.slot)))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_bytes(llvm.build(text, cuda.chip(capability / 10)))
        command = [ptxas, "-v", f"-arch=sm_{capability}", "kernel.ptx"]
        told = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    names = {"registers": "registers", "spilled_bytes": "bytes spill stores"}
    names |= {"stack_bytes": "bytes stack frame"}
    return {name: int(re.findall(rf"(\d+) {x}", told.stderr)[0]) for name, x in names.items()}


def compile_(experiment: str, keys: Keys, engine: str, batch: int, _seconds: float) -> Row:
    """The time to compile what `throughput` plays, which then finds it in the cache."""
    evaluate, compile_s = compiled(task_of(experiment, engine=engine, **keys), batch)
    evaluate.close()
    return {"compile_s": compile_s}


def throughput(experiment: str, keys: Keys, engine: str, batch: int, seconds: float) -> Row:
    """The live ticks a second. The engine "fused on the CPU" leaves a GPU idle."""
    task = task_of(experiment, **keys)
    if engine == "fused on the CPU":
        task = dataclasses.replace(task, engine="auto", placement=Placement(batch, on_cpu=True))
    else:
        task = dataclasses.replace(task, engine=engine)
    row = time_engine(task, individuals(experiment, task, batch), seconds)
    require(engine.startswith(row.pop("engine")), "The fused engine refused the rollout.")
    if engine == "xla":  # it may have come from the cache, and `compile_` tells the real time
        del row["compile_s"]
    return row


def papers_runs(engine: str, keys: Keys, experiments: int) -> Row:
    """The time of Yee and Teo's experiments, with compilation and saving."""
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as out:
        runs = paper.train(paper.Options(out=out), experiments, engine=engine, **keys).values()
        return {
            "runs": sum(run.config.runs for run in runs),
            "device": "/".join(sorted({run.summary["device"] for run in runs})),
            "seconds": time.perf_counter() - began,
            "ticks": sum(run.summary["ticks"] for run in runs),
            "mean_fitness": float(np.mean([run.checkpoint.champions.fitness for run in runs])),
        }


def dqn(keys: Keys) -> Row:
    """The steps a second of Double DQN from pixels, with its learning."""
    with tempfile.TemporaryDirectory() as out:
        summary = evolve("carracing_ddqn", out=out, quiet=True, **keys).summary
    rate = summary["ticks"] / summary["train_s"]
    return {"steps_per_s": rate, "steps": summary["ticks"], "compile_s": summary["compile_s"]}
