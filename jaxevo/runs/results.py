"""The files for people and scripts that follow from a checkpoint."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from jaxevo._internal.files import write_atomic
from jaxevo.evolution.archive import CENTRE_SUFFIX
from jaxevo.runs import folder
from jaxevo.runs.checkpoint import Candidates, Checkpoint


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
        bool(np.isfinite(one).any()) and not ((terms >= one).all(1) & (terms > one).any(1)).any()
        for one in terms
    ]


def front(saved: Checkpoint) -> dict[str, np.ndarray] | None:
    """The individuals that no other of their run dominates, if the search had several aims."""
    terms = saved.population_fitness
    if terms.ndim < 3:
        return None
    run, individual = np.nonzero(np.array([_undominated(of_run) for of_run in terms]))
    weights = sorted(saved.summary["fitness_weights"].items())
    known = np.where(np.isfinite(terms), terms, np.nan)[run, individual]  # as without a lap
    measures = {name: known[:, i] / weight for i, (name, weight) in enumerate(weights)}
    return {"run": run, "individual": individual} | measures


def archive(saved: Checkpoint) -> dict[str, np.ndarray] | None:
    """The elite of each filled cell, if the search keeps an archive."""
    measures = dict(saved.population_measures)
    evaluations = measures.pop("evaluations", None)
    if evaluations is None or not any(name.endswith(CENTRE_SUFFIX) for name in measures):
        return None
    run, individual = filled = np.nonzero(saved.population_fitness > -np.inf)
    columns = {"run": run, "individual": individual, "fitness": saved.population_fitness[filled]}
    for name in sorted(measures, key=lambda x: x.endswith(CENTRE_SUFFIX)):
        columns[name] = measures[name][filled]
    return columns | {"evaluations": evaluations[filled].astype(int)}


def with_champion(saved: Checkpoint, run: int, individual: int) -> Checkpoint:
    """One run of a checkpoint, with a member of its population in the champion's place."""
    one = slice(run, run + 1)
    genomes, fitness = saved.population[one], saved.population_fitness[one]
    measures = {name: x[one] for name, x in saved.population_measures.items()}
    champion = Candidates(
        genome=genomes[:, individual],
        fitness=fitness[:, individual].reshape(1, -1).sum(axis=1),
        seed=np.zeros(1, np.int32),  # a population does not remember its episodes
        measures={name: x[:, individual] for name, x in measures.items()},
    )
    return dataclasses.replace(
        saved,
        champions=champion,
        metrics={name: x[:, one] for name, x in saved.metrics.items()},
        population=genomes,
        population_fitness=fitness,
        population_measures=measures,
        learner={},
        hall_of_fame={},
        scheduled_champions=None,
    )


def write_results(out: Path, saved: Checkpoint) -> None:
    """Writes summary.json, timing.csv, and front.csv or archive.csv if the search has either."""
    for name, table in {"timing": timing, "front": front, "archive": archive}.items():
        if columns := table(saved):
            write_atomic(out / f"{name}.csv", folder.csv_text(columns))
    folder.write_json(out / "summary.json", summary(saved))
