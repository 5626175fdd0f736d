"""The two kinds of memory that a kernel reads: tables for all lanes, and a column for each."""

import hashlib
from dataclasses import dataclass

import numpy as np

from jaxevo.fused import scalars
from jaxevo.fused.code import BOOL, FLOAT, INT, KEY, UINT, Code, Unsupported, Value, constant

GROUP = 4  # words that a lane fetches from a table at once
MAX_COLUMN_WORDS = 2**15
REGISTER_WORDS = 256  # the most that are worth keeping in registers


def to_word(code: Code, value: Value) -> Value:
    """A value as memory holds it."""
    if value.dtype == KEY:
        return value
    return (scalars.convert if value.dtype == BOOL else scalars.bitcast)(code, value, UINT)


def to_words(code: Code, value: Value) -> list[Value]:
    """The 32-bit words of a value. A key has two."""
    if value.dtype == KEY:
        return [scalars.high_word(code, value), scalars.low_word(code, value)]
    return [to_word(code, value)]


def from_word(code: Code, word: Value, dtype: np.dtype) -> Value:
    """The value that a word of memory stands for."""
    if dtype == BOOL:
        return scalars.convert(code, scalars.bitcast(code, word, UINT), BOOL)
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
    _table: Table | None = None

    def load(self, code: Code, base: Value, offset: int, dtype: np.dtype) -> Value:
        """The value at `base + offset`."""
        if base.known is not None:
            return constant(self.numbers[base.known + offset], dtype)
        if self._table is None:
            words = self.numbers.astype(UINT) if dtype == BOOL else self.numbers.view(UINT)
            data = np.pad(words, (0, GROUP)).tobytes()
            name, text = hashlib.sha256(data).hexdigest()[:16], "\\" + data.hex("\\")
            definition = f'private constant [{len(data)} x i8] c"{text}", align 64'
            code.declarations[f"@table{name} = {definition}"] = None
            self._table = Table(f"@table{name}")
        return self._table.load(code, base, offset, dtype)


def require_fits(words: int) -> None:
    """Refuses what would not fit a lane's stack."""
    if words > MAX_COLUMN_WORDS:
        raise Unsupported(f"holds {words:,} numbers for each item, over {MAX_COLUMN_WORDS:,}")


class Columns:
    """Stack memory in which each lane has its own words, interleaved so that a row is a vector."""

    def __init__(self, code: Code, words: int, dtype: np.dtype = UINT) -> None:
        require_fits(words)
        self.varying = code.lanes > 1
        # LLVM would hoist the loads of many weights out of loops, only to spill them, and slowly.
        self._load = "load volatile" if words > REGISTER_WORDS else "load"
        self._word = KEY if dtype == KEY else UINT
        self._row = code.type(self._word, self.varying)
        self._bytes = words * code.lanes * self._word.itemsize
        self.pointer = code.allocate(f"[{words} x {self._row}]", 64 if self.varying else 8)

    def clear(self, code: Code) -> None:
        """Fills the memory with zeros."""
        code.declarations["declare void @llvm.memset.p0.i32(ptr, i8, i32, i1)"] = None
        code.do(f"call void @llvm.memset.p0.i32(ptr {self.pointer}, i8 0, i32 {self._bytes}, i1 0)")

    def load(self, code: Code, base: Value, offset: int, dtype: np.dtype) -> Value:
        """Each lane's value at `base + offset`."""
        row = address(code, self.pointer, constant(offset), self._row)
        if base.varying:
            scalar, lanes = code.type(self._word, False), code.lanes
            ranks = ", ".join(f"i32 {lane}" for lane in range(lanes))
            index = f"{code.typed(base, True)}, <{lanes} x i32> <{ranks}>"
            at = code.assign(f"getelementptr [{lanes} x {scalar}], ptr {row}, {index}")
            text = code.call(
                self._row,
                f"llvm.masked.gather.v{lanes}{scalar}.v{lanes}p0",
                f"<{lanes} x ptr> align 4 {at}",
                code.typed(constant(True, BOOL), True),
                f"{self._row} poison",
            )
        else:
            at = address(code, row, base, self._row)
            load = f"{self._load} {self._row}, ptr {at}, align 4"
            text = code.assign(load, pure="volatile" not in load)  # all stores come before it
        return from_word(code, Value(text, self._word, self.varying), dtype)

    def store(self, code: Code, base: Value, offset: int, value: Value) -> None:
        """Writes the row at `base + offset`, which is the same in all lanes."""
        row = address(code, self.pointer, constant(offset), self._row)
        at = address(code, row, base, self._row)
        code.do(f"store {code.typed(to_word(code, value), self.varying)}, ptr {at}, align 4")

    def cell(self, code: Code, row: Value, lane: Value) -> str:
        """A pointer to one word of one lane."""
        return address(code, address(code, self.pointer, row, self._row), lane)


@dataclass
class KeyPairs:
    """Memory in which each random key is two words, as in its `key_data`."""

    words: "Memory"

    @property
    def varying(self) -> bool:
        """Whether each lane has its own keys."""
        return self.words.varying

    def load(self, code: Code, base: Value, offset: int, dtype: np.dtype) -> Value:
        """The key at `base + offset`."""
        high, low = (self.words.load(code, base, offset + word, UINT) for word in (0, 1))
        return scalars.join_key(code, high, low)


Memory = Table | Constants | Columns | KeyPairs
