"""Compiles the C in `robot/` on first use, into the user's cache."""

import hashlib
import platform
import shutil
import subprocess
from pathlib import Path

from jaxevo._internal.cache import cache_folder
from jaxevo._internal.errors import require
from jaxevo._internal.files import atomic

SOURCES = Path(__file__).parent / "robot"
_FLAGS = ("-O2", "-Wall", "-shared", "-fPIC", "-fvisibility=hidden")


def robot_module(name: str) -> Path:
    """The SCR robot, as a shared library that TORCS will load as the module of this name."""
    return _compile(name, f"-DMODULE={name}", "robot.c", "link.c", "sensors.c", "layout.c", "-lm")


def autostart_library() -> Path:
    """The library that, when preloaded, takes a TORCS with a window straight into its race."""
    return _compile("autostart", "autostart.c")


def _compile(name: str, *arguments: str) -> Path:
    require(
        platform.machine() == "x86_64",
        f"The TORCS robot knows TORCS's memory layout on x86-64 only, not {platform.machine()}.",
    )
    digest = hashlib.sha256(repr((_FLAGS, arguments)).encode())
    for source in sorted(SOURCES.glob("*.[ch]")):
        digest.update(source.read_bytes())
    library = cache_folder("torcs") / f"{name}-{digest.hexdigest()[:16]}.so"
    if _is_whole(library):
        return library.absolute()
    require(
        shutil.which("cc"),
        "The TORCS robot needs a C compiler. Install one with `sudo apt install gcc libc6-dev`.",
    )
    # Many workers may build at once, so a library gets its name only when it is whole.
    with atomic(library) as draft:
        command = ["cc", *_FLAGS, "-o", str(draft.absolute()), *arguments]
        built = subprocess.run(command, cwd=SOURCES, capture_output=True, text=True)
        require(built.returncode == 0, f"The TORCS robot did not compile:\n{built.stderr}")
        code = draft.read_bytes()
        draft.write_bytes(code + hashlib.sha256(code).digest())  # the loader ignores what follows
    return library.absolute()


def _is_whole(library: Path) -> bool:
    """Whether the library ends in the checksum of the rest."""
    try:
        content = library.read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-32]).digest() == content[-32:]
