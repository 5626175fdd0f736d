"""A list of rows for a loop to go through, without those that are zero in all lanes."""

from functools import partial, reduce

import numpy as np

from jaxevo.fused import rolling, scalars
from jaxevo.fused.arrays import ZERO, Array
from jaxevo.fused.code import INT, Code, Value, Variable
from jaxevo.fused.memory import address, from_word, to_word


class NonzeroRows:
    """A list that keeps only the rows that are not all zero in the lanes that matter."""

    def __init__(self, code: Code, dtype: np.dtype, most: int, width: int) -> None:
        self._code, self._rows = code, rolling.allocate(code, dtype, (most, width))
        self._places = code.allocate(f"[{most} x i32]")
        self.count = Variable(code, ZERO, varying=False)

    def offer(self, place: Value, row: np.ndarray) -> None:
        """Appends a row without a branch: the next one overwrites it unless it counts."""
        code, n = self._code, self.count.get()
        rolling.store(code, self.row(n), row.reshape(1, -1))
        code.do(f"store i32 {place.text}, ptr {address(code, self._places, n)}", self._places)
        bits = reduce(partial(scalars.apply, "or", code), (to_word(code, x) for x in row.flat))
        counts = scalars.with_number("ne", code, from_word(code, bits, self._rows.dtype), 0)
        counts = code.any(scalars.both(code, code.mask, counts))
        self.count.set(scalars.add(code, n, scalars.convert(code, counts, INT)))

    def row(self, n: Value) -> Array:
        """The n-th row that was kept, as a matrix of one row."""
        return rolling.block(self._code, self._rows, [n], [1])

    def place(self, n: Value) -> Value:
        """The place with which the n-th row was offered."""
        at = address(self._code, self._places, n)
        return Value(self._code.assign(f"load i32, ptr {at}", pure=False), INT)
