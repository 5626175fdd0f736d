"""The files for people and scripts that follow from a checkpoint."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxevo._internal.files import write_atomic
from jaxevo.runs import folder
from jaxevo.runs.checkpoint import Checkpoint


def summary(saved: Checkpoint) -> dict[str, Any]:
    """What summary.json holds: the cost of the run, and each champion's fitness and measures."""
    champions = saved.champions
    columns = champions.measures | {"seed": champions.seed}
    runs = [
        {"fitness": fitness} | {name: values[run] for name, values in columns.items()}
        for run, fitness in enumerate(champions.fitness)
    ]
    return folder.json_ready(saved.summary | {"runs": runs})


def timing(saved: Checkpoint) -> dict[str, np.ndarray]:
    """The training time at the end of each generation: apart, since metrics repeat exactly."""
    return {"generation": np.arange(saved.generation), "train_s": saved.elapsed_s}


def _undominated(terms: np.ndarray) -> list[bool]:
    return [
        bool(np.isfinite(one).all()) and not ((terms >= one).all(1) & (terms > one).any(1)).any()
        for one in terms
    ]


def front(saved: Checkpoint) -> dict[str, np.ndarray] | None:
    """The individuals that no other of their run dominates, if the search had several aims."""
    terms = saved.population_fitness
    if terms.ndim < 3:
        return None
    run, individual = np.nonzero(np.array([_undominated(of_run) for of_run in terms]))
    weights = sorted(saved.summary["fitness_weights"].items())
    measures = {
        name: terms[run, individual, i] / weight for i, (name, weight) in enumerate(weights)
    }
    return {"run": run, "individual": individual} | measures


def write_results(out: Path, saved: Checkpoint) -> None:
    """Writes summary.json, timing.csv and, if there is a front, front.csv."""
    write_atomic(out / "timing.csv", folder.csv_text(timing(saved)))
    if columns := front(saved):
        write_atomic(out / "front.csv", folder.csv_text(columns))
    folder.write_json(out / "summary.json", summary(saved))
