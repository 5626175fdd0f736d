"""Ranges of numbers, stated in a field's annotation and checked by pydantic."""

__lazy_modules__ = ["pydantic", "pydantic_core"]

import dataclasses
import functools
import math
import typing
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar

import pydantic
import pydantic_core

from jaxevo._internal.errors import InputError, require, unknown

MAX_SEED = 2**31 - 1  # an episode's seed is an int32


@dataclasses.dataclass(frozen=True)
class Range:
    """The finite numbers from `low` to `high`, as in `ticks: Annotated[int, Range(1, 100)]`."""

    low: float
    high: float = math.inf
    above: bool = False  # leaves out `low` itself
    under: bool = False  # leaves out `high` itself

    def __contains__(self, value: float) -> bool:
        is_left_out = (self.above and value == self.low) or (self.under and value == self.high)
        return self.low <= value <= self.high and value != math.inf and not is_left_out

    def __str__(self) -> str:
        start = f"above {self.low:,}" if self.above else f"from {self.low:,}"
        if self.high == math.inf:
            return start if self.above else f"{self.low:,} or more"
        return f"{start} {'and up to' if self.above else 'to'} {'under ' * self.under}{self.high:,}"

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        def check(value: float) -> float:
            if value not in self:
                bound = f"finite and {self}" if value == self.high == math.inf else self
                raise pydantic_core.PydanticCustomError("range", f"must be {bound}")
            return value

        return pydantic_core.core_schema.no_info_after_validator_function(check, handler(source))


Share = Annotated[float, Range(0, 1)]
Positive = Annotated[float, Range(0, above=True)]
NonNegative = Annotated[float, Range(0)]
Seed = Annotated[int, Range(0, MAX_SEED)]


class Checked:
    """A dataclass whose fields with a `Range` are checked when it is made."""

    _key_prefix: ClassVar[str] = ""

    def __post_init__(self) -> None:
        fields: tuple[Any, ...] = dataclasses.fields(self)  # type: ignore[arg-type]
        for field in fields:
            if _has_range(field.type):
                try:
                    _adapter(field.type).validate_python(getattr(self, field.name))
                except pydantic.ValidationError as error:
                    raise complaint(self._key_prefix + field.name, error.errors()[0]) from None


def _has_range(hint: Any) -> bool:
    return isinstance(hint, Range) or any(map(_has_range, typing.get_args(hint)))


@functools.cache
def _adapter(hint: Any) -> "pydantic.TypeAdapter":
    return pydantic.TypeAdapter(hint)


def complaint(key: str, error: "pydantic_core.ErrorDetails") -> InputError:
    """One of pydantic's errors, in a user's words."""
    expected = error["msg"].removeprefix("Input ").replace("a valid", "of type")
    expected = expected.replace("of type array", "a list such as [1, 2]")
    expected = expected.replace("an object", "a section of keys")
    return InputError(f"{key} {expected}, got {error['input']!r}.")


def require_within(key: str, value: int, low: int, high: int) -> None:
    """Refuses an argument that is out of range."""
    require(value in Range(low, high), f"{key} must be {Range(low, high)}, got {value:,}.")


def require_seed(seed: int) -> None:
    """Refuses a seed that an episode cannot hold."""
    require_within("seed", seed, 0, MAX_SEED)


def require_among(key: str, value: str | None, choices: Iterable[str]) -> None:
    """Refuses a name that is given, but is not one of the choices."""
    if value is not None and value not in choices:
        raise unknown(key, value, choices)
