"""Writes the text of one LLVM function: values, variables and structured control flow."""

import contextlib
import itertools
import re
from collections import ChainMap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

BOOL, INT, UINT, FLOAT = map(np.dtype, ("bool", "int32", "uint32", "float32"))
KEY = np.dtype("uint64")  # both words of a threefry key, or the bits of a double
DOUBLE = np.dtype("float64")  # only inside a function
_TYPES = {BOOL: "i1", INT: "i32", UINT: "i32", FLOAT: "float", KEY: "i64", DOUBLE: "double"}

_REGISTER = re.compile(r"%v(\d+)")

MAX_INSTRUCTIONS = 1_000_000  # beyond this, LLVM would take many minutes


class Unsupported(Exception):
    """The loop is beyond this compiler. The message completes "The rollout ..."."""


@dataclass(eq=False, slots=True)
class Value:
    """One number of one item: a vector with an element for each lane if it is `varying`.

    Otherwise it is the same in all lanes and held once. A CUDA thread has a single lane, so
    nothing varies there.
    """

    text: str
    dtype: np.dtype
    varying: bool = False
    known: Any = None  # a NumPy scalar, if the value is a constant
    factors: "tuple[Value, Value] | None" = None  # of a product, for a sum to fuse with
    unrounded: bool = False  # whether its author wants every sum to do so


def constant(number: object, dtype: np.dtype = INT) -> Value:
    """A value that is known while compiling."""
    known = np.asarray(number).astype(dtype)[()]
    if dtype.kind == "f":  # LLVM spells floats as the bits of the equal double
        return Value(f"0x{np.float64(known).view(np.uint64):016X}", dtype, known=known)
    return Value(str(known).lower(), dtype, known=known)


class Code:
    """The body of a function under construction. Equal pure instructions are written once."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.mask = constant(True, BOOL)  # the lanes whose results matter at this point
        self.substitutes: dict[str, Callable[..., Value]] = {}  # for some float instructions
        self.declarations: dict[str, None] = {}  # a set that keeps its order
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._numbers = itertools.count()
        self._written: ChainMap[str, Any] = ChainMap()
        self._operands: dict[str, list[int]] = {}  # the registers that each one is made from

    def body(self) -> str:
        """All instructions so far."""
        return "\n".join(self._entry + self._lines)

    def type(self, dtype: np.dtype, varying: bool) -> str:
        """LLVM's name for the type of a value."""
        return f"<{self.lanes} x {_TYPES[dtype]}>" if varying else _TYPES[dtype]

    def do(self, statement: str) -> None:
        """Writes a line."""
        if len(self._lines) > MAX_INSTRUCTIONS:
            raise Unsupported(f"needs more than {MAX_INSTRUCTIONS:,} instructions")
        self._lines.append(statement)

    def assign(self, instruction: str, pure: bool = True) -> str:
        """The register that holds an instruction's result."""
        name = self._written.get(instruction) if pure else None
        if name is None:
            name = self._written[instruction] = f"%v{next(self._numbers)}"
            self._operands[name] = [int(number) for number in _REGISTER.findall(instruction)]
            self.do(f"{name} = {instruction}")
        return name

    def once[T](self, name: str, write: Callable[[], T]) -> T:
        """The result of some code, which is written only if none of that name is in scope."""
        if name not in self._written:
            self._written[name] = write()
        return self._written[name]

    def derives(self, value: Value, source: Value) -> bool:
        """Whether a value was computed from another, with no variable or memory in between."""
        first, waiting = int(source.text.removeprefix("%v")), [value.text]
        seen: set[int] = set()
        while waiting and first not in seen:
            new = {n for n in self._operands.get(waiting.pop(), ()) if n >= first} - seen
            seen |= new
            waiting += (f"%v{number}" for number in new)
        return first in seen

    def allocate(self, type_: str, align: int = 64) -> str:
        """A pointer to stack memory. LLVM moves it into registers where it can."""
        name = f"%v{next(self._numbers)}"
        self._entry.append(f"{name} = alloca {type_}, align {align}")
        return name

    def operand(self, value: Value, varying: bool) -> str:
        """The text of a value, copied to all lanes if a vector is wanted."""
        if value.varying or not varying:
            return value.text
        scalar, vector = _TYPES[value.dtype], self.type(value.dtype, True)
        if value.known is not None:
            return f"splat ({scalar} {value.text})"
        first = self.assign(f"insertelement {vector} poison, {scalar} {value.text}, i32 0")
        zeros = f"<{self.lanes} x i32> zeroinitializer"
        return self.assign(f"shufflevector {vector} {first}, {vector} poison, {zeros}")

    def typed(self, value: Value, varying: bool) -> str:
        """An operand with its type in front."""
        return f"{self.type(value.dtype, varying)} {self.operand(value, varying)}"

    def call(self, result: str, function: str, *arguments: str) -> str:
        """The register that holds the result of a pure intrinsic, given typed arguments."""
        types = ", ".join(a[: a.index(">") + 1] if a[0] == "<" else a.split()[0] for a in arguments)
        self.declarations[f"declare {result} @{function}({types})"] = None
        return self.assign(f"call {result} @{function}({', '.join(arguments)})")

    def any(self, condition: Value) -> Value:
        """Whether a condition holds in any lane."""
        if not condition.varying:
            return condition
        name = f"llvm.vector.reduce.or.v{self.lanes}i1"
        return Value(self.call("i1", name, self.typed(condition, True)), BOOL)

    @contextlib.contextmanager
    def masked(self, mask: Value) -> Iterator[None]:
        """Narrows the lanes that may keep a loop running or ask for a branch."""
        outer, self.mask = self.mask, mask
        yield
        self.mask = outer

    @contextlib.contextmanager
    def when(self, condition: Value, rarely: bool = False) -> Iterator[None]:
        """Code that runs, in all lanes, if the condition holds in any."""
        end = self._label()
        with self._scope():
            self._leave_unless(condition, end, rarely)
            yield
        self.do(f"br label %{end}\n{end}:")

    @contextlib.contextmanager
    def loop(self) -> Iterator[Callable[[Value], None]]:
        """Code that repeats. Yields a function that leaves unless a condition holds in any lane."""
        top, end = self._label(), self._label()
        self.do(f"br label %{top}\n{top}:")
        with self._scope():
            yield lambda condition: self._leave_unless(condition, end)
        number = next(self._numbers) + 1
        self.declarations['!0 = !{!"llvm.loop.unroll.disable"}'] = None
        self.declarations[f"!{number} = distinct !{{!{number}, !0}}"] = None
        self.do(f"br label %{top}, !llvm.loop !{number}\n{end}:")

    @contextlib.contextmanager
    def repeat(self, times: int) -> Iterator[Value]:
        """A counted loop. Yields the index."""
        counter = Variable(self, constant(0), varying=False)
        with self.loop() as leave_unless:
            index = counter.get()
            leave_unless(Value(self.assign(f"icmp slt i32 {index.text}, {times}"), BOOL))
            yield index
            counter.set(Value(self.assign(f"add nsw i32 {index.text}, 1"), INT))

    def _label(self) -> str:
        return f"b{next(self._numbers)}"

    def _leave_unless(self, condition: Value, end: str, rarely: bool = False) -> None:
        stay, odds = self._label(), ', !prof !{!"branch_weights", i32 1, i32 100000}' * rarely
        self.do(f"br i1 {self.any(condition).text}, label %{stay}, label %{end}{odds}\n{stay}:")

    @contextlib.contextmanager
    def _scope(self) -> Iterator[None]:
        self._written = self._written.new_child()
        yield
        self._written = self._written.parents


class Variable:
    """A value that changes in a loop or a branch. LLVM turns it into phi nodes."""

    def __init__(self, code: Code, initial: Value, varying: bool = True) -> None:
        self._code, self._dtype = code, initial.dtype
        self._varying = varying and code.lanes > 1
        self._type = code.type(self._dtype, self._varying)
        self._pointer = code.allocate(self._type)
        self.set(initial)

    def get(self) -> Value:
        """The present value."""
        name = self._code.assign(f"load {self._type}, ptr {self._pointer}", pure=False)
        return Value(name, self._dtype, self._varying)

    def set(self, value: Value) -> None:
        """Replaces the value in all lanes."""
        self._code.do(f"store {self._code.typed(value, self._varying)}, ptr {self._pointer}")
