"""Arrays that change in a loop or a branch: small ones are variables, large ones lie in memory."""

from collections.abc import Sequence
from functools import partial
from itertools import compress, repeat
from typing import cast

import numpy as np

from jaxevo.fused import arrays, rolling, scalars
from jaxevo.fused.arrays import Array, View
from jaxevo.fused.code import Code, Value, Variable
from jaxevo.fused.memory import Columns


class Carry:
    """Some arrays, whose present values `get` gives and `set` replaces.

    Args:
        code: Where they are used.
        initial: Their first values. A large one gives up its memory if nothing else reads it.
        varying: Whether each may differ between lanes, which all may by default.
        fixed: Other arrays that are read while these change.
    """

    def __init__(
        self,
        code: Code,
        initial: Sequence[Array],
        varying: Sequence[bool] = (),
        fixed: Sequence[Array] = (),
    ) -> None:
        self._code = code
        self._homes = [
            rolling.writable(code, array, *initial[:at], *initial[at + 1 :], *fixed)
            if rolling.is_large(array)
            else arrays.each(partial(Variable, varying=not varying or varying[at]), code, array)  # type: ignore[arg-type]
            for at, array in enumerate(initial)
        ]

    def get(self, to_overwrite: bool = False) -> list[Array]:
        """The present arrays. Large ones are views, which the next `set` changes.

        They are `to_overwrite` if only one jaxpr reads them, whose results `set` gets in all lanes.
        """
        for home in self._homes:
            if isinstance(home, View) and to_overwrite:
                cast(Columns, home.memory).owner = self._code.listing.block
        return [
            home if isinstance(home, View) else arrays.each(lambda _, x: x.get(), self._code, home)
            for home in self._homes
        ]

    def set(
        self, new: Sequence[Array], where: Value | None = None, only: Sequence[bool] = ()
    ) -> None:
        """Replaces the arrays, or `only` some, in all lanes or in some."""
        code, homes = self._code, list(compress(self._homes, only or repeat(True)))
        large: list[tuple[View, Array]] = []
        for home, array in zip(homes, new, strict=True):
            if not isinstance(home, View):
                for old, value in zip(home.flat, arrays.elements(code, array).flat, strict=True):
                    old.set(scalars.select(code, where, value, old.get()) if where else value)
            elif not _is_view(array, home):
                own = (x for x in arrays.leaves(array) if rolling.reads(x, home))
                too_late = any(rolling.reads(array, earlier) for earlier, _ in large)
                safe = not too_late and all(_is_view(x, home) for x in own)
                large.append((home, array if safe else rolling.copy(code, array)))
        for home, array in large:
            if where:
                array = rolling.each(scalars.select, home.dtype, code, np.array(where), array, home)
            rolling.write(code, home, array)

    def detached(self, array: Array) -> Array:
        """An array that stays as it is when these change."""
        if not rolling.is_large(array):
            return arrays.elements(self._code, array)
        shares = any(isinstance(x, View) and rolling.reads(array, x) for x in self._homes)
        return (rolling.copy if shares else rolling.computed)(self._code, array)


def _is_view(array: Array, home: View) -> bool:
    """Whether each element of an array is the one at the same place of the home."""
    if not (isinstance(array, View) and array.memory is home.memory):
        return False
    return array.base.known == 0 and np.array_equal(array.offsets, home.offsets)
