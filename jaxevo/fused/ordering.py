"""Puts the instructions of each block in an order that suits a CPU with 16 vector registers.

Such a CPU looks only some dozens of instructions ahead. In the order of the source it would wait
for each root and quotient, with other work out of its sight, and LLVM's scheduler does little about
that once registers run out. So we follow the source, fill its waits with the work that comes next,
and take first whatever frees a register. No result changes.
"""

import heapq
import re
from collections.abc import Iterable, Iterator

REGISTER = re.compile(r"%[-\w.]+")

_PER_CYCLE = 2.5  # instructions
_HIDDEN_CYCLES = 10  # the CPU fills so short a wait by itself
_LEAD = 0.5  # places that an instruction moves up for each cycle of the chain that waits for it
# With so many instructions for each cycle of its longest chain, as in a layer of neurons, a block
# is short of registers and not of work. Then we finish one result before we begin the next.
_WIDE = 4.5
_CYCLES = {"sqrt": 15, "fdiv": 11, "load": 0, "bitcast": 0, "fneg": 0}
_CYCLES |= dict.fromkeys(["fma", "fptosi", "sitofp"], 4)
_CYCLES |= dict.fromkeys(["fmul", "fadd", "fsub", "floor", "roundeven"], 3)

_STRAIGHT_CODE = re.compile(r"(?:^  (?:%\S+ = (?!phi )|store |call |tail ).*\n)+", re.MULTILINE)
_OPERATION = re.compile(r"@llvm\.(\w+)|= (?!tail |call )(\w+)")
_READS = re.compile(r"= load (?!atomic)|@llvm\.masked\.(?:gather|load)")
_MAY_WRITE = re.compile(r"^  [^%]|= (?:load|atomicrmw|cmpxchg) |call (?:(?!.*@llvm\.)|.*\bptr\b)")


def reordered(text: str) -> str:
    """An optimised module, all of whose values have names, that computes the same."""
    return _STRAIGHT_CODE.sub(lambda run: _Run(run[0].splitlines(True)).text(), text)


def _cycles(line: str) -> int:
    operation = _OPERATION.search(line)
    return _CYCLES.get(operation[1] or operation[2], 1) if operation else 1


def _operands(lines: list[str]) -> Iterator[set[int]]:
    """For each line, the earlier ones whose results it reads."""
    defined: dict[str, int] = {}
    for row, line in enumerate(lines):
        names = REGISTER.findall(line)
        yield {defined[name] for name in names if name in defined}
        if line.startswith("  %"):
            defined[names[0]] = row


def _earlier_accesses(lines: list[str]) -> Iterator[set[int]]:
    """For each line, those that must reach memory before it. Only reads may pass each other."""
    write: set[int] = set()
    reads: set[int] = set()
    for row, line in enumerate(lines):
        if _READS.search(line):
            yield write
            reads.add(row)
        elif _MAY_WRITE.search(line):
            yield write | reads
            write, reads = {row}, set()
        else:
            yield set()


class _Run:
    """Instructions with no branch between them, and what each must wait for."""

    def __init__(self, lines: list[str]) -> None:
        self._lines, self._rows = lines, range(len(lines))
        self._cycles, self._operands = list(map(_cycles, lines)), list(_operands(lines))
        self._needs = [x | y for x, y in zip(self._operands, _earlier_accesses(lines), strict=True)]
        self._followers = _inverse(self._needs)

    def text(self) -> str:
        """The lines in their new order, with each load just ahead of the first that needs it."""
        costly = filter(self._cycles.__getitem__, self._filling_waits(self._urgencies()))
        return "".join(self._lines[row] for row in self._needs_first([*costly, *self._rows]))

    def _needs_first(self, rows: list[int]) -> dict[int, None]:
        """These rows in turn, each after all that it needs."""
        placed: dict[int, None] = {}
        waiting = rows[::-1]
        while waiting:
            if needs := sorted(x for x in self._needs[waiting[-1]] if x not in placed):
                waiting += needs
            else:
                placed.setdefault(waiting.pop())
        return placed

    def _urgencies(self) -> dict[int, float]:
        """For each row, a number that is the lower, the sooner it should come."""
        chains = self._cycles.copy()  # the cycles from each row to the end of the run
        for row in reversed(self._rows):
            chains[row] += max((chains[x] for x in self._followers[row]), default=0)
        order: Iterable[int] = self._rows
        if len(self._rows) > _WIDE * max(chains):
            order = self._needs_first([row for row in self._rows if not self._followers[row]])
        return {row: place - _LEAD * chains[row] for place, row in enumerate(order)}

    def _filling_waits(self, urgencies: dict[int, float]) -> Iterator[int]:
        """The rows, each chosen among those whose operands are about to be there."""
        readers, awaited = _inverse(self._operands), list(map(len, self._needs))
        now, starts = 0.0, [0.0] * len(self._rows)  # in cycles
        due = [(0.0, row) for row in self._rows if not awaited[row]]
        ready: set[int] = set()
        ranks: list[tuple[int, float, int]] = []  # a row enters again if its rank has improved

        def rank(row: int) -> None:
            freed = sum(len(readers[x]) == 1 for x in self._operands[row])
            heapq.heappush(ranks, (-freed, urgencies[row], row))

        while due or ready:
            now = now if ready else max(now, due[0][0] - _HIDDEN_CYCLES)
            while due and due[0][0] - _HIDDEN_CYCLES <= now:
                ready.add(row := heapq.heappop(due)[1])
                rank(row)
            if (row := heapq.heappop(ranks)[-1]) not in ready:
                continue
            ready.remove(row)
            yield row

            for operand in self._operands[row]:
                readers[operand].remove(row)
                if len(readers[operand]) == 1 and readers[operand] <= ready:
                    rank(*readers[operand])
            end = max(now, starts[row]) + self._cycles[row]
            now += bool(self._cycles[row]) / _PER_CYCLE
            for follower in self._followers[row]:
                starts[follower] = max(starts[follower], end)
                awaited[follower] -= 1
                if not awaited[follower]:
                    heapq.heappush(due, (starts[follower], follower))


def _inverse(links: list[set[int]]) -> list[set[int]]:
    """For each row, those that link to it."""
    inverse: list[set[int]] = [set() for _ in links]
    for row, others in enumerate(links):
        for other in others:
            inverse[other].add(row)
    return inverse
