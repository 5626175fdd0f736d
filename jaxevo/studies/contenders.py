"""What a comparison sets side by side: runs and sweeps by name, and their champions' scores."""

import logging
import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxevo._internal.errors import InputError, require, unknown
from jaxevo._internal.files import local_path
from jaxevo._internal.ranges import require_within
from jaxevo.config import components
from jaxevo.config.schema import MAX_EPISODES
from jaxevo.evaluation.task import FIRST_TRAINING_SEED, Task
from jaxevo.runs import checkpoint, folder
from jaxevo.runs.run import Run, load
from jaxevo.studies import manifest
from jaxevo.studies.sweeps import Sweep

EPISODES = 30

Source = str | os.PathLike | Run | Sweep
"""A run, a sweep, the folder of either, or `pretrained:NAME`."""

log = logging.getLogger("jaxevo")


def open_runs(sources: Iterable[Source], trust: bool) -> tuple[dict[str, Run], list[str]]:
    """The runs and the sweeps' settings under short names that differ, and notes on any missing."""
    found: list[tuple[str, Run]] = []
    missing: list[str] = []
    for source in sources:
        require(isinstance(source, Source), f"Expected a run or its folder, not {source!r}.")
        if isinstance(source, Sweep):
            found += source.runs.items()
            missing += source.failed
        elif not isinstance(source, Run) and manifest.is_sweep(path := local_path("run", source)):
            for label, where in manifest.read(path).items():
                if checkpoint.generations(where):
                    found.append((label, load(where, trust=trust)))
                else:
                    missing.append(label)
        else:
            run = source if isinstance(source, Run) else load(source, trust=trust)
            found.append((run.folder.resolve().name, run))
    for twice in _repeated(run.folder.resolve() for _, run in found):
        raise InputError(f"{twice} is named twice.")
    shared = _repeated(name for name, _ in found)
    runs = {str(run.folder) if name in shared else name: run for name, run in found}
    notes = [f"{label} has not trained, and is left out." for label in missing]
    require(runs, " ".join(["There is nothing to compare.", *notes[:1]]))
    return runs, notes


def _repeated[Item](items: Iterable[Item]) -> list[Item]:
    return [item for item, count in Counter(items).items() if count > 1]


def with_baseline(
    given: dict[str, Any], baseline: Source | None, trust: bool
) -> tuple[dict[str, Any], str]:
    """The contenders and the baseline's name. A baseline that is none of them comes first."""
    if baseline is None:
        return given, next(iter(given))
    if isinstance(baseline, str) and baseline in given:
        return given, baseline
    try:
        where = baseline.folder if isinstance(baseline, Run | Sweep) else folder.locate(baseline)
    except InputError:
        raise unknown("baseline", str(baseline), given) from None
    for name, each in given.items():
        if isinstance(each, Run) and each.folder.resolve() == where.resolve():
            return given, name
    require(not isinstance(baseline, Sweep), "The baseline must be one run, not a sweep.")
    ((name, run),) = open_runs([baseline], trust)[0].items()
    name = str(run.folder) if name in given else name
    return {name: run} | given, name


class Scored(NamedTuple):
    """A value for each champion of each run, NaN where it has none, and how they were found."""

    values: dict[str, np.ndarray]
    champions: dict[str, list[dict[str, Any]]]  # the results of `Run.evaluate`
    protocol: dict[str, Any]  # the simulator, the episodes and the first one's seed
    notes: list[str]


def _weights(reference: Run, measure: str) -> Mapping[str, float]:
    return reference.task.weights if measure == "fitness" else {measure: 1.0}


def require_measure(
    runs: Mapping[str, Run], reference: Run, measure: str, env: Mapping[str, Any] | None
) -> None:
    """Refuses a measure, or a term of the reference's fitness, that one of the runs lacks."""
    for name, run in runs.items():
        measures: Mapping[str, Any] = run.checkpoint.champions.measures
        if env and "twin" in run.env.simulators:  # other keys may bring others, as opponents do
            measures = {**measures, **run.task_with("twin", env).trace().measures}
        for absent in _weights(reference, measure).keys() - measures.keys():
            raise InputError(f"For {name}: {unknown('measure', absent, ['fitness', *measures])}")


def score(runs: Mapping[str, Run], reference: Run, measure: str, **protocol: Any) -> Scored:
    """Has all champions play the same episodes, none of which has trained or chosen one.

    Args:
        runs: By name.
        reference: The run whose weights make measures into fitness, for all.
        measure: "fitness", or the name of a measure.
        **protocol: The `simulator`, `episodes`, `seed`, `env` and `engine` of `Run.evaluate`.
    """
    trained_in = {run.task.simulator for run in runs.values()}
    protocol["simulator"] = protocol["simulator"] or min(trained_in)  # "real" if they differ
    tasks = {
        name: run.task_with(protocol["simulator"], protocol["env"]) for name, run in runs.items()
    }
    if protocol["episodes"] is None:
        protocol["episodes"] = max(map(_default_episodes, tasks.values()))
    require_within("episodes", protocol["episodes"], 1, MAX_EPISODES)
    require_within("seed", protocol["seed"], 0, FIRST_TRAINING_SEED - protocol["episodes"])
    weights = _weights(reference, measure)

    values, champions = {}, {}
    for number, (name, run) in enumerate(runs.items(), 1):
        log.info("[%d/%d] Scoring %r", number, len(runs), name)
        is_own = measure == "fitness" and run.task.weights == weights
        results = champions[name] = run.evaluate(**protocol)["results"]
        values[name] = np.array([_value(row, None if is_own else weights) for row in results])
    notes = _notes(runs, tasks, is_fitness=measure == "fitness")
    settled = {key: protocol[key] for key in ("simulator", "episodes", "seed")}
    return Scored(values, champions, settled, notes)


def _default_episodes(task: Task) -> int:
    """Whole rounds of the environment's tracks, or of whatever else it takes in turn."""
    episodes = math.ceil(EPISODES / task.env.episodes) * task.env.episodes
    return min(episodes, task.env.max_real_episodes) if task.simulator == "real" else episodes


def _value(result: Mapping[str, Any], weights: Mapping[str, float] | None) -> float:
    """A champion whose numbers blew up in any episode has no fitness, and fails in all measures."""
    if any(result[name] is None for name in ["fitness", *(weights or ())]):
        return math.nan
    return sum(w * result[name] for name, w in weights.items()) if weights else result["fitness"]


def _notes(runs: Mapping[str, Run], tasks: Mapping[str, Task], is_fitness: bool) -> list[str]:
    notes = [
        f"{name} has done only {run.checkpoint.generation} of {run.config.generations} generations."
        for name, run in runs.items()
        if run.checkpoint.generation < run.config.generations
    ]
    first, *others = tasks.values()
    if is_fitness and any(task.weights != first.weights for task in others):
        notes.append(
            "They trained with different fitness weights. All are scored by the baseline's."
        )
    envs = [components.describe("env", task.env) for task in tasks.values()]
    keys = [f"env.{key}" for key in envs[0] if any(env.get(key) != envs[0][key] for env in envs)]
    if "env.name" in keys:
        notes.append("Their environments differ, and each is scored in its own.")
    elif keys:
        notes.append(
            f"They differ in {', '.join(keys)}, and each is scored with its own. "
            f"To score all alike, give {keys[0]}=."
        )
    return notes
