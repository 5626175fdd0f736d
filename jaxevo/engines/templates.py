"""One kernel for loops that differ only in some numbers, which it then reads from its table.

The numbers are taken out of the finished LLVM text, in which every rounding is already decided.
So each loop gets the results of a kernel of its own, to the last bit.
"""

import contextlib
import contextvars
import dataclasses
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxevo._internal import turns
from jaxevo.fused.code import UINT

# Instructions on 32-bit numbers, any of whose operands may as well be a register.
_ARITHMETIC = re.compile(
    r"(?!.*\b(double|i64|i16|i8)\b)(store|%\S+ = (f?add|f?sub|f?mul|fdiv|[fi]cmp|select"
    r"|call [^@]*@llvm\.(fma|fabs|copysign|[su]?(min|max)(imum|num)?)\.\w+\())"
)
_NUMBER = re.compile(
    r"splat \((?:float|i32) ([^)]+)\)|(?<= )(?<!align )(0x[0-9A-F]{16}|-?\d+)(?=[,)]|$)"
)
_LANES = re.compile(r"<(\d+) x ")

Place = tuple[int, int]
"""A line of the text, and which of its numbers."""


class Template(NamedTuple):
    """A kernel's text, and the words that it expects at the end of `%shared`."""

    text: str
    numbers: np.ndarray


@dataclasses.dataclass
class _Family:
    first: dict[Place, str]
    differing: frozenset[Place] = frozenset()


_FAMILIES: contextvars.ContextVar[dict[tuple, _Family]] = contextvars.ContextVar("families")


@contextlib.contextmanager
def shared_kernels() -> Iterator[None]:
    """Inside, a number becomes an input once two kernels have differed in nothing else."""
    token = _FAMILIES.set({})
    try:
        yield
    finally:
        _FAMILIES.reset(token)


def template(text: str, words: int) -> Template:
    """The text itself, or one that serves its whole family. The table has so many `words`."""
    if (families := _FAMILIES.get(None)) is None:
        return Template(text, np.zeros(0, UINT))
    lines = text.split("\n")
    arithmetic = {row: line for row, line in enumerate(lines) if _ARITHMETIC.match(line)}
    numbers = {
        (row, i): match[1] or match[2]
        for row, line in arithmetic.items()
        for i, match in enumerate(_NUMBER.finditer(line))
    }
    blanked = (_NUMBER.sub("?", x) if row in arithmetic else x for row, x in enumerate(lines))
    family = families.setdefault((words, "\n".join(blanked)), _Family(numbers))
    family.differing |= {place for place, x in numbers.items() if x != family.first[place]}
    turns.together("texts", None, list)  # so that the others' are known before any is compiled

    offsets = dict(zip(sorted(family.differing), itertools.count(words)))
    for row in {row for row, _ in offsets}:
        lines[row] = _with_loads(lines[row], row, offsets)
    return Template("\n".join(lines), np.array([_word(numbers[x]) for x in offsets], UINT))


def _word(number: str) -> int:
    if number.startswith("0x"):  # LLVM spells a float as the bits of the equal double
        return int(np.uint64(int(number, 16)).view(np.float64).astype(np.float32).view(UINT))
    return int(number) % 2**32


def _with_loads(line: str, row: int, offsets: dict[Place, int]) -> str:
    """The line, after instructions that fetch those of its numbers that have an offset."""
    loads, count = [], itertools.count()

    def fetched(match: re.Match[str]) -> str:
        if (offset := offsets.get((row, next(count)))) is None:
            return match[0]
        name, scalar = f"%number{offset}", "float" if "0x" in match[0] else "i32"
        loads.append(f"{name}.at = getelementptr i32, ptr %shared, i32 {offset}")
        loads.append(f"{name} = load {scalar}, ptr {name}.at, align 4")
        if not match[1]:
            return name
        lanes, *_ = _LANES.findall(line)
        vector, zeros = f"<{lanes} x {scalar}>", f"<{lanes} x i32> zeroinitializer"
        loads.append(f"{name}.one = insertelement {vector} poison, {scalar} {name}, i32 0")
        loads.append(f"{name}.all = shufflevector {vector} {name}.one, {vector} poison, {zeros}")
        return f"{name}.all"

    line = _NUMBER.sub(fetched, line)
    return "\n".join([*loads, line])
