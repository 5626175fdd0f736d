"""The file that makes a folder a sweep, and lists its settings in order."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path

from jaxevo._internal.errors import InputError, require
from jaxevo._internal.files import DRAFT_PREFIX, write_atomic
from jaxevo.config.parsing import typed

_FILE = "sweep.json"


@dataclasses.dataclass
class _Manifest:
    settings: dict[str, str]  # the name of each label's folder


def is_sweep(folder: Path) -> bool:
    """Whether a sweep has begun in the folder."""
    return (folder / _FILE).is_file()


def read(folder: Path) -> dict[str, Path]:
    """The run folder of each setting, by its label. One that has not begun does not exist."""
    try:
        names = typed(_Manifest, json.loads((folder / _FILE).read_bytes())).settings
    except ValueError as error:
        raise InputError(f"{folder / _FILE} is damaged: {error}") from None
    return {label: folder / name for label, name in names.items()}


def write(folder: Path, runs: Mapping[str, Path]) -> None:
    """Saves what `read` gives."""
    names = {label: run.name for label, run in runs.items()}
    write_atomic(folder / _FILE, json.dumps({"settings": names}, indent=2) + "\n")


def require_usable(folder: Path, runs: Mapping[str, Path]) -> None:
    """Refuses a folder that is neither empty nor a sweep of some of these runs."""
    if is_sweep(folder):
        wanted = set(runs.values())
        for label, run in read(folder).items():
            require(
                run in wanted or not run.exists(),
                f"out={folder} holds a sweep with {label}, which this grid lacks. "
                "Keep that setting in the grid, or name a new folder.",
            )
    elif folder.exists() or folder.is_symlink():
        ours = (".lock", DRAFT_PREFIX)  # of a sweep that was killed as it began
        require(
            folder.is_dir() and all(file.name.startswith(ours) for file in folder.iterdir()),
            f"out={folder} is not empty, and is not a sweep. Name a new folder.",
        )
