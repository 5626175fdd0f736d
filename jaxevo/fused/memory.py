"""The two kinds of memory that a kernel reads: tables for all lanes, and a column for each."""

import hashlib
from dataclasses import dataclass

import numpy as np

from jaxevo.fused import scalars
from jaxevo.fused.code import FLOAT, INT, KEY, UINT, Code, Value, constant, line_of, require_fits

GROUP = 4  # words that a lane fetches from a table at once
REGISTER_WORDS = 256  # the most that are worth keeping in registers


def to_word(code: Code, value: Value) -> Value:
    """A value as memory holds it: 32 bits, or 64 if it has as many."""
    if value.dtype.itemsize < 4:
        return scalars.convert(code, value, UINT)
    return scalars.bitcast(code, value, scalars.unsigned(value.dtype))


def from_word(code: Code, word: Value, dtype: np.dtype) -> Value:
    """The value that a word of memory stands for."""
    if dtype.itemsize < 4:
        return scalars.convert(code, scalars.bitcast(code, word, UINT), dtype)
    return scalars.bitcast(code, word, dtype)


def address(code: Code, pointer: str, index: Value, element: str = "i32") -> str:
    """A pointer to an element of an array, at an index that is the same in all lanes."""
    if index.known == 0:
        return pointer
    return code.assign(f"getelementptr {element}, ptr {pointer}, i32 {index.text}")


@dataclass
class Table:
    """Words that never change, followed by at least `GROUP` words of padding."""

    pointer: str
    varying = False

    def load(self, code: Code, base: Value, offset: int, dtype: np.dtype) -> Value:
        """The value at `base + offset`."""
        if base.varying:
            return from_word(code, self._fetch(code, base, offset), dtype)
        at = address(code, address(code, self.pointer, base), constant(offset))
        stored = FLOAT if dtype == FLOAT else UINT
        word = Value(code.assign(f"load {code.type(stored, False)}, ptr {at}, align 4"), stored)
        return from_word(code, word, dtype)

    def _fetch(self, code: Code, base: Value, offset: int) -> Value:
        """Each lane loads four neighbouring words, and the lanes' loads are transposed.

        That is faster than one hardware gather, and the other three words then come for free.
        """
        lanes = code.lanes
        group = address(code, self.pointer, constant(offset - offset % GROUP))

        def shuffle(x: str, y: str, size: int, order: list[int]) -> str:
            picks = ", ".join(f"i32 {index}" for index in order)
            vector = f"<{size} x float>"
            return code.assign(
                f"shufflevector {vector} {x}, {vector} {y}, <{len(order)} x i32> <{picks}>"
            )

        def side_by_side(some: range) -> str:
            if len(some) == 1:
                index = code.assign(f"extractelement {code.typed(base, True)}, i32 {some[0]}")
                at = address(code, group, Value(index, INT))
                return code.assign(f"load <{GROUP} x float>, ptr {at}, align 4")
            half = len(some) // 2
            left, right = side_by_side(some[:half]), side_by_side(some[half:])
            return shuffle(left, right, half * GROUP, list(range(2 * half * GROUP)))

        def weave(x: str, y: str, pattern: tuple[int, ...]) -> str:
            order = [start + index for start in range(0, lanes, GROUP) for index in pattern]
            return shuffle(x, y, lanes, order)

        rows = [side_by_side(range(row, lanes, GROUP)) for row in range(GROUP)]
        pair, word = offset % GROUP & 2, 2 * (offset % 2)
        pairs = (pair, lanes + pair, pair + 1, lanes + pair + 1)
        low, high = weave(rows[0], rows[1], pairs), weave(rows[2], rows[3], pairs)
        column = weave(low, high, (word, word + 1, lanes + word, lanes + word + 1))
        return Value(column, FLOAT, varying=True)


@dataclass
class Constants:
    """Numbers that are known while compiling. They become a table if a lookup needs one."""

    numbers: np.ndarray
    varying = False
    _pointer: str | None = None

    def load(self, code: Code, base: Value, offset: int, dtype: np.dtype) -> Value:
        """The value at `base + offset`."""
        if base.known is not None:
            return constant(self.numbers[base.known + offset], dtype)
        if self._pointer is None:
            words = self.numbers.astype(UINT) if dtype.itemsize < 4 else self.numbers.view(UINT)
            data = np.pad(words, (0, GROUP)).tobytes()
            name, text = hashlib.sha256(data).hexdigest()[:16], "\\" + data.hex("\\")
            definition = f'private constant [{len(data)} x i8] c"{text}", align 64'
            code.declarations[f"@table{name} = {definition}"] = None
            self._pointer = f"@table{name}"
        table = Pairs(Table(self._pointer)) if dtype.itemsize == 8 else Table(self._pointer)
        return table.load(code, base, offset, dtype)


class Columns:
    """Memory in which each lane has its own words, interleaved so that a row is a vector.

    A few words lie on the stack, from where LLVM moves them into registers. More share an arena.
    """

    def __init__(
        self, code: Code, words: int, dtype: np.dtype = UINT, most_on_stack: int = REGISTER_WORDS
    ) -> None:
        require_fits(words)
        self.owner: int | None = None  # the block that may overwrite what nothing else reads
        self._stores = 0
        self.varying = code.lanes > 1
        self._word = KEY if dtype.itemsize == 8 else UINT
        self._row = code.type(self._word, self.varying)
        self._bytes = words * code.lanes * self._word.itemsize
        # LLVM would hoist the loads of many weights out of loops, only to spill them, and slowly.
        # A solver's arrays are read once, by code that gains if LLVM may move the loads.
        self._load = "load volatile" if words > REGISTER_WORDS and not code.finite else "load"
        if words > most_on_stack:
            self.pointer = f"%v{code.listing.add_array(self._bytes)}"
        else:
            self.pointer = code.allocate(f"[{words} x {self._row}]", 64 if self.varying else 8)

    def expect_stores(self) -> None:
        """Forgets what was loaded, at the top of a loop that will store further down."""
        self._stores += 1

    def clear(self, code: Code) -> None:
        """Fills the memory with zeros."""
        code.declarations["declare void @llvm.memset.p0.i32(ptr, i8, i32, i1)"] = None
        code.do(f"call void @llvm.memset.p0.i32(ptr {self.pointer}, i8 0, i32 {self._bytes}, i1 0)")
        self._note_access(code)

    def load(self, code: Code, base: Value, offset: int, dtype: np.dtype) -> Value:
        """Each lane's value at `base + offset`. It is loaded once between two stores."""
        name = f"{self.pointer}[{base.text} + {offset}] after {self._stores} stores"
        return from_word(code, code.once(name, lambda: self._word_at(code, base, offset)), dtype)

    def store(self, code: Code, base: Value, offset: int, value: Value) -> None:
        """Writes each lane's value at `base + offset`."""
        at = self._address(code, base, offset)
        words = code.typed(to_word(code, value), self.varying)
        if base.varying:
            name, pointers, everywhere = self._in_each_lane(code, "scatter", at)
            types = f"{self._row}, <{code.lanes} x ptr>, <{code.lanes} x i1>"
            code.declarations[f"declare void @{name}({types})"] = None
            code.do(f"call void @{name}({words}, {pointers}, {everywhere})", self.pointer)
        else:
            code.do(f"store {words}, ptr {at}, align 4", self.pointer)
        self._stores += 1
        self._note_access(code)

    def cell(self, code: Code, row: Value, lane: Value) -> str:
        """A pointer to one word of one lane, to be used at once."""
        at = address(code, self.pointer, row, self._row)
        at = code.assign(f"getelementptr i32, ptr {at}, i32 {lane.text}", pure=False)
        self._note_access(code)
        return at

    def _word_at(self, code: Code, base: Value, offset: int) -> Value:
        at = self._address(code, base, offset)
        if base.varying:
            name, *operands = self._in_each_lane(code, "gather", at)
            text = code.call(self._row, name, *operands, f"{self._row} poison", pure=False)
        else:
            text = code.assign(f"{self._load} {self._row}, ptr {at}, align 4", pure=False)
        self._note_access(code)
        return Value(text, self._word, self.varying)

    def _address(self, code: Code, base: Value, offset: int) -> str:
        if not base.varying:
            row = address(code, self.pointer, base, self._row)
            return address(code, row, constant(offset), self._row)
        row, lanes = address(code, self.pointer, constant(offset), self._row), code.lanes
        ranks = ", ".join(f"i32 {lane}" for lane in range(lanes))
        index = f"{code.typed(base, True)}, <{lanes} x i32> <{ranks}>"
        element = f"[{lanes} x {code.type(self._word, False)}]"
        return code.assign(f"getelementptr {element}, ptr {row}, {index}")

    def _in_each_lane(self, code: Code, action: str, at: str) -> tuple[str, str, str]:
        """An intrinsic's name, its pointers and its mask."""
        lanes, scalar = code.lanes, code.type(self._word, False)
        name = f"llvm.masked.{action}.v{lanes}{scalar}.v{lanes}p0"
        return name, f"<{lanes} x ptr> align 4 {at}", f"<{lanes} x i1> splat (i1 true)"

    def _note_access(self, code: Code) -> None:
        code.listing.note_access(line_of(self.pointer))


@dataclass
class Pairs:
    """Values of 64 bits in a memory of 32-bit words. Each is two words, the low one first."""

    words: Table | Columns
    start: int = 0

    @property
    def varying(self) -> bool:
        """Whether each lane has its own values."""
        return self.words.varying

    def load(self, code: Code, base: Value, offset: int, dtype: np.dtype) -> Value:
        """The value at `base + offset`."""
        base, offset = scalars.add(code, base, base), self.start + 2 * offset
        halves = (self.words.load(code, base, offset + half, UINT) for half in (0, 1))
        return scalars.bitcast(code, scalars.join_words(code, *halves), dtype)

    def store(self, code: Code, base: Value, offset: int, value: Value) -> None:
        """Writes the value at `base + offset`."""
        assert isinstance(self.words, Columns)
        base, offset = scalars.add(code, base, base), self.start + 2 * offset
        for half, word in enumerate(scalars.split_words(code, value)):
            self.words.store(code, base, offset + half, word)


Memory = Table | Constants | Columns | Pairs
