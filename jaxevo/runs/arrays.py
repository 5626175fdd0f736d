"""Groups of NumPy arrays in an orbax checkpoint, at any path."""

import contextlib
import functools
import logging
import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxevo._internal.deferred import import_deferring

type Groups = dict[str, dict[str, np.ndarray]]

_ORBAX = threading.Lock()  # it numbers its operations for the whole process


@functools.cache
def orbax() -> Any:
    """The package `orbax.checkpoint`. Its interface `v1`, which we do not use, loads on demand."""
    return import_deferring("orbax.checkpoint", "orbax.checkpoint.experimental.v1")


def write(path: Path, groups: Groups, metadata: Mapping[str, Any]) -> None:
    """Makes the folder `path`. If the disk is full, raises one `OSError` and prints nothing."""
    # Orbax keeps neither empty arrays nor the order of names, so an index describes each array.
    index = {
        group: [[name, x.shape, str(x.dtype)] for name, x in arrays.items()]
        for group, arrays in groups.items()
    }
    tree = {
        group: {n: x.view(_stored(x.dtype)) for n, x in arrays.items() if x.size}
        for group, arrays in groups.items()
    }
    with _ORBAX, plain_path(path.parent) as parent, _failing_quietly():
        _checkpointer().save(
            parent / path.name,
            orbax().args.PyTreeSave(tree),
            custom_metadata={**metadata, "index": index},
        )
    (path / "commit_success.txt").write_text("")  # orbax puts the user's path in it


def read(path: Path) -> tuple[Groups, dict[str, Any]]:
    """The groups and the metadata that `write` was given."""
    with _ORBAX, plain_path(path) as plain:
        metadata = orbax().metadata.get_step_metadata(plain).custom_metadata
        tree = _checkpointer().restore(plain)
    groups: Groups = {}
    for group, entries in metadata.pop("index").items():
        groups[group] = {}
        for name, shape, dtype in entries:
            values = np.asarray(tree[group][name] if all(shape) else np.zeros(0, dtype))
            is_bits = _stored(np.dtype(dtype)) != dtype
            values = values.view(dtype) if is_bits else values.astype(dtype, copy=False)
            groups[group][name] = values.reshape(shape)
    return groups, metadata


def _stored(dtype: np.dtype) -> np.dtype:
    """Types that NumPy lacks, such as bfloat16, are stored as their bits."""
    return dtype if dtype.type.__module__ == "numpy" else np.dtype(f"u{dtype.itemsize}")


def _checkpointer() -> Any:
    ocp = orbax()
    me = jax.process_index()  # every process holds all state, so none waits for another
    alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


@contextlib.contextmanager
def plain_path(folder: Path) -> Iterator[Path]:
    """The folder, or a link to it if orbax would take its path for a pattern or a URL."""
    folder = folder.resolve()
    if _is_plain(str(folder)) or os.name == "nt":  # where links are a privilege
        yield folder
        return
    home = None if _is_plain(tempfile.gettempdir()) else "/tmp"
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        (link := Path(scratch, "link")).symlink_to(folder)
        yield link


def _is_plain(path: str) -> bool:
    return bool(re.fullmatch(r"[\w./ -]+", path)) and ".__lock" not in path


@contextlib.contextmanager
def _failing_quietly() -> Iterator[None]:
    """Orbax logs a failure with its traceback from each of its threads, and then raises it."""

    def keep(record: logging.LogRecord) -> bool:
        return record.levelno < logging.ERROR

    def hook(unraisable: Any) -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            report(unraisable)

    # After one write has failed, the others report to an event loop that has ended. They do so
    # both before and after the failure is raised, so only a success takes the hook away.
    report, sys.unraisablehook = sys.unraisablehook, hook
    logging.getLogger("absl").addFilter(keep)
    try:
        yield
        sys.unraisablehook = report
    except (OSError, ValueError) as error:  # tensorstore reports a full disk as a ValueError
        raise OSError(str(error).partition(" [")[0]) from error
    finally:
        logging.getLogger("absl").removeFilter(keep)
