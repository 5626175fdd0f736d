"""Whole trainings, start-up included: jaxevo against evosax with `vmap` and `scan`."""

import dataclasses
import functools
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.ranges import require_among, require_within
from jaxevo.config.parsing import Keys, to_yaml
from jaxevo.config.schema import MAX_POPULATION

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_SMALL_POPULATION = 256
_MLP = {"name": "sigmoid", "hidden": [8], "activation": "tanh", "output": "linear", "centred": True}
TASKS: dict[str, tuple[Keys, int]] = {  # with how many episodes a training has
    "circuit": (
        {"env": {"name": "circuit", "track": "g-track-1", "ticks": 2000, "stall_ticks": 250}},
        2**14,
    ),
    "carracing": ({"env": {"name": "carracing"}, "controller": _MLP}, 2**16),
    "cartpole": ({"env": {"name": "gymnax", "id": "CartPole-v1"}, "controller": _MLP}, 2**20),
    "pendulum": ({"env": {"name": "gymnax", "id": "Pendulum-v1"}, "controller": _MLP}, 2**20),
}


@dataclasses.dataclass
class Options:
    """Trains the same network on the same task with OpenES, in a new process for each side.

    The peer is benchmarks/peer.py, in whichever of its layouts a short trial finds fastest. Times
    are those of a repeated command: both sides keep compiled code. Ours also saves its run.

    Attributes:
        task: circuit, carracing, cartpole or pendulum; by default all.
        populations: As in [64,4096].
        scale: A factor on the length of the trainings (1).
        repeats: The sides take so many turns, and the median of the turns' ratios counts (3).
        out: The folder for the JSON and the plot (results).
    """

    task: str | None = None
    populations: tuple[int, ...] = (64, 4096)
    scale: float = 1.0
    repeats: int = 3
    out: str = common.OUT


def _tuned_peer(experiment: Path, cpu_devices: int) -> tuple[str, Callable[[], common.Finished]]:
    """The peer's fastest keys on so many devices, and what trains with them."""
    command = "-m", "benchmarks.peer", f"experiment={experiment}"
    run = functools.partial(common.run_python, *command, JAX_NUM_CPU_DEVICES=str(cpu_devices))
    words = [f"{key}={json.dumps(value)}" for key, value in run("tune=true").reply().items()]
    return " ".join([f"devices={cpu_devices}", *words]), functools.partial(run, *words)


def _row(task: str, population: int, options: Options, scratch: Path) -> Row:
    from jaxevo._internal.devices import cores, on_cpu

    keys, episodes = TASKS[task]
    generations = max(round(options.scale * episodes / population), 8)
    keys = keys | {"algorithm": "open_es", "population": population, "generations": generations}
    (file := scratch / "task.yaml").write_text(to_yaml(keys), encoding="utf-8")

    train = "-m", "jaxevo.train", f"experiment={file}"
    common.run_python(*train, "generations=1", f"out={scratch / 'first'}")
    # Handing a small population from core to core may cost more than it gains.
    counts = {1, cores()} if on_cpu() and population <= _SMALL_POPULATION else {cores()}
    peers = dict(_tuned_peer(file, count) for count in counts)

    ours_turns_s, turns = [], {layout: [] for layout in peers}
    for turn in range(options.repeats):
        ours_turns_s.append(common.run_python(*train, f"out={scratch / str(turn)}").seconds)
        for layout, peer in peers.items():
            turns[layout].append(peer())
    medians_s = {x: statistics.median(done.seconds for done in turns[x]) for x in peers}
    layout = min(peers, key=medians_s.__getitem__)
    ours_s, theirs_s, theirs = statistics.median(ours_turns_s), medians_s[layout], turns[layout][0]
    theirs_turns_s = [done.seconds for done in turns[layout]]
    summary = common.read_summary(scratch / "0")
    return {
        "task": task,
        "population": population,
        "generations": generations,
        "jaxevo_s": ours_s,
        "evosax_s": theirs_s,
        "ratio": common.median_ratio(theirs_turns_s, ours_turns_s),
        "ticks_ratio": summary["ticks"] / theirs.reply()["ticks"],
        "jaxevo_best": summary["runs"][0]["fitness"],
        "evosax_best": theirs.reply()["best"],
        "layout": layout,
        "jaxevo_turns_s": ours_turns_s,
        "evosax_turns_s": theirs_turns_s,
    }


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax = figure.add_subplot(xlabel="times as fast as evosax with vmap and scan, end to end")
    ax.bar_label(ax.barh(table.task + ", " + table.population.astype(str), table.ratio), fmt="%.1f")
    ax.invert_yaxis()


@cli.command()
def main(words: Sequence[str]) -> None:
    """Measures, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.peers [key=value ...]")
    require_among("task", options.task, tuple(TASKS))
    for population in options.populations:
        require_within("populations", population, 4, MAX_POPULATION)
    require_within("repeats", options.repeats, 1, 100)
    common.check_out(options.out)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # both sides keep Python's compiled code too
    rows = []
    for task in [options.task] if options.task else TASKS:
        for population in options.populations:
            with tempfile.TemporaryDirectory() as scratch:
                rows.append(_row(task, population, options, Path(scratch)))
    common.finish(options.out, "peers", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
