"""The spiking laboratory's parts side by side: how well they drive, how fast they run and adapt."""

import contextlib
import dataclasses
import statistics
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import jaxevo
from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.ranges import require_among, require_within
from jaxevo.config.parsing import Keys

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from jaxevo.runs.run import Run

STUDIES: dict[str, tuple[str, dict[str, Keys]]] = {
    "parts": (
        "snn_track2",
        {
            "RS": {},
            **{x: {"controller": {"neuron": x}} for x in ("lif", "alif", "cuba_lif", "adex")},
            **{x: {"controller": {"plasticity": x}} for x in ("hebbian", "stdp")},
            "neat": {"algorithm": "neat", "population": 50},
        },
    ),
    "codings": (
        "snn_track2",
        {
            "current": {},
            **{x: {"controller": {"coding": x}} for x in ("population", "latency")},
            "leaky": {"controller": {"hidden": [6], "readout": "leaky"}},
        },
    ),
    "faults": (
        "snn_faults",
        {
            "fixed": {"controller": {"plasticity": None, "modulated": False}},
            "recurrent": {
                "controller": {"plasticity": None, "modulated": False, "recurrent": True}
            },
            "hebbian": {},
            "stdp": {"controller": {"plasticity": "stdp"}},
        },
    ),
}
_TIMED_RACES, _TIMED_TICKS = 512, 300


@dataclasses.dataclass
class Options:
    """Trains each setting with the same number of evaluations, and compares its champions.

    The statistics are those of jaxevo.compare. Speeds are ticks for each second of CPU time.

    Attributes:
        study: parts (neurons, rules and NEAT), codings, or faults, where the twin's car changes in
            mid-race.
        simulator: Where all champions are scored: twin (the default) or real.
        real_ticks: Each setting's best champion also races so long in real TORCS, unless this is
            0 or the study is faults (3500).
        runs: Of each setting (10).
        evaluations: In each run, without retests; by default the experiment's own.
        engines: Also times the champions on the fused and xla engines (false).
        only: The settings to take; by default all.
        seed: Of the trainings (0).
        out: The folder for the runs, the JSON and the plot (results). Runs in it are continued.
    """

    study: str = "parts"
    simulator: str = "twin"
    real_ticks: int = 3500
    runs: int = 10
    evaluations: int | None = None
    engines: bool = False
    only: tuple[str, ...] = ()
    seed: int = 0
    out: str = common.OUT


def _train(options: Options) -> dict[str, "Run"]:
    from jaxevo.config.experiments import read_experiment

    experiment, settings = STUDIES[options.study]
    base, runs = read_experiment(experiment), {}
    evaluations = options.evaluations or base["generations"] * base["population"]
    for name in options.only or settings:
        require_among("setting", name, settings)
        generations = evaluations // (base | settings[name])["population"]
        budget = {"runs": options.runs, "seed": options.seed, "generations": generations}
        folder = Path(options.out, f"spiking_{options.study}_seed{options.seed}", name)
        runs[name] = common.trained(experiment, folder, **settings[name], **budget)
    return runs


def _ticks_per_cpu_s(run: "Run", engine: str) -> float:
    import numpy as np

    from jaxevo.evaluation.evaluator import Evaluator

    task = dataclasses.replace(run.task_with(None, {"ticks": _TIMED_TICKS}), engine=engine)
    genomes = np.resize(run.checkpoint.champions.genome, (_TIMED_RACES, task.policy.genes))
    slots, rates = np.zeros(_TIMED_RACES, int), []
    with contextlib.closing(Evaluator(task, _TIMED_RACES, 1)) as evaluate:
        for _ in range(2):
            began = time.process_time()
            ticks = evaluate(genomes, slots[:1], slots).ticks.sum()
            rates.append(float(ticks / (time.process_time() - began)))
    return max(rates)


def _driving(champions: Sequence[Mapping[str, float]]) -> Row:
    laps_s = [each["best_lap_s"] for each in champions if each.get("best_lap_s")]
    return {
        "with_a_lap": f"{len(laps_s)}/{len(champions)}",
        "mean_lap_s": statistics.fmean(laps_s) if laps_s else None,
        **{x: statistics.fmean(each[x] for each in champions) for x in ("finished", "synops")},
    }


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax = figure.add_subplot(xlabel="interquartile mean of the fitness, with its 95% interval")
    ax.hlines(table.name, table.iqm_low.astype(float), table.iqm_high.astype(float))
    ax.plot(table.iqm, table.name, "o")
    ax.invert_yaxis()


@cli.command()
def main(words: Sequence[str]) -> None:
    """Trains, scores, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.spiking [key=value ...]")
    require_among("study", options.study, STUDIES)
    require_among("simulator", options.simulator, ("twin", "real"))
    require_within("runs", options.runs, 2, 1000)
    common.check_out(options.out)
    cli.configure_jax()
    runs = _train(options)
    found = jaxevo.compare(runs, simulator=options.simulator)
    rows = found.table[["name", "iqm", "iqm_low", "iqm_high", "verdict"]].to_dict("records")
    for row, run in zip(rows, runs.values(), strict=True):
        row |= _driving(found.champions[row["name"]]) | {"engine": run.summary["engine"]}
        if options.real_ticks and options.study != "faults":
            drive = jaxevo.plots.record_drive(run, "real", env={"ticks": options.real_ticks})
            row["real_lap_s"] = drive.measures["best_lap_s"]
        if options.engines:
            row |= {f"{x}_ticks_s": _ticks_per_cpu_s(run, x) for x in ("fused", "xla")}
            row["ratio"] = row["fused_ticks_s"] / row["xla_ticks_s"]
        row["scores"] = list(found.scores[row["name"]])
    common.finish(options.out, f"spiking_{options.study}", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
