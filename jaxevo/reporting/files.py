"""Writes a report's files, and replaces no file but those that an earlier report left untouched."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from jaxevo import cli
from jaxevo._internal.errors import require
from jaxevo._internal.files import write_atomic

PAGE, FIGURES = "index.html", "figures"
_RECORD = f"{FIGURES}/.jaxevo.sha256"


def require_free(out: Path, names: Iterable[str]) -> None:
    """Refuses a folder in which one of these files cannot be written, or is someone else's."""
    cli.output_file("out", str(out / _RECORD))
    ours = _untouched(out)
    for file in (out / name for name in names):
        require(
            file in ours or not os.path.lexists(file),
            f"{file} is not as a report wrote it. Move it, or name another folder with out=.",
        )


def write_files(out: Path, files: Mapping[str, bytes]) -> None:
    """Puts these files, by their paths within the folder, in place of an earlier report's."""
    require_free(out, files)
    for stale in _untouched(out):
        stale.unlink()
    write_atomic(out / _RECORD, b"".join(_entry(*file) for file in files.items()))
    for name, content in files.items():
        write_atomic(out / name, content)


def _entry(name: str, content: bytes) -> bytes:
    return os.fsencode(f"{hashlib.sha256(content).hexdigest()}  {name}\n")


def _untouched(out: Path) -> list[Path]:
    record = out / _RECORD
    entries = record.read_bytes().splitlines(keepends=True) if record.is_file() else []
    return [
        file
        for file in (out / PAGE, *out.glob(f"{FIGURES}/*.png"), *out.glob(f"{FIGURES}/*.svg"))
        if file.is_file() and _entry(file.relative_to(out).as_posix(), file.read_bytes()) in entries
    ]
