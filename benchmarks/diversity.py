"""MAP-Elites against QDax's: the QD score on its arm task, and the time on our circuit."""

import dataclasses
import functools
import importlib.util
import json
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import jax
import numpy as np

import jaxevo
from benchmarks import common, peers, qdax_peer
from benchmarks.algorithms import Bowl, Constant
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.devices import cores
from jaxevo._internal.errors import require
from jaxevo._internal.ranges import require_within
from jaxevo.config.parsing import to_yaml
from jaxevo.evolution.map_elites import MAPElites

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# The example in QDax's README. Fitness is never below -0.5, so every filled cell counts.
_ARM_POPULATION, _ARM_GENERATIONS, _QDAX_LINE_SIGMA = 1024, 50, 0.1
_ARM_SEARCH = MAPElites(("x", "y"), ((0, 1), (0, 1)), (100, 100), sigma=0.05, min_fitness=-0.5)
_CIRCUIT = peers.TASKS["circuit"][0] | {
    "population": 256,
    "fitness": {"mean_speed_kmh": 0, "ticks_on_road": 0, "damage": 0},
    "algorithm": {
        "name": "map_elites",
        "descriptors": ["ticks_near_edge", "ticks_off_road"],
        "bounds": [[0, 2000], [0, 2000]],
        "cells": [32, 32],
        "min_fitness": -100,
    },
}


@dataclasses.dataclass(frozen=True)
class Arm(Bowl):
    """One pose of a planar arm with `actions` joints, scored by QDax's own function."""

    def measures(self, state: tuple) -> dict[str, jax.Array]:
        from qdax.tasks.arm import arm

        score, (x, y) = arm(state[0])
        return {"score": score, "x": x, "y": y}


@dataclasses.dataclass
class Options:
    """Both sides have the same cells, iso-line operator and number of evaluations.

    On the circuit each is a whole command with a warm cache, and QDax has its fastest layout.

    Attributes:
        part: arm or circuit; by default both.
        joints: Of the arm (100).
        runs: The seeds on the arm (10).
        generations: On the circuit, a multiple of 8 (64).
        group: Gives QDax this layout of benchmarks.qdax_peer, and skips the search for one.
        in_series: The other half of that layout (true).
        repeats: The sides take so many turns on the circuit, and their median times count (3).
        out: The folder for the JSON and the plot (results).
    """

    part: Literal["arm", "circuit"] | None = None
    joints: int = 100
    runs: int = 10
    generations: int = 64
    group: int | None = None
    in_series: bool = True
    repeats: int = 3
    out: str = common.OUT


def _qdax_on_the_arm(search: MAPElites, joints: int, seed: jax.Array) -> tuple[jax.Array, ...]:
    from qdax.tasks.arm import arm_scoring_function

    first_key, key = jax.random.split(jax.random.key(seed))
    genomes = jax.random.uniform(first_key, (_ARM_POPULATION, joints))
    empty, generation = qdax_peer.search(search, genomes, limits=(0, 1))
    step = functools.partial(generation, score=functools.partial(arm_scoring_function, key=key))
    _, (metrics, _) = jax.lax.scan(step, empty, jax.random.split(key, _ARM_GENERATIONS))
    return metrics["qd_score"][-1], metrics["coverage"][-1] / 100


def _arm(options: Options, scratch: Path) -> Iterator[Row]:
    for line_sigma in _QDAX_LINE_SIGMA, MAPElites.line_sigma:
        search = dataclasses.replace(_ARM_SEARCH, line_sigma=line_sigma)
        theirs = jax.jit(functools.partial(_qdax_on_the_arm, search, options.joints))
        ours = jaxevo.evolve(
            env=Arm(options.joints),
            controller=Constant(),
            algorithm=search,
            population=_ARM_POPULATION,
            generations=_ARM_GENERATIONS,
            runs=options.runs,
            out=scratch / str(line_sigma),
            quiet=True,
        ).checkpoint.metrics
        sides = {
            "QDax": np.transpose([theirs(seed) for seed in range(options.runs)]),
            "jaxevo": (ours["qd_score"][-1], ours["coverage"][-1]),
        }
        for side, (scores, coverages) in sides.items():
            yield {
                "task": "arm",
                "side": f"{side}, line_sigma={line_sigma}",
                "qd_score": float(scores.mean()),
                "qd_std": float(scores.std(ddof=1)),
                "coverage": float(coverages.mean()),
            }


def _circuit(options: Options, scratch: Path) -> Iterator[Row]:
    file = scratch / "task.yaml"
    file.write_text(to_yaml(_CIRCUIT | {"generations": options.generations}), encoding="utf-8")
    ours = functools.partial(common.run_python, "-m", "jaxevo.train", f"experiment={file}")
    command = "-m", "benchmarks.qdax_peer", f"experiment={file}"
    theirs = functools.partial(common.run_python, *command, JAX_NUM_CPU_DEVICES=str(cores()))
    given = {"group": options.group, "in_series": options.in_series}
    keys = given if options.group else theirs("tune=true").reply()
    layout = [f"{key}={json.dumps(x)}" for key, x in keys.items()]
    ours("generations=1", f"out={scratch / 'first'}")
    theirs(*layout, "compile_only=true")

    turns = [(ours(f"out={scratch / str(i)}"), theirs(*layout)) for i in range(options.repeats)]
    ours_times, their_times = (
        {name: statistics.median(getattr(x, name) for x in side) for name in ("seconds", "cpu_s")}
        for side in zip(*turns, strict=True)
    )
    run = jaxevo.load(scratch / "0")
    found = {name: float(run.metrics[name].iloc[-1]) for name in ("qd_score", "coverage")}
    found |= {"ticks": run.summary["ticks"]}
    reply = turns[0][1].reply() | {"layout": " ".join(layout)}
    yield {"task": "circuit", "side": "QDax"} | reply | their_times
    yield {"task": "circuit", "side": "jaxevo"} | found | ours_times


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    tasks = table.groupby("task")
    for ax, (task, rows) in zip(figure.subplots(len(tasks), squeeze=False), tasks, strict=True):
        column = "qd_score" if task == "arm" else "seconds"
        rows.plot.barh("side", column, ax=ax[0], legend=False, xlabel=f"{task}: {column}")


@cli.command()
def main(words: Sequence[str]) -> None:
    """Measures, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.diversity [key=value ...]")
    require(importlib.util.find_spec("qdax"), "This needs QDax: pip install qdax.")
    require_within("runs", options.runs, 2, 1000)
    require_within("repeats", options.repeats, 1, 100)
    require(options.generations % qdax_peer.BLOCK == 0, "generations must be a multiple of 8.")
    common.check_out(options.out)
    cli.configure_jax()
    rows: list[Row] = []
    for name, part in {"arm": _arm, "circuit": _circuit}.items():
        if options.part in (None, name):
            with tempfile.TemporaryDirectory() as scratch:
                rows += part(options, Path(scratch))
    common.finish(options.out, "diversity", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
