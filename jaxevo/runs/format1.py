"""Reads checkpoints of format 1 as those of format 2. Its stored names never change."""

import datetime
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from jaxevo.runs import arrays

CHECKSUMS = "seal.json"


def read(path: Path) -> tuple[arrays.Groups, dict[str, Any]]:
    """The groups and metadata that format 2 would have for the same run."""
    is_merged = (path / "manifest.ocdbt").exists()
    groups, metadata = arrays.read(path) if is_merged else _read_unmerged(path)
    learner = groups["learner"]
    for group, prefix in (
        ("scheduled_measures", "reigning.measures."),
        ("scheduled_champions", "reigning."),
    ):
        names = [name for name in learner if name.startswith(prefix)]
        groups[group] = {name.removeprefix(prefix): learner.pop(name) for name in names}
    groups["learner"] = {str(i): array for i, array in enumerate(learner.values())}
    return groups, metadata | {"learner_paths": list(learner), "content_sha256": {}}


def _read_unmerged(path: Path) -> tuple[arrays.Groups, dict[str, Any]]:
    """Reads a checkpoint whose arrays orbax wrote, but then could not find.

    Under a path with brackets they are in a subfolder. With a backslash they are where a slash
    in its place leads, in a database that later saves wrote to as well.
    """
    import tensorstore

    def database(folder: Path, **options: str) -> Any:
        base = {"driver": "file", "path": f"{folder}/"}
        return tensorstore.KvStore.open({"driver": "ocdbt", "base": base, **options}).result()

    source, options = path / "ocdbt.process_0", {}
    if not source.exists():
        astray = Path(str(path.parent).replace("\\", "/"))
        source = astray / "partial/new.orbax-checkpoint-tmp" / source.name
        record = json.loads((path / "_CHECKPOINT_METADATA").read_bytes())
        saved_s = record["commit_timestamp_nsecs"] / 1e9
        saved_at = datetime.datetime.fromtimestamp(saved_s, datetime.UTC)
        options["version"] = f"{saved_at:%Y-%m-%dT%H:%M:%S.%f}Z"
    with (
        tempfile.TemporaryDirectory() as scratch,
        arrays.plain_path(Path(scratch)) as copy,
        arrays.plain_path(source) as source,
    ):
        for name in ("_METADATA", "_CHECKPOINT_METADATA", "commit_success.txt"):
            shutil.copyfile(path / name, copy / name)
        old, new = database(source, **options), database(copy)
        for key in old.list().result():
            new[key] = old[key]
        return arrays.read(copy)
