"""Puts the instructions of each block in an order that suits a CPU with 16 vector registers.

Such a CPU looks only some dozens of instructions ahead. In the order of the source it would wait
for each root and quotient, with other work out of its sight, and LLVM's scheduler does little about
that once registers run out. So we follow the source, fill its waits with the work that comes next,
and take first whatever frees a register. No result changes.

A wide block, such as a layer of neurons, is short of registers and not of work. Its source takes
one operation of all neurons at a time, so there we finish one neuron before we begin the next.
"""

import heapq
import re
from collections import defaultdict
from collections.abc import Container, Iterator

REGISTER = re.compile(r"%[-\w.]+")

_PER_CYCLE = 2.5  # instructions
_HIDDEN_CYCLES = 10  # the CPU fills so short a wait by itself
_LEAD = 0.5  # places that an instruction moves up for each cycle of the chain that waits for it
_WIDE = 4.5  # a block is wide with more instructions for each cycle of its longest chain,
_CROWDED = 48  # or if more values wait for their last reader, on average
_FEW_LINES = 6  # a value that more lines name will be read from memory anyway
_DETOUR = 12  # the most instructions that one errand may take
_ERRANDS = 64  # older ones are dropped, as their values will have left the registers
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


def _sharers(lines: list[str]) -> list[list[int]]:
    """For each line, those that name any of its seldom named values, from this block or not."""
    names = [list(dict.fromkeys(REGISTER.findall(line))) for line in lines]
    rows = defaultdict(list)
    for row, own in enumerate(names):
        for name in own:
            rows[name].append(row)
    seldom = {name: x for name, x in rows.items() if len(x) <= _FEW_LINES}
    return [[x for name in reversed(own) for x in seldom.get(name, ())] for own in names]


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
        if len(self._rows) > _WIDE * max(chains) or self._mean_waiting() > _CROWDED:
            return {row: place for place, row in enumerate(self._using_values_up())}
        return {row: row - _LEAD * chains[row] for row in self._rows}

    def _mean_waiting(self) -> float:
        """How many computed values are yet to be read, on average, in the order of the source."""
        last_readers = {x: row for row in self._rows for x in self._operands[row]}
        return sum(row - x for x, row in last_readers.items() if self._cycles[x]) / len(self._rows)

    def _using_values_up(self) -> dict[int, None]:
        """The rows, one result after another, with the shortest errands run in between.

        An errand is another reader of a value that was just used, and all that it still needs.
        """
        placed: dict[int, None] = {}
        sharers = _sharers(self._lines)
        for first in self._needs_first([row for row in self._rows if not self._followers[row]]):
            errands = [] if first in placed else [first]
            while errands:
                rows = {x: self._missing(x, placed) for x in errands[-_ERRANDS:] if x not in placed}
                errands = [x for x in rows if len(rows[x]) <= _DETOUR]
                for row in min((rows[x] for x in errands), key=len, default=[]):
                    placed[row] = None
                    errands += (x for x in sharers[row] if x not in placed)
        return placed

    def _missing(self, row: int, placed: Container[int]) -> list[int]:
        """A row after all that it still needs. A list longer than `_DETOUR` is cut short."""
        found, waiting = {row}, [row]
        while waiting and len(found) <= _DETOUR:
            needs = [x for x in self._needs[waiting.pop()] if x not in placed and x not in found]
            found.update(needs)
            waiting += needs
        return sorted(found)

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
