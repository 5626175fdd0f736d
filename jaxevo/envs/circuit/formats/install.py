"""Where TORCS is installed, and which tracks it has."""

import os
import sysconfig
from pathlib import Path
from typing import NamedTuple

from jaxevo._internal.errors import require

_HOW_TO_INSTALL = (
    "Install it with `sudo apt install torcs`, "
    "or point JAXEVO_TORCS_DATA and JAXEVO_TORCS_LIB at its folders."
)


class InstalledTrack(NamedTuple):
    """One of TORCS's own tracks."""

    category: str  # road, oval or dirt
    file: Path


def data_folder() -> Path:
    """Where TORCS's tracks and cars are, or would be if it were installed."""
    return Path(os.environ.get("JAXEVO_TORCS_DATA") or "/usr/share/games/torcs").absolute()


def require_data() -> Path:
    """The `data_folder`, or an `InputError` that says how to install TORCS."""
    folder = data_folder()
    require((folder / "tracks").is_dir(), f"TORCS's data is not in {folder}. {_HOW_TO_INSTALL}")
    return folder


def require_binary() -> Path:
    """`torcs-bin`, which stands beside `lib/`, `modules/` and `drivers/`, or an `InputError`."""
    debian = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/torcs"
    binary = Path(os.environ.get("JAXEVO_TORCS_LIB") or debian).absolute() / "torcs-bin"
    require(binary.is_file(), f"TORCS is not in {binary.parent}. {_HOW_TO_INSTALL}")
    return binary


def installed_tracks() -> dict[str, InstalledTrack]:
    """TORCS's tracks by name, in order of category and name. Empty without TORCS."""
    return {
        file.stem: InstalledTrack(file.parent.parent.name, file)
        for file in sorted(data_folder().glob("tracks/*/*/*.xml"))
        if file.stem == file.parent.name
    }
