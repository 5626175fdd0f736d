"""Small copies of runs: the same format, without the learner's state."""

import dataclasses
import re
import shutil
import tempfile
from pathlib import Path

from jaxevo.errors import require
from jaxevo.runs import checkpoint, folder, results
from jaxevo.runs.run import Run


def publish(run: Run, out: Path) -> None:
    """Copies what `load`, `evaluate`, `report` and `start_from` need into a vacant folder."""
    folder.require_vacant(out)
    saved = run.checkpoint
    slim = dataclasses.replace(saved, learner={})
    if results.front(saved) is None:  # no genome is worth keeping but the champions'
        slim.population = saved.population[:, :0]
        slim.population_fitness = saved.population_fitness[:, :0]
    out.mkdir(parents=True, exist_ok=True)
    checkpoint.save(out, slim)
    folder.write_json(out / "summary.json", results.summary(slim))
    shutil.copyfile(run.folder / "config.yaml", out / "config.yaml")


def ship(run: Run, name: str) -> None:
    """Publishes a run inside the package, as `pretrained:NAME`."""
    require(re.fullmatch(r"\w+", name), "name must be letters, digits and underscores.")
    folder.PRETRAINED.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.PRETRAINED) as scratch:
        new, target = Path(scratch, "new"), folder.PRETRAINED / name
        publish(run, new)
        if target.exists():
            target.rename(Path(scratch, "old"))
        new.rename(target)
