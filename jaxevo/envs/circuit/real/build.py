"""Compiles the C in `robot/` on first use, into the user's cache."""

import hashlib
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

from jaxevo._internal.cache import cache_folder, read_entry, write_entry
from jaxevo._internal.errors import require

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
    if read_entry(library):
        return library.absolute()
    require(
        shutil.which("cc"),
        "The TORCS robot needs a C compiler. Install one with `sudo apt install gcc libc6-dev`.",
    )
    with tempfile.TemporaryDirectory() as scratch:
        command = ["cc", *_FLAGS, "-o", f"{scratch}/library", *arguments]
        built = subprocess.run(command, cwd=SOURCES, capture_output=True, text=True)
        require(built.returncode == 0, f"The TORCS robot did not compile:\n{built.stderr}")
        write_entry(library, Path(scratch, "library").read_bytes())
    return library.absolute()
