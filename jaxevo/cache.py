"""The user's cache of compiled code, which is always safe to delete."""

import os
from pathlib import Path

import platformdirs


def cache_folder(name: str) -> Path:
    """A folder under `$JAXEVO_CACHE`, or else under the platform's cache folder."""
    folder = Path(os.environ.get("JAXEVO_CACHE") or platformdirs.user_cache_dir("jaxevo")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
