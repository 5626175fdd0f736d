"""Checkpoints: all of a run's state as plain arrays, which open anywhere without a template.

Every name that is stored is spelt out here as text, so the code's own names can change freely.
"""

import json
import logging
import shutil
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxevo._internal.errors import InputError, require
from jaxevo._internal.files import DRAFT_PREFIX, atomic
from jaxevo.runs import arrays, format1

FORMAT = 2
KEEP = 3
_CHECKSUMS = "checksums.json"

log = logging.getLogger("jaxevo")


class Candidates(NamedTuple):
    """Genomes with what they scored, and the seed that gives that score again."""

    genome: np.ndarray  # [..., genes]
    fitness: np.ndarray
    seed: np.ndarray
    measures: dict[str, np.ndarray]


@dataclass
class Checkpoint:
    """A run after some generations. All arrays have an axis of runs."""

    generation: int  # how many are done
    champions: Candidates
    metrics: dict[str, np.ndarray]  # [generations, runs]
    elapsed_s: np.ndarray  # [generations] of training, at the end of each
    population: np.ndarray  # [runs, size, genes]
    population_fitness: np.ndarray
    learner: dict[str, np.ndarray]  # its state's leaves in order, by path; empty if published
    summary: dict[str, Any]
    # A run that ends between validations gets an extra one, which a longer run would not have
    # had. A resume goes on from these champions, which the scheduled validations chose.
    scheduled_champions: Candidates | None = None
    content_sha256: dict[str, str] = field(default_factory=dict)  # of `external_content`
    population_measures: dict[str, np.ndarray] = field(default_factory=dict)  # [runs, size]
    hall_of_fame: dict[str, np.ndarray] = field(default_factory=dict)  # if it coevolves


def require_known_format(found: Any, source: Path) -> None:
    """Refuses what a later release wrote."""
    require(
        isinstance(found, int) and found <= FORMAT,
        f"{source} has run format {found}, and this jaxevo reads up to {FORMAT}. Upgrade jaxevo.",
    )


def generations(folder: Path) -> list[int]:
    """The generations that a run folder has checkpoints of, newest first."""
    names = (path.name for path in folder.glob("checkpoints/*"))
    return sorted((int(name) for name in names if name.isdecimal()), reverse=True)


def save(folder: Path, checkpoint: Checkpoint) -> None:
    """Writes a checkpoint whole or not at all, and only then drops the oldest."""
    target = folder / "checkpoints" / str(checkpoint.generation)
    for unfinished in (*target.parent.glob(f"{DRAFT_PREFIX}*"), target.parent / "partial"):
        shutil.rmtree(unfinished, ignore_errors=True)  # what a killed process left
    try:
        with atomic(target) as draft:
            arrays.write(draft, *_pack(checkpoint))
            _write_checksums(draft)
    except OSError as error:
        raise OSError(f"Cannot write {target}; earlier checkpoints are intact. {error}") from error
    for old in [g for g in generations(folder) if g <= checkpoint.generation][KEEP:]:
        remove(folder, old)


def remove(folder: Path, generation: int) -> None:
    """Deletes one checkpoint."""
    shutil.rmtree(folder / "checkpoints" / str(generation), ignore_errors=True)


def newest(folder: Path) -> Checkpoint | None:
    """The newest checkpoint that is whole, if any is: it passes its checksums and can be read."""
    for generation in generations(folder):
        path = folder.absolute() / "checkpoints" / str(generation)
        try:
            read = format1.read if _verified_format(path) == 1 else arrays.read
            return _unpack(*read(path))
        except (InputError, MemoryError, ImportError):
            raise
        except Exception as error:  # orbax has no error of its own
            cause = str(error).partition("\n")[0][:300]
            log.warning("Passing over the damaged checkpoint %s: %s", path, cause)
    return None


def _pack(saved: Checkpoint) -> tuple[arrays.Groups, dict[str, Any]]:
    groups = {
        **_pack_champions(saved.champions, ""),
        **_pack_champions(saved.scheduled_champions, "scheduled_"),
        "metrics": saved.metrics,
        "population_measures": saved.population_measures,
        "hall_of_fame": saved.hall_of_fame,
        "learner": {str(i): array for i, array in enumerate(saved.learner.values())},
        "run": {
            "elapsed_s": saved.elapsed_s,
            "population": saved.population,
            "population_fitness": saved.population_fitness,
        },
    }
    return groups, {
        "summary": saved.summary,
        "learner_paths": list(saved.learner),
        "content_sha256": saved.content_sha256,
    }


def _unpack(groups: arrays.Groups, metadata: dict[str, Any]) -> Checkpoint:
    run, is_extra = groups["run"], bool(groups.get("scheduled_champions"))
    return Checkpoint(
        generation=len(run["elapsed_s"]),
        champions=_unpack_champions(groups, ""),
        metrics=groups["metrics"],
        elapsed_s=run["elapsed_s"],
        population=run["population"],
        population_fitness=run["population_fitness"],
        population_measures=groups.get("population_measures", {}),
        hall_of_fame=groups.get("hall_of_fame", {}),
        learner=dict(zip(metadata["learner_paths"], groups["learner"].values(), strict=True)),
        summary=metadata["summary"],
        scheduled_champions=_unpack_champions(groups, "scheduled_") if is_extra else None,
        content_sha256=metadata["content_sha256"],
    )


def _pack_champions(champions: Candidates | None, prefix: str) -> arrays.Groups:
    if champions is None:
        return {}
    scores = {"genome": champions.genome, "fitness": champions.fitness, "seed": champions.seed}
    return {f"{prefix}champions": scores, f"{prefix}measures": champions.measures}


def _unpack_champions(groups: arrays.Groups, prefix: str) -> Candidates:
    scores, measures = groups[f"{prefix}champions"], groups[f"{prefix}measures"]
    return Candidates(scores["genome"], scores["fitness"], scores["seed"], measures)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**24):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _write_checksums(path: Path) -> None:
    """Records each file's checksum: orbax itself would read some damage as numbers."""
    files = sorted(file for file in path.rglob("*") if file.is_file())
    checksums = {file.relative_to(path).as_posix(): _checksum(file) for file in files}
    (path / _CHECKSUMS).write_text(json.dumps({"format": FORMAT, "crc32": checksums}))


def _verified_format(path: Path) -> int:
    """The format of a checkpoint, once all its files have passed their checksums."""
    name = format1.CHECKSUMS if (path / format1.CHECKSUMS).exists() else _CHECKSUMS
    record = json.loads((path / name).read_bytes())
    require_known_format(record["format"], path)
    for name, checksum in record["crc32"].items():
        if _checksum(path / name) != checksum:
            raise ValueError(f"{name} fails its checksum")
    return record["format"]
