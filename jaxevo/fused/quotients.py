"""Division and square roots for a GPU, rounded as a CPU rounds them, but without a branch.

Both refine the chip's rough reciprocal by Newton's method and correct the result by its exact
residual (Markstein, 1990). The driver's own versions branch off for rare operands, and no
instruction can be moved across a branch to fill a wait. Ours mend zeros and infinities afterwards,
and may miss the last bit of numbers below 1e-30 or at the brink of overflow.
"""

from collections.abc import Callable

from jaxevo.fused.code import FLOAT, Code, Value, constant
from jaxevo.fused.scalars import apply, multiply, negate, select, with_number

_HUGE = 2.0**120  # near here, a reciprocal would be flushed to zero


def _rough(name: str, code: Code, x: Value) -> Value:
    return Value(code.call("float", f"llvm.nvvm.{name}.approx.ftz.f", f"float {x.text}"), FLOAT)


def _refine(code: Code, estimate: Value, divisor: Value, dividend: Value, inverse: Value) -> Value:
    """A better estimate of dividend / divisor, from the residual of this one."""
    residual = apply("fma", code, negate(code, divisor), estimate, dividend)
    return apply("fma", code, residual, inverse, estimate)


def _unless_lost(code: Code, refined: Value, rough: Value) -> Value:
    """Refining turns an infinity into NaN, and loses the sign of a zero."""
    return select(code, with_number("gt", code, apply("abs", code, refined), 0), refined, rough)


def _divide(code: Code, x: Value, y: Value) -> Value:
    if x.known != 1:
        huge = with_number("gt", code, apply("abs", code, y), _HUGE)
        x, y = (select(code, huge, with_number("mul", code, z, 2.0**-8), z) for z in (x, y))
    rough = _rough("rcp", code, y)
    quotient = inverse = _refine(code, rough, y, constant(1, FLOAT), rough)
    if x.known != 1:
        quotient = _refine(code, apply("mul", code, x, inverse), y, x, inverse)
    return _unless_lost(code, quotient, multiply(code, x, rough))


def _square_root(code: Code, x: Value) -> Value:
    inverse = _rough("rsqrt", code, x)
    root = apply("mul", code, x, inverse)
    root = _refine(code, root, root, x, with_number("mul", code, inverse, 0.5))
    return _unless_lost(code, root, _rough("sqrt", code, x))


SUBSTITUTES: dict[str, Callable[..., Value]] = {"div": _divide, "sqrt": _square_root}
