"""The errors that commands report in one line, without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something that the user gave, or has yet to install, is wrong. Commands exit with 2.

    Example:
        >>> try:
        ...     jaxevo.Config(population=0)
        ... except InputError as error:
        ...     print(error)
        population must be from 1 to 4,194,304, got 0.
    """


class SimulatorError(RuntimeError):
    """A real simulator crashed, hung or sent nonsense. It is never the driver's fault.

    Raise it from your own real simulator, and the episode is played again and not scored.

    Example:
        >>> raise SimulatorError("The simulator gave no answer in 10 s.")
        Traceback (most recent call last):
        jaxevo._internal.errors.SimulatorError: The simulator gave no answer in 10 s.
    """


def exit_status(error: BaseException) -> int:
    """What a command exits with after this error."""
    if isinstance(error, KeyboardInterrupt):
        return 130
    return 2 if isinstance(error, InputError) else 1


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one as a suggestion."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."
    return InputError(f"Unknown {kind} {name!r}. {hint}")


def require(condition: object, message: str) -> None:
    """Raises `InputError(message)` unless the condition holds."""
    if not condition:
        raise InputError(message)
