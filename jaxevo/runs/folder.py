"""The files of a run folder, but for its checkpoints."""

import contextlib
import csv
import dataclasses
import fcntl
import importlib.metadata
import io
import json
import math
import os
import platform
import secrets
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxevo.config import Config
from jaxevo.errors import InputError, require, unknown
from jaxevo.keys import Keys, read_yaml, to_yaml
from jaxevo.runs.checkpoint import FORMAT, require_known_format

PRETRAINED = Path(__file__).parent.parent / "pretrained"
_PACKAGES = ("jaxevo", "jax", "llvmlite", "orbax-checkpoint", "gymnasium", "evosax")


def pretrained() -> list[str]:
    """The names that `pretrained:NAME` takes."""
    return sorted(config.parent.name for config in PRETRAINED.glob("*/config.yaml"))


def locate(run: str | os.PathLike[str]) -> Path:
    """The folder of a run, given as a path or as `pretrained:NAME`."""
    if isinstance(run, str) and run.startswith("pretrained:"):
        name = run.removeprefix("pretrained:")
        if name not in pretrained():
            raise unknown("pretrained model", name, pretrained())
        return PRETRAINED / name
    folder = Path(run).expanduser()
    require((folder / "config.yaml").is_file(), f"There is no run at {folder}: no config.yaml.")
    return folder


def require_vacant(folder: Path) -> None:
    """Refuses a path that holds anything."""
    vacant = not any(folder.iterdir()) if folder.is_dir() else not os.path.lexists(folder)
    require(vacant, f"out={folder} is not empty. Name a new folder, or continue with resume=.")


def create(folder: Path, config: Config) -> None:
    """Makes a run folder that holds its config from the first moment, and so can be resumed."""
    require_vacant(folder)
    try:
        if folder.is_dir():
            with (folder / "config.yaml").open("x", encoding="utf-8") as file:
                file.write(_config_text(config))
        else:
            draft = folder.with_name(f".{secrets.token_hex(8)}")
            draft.mkdir(parents=True)
            write_config(draft, config)
            draft.rename(folder)
    except OSError as error:
        raise InputError(f"Cannot make out={folder}: {error.strerror}.") from None


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other trainings out of the folder. The lock ends with the process."""
    with (folder / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another process is training in {folder}.") from None
        yield


def write_whole(path: Path, text: str) -> None:
    """Replaces a file in one step, so that a crash leaves the old text or the new."""
    draft = path.with_name(f".{path.name}.partial")
    with draft.open("w", encoding="utf-8", newline="") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _config_text(config: Config) -> str:
    versions = {"format": FORMAT, "python": platform.python_version()}
    versions |= {package: importlib.metadata.version(package) for package in _PACKAGES}
    return to_yaml(dataclasses.asdict(config) | {"versions": versions})


def write_config(folder: Path, config: Config) -> None:
    """Saves the resolved config, with the versions that ran it."""
    write_whole(folder / "config.yaml", _config_text(config))


def read_config(folder: Path) -> Keys:
    """The keys of a run's config."""
    keys = read_yaml(folder / "config.yaml")
    versions = keys.pop("versions", None)
    require(isinstance(versions, dict), f"There is no run at {folder}: its config has no versions.")
    require_known_format(versions.get("format"), folder)
    return keys


def json_ready(value: Any) -> Any:
    """The value in Python's own types, with None for the NaN and infinities that JSON lacks."""
    if isinstance(value, Mapping):
        return {key: json_ready(item) for key, item in value.items()}
    if isinstance(value, list | np.ndarray):
        return [json_ready(item) for item in value]
    if isinstance(value, float | np.floating):
        return float(str(value)) if math.isfinite(value) else None  # float32's shortest digits
    return value.item() if isinstance(value, np.generic) else value


def write_json(path: Path, value: Any) -> None:
    """Saves strict JSON."""
    write_whole(path, json.dumps(json_ready(value), indent=2) + "\n")


def csv_text(columns: Mapping[str, Sequence | np.ndarray], header: bool = True) -> str:
    """Columns as CSV, with an empty cell for NaN."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if header:
        writer.writerow(columns)
    cells = (np.asarray(column).astype(str) for column in columns.values())
    writer.writerows(zip(*(np.where(c == "nan", "", c).tolist() for c in cells), strict=True))
    return text.getvalue()


def metric_columns(metrics: Mapping[str, np.ndarray], start: int = 0) -> dict[str, np.ndarray]:
    """One row for each generation and run, from arrays [generations, runs]."""
    generation, run = np.indices(metrics["best"].shape)
    columns: dict[str, ArrayLike] = {"run": run, "generation": start + generation, **metrics}
    return {name: np.ravel(values) for name, values in columns.items()}
