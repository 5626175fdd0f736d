"""Small copies of runs: the same format, without the learner's state."""

import dataclasses
import os
import re
from pathlib import Path

from jaxevo._internal.errors import require
from jaxevo._internal.files import atomic, local_path
from jaxevo.runs import checkpoint, folder, results
from jaxevo.runs.run import Run


def publish(run: Run, out: str | os.PathLike[str]) -> None:
    """Copies what `load`, `evaluate`, `report` and `start_from` need into a vacant folder."""
    out = local_path("out", out)
    folder.require_vacant(out)
    if out.is_dir():  # it may be a mount point or the working folder, so it has to stay
        _write(run, out)
    else:
        with atomic(out) as draft:
            _write(run, draft)


def ship(run: Run, name: str) -> None:
    """Publishes a run inside the package, as `pretrained:NAME`."""
    require(re.fullmatch(r"\w+", name), "name must be letters, digits and underscores.")
    with atomic(folder.PRETRAINED / name) as draft:
        _write(run, draft)


def _write(run: Run, out: Path) -> None:
    saved = run.checkpoint
    slim = dataclasses.replace(saved, learner={}, scheduled_champions=None)
    if not (results.front(saved) or results.archive(saved)):  # only the champions are worth keeping
        slim.population_measures = {}
        slim.population = saved.population[:, :0]
        slim.population_fitness = saved.population_fitness[:, :0]
    checkpoint.save(out, slim)
    folder.write_json(out / "summary.json", results.summary(slim))
    folder.copy_config(run.folder, out)
