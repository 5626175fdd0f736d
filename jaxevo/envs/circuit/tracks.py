"""Tracks by name.

A name is that of a bundled track, that of a track of the installed TORCS, the path of a TORCS
track file, `generated:SEED`, or `mirrored:` before any of those.
"""

__lazy_modules__ = [
    "jaxevo.envs.circuit.formats.track_export",
    "jaxevo.envs.circuit.formats.track_import",
]

import contextlib
import dataclasses
import functools
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from jaxevo._internal.errors import InputError, require, unknown
from jaxevo.envs.circuit.formats.install import installed_tracks, require_data
from jaxevo.envs.circuit.formats.track_export import export_track
from jaxevo.envs.circuit.formats.track_import import import_track
from jaxevo.envs.circuit.generate import generate
from jaxevo.envs.circuit.layout import Layout, build, from_json, mirror, to_json
from jaxevo.envs.circuit.track import Track

BUNDLE_FOLDER = Path(__file__).with_name("bundled")
BUNDLED = ("a-speedway", "g-track-1", "street-1")
"""Tracks 1, 2 and 3 of Yee and Teo. They need no TORCS."""
MAX_TRACKS = 256


def full_names(entries: Iterable[str]) -> tuple[str, ...]:
    """Names with ranges such as `generated:1..50` spelt out, and files' paths made absolute."""
    names = tuple(_absolute(name) for entry in entries for name in _spelt_out(entry))
    require(1 <= len(names) <= MAX_TRACKS, f"env.track must name 1 to {MAX_TRACKS} tracks.")
    return names


def check_track(name: str) -> None:
    """Raises an `InputError` if no track goes by this name. Reads no track."""
    _find(name)


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """A track as it was at one moment. Equal ones are the same track, so caches can key on it."""

    name: str
    content: bytes = b""  # what its file and that file's entities say, if it comes from a file
    layout: Layout | None = dataclasses.field(default=None, compare=False)


def snapshot(name: str) -> Snapshot:
    """The track of this name as it is now. A file is read anew each time."""
    original = name.removeprefix("mirrored:")
    if original in BUNDLED or original.startswith("generated:"):
        return Snapshot(name)
    layout = load_layout(name)
    return Snapshot(name, to_json(layout._replace(name="", credit="")).encode(), layout)


def file_contents(names: Iterable[str]) -> dict[str, bytes]:
    """What the tracks that come from files are now. Those that cannot be read are left out."""
    contents = {}
    for name in names:
        with contextlib.suppress(InputError):  # racing on it will say what is wrong
            contents[f"track {name}"] = snapshot(name).content
    return {name: content for name, content in contents.items() if content}


@functools.lru_cache(maxsize=256)
def track_of(taken: Snapshot) -> Track:
    """The track of a snapshot. It is cached, so leave its arrays as they are."""
    return build(taken.layout or load_layout(taken.name))


def load_track(name: str) -> Track:
    """Reads or generates a track.

    Args:
        name: A bundled or installed track, a TORCS XML file, `generated:SEED` or `mirrored:NAME`.

    Returns:
        The track. It is cached by content, so leave its arrays as they are.

    Example:
        >>> load_track("g-track-1").width_m
        15.0
    """
    return track_of(snapshot(name))


def load_layout(name: str) -> Layout:
    """The plan of the track of this name."""
    return _find(name)()


def track_file(name: str, folder: Path) -> Path:
    """A file from which TORCS builds this track: its own, or else one written into `folder`.

    A user's file is written anew too, so that TORCS never follows the entities in it.
    """
    require_data()
    if installed := installed_tracks().get(name):
        return installed.file
    layout = load_layout(name)
    file = folder / f"{layout.name}.xml"
    export_track(layout, file)
    return file


def _find(name: str) -> Callable[[], Layout]:
    """How to get the layout of a name."""
    kind, _, rest = name.partition(":")
    if kind == "mirrored":
        require(not rest.startswith("mirrored:"), f"Track {name!r} is mirrored twice.")
        original = _find(rest)
        return lambda: mirror(original())
    if kind == "generated":
        require(
            re.fullmatch("[0-9]{1,18}", rest),
            f"Track {name!r} needs a seed of up to 18 digits, as in 'generated:7'.",
        )
        return lambda: generate(int(rest))
    if name in BUNDLED:
        return lambda: from_json((BUNDLE_FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    if name.lower().endswith(".xml") or "/" in name:
        # Unlike pathlib, these do not raise on an unknown user or an overlong name.
        file = Path(os.path.expanduser(name))  # noqa: PTH111
        require(os.path.isfile(file), f"There is no track file {file}.")  # noqa: PTH113
        return lambda: import_track(file)
    installed = installed_tracks()
    if name in installed:
        return lambda: import_track(installed[name].file)
    error = unknown("track", name, {*BUNDLED, *installed})
    raise error if installed else InputError(f"{error} For TORCS's others: `apt install torcs`.")


def _spelt_out(track: str) -> list[str]:
    """The names that a range such as `generated:1..50` stands for, up to one too many."""
    if match := re.fullmatch(r"((?:mirrored:)?generated:)([0-9]{1,18})\.\.([0-9]{1,18})", track):
        seeds = range(int(match[2]), int(match[3]) + 1)[: MAX_TRACKS + 1]
        require(seeds, f"The range of tracks {track!r} is empty.")
        return [f"{match[1]}{seed}" for seed in seeds]
    return [track]


def _absolute(track: str) -> str:
    """A file's path in a form that survives a change of folder; a name as it is."""
    mirror = "mirrored:" if track.startswith("mirrored:") else ""
    name = track.removeprefix(mirror)
    is_file = name.lower().endswith(".xml") or "/" in name
    # Unlike pathlib's, this expansion does not raise on an unknown user.
    return mirror + str(Path(os.path.expanduser(name)).absolute()) if is_file else track  # noqa: PTH111
