"""Keeps numbers in a GPU thread's memory while a long inner loop has no use for them.

A thread has 255 registers. NVIDIA's assembler spills only what does not fit, and with none to spare
it puts each instruction right after the one that it waits for. With room, it interleaves them.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_LONG_LINES = 600  # a shorter loop gains less than the stores and loads cost
_FEWEST, _MOST = 32, 256  # numbers: fewer crowd nothing out, and more are spilled anyway
_MOST_LOOPS = 8  # each takes a pass over the text, and a kernel with more is an unrolled one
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
    """A kernel's body that computes the same with fewer registers.

    If anything is parked, the array that `item` points to stays in memory as well.
    """
    lines = body.split("\n")
    blocks, numbers = list(_blocks(lines)), dict(_numbers(lines))
    long = [x for x in blocks if x.is_loop and x.last - x.first >= _LONG_LINES]
    innermost = [x for x in long if not any(map(x.holds, long))]
    parked: dict[str, _Number] = {}
    for loop in innermost[::-1][:_MOST_LOOPS]:  # backwards, so each number is loaded when it is due
        end = min((x.last for x in blocks if x.holds(loop)), default=len(lines))
        inside = set(_REGISTER.findall("\n".join(lines[loop.first : loop.last])))
        after = _REGISTER.findall("\n".join(lines[loop.last : end]))
        older = (x for x in after if x in numbers and numbers[x].row < loop.first)
        idle = {x: numbers[x] for x in older if x not in inside}
        if _FEWEST <= len(idle) <= _MOST:
            _load_again(lines, idle, range(loop.last, end))
            parked |= idle
    for register, (row, type_) in parked.items():
        lines[0] += f"\n{_home(register)} = alloca {type_}, addrspace(5)"
        lines[row] += f"\nstore volatile {type_} {register}, ptr addrspace(5) {_home(register)}"
    return _reading_anew("\n".join(lines), item) if parked else body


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


def _home(register: str) -> str:
    return register.replace("%v", "%home")


def _load_again(lines: list[str], idle: dict[str, _Number], readers: range) -> None:
    """Loads numbers from their homes before some lines, which then read them under new names."""
    names = {register: f"%parked{readers.start}_{i}" for i, register in enumerate(idle)}
    for row in readers:
        lines[row] = _REGISTER.sub(lambda x: names.get(x[0], x[0]), lines[row])
    for register, name in names.items():
        home = f"ptr addrspace(5) {_home(register)}"
        lines[readers.start] += f"\n{name} = load volatile {idle[register].type}, {home}"


def _reading_anew(body: str, array: str) -> str:
    """A body in which an array stays in memory, and is loaded wherever it is read."""
    pointers = {array, *re.findall(rf"(%v\d+) = getelementptr i32, ptr {array},", body)}

    def volatile(load: re.Match[str]) -> str:
        name, pointer = load.groups()
        local = f"{name}.at = addrspacecast ptr {pointer} to ptr addrspace(5)"
        anew = f"{local}\n{name} = load volatile i32, ptr addrspace(5) {name}.at"
        return anew if pointer in pointers else load[0]

    return re.sub(r"(%v\d+) = load i32, ptr (%v\d+)", volatile, body)
