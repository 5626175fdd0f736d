"""Maxima and minima for x86, whose own instructions drop a NaN and confuse -0 with +0.

LLVM's exact versions are slow. These take one to three instructions.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from jaxevo.fused.code import FLOAT, UINT, Code, Value
from jaxevo.fused.scalars import apply, bitcast, select, with_number


def _extreme(beats: str, code: Code, x: Value, y: Value) -> Value:
    def pick(first: Value, second: Value) -> Value:
        """One instruction, which gives the second in a tie and where there is a NaN."""
        return select(code, apply(beats, code, first, second), first, second)

    fixed, other = (x, y) if y.known is None else (y, x)
    if fixed.known is not None and not np.isnan(fixed.known):
        wins_ties = fixed.known == 0 and np.signbit(fixed.known) == (beats == "lt")
        if wins_ties:
            return select(code, apply(beats[0] + "e", code, fixed, other), fixed, other)
        return pick(fixed, other)
    picks = [bitcast(code, pick(*pair), UINT) for pair in ((x, y), (y, x))]
    bits = apply("or", code, *picks)  # NaN if either is, and -0 if either is
    if beats == "gt":
        unlike_signs = with_number("and", code, apply("xor", code, *picks), 2**31)
        bits = apply("xor", code, bits, unlike_signs)
    return bitcast(code, bits, FLOAT)


SUBSTITUTES: dict[str, Callable[..., Value]] = {
    "max": partial(_extreme, "gt"),
    "min": partial(_extreme, "lt"),
}
