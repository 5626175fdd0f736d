"""The lines of a function, and what each one needs. It drops dead lines and places large arrays."""

import bisect
import re
from collections import defaultdict

_REGISTER = re.compile(r"%v(\d+)")
_ALIGN = 64


class Listing:
    """Numbered lines. Line n defines the register `%vn`, if it defines any."""

    def __init__(self) -> None:
        self.lines = [""]
        self.block = 0  # the line that opened the innermost branch or loop
        self.loops: list[tuple[int, int]] = []  # the first and the last line of each
        self._blocks = [0]
        self._operands: list[list[int]] = [[]]
        self._depths = [0]  # the length of the longest chain of operands
        self._read: set[int] = set()
        self._needs: defaultdict[int, list[int]] = defaultdict(list)  # beside the operands
        self._variables: list[int] = []
        self._sizes: dict[int, int] = {}  # in bytes, of the arrays in the arena
        self._accesses: defaultdict[int, list[int]] = defaultdict(list)

    def add(self, text: str, needed_by: int | None = None, named: bool = False) -> int:
        """Appends a line. It is kept only with a line that reads it or that it is `needed_by`.

        Line 0 is always kept. A block's first line is kept with any line inside the block.
        """
        number, operands = len(self.lines), list(map(int, _REGISTER.findall(text)))
        self.lines.append(f"%v{number} = {text}" if named else text)
        self._blocks.append(self.block)
        self._operands.append(operands)
        self._depths.append(1 + max(map(self._depths.__getitem__, operands), default=0))
        self._read.update(operands)
        if needed_by is not None:
            self._needs[needed_by].append(number)
        return number

    def add_variable(self, text: str) -> int:
        """Appends a line that belongs at the top of the function."""
        self._variables.append(self.add(text, named=True))
        return self._variables[-1]

    def add_array(self, size: int) -> int:
        """A pointer to so many bytes of the arena, from here until their last `note_access`."""
        number = self.add_variable("getelementptr i8, ptr %arena, i64 ")
        self._sizes[number] = -(-size // _ALIGN) * _ALIGN
        return number

    def note_access(self, array: int) -> None:
        """Says that the latest line reads or writes an array."""
        self._accesses[array].append(len(self.lines) - 1)

    def derives(self, line: int, source: int) -> bool:
        """Whether a line was computed from another, with no variable or memory in between."""
        if source not in self._read:
            return line == source
        waiting, seen, depth = [line], {line}, self._depths[source]
        while waiting and source not in seen:
            for operand in self._operands[waiting.pop()]:
                if operand >= source and self._depths[operand] >= depth and operand not in seen:
                    seen.add(operand)
                    waiting.append(operand)
        return source in seen

    def finish(self) -> tuple[list[str], int]:
        """The lines that are needed, and the size of the arena in bytes."""
        live, waiting = {0}, [0]
        while waiting:
            line = waiting.pop()
            for other in (*self._operands[line], *self._needs.get(line, ()), self._blocks[line]):
                if other not in live:
                    live.add(other)
                    waiting.append(other)
        offsets, size = self._place(live)
        top = [f"{self.lines[n]}{offsets.get(n, '')}" for n in self._variables if n in live]
        rest = (self.lines[n] for n in sorted(live.difference(self._variables)))
        return [*top, *filter(None, rest)], size

    def _place(self, live: set[int]) -> tuple[dict[int, int], int]:
        """Each array takes the first gap that is free for its whole life, to stay in the cache."""
        offsets, peak = {}, 0
        taken: list[tuple[int, int, int]] = []  # first byte, end, last line
        for array in filter(live.__contains__, self._sizes):
            last = max(live.intersection(self._accesses[array]), default=array)
            last = max([last, *(end for top, end in self.loops if array < top <= last)])
            taken, offset = [x for x in taken if x[2] > array], 0
            for begin, end, _ in taken:
                if offset + self._sizes[array] <= begin:
                    break
                offset = end
            bisect.insort(taken, (offset, offset + self._sizes[array], last))
            offsets[array], peak = offset, max(peak, offset + self._sizes[array])
        return offsets, peak
