"""Functions that float32 arithmetic cannot get right, computed in float64 and rounded once."""

import functools
import math
from collections.abc import Sequence

from jaxevo.fused.code import DOUBLE, FLOAT, INT, KEY, Code, Value, Variable, constant
from jaxevo.fused.scalars import apply, bitcast, both, cast, select, with_number

# In pieces of 28 bits, whose products with a float32 are exact.
_TWO_OVER_PI = 0xA2F9836, 0xE4E4415, 0x29FC275, 0x7D1F534, 0xDDC0DB6, 0x295993C, 0x439041F
_ROUNDER = 1.5 * 2**52  # adding it rounds to a whole number, which lands in the low bits
_ROOT_OF_HALF = constant(0.5**0.5, DOUBLE).known.view(KEY)
_NAN, _EXPONENT = constant(math.nan, FLOAT), 2047 << 52


def _widen(code: Code, x: Value) -> Value:
    return cast("fpext", code, x, DOUBLE)


def _narrow(code: Code, x: Value) -> Value:
    return cast("fptrunc", code, x, FLOAT)


def _series(code: Code, x: Value, coefficients: Sequence[float]) -> Value:
    terms = [constant(coefficient, DOUBLE) for coefficient in reversed(coefficients)]
    return functools.reduce(lambda total, term: apply("fma", code, total, x, term), terms)


def _log2(code: Code, x: Value) -> Value:
    """From a float32 to a float64."""
    bits = bitcast(code, _widen(code, x), KEY)
    biased = with_number("add", code, bits, (1023 << 52) - int(_ROOT_OF_HALF))
    fraction = with_number("and", code, biased, 2**52 - 1)
    mantissa = bitcast(code, with_number("add", code, fraction, _ROOT_OF_HALF), DOUBLE)
    exponent = cast("trunc", code, with_number("shr", code, biased, 52), INT)
    exponent = cast("sitofp", code, with_number("sub", code, exponent, 1023), DOUBLE)
    s = apply("div", code, *(with_number(name, code, mantissa, 1) for name in ("sub", "add")))
    atanh = [2 / math.log(2) / odd for odd in range(1, 17, 2)]
    value = apply("fma", code, s, _series(code, apply("mul", code, s, s), atanh), exponent)
    value = select(code, with_number("lt", code, x, math.inf), value, constant(math.inf, DOUBLE))
    edges = constant(-math.inf, DOUBLE), constant(math.nan, DOUBLE)
    edge = select(code, with_number("eq", code, x, 0), *edges)
    return select(code, with_number("gt", code, x, 0), value, edge)


def _exp2(code: Code, x: Value) -> Value:
    """From a float64 to a float32."""
    for beyond, limit, instead in (("lt", -126, -1023), ("gt", 128, 128)):  # to 0 and infinity
        x = select(code, with_number(beyond, code, x, limit), constant(instead, DOUBLE), x)
    rounded = with_number("add", code, x, _ROUNDER + 1023)
    rest = apply("sub", code, x, with_number("sub", code, rounded, _ROUNDER + 1023))
    scale = bitcast(code, with_number("shl", code, bitcast(code, rounded, KEY), 52), DOUBLE)
    taylor = [math.log(2) ** n / math.factorial(n) for n in range(11)]
    return _narrow(code, apply("mul", code, _series(code, rest, taylor), scale))


def log2(code: Code, x: Value) -> Value:
    """The binary logarithm, exact for powers of two."""
    return _narrow(code, _log2(code, x))


def log(code: Code, x: Value) -> Value:
    """The natural logarithm."""
    return _narrow(code, with_number("mul", code, _log2(code, x), math.log(2)))


def exp2(code: Code, x: Value) -> Value:
    """Two to the power of x, exact for whole numbers."""
    return _exp2(code, _widen(code, x))


def cbrt(code: Code, x: Value) -> Value:
    """The cube root, exact for cubes."""
    size = _exp2(code, with_number("mul", code, _log2(code, apply("abs", code, x)), 1 / 3))
    sign = with_number("and", code, bitcast(code, x, INT), -(2**31))
    return bitcast(code, apply("or", code, bitcast(code, size, INT), sign), FLOAT)


def power(code: Code, x: Value, y: Value) -> Value:
    """|x| to the power of y, exact if a float32 can hold it. NaN for 0^0, inf^0 and 1^inf."""
    return _exp2(code, apply("mul", code, _widen(code, y), _log2(code, apply("abs", code, x))))


def remainder(code: Code, x: Value, y: Value) -> Value:
    """x modulo y, of which neither is negative, by long division with 24 bits in each round."""
    defined = both(code, with_number("lt", code, x, math.inf), with_number("gt", code, y, 0))
    varying, divisor = x.varying or y.varying, _widen(code, y)
    rest = Variable(code, _widen(code, select(code, defined, x, _NAN)), varying)

    def binade(number: Value) -> Value:
        exponent = with_number("and", code, bitcast(code, number, KEY), _EXPONENT)
        return bitcast(code, exponent, DOUBLE)

    with code.loop() as leave_unless:
        left = rest.get()
        unfinished = apply("ge", code, left, divisor)
        leave_unless(unfinished)
        gap = with_number("mul", code, apply("div", code, binade(left), binade(divisor)), 2.0**-24)
        gap = select(code, with_number("gt", code, gap, 1), gap, constant(1, DOUBLE))
        multiple = apply("mul", code, divisor, gap)
        digits = apply("floor", code, apply("div", code, left, multiple))
        less = apply("sub", code, left, apply("mul", code, digits, multiple))
        rest.set(select(code, unfinished, less, left))
    return _narrow(code, rest.get())


def quarter_turns(code: Code, angle: Value) -> tuple[Value, Value]:
    """k modulo 4 and r with angle = k pi / 2 + r, however large it is (Payne and Hanek, 1983)."""
    angle, total = _widen(code, angle), constant(0, DOUBLE)
    for place, piece in enumerate(_TWO_OVER_PI, start=1):
        turns = with_number("mul", code, angle, piece * 2.0 ** (-28 * place) / 4)
        total = apply("add", code, total, apply("sub", code, turns, apply("rint", code, turns)))
    quarters = with_number("mul", code, total, 4)
    rounded = with_number("add", code, quarters, _ROUNDER)
    rest = apply("sub", code, quarters, with_number("sub", code, rounded, _ROUNDER))
    quadrant = cast("trunc", code, bitcast(code, rounded, KEY), INT)
    return quadrant, _narrow(code, with_number("mul", code, rest, math.pi / 2))
