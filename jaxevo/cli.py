"""What all commands share: `key=value` arguments, help, and errors in one line."""

__lazy_modules__ = ["jax"]

import atexit
import contextlib
import gc
import inspect
import logging
import os
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from jaxevo._internal.cache import cache_xla_executables
from jaxevo._internal.errors import InputError, SimulatorError, exit_status, require
from jaxevo._internal.files import local_path
from jaxevo._internal.ranges import require_among
from jaxevo.config.parsing import parse_words, typed

_OBJECTS_PER_COLLECTION = 1_000_000


def wants_help(words: Sequence[str]) -> bool:
    """Whether the words ask for help."""
    return not {"-h", "--help"}.isdisjoint(words)


def key_help(schema: type) -> str:
    """The part of a dataclass's docstring that lists its fields."""
    listed = inspect.cleandoc(schema.__doc__ or "").partition("Attributes:\n")[2]
    listed = re.split(r"\n+(?=\S)", listed)[0]  # up to the next section, such as the example
    return textwrap.indent(textwrap.dedent(listed), "  ")


def parse[Schema](schema: type[Schema], words: Sequence[str], usage: str) -> Schema:
    """A dataclass from `key=value` words. For `--help`, prints its docstring and exits."""
    if wants_help(words):
        about = inspect.cleandoc(schema.__doc__ or "").partition("Attributes:")[0].strip()
        print(f"usage: {usage}\n\n{about}\n\nkeys:\n{key_help(schema) or '  none'}")
        raise SystemExit(0)
    return typed(schema, parse_words(words, schema))


def choose(program: str, words: Sequence[str], commands: Mapping[str, str]) -> str:
    """The command that the first word names. For `--help`, lists what each does and exits."""
    if not words or wants_help(words[:1]):
        print(f"usage: {program} COMMAND [key=value ...] [--help]\n")
        print("\n".join(f"  {name:10}{about}" for name, about in commands.items()))
        raise SystemExit(0)
    require_among("command", words[0], commands)
    return words[0]


@contextlib.contextmanager
def command() -> Iterator[None]:
    """Wraps a command's `main`: bad input exits with status 2, and failures outside us with 1."""
    # JAX and its kin make a host of lasting objects. Searching them for garbage again and again,
    # and once more at exit, would take over a second.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # or it reads every package's metadata
    _take_gpu_memory_as_needed()
    log = logging.getLogger("jaxevo")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        yield
    except (InputError, SimulatorError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(exit_status(error)) from None
    except KeyboardInterrupt as error:
        raise SystemExit(exit_status(error)) from None
    finally:
        log.handlers, log.propagate = [], True


def configure_jax() -> None:
    """Makes JAX start and run faster in this process. Call it before any other use of JAX.

    It turns on JAX's persistent cache of compiled programs, unless you have set one, and turns
    off asynchronous dispatch on the CPU. With a GPU, it has JAX take memory as it is needed, and
    keep the CPU at hand even under `JAX_PLATFORMS=cuda`. The commands do this themselves. The
    library leaves such settings to its caller.

    Example:
        >>> import jaxevo
        >>> jaxevo.cli.configure_jax()
    """
    # We wait for every small computation anyway, so handing it to another thread only costs time.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    if jax.config.values["jax_compilation_cache_dir"] is None:
        cache_xla_executables()
    _take_gpu_memory_as_needed()
    platforms = jax.config.values["jax_platforms"]
    if platforms and "cpu" not in platforms.split(","):  # the first one stays the default
        jax.config.update("jax_platforms", f"{platforms},cpu")


def _take_gpu_memory_as_needed() -> None:
    """JAX would reserve 75% at once, and leave none for a second command or a child process."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def output_file(key: str, text: str) -> Path:
    """The path of a file to write, checked before the work that fills it."""
    path = local_path(key, text)
    require(not path.is_dir(), f"{key}={text} is a folder. Name a file.")
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    require(parent.is_dir() and os.access(parent, os.W_OK), f"Cannot write {key}={text}.")
    return path


def run_names(text: str) -> list[str]:
    """The names in `run=A,B`. A folder whose own name has a comma is one name."""
    names = [text] if os.path.isdir(text) else text.split(",")  # noqa: PTH112 (it may be too long)
    require(all(names), f"run={text} has an empty name.")
    return names


def table(runs: Sequence[Mapping[str, Any]], measures: Iterable[str]) -> str:
    """One line for each run's champion: its fitness, its best lap if any, and these measures."""
    names = [n for n in dict.fromkeys(["fitness", "best_lap_s", *measures]) if n in runs[0]]
    rows = [["run", *names]]
    for number, run in enumerate(runs):
        rows.append([str(number), *("-" if run[n] is None else f"{run[n]:,.2f}" for n in names)])
    return columns(rows)


def endings(runs: Sequence[Mapping[str, Any]], reasons: Mapping[str, str]) -> str:
    """A line on why the champions' episodes ended, from an `Environment.endings`, or nothing."""
    if not reasons.keys() <= runs[0].keys():  # a run from before these measures
        return ""
    shares = {why: sum(run[name] or 0 for run in runs) / len(runs) for name, why in reasons.items()}
    told = [f"{100 * share:.3g}% {why}" for why, share in shares.items() if share]
    return f"Episodes ended: {', '.join(told)}.\n" if told else ""


def columns(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells as lines of text, with each column set flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)
