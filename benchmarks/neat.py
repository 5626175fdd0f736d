"""NEAT against neat-python: the time to solve XOR and double pole balancing."""

import dataclasses
import functools
import importlib.util
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from benchmarks import common, neat_peer
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.errors import require
from jaxevo._internal.ranges import require_among, require_within

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

POPULATION = 150


@dataclasses.dataclass
class Options:
    """Times both libraries in one process, in seconds of CPU time.

    Each run ends at its first solution. It needs: pip install neat-python.

    Attributes:
        tasks: Of xor and double_pole (both).
        runs: Of each library on each task (10).
        generations: After so many, a run has failed (300).
        seed: Of the first run (0).
        peer: Whether neat-python takes part (true).
        peer_s: It is stopped after so long on a task; the ratios are then lower bounds (600).
        out: The folder for the JSON and the plot (results).
    """

    tasks: tuple[str, ...] = tuple(neat_peer.TASKS)
    runs: int = 10
    generations: int = 300
    seed: int = 0
    peer: bool = True
    peer_s: float = 600.0
    out: str = common.OUT


def _solver(task_name: str, generations: int) -> Callable[[int], int | None]:
    """Compiles the experiment, and returns what `neat_peer.solve` is for neat-python."""
    import jax
    import numpy as np

    from jaxevo._internal.devices import compile_for_one_core
    from jaxevo.config.experiments import read_experiment
    from jaxevo.evaluation.evaluator import Evaluator
    from jaxevo.evaluation.task import Task
    from jaxevo.evolution.base import Population
    from jaxevo.training.launch import resolve

    config, parts = resolve(read_experiment(f"neat_{task_name}"), {}, trust=False)
    task = Task.at(config.generations, config, parts["env"], parts["controller"])
    algorithm = parts["algorithm"].wired(task.policy.wiring())
    evaluate, zeros = Evaluator(task, POPULATION, 1), np.zeros(POPULATION, np.int32)

    def begin(seed: jax.Array) -> tuple[Any, jax.Array]:
        key = jax.random.key(seed)
        state = algorithm.init(key, jax.vmap(task.policy.init)(jax.random.split(key, POPULATION)))
        return state, algorithm.ask(state, key)

    def breed(state: Any, evaluated: Population, seed: Any, number: Any) -> tuple[Any, jax.Array]:
        key = jax.random.fold_in(jax.random.key(seed), POPULATION + number)
        state = algorithm.tell(state, key, evaluated)
        return state, algorithm.ask(state, key)

    first = compile_for_one_core(jax.jit(begin).lower(0))
    state, genomes = first(0)
    unrated = Population(genomes, np.float32(zeros))
    later = compile_for_one_core(jax.jit(breed).lower(state, unrated, 0, 0))

    def solve(seed: int) -> int | None:
        state, genomes = first(seed)
        for generation in range(generations):
            scores = evaluate(np.asarray(genomes), zeros[:1], zeros)
            if (scores.measures["solved"] == 1).any():
                return generation + 1
            state, genomes = later(state, Population(genomes, scores.fitness), seed, generation)
        return None

    return solve


def _timed(solve: Callable[[int], int | None], options: Options) -> Row:
    began = time.process_time()
    needed = [solve(options.seed + run) for run in range(options.runs)]
    search_s = time.process_time() - began
    solved = [generations for generations in needed if generations]
    return {
        "solved": f"{len(solved)}/{len(needed)}",
        "mean_generations": statistics.fmean(solved) if solved else None,
        "search_s": search_s,
    }


def _compare(task: str, options: Options) -> list[Row]:
    began = time.process_time()
    solve = _solver(task, options.generations)
    compile_s = time.process_time() - began
    ours = {"task": task, "library": "jaxevo", **_timed(solve, options), "compile_s": compile_s}
    if not options.peer:
        return [ours]
    limits = options.generations, time.process_time() + options.peer_s
    theirs = _timed(functools.partial(neat_peer.solve, task, POPULATION, *limits), options)
    ours["speed_up"] = theirs["search_s"] / ours["search_s"]
    ours["with_compiling"] = theirs["search_s"] / (ours["search_s"] + compile_s)
    return [ours, {"task": task, "library": "neat-python", **theirs}]


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax = figure.add_subplot(xlabel="CPU seconds for all runs", xscale="log")
    ax.barh(table.task + ", " + table.library, table.search_s)
    ax.invert_yaxis()


@cli.command()
def main(words: Sequence[str]) -> None:
    """Solves, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.neat [key=value ...]")
    for task in options.tasks:
        require_among("task", task, neat_peer.TASKS)
    require_within("runs", options.runs, 1, 1000)
    require(
        not options.peer or importlib.util.find_spec("neat"),
        "This needs neat-python: pip install neat-python, or say peer=false.",
    )
    common.check_out(options.out)
    cli.configure_jax()
    rows = [row for task in options.tasks for row in _compare(task, options)]
    common.finish(options.out, "neat", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
