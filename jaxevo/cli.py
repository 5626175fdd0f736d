"""What all commands share: `key=value` arguments, help, and errors in one line."""

import contextlib
import inspect
import logging
import sys
import textwrap
from collections.abc import Iterator, Sequence

from jaxevo.cache import cache_folder
from jaxevo.errors import InputError, SimulatorError
from jaxevo.keys import Schema, parse_words, typed


def wants_help(words: Sequence[str]) -> bool:
    """Whether the words ask for help."""
    return not {"-h", "--help"}.isdisjoint(words)


def key_help(schema: type) -> str:
    """The part of a dataclass's docstring that lists its fields."""
    listed = inspect.cleandoc(schema.__doc__ or "").partition("Attributes:\n")[2]
    return textwrap.indent(textwrap.dedent(listed), "  ")


def parse(schema: type[Schema], words: Sequence[str], usage: str) -> Schema:
    """A dataclass from `key=value` words. For `--help`, prints its docstring and exits."""
    if wants_help(words):
        about = inspect.cleandoc(schema.__doc__ or "").partition("Attributes:")[0].strip()
        print(f"usage: {usage}\n\n{about}\n\nkeys:\n{key_help(schema) or '  none'}")
        raise SystemExit(0)
    return typed(schema, parse_words(words, schema))


@contextlib.contextmanager
def command() -> Iterator[None]:
    """Wraps a command's `main`: bad input exits with status 2, and failures outside us with 1."""
    log = logging.getLogger("jaxevo")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        yield
    except (InputError, SimulatorError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(2 if isinstance(error, InputError) else 1) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        log.handlers, log.propagate = [], True


def keep_compiled_code() -> None:
    """Lets XLA reuse its work between commands. The library leaves this setting to its caller."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("xla")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)
