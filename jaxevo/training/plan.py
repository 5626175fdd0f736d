"""A training that is checked long before it runs, and that goes on from wherever it stopped."""

import dataclasses
import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jaxevo._internal.errors import require
from jaxevo._internal.files import DRAFT_PREFIX
from jaxevo.config import components
from jaxevo.config.parsing import typed
from jaxevo.config.schema import Config
from jaxevo.engines import cluster
from jaxevo.runs import checkpoint, folder
from jaxevo.runs.run import Run
from jaxevo.training import launch
from jaxevo.training.trainer import Training


class Plan(NamedTuple):
    """What to train, and where.

    Attributes:
        out: The run's folder.
        config: The experiment, as `launch.resolve` gives it.
        parts: Its environment, controller and algorithm, by kind.
    """

    out: Path
    config: Config
    parts: Mapping[str, Any]

    def check(self) -> None:
        """Refuses bad keys, and a folder that holds anything else. Compiles and writes nothing."""
        Training(self.config, **self.parts).check()
        launch.first_genomes(self.config, self.parts)
        if self._has_begun():
            self._require_same_run()
        elif not self._is_debris():
            require(not self.out.exists(), f"{self.out} is in the way: it is not a run.")

    def is_finished(self) -> bool:
        """Whether the folder has the last generation. Its summary is the last file written."""
        try:
            summary = json.loads((self.out / "summary.json").read_bytes())
        except (OSError, ValueError):
            return False
        return summary["generations"] == self.config.generations

    def train(self, **options: Any) -> Run:
        """Begins the run or resumes it, with the `callbacks` and other options of `evolve`."""
        if cluster.is_leader() and self._is_debris():
            shutil.rmtree(self.out)
        if cluster.exchange(self._has_begun())[0]:
            options["generations"] = self.config.generations
            return launch.resume(self.out, **options, **self.parts)
        return launch.evolve(self.config, out=self.out, **options, **self.parts)

    def _has_begun(self) -> bool:
        file = self.out / "config.yaml"
        return file.is_file() and file.stat().st_size > 0

    def _is_debris(self) -> bool:
        """Whether a process was killed while it made the folder."""
        return (
            self.out.is_dir()
            and not self._has_begun()
            and all(f.name.startswith((DRAFT_PREFIX, "config.yaml")) for f in self.out.iterdir())
        )

    def _require_same_run(self) -> None:
        saved = dataclasses.asdict(typed(Config, folder.read_config(self.out)))
        wanted, differences = dataclasses.asdict(self.config), []
        for kind, part in self.parts.items():
            section, name = saved.pop(kind), wanted.pop(kind)["name"]
            if name == section["name"]:
                differences += components.differences(kind, part, section)
            else:
                differences.append(f"{kind} is {name} and was {section['name']}")
        if max(checkpoint.generations(self.out), default=0) <= self.config.generations:
            del wanted["generations"]
        differences += [
            f"{k} is {v} and was {saved[k]}" for k, v in wanted.items() if v != saved[k]
        ]
        env = components.reread(self.parts["env"])
        if components.content_sha256(env) and (newest := checkpoint.newest(self.out)):
            changed = components.changed_content(env, newest.content_sha256)
            differences += [f"the {name} has changed" for name in changed]
        require(
            not differences,
            f"{self.out} holds another run: {'; '.join(differences)}. Name a new folder with out=.",
        )
