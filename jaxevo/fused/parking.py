"""Keeps numbers in a GPU thread's memory while a long inner loop has no use for them.

A thread has 255 registers. NVIDIA's assembler spills only what does not fit, and with none to spare
it puts each instruction right after the one that it waits for. With room, it interleaves them.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_LONG_LINES = 600  # a shorter loop gains less than the stores and loads cost
_FEWEST, _MOST = 32, 256  # numbers: fewer crowd nothing out, and more are spilled anyway
_REGISTER = re.compile(r"%v\d+")
_LABEL = re.compile(r"%(top|end)(\d+)\b")
_NUMBER = re.compile(
    r"(%v\d+) = (?:[fi]cmp|(?:select i1 \S+|.* to|(?!alloca|getelementptr)\w+(?: nsw)?) (\w+)\b)"
)


class _Block(NamedTuple):
    """A branch or a loop, from the line that enters it to the label after it."""

    first: int
    last: int
    is_loop: bool

    def holds(self, other: "_Block") -> bool:
        return self.first < other.first and other.last < self.last


class _Number(NamedTuple):
    """Where a register is defined, and its type."""

    row: int
    type: str


def park(body: str, item: str) -> str:
    """A kernel's body that computes the same with fewer registers. `item` points to its item."""
    lines = body.split("\n")
    blocks, numbers = list(_blocks(lines)), dict(_numbers(lines))
    long = [x for x in blocks if x.is_loop and x.last - x.first >= _LONG_LINES]
    innermost = [x for x in long if not any(map(x.holds, long))]
    for loop in reversed(innermost):  # what waits for a later loop needs no loading after this one
        end = min((x.last for x in blocks if x.holds(loop)), default=len(lines))
        inside = set(_REGISTER.findall("\n".join(lines[loop.first : loop.last])))
        after = _REGISTER.findall("\n".join(lines[loop.last : end]))
        older = (x for x in after if x in numbers and numbers[x].row < loop.first)
        idle = {x: numbers[x] for x in older if x not in inside}
        if _FEWEST <= len(idle) <= _MOST:
            _put_aside(lines, idle, range(loop.last, end))
    parked = "\n".join(lines)
    return body if parked == body else _reading_anew(parked, item)


def _blocks(lines: list[str]) -> Iterator[_Block]:
    entered: dict[str, tuple[int, bool]] = {}
    for row, line in enumerate(lines):
        for kind, number in _LABEL.findall(line):
            entered.setdefault(number, (row, kind == "top"))
        if line.startswith("end"):
            first, is_loop = entered[line.removeprefix("end").removesuffix(":")]
            yield _Block(first, row, is_loop)


def _numbers(lines: list[str]) -> Iterator[tuple[str, _Number]]:
    for row, line in enumerate(lines):
        if (match := _NUMBER.match(line)) and (type_ := match[2] or "i1") in ("float", "i32", "i1"):
            yield match[1], _Number(row, type_)


def _put_aside(lines: list[str], idle: dict[str, _Number], readers: range) -> None:
    """Stores each number where it is defined, and loads it again for the lines that read it."""
    names = {register: f"%parked{readers.start}_{i}" for i, register in enumerate(idle)}
    for row in readers:
        lines[row] = _REGISTER.sub(lambda x: names.get(x[0], x[0]), lines[row])
    for register, (row, type_) in idle.items():
        home = f"ptr addrspace(5) {names[register]}.at"
        lines[0] += f"\n{names[register]}.at = alloca {type_}, addrspace(5)"
        lines[row] += f"\nstore volatile {type_} {register}, {home}"
        lines[readers.start] += f"\n{names[register]} = load volatile {type_}, {home}"


def _reading_anew(body: str, array: str) -> str:
    """A body in which an array stays in memory, and is loaded wherever it is read."""
    pointers = {array, *re.findall(rf"(%v\d+) = getelementptr i32, ptr {array},", body)}

    def volatile(load: re.Match[str]) -> str:
        name, pointer = load.groups()
        local = f"{name}.at = addrspacecast ptr {pointer} to ptr addrspace(5)"
        anew = f"{local}\n{name} = load volatile i32, ptr addrspace(5) {name}.at"
        return anew if pointer in pointers else load[0]

    return re.sub(r"(%v\d+) = load i32, ptr (%v\d+)", volatile, body)
