"""A pass over a CPU kernel's text, which jumps over work that a mask makes zero in all lanes.

JAX code cannot have a varying number of contacts. So it computes all that there might be, and
multiplies each by whether it is there. Under `assume_finite`, such a product is zero unless its
condition holds, as are its own products, and adding one to a sum changes nothing. This pass finds
those instructions, and those that only they read, and puts them behind a branch on the condition.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jaxevo.fused.code import FINITE_MARK, line_of

_FEWEST_SKIPPED = 160  # instructions, for a condition to be worth its branches
_ZERO = "zeroinitializer"
_REGISTER = re.compile(r"%v\d+")
_OPERAND = re.compile(r"%[\w.]+|splat \([^)]*\)")
_VECTOR = re.compile(r"<(\d+) x (\w+)>")
_MOVABLE = re.compile(
    r"(f?(add|sub|mul|neg|div)|and|x?or|shl|[al]shr|select|[fi]cmp \w+) <"
    r"|call <[^@]*@llvm\.(?!masked)|\w+ <.* to <"
)
_FLOAT_ZERO = re.compile(r"splat \((float|double) 0x0{16}\)")

Conditions = frozenset[str]
_NONE: Conditions = frozenset()


@dataclass(slots=True)
class _Line:
    text: str
    name: str  # of the register that it defines, if any
    operation: str
    operands: list[str]
    movable: bool
    guard: str = ""  # the condition without which it is skipped
    otherwise: str = _ZERO  # its value then

    @classmethod
    def parse(cls, text: str, finite: bool) -> "_Line":
        name, _, instruction = text.rpartition(" = ")
        operation = "fma" if "@llvm.fma." in instruction else instruction.partition(" ")[0]
        movable = finite and bool(_MOVABLE.match(instruction))
        return cls(text, name, operation, _OPERAND.findall(instruction), movable)

    @property
    def type(self) -> str:
        lanes, element = _VECTOR.findall(self.text)[-1]
        return f"<{lanes} x {'i1' if self.operation.endswith('cmp') else element}>"


def skip_zeros(text: str) -> str:
    """The same module, with branches round the work that is often for nothing."""
    if FINITE_MARK not in text:
        return text
    runs: list[tuple[str, list[_Line]]] = []  # of lines with one mask, and no branch or label
    mask, is_open = "", False
    for line in text.splitlines():
        mask = line.removeprefix(FINITE_MARK) if line.startswith(FINITE_MARK) else mask
        is_straight = line.startswith(("%", "store", "call"))
        if not (is_open and is_straight):
            runs.append((mask, []))
        runs[-1][1].append(_Line.parse(line, bool(mask)))
        is_open = is_straight
    lines = [line for _, run in runs for line in run]
    _guard_products(lines, _conditions(lines))
    _guard_what_they_read(lines)
    regions = [(mask, region) for mask, run in runs for region in _regions(run)]
    reads = _reads(lines)
    return "\n".join(x for mask, region in regions for x in _written(region, mask, reads))


def _conditions(lines: Sequence[_Line]) -> dict[str, Conditions]:
    """For each register, the conditions that must all hold in a lane where it is not zero."""
    found: dict[str, Conditions] = defaultdict(frozenset)
    # A variable has those that all its stores have. Its first store comes before any load.
    variables: dict[str, Conditions] = {}
    pointers = {line.name for line in lines if " = alloca <" in line.text}
    while True:
        before = dict(variables)
        for line in lines:
            operands = line.operands
            if line.operation == "store" and operands and operands[-1] in pointers:
                stored = found[operands[0]]
                variables[operands[-1]] = variables.get(operands[-1], stored) & stored
            elif line.operation == "load" and operands:
                found[line.name] = variables.get(operands[0], _NONE)
            elif line.movable:
                found[line.name] = _of_result(line, [found[x] for x in operands])
        if variables == before:
            return found


def _of_result(line: _Line, of_operands: list[Conditions]) -> Conditions:
    match line.operation, of_operands:
        case "fneg", [x]:
            return x
        case "fmul", [x, y]:
            return x | y
        case "fadd" | "fsub", [x, y]:
            return x & y
        case "fma", [x, y, z]:
            return (x | y) & z
        case "select", [_, x, y]:
            return x | {line.operands[0]} if _FLOAT_ZERO.match(line.operands[2]) else x & y
    return _NONE


def _ways_to_skip(line: _Line, found: dict[str, Conditions]) -> dict[str, str]:
    """The conditions without which a line need not run, and its value without each."""
    operands = line.operands
    if line.operation == "fma":
        return dict.fromkeys(found[operands[0]] | found[operands[1]], operands[2])
    if line.operation in ("fadd", "fsub"):
        first = found[operands[0]] if line.operation == "fadd" else _NONE
        return dict.fromkeys(first, operands[1]) | dict.fromkeys(found[operands[1]], operands[0])
    if line.operation == "select" and not _FLOAT_ZERO.match(operands[2]):
        return {}  # it may keep the old values of lanes outside the mask
    return dict.fromkeys(found[line.name], _ZERO)


def _guard_products(lines: Sequence[_Line], found: dict[str, Conditions]) -> None:
    """Of a line's conditions, takes the one that most lines share, so that branches are few."""
    ways = [(line, way) for line in lines if line.movable and (way := _ways_to_skip(line, found))]
    shared = Counter(condition for _, way in ways for condition in way)
    best = [max(way, key=lambda condition: (shared[condition], condition)) for _, way in ways]
    skipped = Counter(best)
    for (line, way), condition in zip(ways, best, strict=True):
        if skipped[condition] >= _FEWEST_SKIPPED:
            line.guard, line.otherwise = condition, way[condition]


def _guard_what_they_read(lines: Sequence[_Line]) -> None:
    """A line that only the lines of one guard read is skipped with them, and its value is lost."""
    readers: dict[str, set[str]] = defaultdict(set)
    for line in reversed(lines):
        if line.movable and not line.guard and len(readers[line.name]) == 1:
            (guard,) = readers[line.name]
            line.guard = guard if guard and line_of(guard) < line_of(line.name) else ""
        for name in line.operands:
            readers[name].add(line.guard)
        for name in (line.guard, line.otherwise):
            readers[name].add("")


def _regions(run: Sequence[_Line]) -> list[list[_Line]]:
    """The lines in rounds of the unguarded and then each guard's, each as early as it can be."""
    guards = ["", *sorted({line.guard for line in run} - {""}, key=line_of)]
    ranks = {guard: rank for rank, guard in enumerate(guards)}
    regions: dict[int, list[_Line]] = defaultdict(list)
    places: dict[str, int] = {}
    for line in run:
        keeps_order = () if line.movable else ("memory",)
        earliest = max(places.get(x, 0) for x in (*line.operands, line.guard, *keeps_order))
        place = earliest + (ranks[line.guard] - earliest) % len(guards)
        places.update(dict.fromkeys(filter(None, (line.name, *keeps_order)), place))
        regions[place].append(line)
    return [regions[place] for place in sorted(regions)]


def _written(region: Sequence[_Line], mask: str, reads: Counter[str]) -> Iterator[str]:
    """The text of lines with one guard. What is read outside them keeps its name."""
    guard, tag = region[0].guard, region[0].name[1:]
    if not guard:
        yield from (line.text for line in region)
        return
    lanes, _ = _VECTOR.findall(region[0].text)[0]
    bools, bits = f"<{lanes} x i1>", f"i{lanes}"
    yield f"%{tag}.holds = bitcast {bools} {guard} to {bits}"
    yield f"%{tag}.mask = bitcast {bools} {mask} to {bits}"
    yield f"%{tag}.both = and {bits} %{tag}.holds, %{tag}.mask"
    yield f"%{tag}.any = icmp ne {bits} %{tag}.both, 0"
    yield f"br i1 %{tag}.any, label %{tag}.run, label %{tag}.skip\n{tag}.run:"
    own = {line.name: f"{line.name}.inner" for line in region}
    yield _REGISTER.sub(lambda x: own.get(x[0], x[0]), "\n".join(line.text for line in region))
    yield f"br label %{tag}.end\n{tag}.skip:\nbr label %{tag}.end\n{tag}.end:"
    own_reads = _reads(region)
    otherwise: dict[str, str] = {}
    for line in region:
        otherwise[line.name] = otherwise.get(line.otherwise, line.otherwise)
        if reads[line.name] > own_reads[line.name]:
            ways = f"[{own[line.name]}, %{tag}.run], [{otherwise[line.name]}, %{tag}.skip]"
            yield f"{line.name} = phi {line.type} {ways}"


def _reads(lines: Sequence[_Line]) -> Counter[str]:
    return Counter(name for line in lines for name in line.operands)
