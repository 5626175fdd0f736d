"""The files of a run folder, but for its checkpoints."""

__lazy_modules__ = ["filelock"]

import contextlib
import csv
import dataclasses
import errno
import importlib.metadata
import io
import json
import math
import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from numpy.typing import ArrayLike

from jaxevo._internal.errors import InputError, require, unknown
from jaxevo._internal.files import local_path, write_atomic
from jaxevo._internal.version import __version__
from jaxevo.config.parsing import Keys, read_yaml, to_yaml
from jaxevo.config.schema import Config
from jaxevo.runs.checkpoint import FORMAT, generations, require_known_format

PRETRAINED = Path(__file__).parent.parent / "pretrained"
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)
_PACKAGES = ("jax", "llvmlite", "orbax-checkpoint", "gymnasium", "evosax")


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
    folder = local_path("run", run)
    require((folder / "config.yaml").is_file(), f"There is no run at {folder}: no config.yaml.")
    return folder


def require_vacant(folder: Path) -> None:
    """Refuses a path that holds anything."""
    vacant = not any(folder.iterdir()) if folder.is_dir() else not os.path.lexists(folder)
    require(vacant, f"out={folder} is not empty. Name a new folder, or continue with resume=.")


def create(folder: Path, config: Config) -> None:
    """Makes a run folder that holds its config from the first moment, and so can be resumed."""
    require_vacant(folder)
    text, file = _config_text(config), folder / "config.yaml"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        file.touch(exist_ok=False)  # of two trainings that want the folder, one gets it
    except OSError as error:
        raise InputError(f"Cannot make out={folder}: {error.strerror}.") from None
    try:
        write_atomic(file, text)
    except OSError:
        file.unlink()
        raise


def has_history(folder: Path) -> bool:
    """Whether a run has results that training it again from the start would overwrite.

    Format 1 wrote metrics before its first checkpoint. Those few rows come out the same again.
    """
    has_metrics = (folder / "metrics.csv").exists() and saved_format(folder) > 1
    return has_metrics or (folder / "summary.json").exists() or bool(generations(folder))


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other trainings out of the folder. The lock ends with the process."""
    # The fallback gets a file of its own: it would take the one that flock leaves for a lock.
    native = filelock.FileLock(folder / ".lock", blocking=False, fallback_to_soft=False)
    with contextlib.ExitStack() as stack:
        try:
            try:
                stack.enter_context(native)
            except OSError as error:
                if error.errno not in _NO_FLOCK:
                    raise
                stack.enter_context(filelock.SoftFileLock(folder / ".lock.pid", blocking=False))
        except filelock.Timeout as error:
            raise InputError(
                f"Another process is training in {folder}. "
                f"If it ran on another host and has ended, delete {error.lock_file}."
            ) from None
        yield


def _config_text(config: Config) -> str:
    versions = {"format": FORMAT, "python": platform.python_version(), "jaxevo": __version__}
    versions |= {package: importlib.metadata.version(package) for package in _PACKAGES}
    return to_yaml(dataclasses.asdict(config) | {"versions": versions})


def write_config(folder: Path, config: Config) -> None:
    """Saves the resolved config, with the versions that ran it."""
    write_atomic(folder / "config.yaml", _config_text(config))


def copy_config(source: Path, folder: Path) -> None:
    """Copies a run's config for a folder of today's format, with the versions that ran it."""
    keys = read_yaml(source / "config.yaml")
    keys["versions"]["format"] = FORMAT
    write_atomic(folder / "config.yaml", to_yaml(keys))


def saved_format(folder: Path) -> int:
    """The format that a run's config states."""
    return read_yaml(folder / "config.yaml")["versions"]["format"]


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
    write_atomic(path, json.dumps(json_ready(value), indent=2) + "\n")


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
