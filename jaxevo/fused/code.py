"""Writes the text of one LLVM function: values, variables and structured control flow."""

import contextlib
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxevo.fused.listing import Listing

BOOL, INT, UINT, FLOAT, DOUBLE = map(np.dtype, ("bool", "int32", "uint32", "float32", "float64"))
KEY = np.dtype("uint64")  # also both words of a threefry key
TYPES = {BOOL: "i1", FLOAT: "float", DOUBLE: "double"} | {
    np.dtype(f"{kind}{size}"): f"i{8 * size}" for kind in "iu" for size in (1, 2, 4, 8)
}

MAX_INSTRUCTIONS = 1_000_000  # beyond this, LLVM would take many minutes
MAX_WORDS = 2**20  # that an item holds in memory at once: 64 MB for each core with AVX-512
_MAX_GPU_WORDS = 2**16  # half of what a thread may have
_MAX_STACK_BYTES = 2**18

FINITE_MARK = "; finite in "  # and then, for `skipping`, the mask from here on, or nothing


class Unsupported(Exception):
    """The code is beyond this compiler. The message says why, and names the line.

    Example:
        >>> try:
        ...     jaxevo.fused.vmap(jnp.fft.fft, strict=True)(jnp.ones((2, 4)))
        ... except Unsupported:
        ...     print("refused")
        refused
    """

    # Inside the compiler, a message completes "The rollout ..." or "The function ...".
    located = False  # whether the message names a line of the user's source yet


def compiler_fault(error: Exception) -> str:
    """A reason, in one line, that completes "The rollout ..."."""
    return f"meets a fault in the compiler ({error!r:.200})"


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
    known: Any = number if type(number) is dtype.type else np.asarray(number).astype(dtype)[()]
    if dtype.kind == "f":  # LLVM spells floats as the bits of the equal double
        return Value(f"0x{struct.pack('>d', known).hex().upper()}", dtype, known=known)
    return Value(str(known).lower(), dtype, known=known)


def require_fits(words: int, limit: int = MAX_WORDS) -> None:
    """Refuses what would not fit a lane's memory."""
    if words > limit:
        raise Unsupported(f"holds {words:,} numbers for each item, over {limit:,}")


def line_of(register: str) -> int:
    """The number of the line that defines a register."""
    return int(register.removeprefix("%v"))


class Code:
    """The body of a function under construction. Equal pure instructions are written once."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.has_libc = False  # whether it may call the C library, which a GPU lacks
        self.finite = False  # whether `assume_finite` holds at this point
        self.mask = constant(True, BOOL)  # the lanes whose results matter at this point
        self.substitutes: dict[str, Callable[..., Value]] = {}  # for some float instructions
        self.declarations: dict[str, None] = {}  # a set that keeps its order
        self.listing = Listing()
        self.frames: list[Any] = []  # a `lowering.Frame` for each jaxpr under way
        self._written: dict[str, Any] = {}  # what is in scope, with the innermost scope's last

    def body(self) -> str:
        """All instructions so far that have an effect, after the arena for large arrays."""
        lines, size = self.listing.finish()
        require_fits(size // (4 * self.lanes), MAX_WORDS if self.has_libc else _MAX_GPU_WORDS)
        if self.has_libc and size > _MAX_STACK_BYTES:
            self.declarations["declare noalias ptr @aligned_alloc(i64, i64)"] = None
            self.declarations["declare void @free(ptr)"] = None
            arena = f"%arena = call ptr @aligned_alloc(i64 64, i64 {size})"
            return "\n".join([arena, *lines, "call void @free(ptr %arena)"])
        return "\n".join([f"%arena = alloca [{size} x i8], align 64", *lines])

    def type(self, dtype: np.dtype, varying: bool) -> str:
        """LLVM's name for the type of a value."""
        return f"<{self.lanes} x {TYPES[dtype]}>" if varying else TYPES[dtype]

    def do(self, statement: str, target: str = "%v0") -> None:
        """Writes a line. A store to a `target` from `allocate` is dropped if nothing reads that."""
        self._add(statement, line_of(target))

    def assign(self, instruction: str, pure: bool = True) -> str:
        """The register that holds an instruction's result."""
        if not pure:
            reads = instruction.startswith("load") or "@llvm.masked.gather" in instruction
            return f"%v{self._add(instruction, None if reads else 0, named=True)}"
        if (name := self._written.get(instruction)) is None:
            name = self._written[instruction] = f"%v{self._add(instruction, None, named=True)}"
        return name

    def once[T](self, name: str, write: Callable[[], T]) -> T:
        """The result of some code, which is written only if none of that name is in scope."""
        if name not in self._written:
            self._written[name] = write()
        return self._written[name]

    def derives(self, value: Value, source: Value) -> bool:
        """Whether a value was computed from another, with no variable or memory in between."""
        computed = value.text.startswith("%v")
        return computed and self.listing.derives(line_of(value.text), line_of(source.text))

    def allocate(self, type_: str, align: int = 64) -> str:
        """A pointer to stack memory. LLVM moves it into registers where it can."""
        return f"%v{self.listing.add_variable(f'alloca {type_}, align {align}')}"

    def operand(self, value: Value, varying: bool) -> str:
        """The text of a value, copied to all lanes if a vector is wanted."""
        if value.varying or not varying:
            return value.text
        scalar, vector = TYPES[value.dtype], self.type(value.dtype, True)
        if value.known is not None:
            return f"splat ({scalar} {value.text})"
        first = self.assign(f"insertelement {vector} poison, {scalar} {value.text}, i32 0")
        zeros = f"<{self.lanes} x i32> zeroinitializer"
        return self.assign(f"shufflevector {vector} {first}, {vector} poison, {zeros}")

    def typed(self, value: Value, varying: bool) -> str:
        """An operand with its type in front."""
        return f"{self.type(value.dtype, varying)} {self.operand(value, varying)}"

    def call(self, result: str, function: str, *arguments: str, pure: bool = True) -> str:
        """The register that holds the result of an intrinsic, given typed arguments."""
        types = ", ".join(a[: a.index(">") + 1] if a[0] == "<" else a.split()[0] for a in arguments)
        self.declarations[f"declare {result} @{function}({types})"] = None
        return self.assign(f"call {result} @{function}({', '.join(arguments)})", pure)

    def any(self, condition: Value) -> Value:
        """Whether a condition holds in any lane."""
        if not condition.varying:
            return condition
        name = f"llvm.vector.reduce.or.v{self.lanes}i1"
        return Value(self.call("i1", name, self.typed(condition, True)), BOOL)

    @contextlib.contextmanager
    def masked(self, mask: Value) -> Iterator[None]:
        """Narrows the lanes that may keep a loop running or ask for a branch."""
        outer = self.mask
        self._enter(mask, self.finite)
        yield
        self._enter(outer, self.finite)

    @contextlib.contextmanager
    def assuming_finite(self) -> Iterator[None]:
        """Code for which the promise of `assume_finite` holds."""
        outer = self.finite
        self._enter(self.mask, True)
        yield
        self._enter(self.mask, outer)

    @contextlib.contextmanager
    def when(self, condition: Value, rarely: bool = False) -> Iterator[None]:
        """Code that runs, in all lanes, if the condition holds in any."""
        with self._block() as block:
            self._leave_unless(block, condition, rarely)
            yield
            self._add(f"br label %end{block}\nend{block}:", block)

    @contextlib.contextmanager
    def loop(self) -> Iterator[Callable[[Value], None]]:
        """Code that repeats. Yields a function that leaves unless a condition holds in any lane."""
        with self._block() as block:
            self._add(f"br label %top{block}\ntop{block}:", block)
            yield lambda condition: self._leave_unless(block, condition)
            self.declarations['!0 = !{!"llvm.loop.unroll.disable"}'] = None
            self.declarations[f"!{block} = distinct !{{!{block}, !0}}"] = None
            end = self._add(f"br label %top{block}, !llvm.loop !{block}\nend{block}:", block)
            self.listing.loops.append((block, end))

    @contextlib.contextmanager
    def repeat(self, times: int | Value) -> Iterator[Value]:
        """A loop with the same count in all lanes. Yields the index."""
        end = times.text if isinstance(times, Value) else times
        counter = Variable(self, constant(0), varying=False)
        with self.loop() as leave_unless:
            index = counter.get()
            leave_unless(Value(self.assign(f"icmp slt i32 {index.text}, {end}"), BOOL))
            yield index
            counter.set(Value(self.assign(f"add nsw i32 {index.text}, 1"), INT))

    def _add(self, text: str, needed_by: int | None, named: bool = False) -> int:
        if len(self.listing.lines) > MAX_INSTRUCTIONS:
            raise Unsupported(f"needs more than {MAX_INSTRUCTIONS:,} instructions")
        return self.listing.add(text, needed_by, named)

    def _enter(self, mask: Value, finite: bool) -> None:
        if self.lanes > 1 and (finite or self.finite):
            lanes = self.operand(mask, True) if finite else ""
            self._add(FINITE_MARK + lanes, self.listing.block)
        self.mask, self.finite = mask, finite

    def _leave_unless(self, block: int, condition: Value, rarely: bool = False) -> None:
        holds, stay = self.any(condition).text, f"stay{len(self.listing.lines)}"
        odds = ', !prof !{!"branch_weights", i32 1, i32 100000}' * rarely
        self._add(f"br i1 {holds}, label %{stay}, label %end{block}{odds}\n{stay}:", block)

    @contextlib.contextmanager
    def _block(self) -> Iterator[int]:
        outer, in_scope = self.listing.block, len(self._written)
        self.listing.block = self.listing.add("")
        yield self.listing.block
        self.listing.block = outer
        while len(self._written) > in_scope:
            self._written.popitem()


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
        store = f"store {self._code.typed(value, self._varying)}, ptr {self._pointer}"
        self._code.do(store, self._pointer)
