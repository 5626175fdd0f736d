"""The user's cache of compiled code, which is always safe to delete, and which nothing needs."""

__lazy_modules__ = ["jax"]

import contextlib
import functools
import glob
import hashlib
import os
import re
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import platformdirs

from jaxevo._internal.files import write_atomic

_JAX_COMPLAINT = r"Error (reading|writing) persistent compilation cache entry for '(.*?)':"


def cache_folder(name: str) -> Path:
    """A folder under `$JAXEVO_CACHE`, or else under the platform's cache folder.

    If that cannot be made or written, it is a temporary folder that ends with this process.
    """
    folder = Path(os.environ.get("JAXEVO_CACHE") or platformdirs.user_cache_dir("jaxevo")) / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"?")
    except OSError:
        folder = Path(_stand_in().name, name)
        folder.mkdir(exist_ok=True)
    return folder


@functools.cache
def _stand_in() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="jaxevo-cache-")


def remembered(folder: str, recipe: object, make: Callable[[], bytes]) -> bytes:
    """`make()`, or what it gave before for a recipe with the same `repr`."""
    file = cache_folder(folder) / hashlib.sha256(repr(recipe).encode()).hexdigest()
    if (content := read_entry(file)) is None:
        content = make()
        with contextlib.suppress(OSError):
            write_entry(file, content)
    return content


def read_entry(file: Path) -> bytes | None:
    """What `write_entry` put in this file, unless it is missing or damaged."""
    with contextlib.suppress(OSError):
        entry = file.read_bytes()
        if entry == _with_checksum(file, entry[:-32]):
            return entry[:-32]
    return None


def write_entry(file: Path, content: bytes) -> None:
    """Saves content with a checksum after it, which the loader of a shared library ignores."""
    write_atomic(file, _with_checksum(file, content))


def _with_checksum(file: Path, content: bytes) -> bytes:
    return content + hashlib.sha256(file.name.encode() + content).digest()


def cache_xla_executables() -> None:
    """Has JAX keep what it compiles in the cache, and rebuild the entries that it cannot read.

    JAX warns of such an entry and compiles anew, but never overwrites a file. So the entry is
    removed in place of the warning, which comes just before JAX would write it.
    """
    folder, show = cache_folder("xla"), warnings.showwarning

    def remove_entry_or_show(message: Warning | str, *details: Any, **more: Any) -> None:
        if not (complaint := re.match(_JAX_COMPLAINT, str(message))):
            show(message, *details, **more)
            return
        for entry in folder.glob(f"{glob.escape(complaint[2])}-*"):
            with contextlib.suppress(OSError):
                entry.unlink()

    warnings.filterwarnings("always", _JAX_COMPLAINT)
    warnings.showwarning = remove_entry_or_show
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)
