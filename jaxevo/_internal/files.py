"""Writes files and folders whole or not at all."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from jaxevo._internal.errors import require

DRAFT_PREFIX = ".draft-"
"""How the folders of unfinished drafts are named. Only a killed process leaves one behind."""


@contextlib.contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """A path at which to make a file or a folder, which then takes the place of `target`.

    The draft has the target's name, in a private folder beside it. If the block raises, the
    target stays as it was. A file replaces a file in one step. A folder replaces a folder in two,
    so a reader may find none for a moment, but never a part of one.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        if draft.is_dir() and target.is_dir():
            target.rename(tempfile.mkdtemp(dir=scratch) + "/old")
        draft.replace(target)


def write_atomic(target: Path, content: str | bytes) -> None:
    """Replaces a file in one step, so that a crash leaves the old content or the new."""
    with naming_errors(target), atomic(target) as draft, draft.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def naming_errors(target: Path) -> Iterator[None]:
    """Makes an `OSError` name the file: that of a full disk names none, or only a draft."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from error


def local_path(key: str, path: str | os.PathLike[str]) -> Path:
    """The path that a user gave as `key=`, with `~` expanded. A URL is refused."""
    text = os.fspath(path)
    require(
        not re.match(r"[A-Za-z][A-Za-z0-9+.-]+:[/\\]", text),  # one letter is a Windows drive
        f"{key}={text} is a URL, and only local paths are supported. Mount it, or copy the files.",
    )
    return Path(os.path.expanduser(text))  # noqa: PTH111 (pathlib raises on an unknown user)
