"""Checkpoints: all of a run's state as plain arrays, which open anywhere without a template."""

import json
import logging
import shutil
import threading
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxevo.engines.base import PyTree
from jaxevo.errors import InputError, require
from jaxevo.runs.learner import Candidates

FORMAT = 1
KEEP = 3
_SEAL = "seal.json"
_ORBAX = threading.Lock()  # it numbers its operations for the whole process

log = logging.getLogger("jaxevo")


@dataclass
class Checkpoint:
    """A run after some generations. All arrays have an axis of runs."""

    generation: int  # how many are done
    champions: Candidates
    metrics: dict[str, np.ndarray]  # [generations, runs]
    elapsed_s: np.ndarray  # [generations] of training, at the end of each
    population: np.ndarray  # [runs, size, genes]
    population_fitness: np.ndarray
    learner: dict[str, np.ndarray]  # its state's leaves by path; empty in a published run
    summary: dict[str, Any]


def named_leaves(state: PyTree) -> dict[str, np.ndarray]:
    """A learner's state as a checkpoint holds it."""
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(p, simple=True, separator="."): np.asarray(x) for p, x in leaves}


def with_leaves(state: PyTree, leaves: dict[str, np.ndarray]) -> PyTree:
    """A state like this one, from the leaves of a checkpoint."""
    expected = named_leaves(state)
    require(
        {name: x.shape for name, x in expected.items()} == {n: x.shape for n, x in leaves.items()},
        "The checkpoint does not fit this algorithm and population. Was config.yaml edited?",
    )
    return jax.tree.unflatten(jax.tree.structure(state), [leaves[name] for name in expected])


def require_known_format(found: Any, source: Path) -> None:
    """Refuses what a later release wrote."""
    require(
        isinstance(found, int) and found <= FORMAT,
        f"{source} has run format {found}, and this jaxevo reads up to {FORMAT}. Upgrade jaxevo.",
    )


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp

    me = jax.process_index()  # every process holds all state, so none waits for another
    alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**24):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _seal(path: Path) -> None:
    """Records each file's checksum: orbax itself would read some damage as numbers."""
    files = sorted(file for file in path.rglob("*") if file.is_file())
    checksums = {file.relative_to(path).as_posix(): _checksum(file) for file in files}
    (path / _SEAL).write_text(json.dumps({"format": FORMAT, "crc32": checksums}))


def _check_seal(path: Path) -> None:
    seal = json.loads((path / _SEAL).read_bytes())
    require_known_format(seal["format"], path)
    for name, checksum in seal["crc32"].items():
        if _checksum(path / name) != checksum:
            raise ValueError(f"{name} fails its checksum")


def generations(folder: Path) -> list[int]:
    """The generations that a run folder has checkpoints of, newest first."""
    names = (path.name for path in folder.glob("checkpoints/*"))
    return sorted((int(name) for name in names if name.isdecimal()), reverse=True)


def save(folder: Path, checkpoint: Checkpoint) -> None:
    """Writes a checkpoint whole or not at all, and only then drops the oldest."""
    import orbax.checkpoint as ocp

    champions = checkpoint.champions._asdict()
    groups = {
        "measures": champions.pop("measures"),
        "champions": champions,
        "metrics": checkpoint.metrics,
        "learner": checkpoint.learner,
        "run": {
            "elapsed_s": checkpoint.elapsed_s,
            "population": checkpoint.population,
            "population_fitness": checkpoint.population_fitness,
        },
    }
    # Orbax keeps neither empty arrays nor the order of names, so an index describes each array.
    index = {
        group: [[name, x.shape, str(x.dtype)] for name, x in arrays.items()]
        for group, arrays in groups.items()
    }
    tree = {group: {n: x for n, x in arrays.items() if x.size} for group, arrays in groups.items()}
    metadata = {"summary": checkpoint.summary, "index": index}

    checkpoints = folder.absolute() / "checkpoints"
    partial, target = checkpoints / "partial", checkpoints / str(checkpoint.generation)
    shutil.rmtree(partial, ignore_errors=True)
    try:
        partial.mkdir(parents=True)
        with _ORBAX:
            arguments = ocp.args.PyTreeSave(tree)
            _checkpointer().save(partial / "new", arguments, custom_metadata=metadata)
        (partial / "new" / "commit_success.txt").write_text("")  # orbax puts the user's path in it
        _seal(partial / "new")
        if target.exists():  # a damaged one, which the run has now caught up with
            target.rename(partial / "old")
        (partial / "new").rename(target)
    except (OSError, ValueError) as error:  # tensorstore reports a full disk as a ValueError
        cause = str(error).partition(" [")[0]
        raise OSError(f"Cannot write {target}; earlier checkpoints are intact. {cause}") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    for old in [g for g in generations(folder) if g <= checkpoint.generation][KEEP:]:
        shutil.rmtree(checkpoints / str(old))


def _read(path: Path) -> Checkpoint:
    with _ORBAX:
        checkpointer = _checkpointer()
        metadata = checkpointer.metadata(path).custom_metadata
        tree = checkpointer.restore(path)
    groups: dict[str, dict[str, Any]] = {group: {} for group in metadata["index"]}
    for group, entries in metadata["index"].items():
        for name, shape, dtype in entries:
            values = tree[group][name] if all(shape) else []
            groups[group][name] = np.asarray(values, dtype).reshape(shape)
    return Checkpoint(
        generation=len(groups["run"]["elapsed_s"]),
        champions=Candidates(**groups["champions"], measures=groups["measures"]),
        metrics=groups["metrics"],
        learner=groups["learner"],
        summary=metadata["summary"],
        **groups["run"],
    )


def newest(folder: Path) -> Checkpoint | None:
    """The newest checkpoint that is whole, if any is."""
    for generation in generations(folder):
        path = folder.absolute() / "checkpoints" / str(generation)
        try:
            _check_seal(path)
        except InputError:
            raise
        except (OSError, ValueError, KeyError) as error:
            log.warning("Passing over the damaged checkpoint %s: %s", path, error)
        else:
            return _read(path)
    return None
