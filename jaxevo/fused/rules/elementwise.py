"""Primitives that work element by element."""

from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from jax.extend.core import JaxprEqn

from jaxevo.fused import arrays, doubles, functions, libm, rolling, scalars, special
from jaxevo.fused.arrays import Array
from jaxevo.fused.code import DOUBLE, FLOAT, UINT, Code, Unsupported, Value, Variable, constant
from jaxevo.fused.lowering import lower, result_type, rule, traced, type_of
from jaxevo.fused.scalars import apply, select, with_number

_LONG = 64  # instructions, roughly
_MOST_PICKED = 528  # a triangle of 32 rows

Elementwise = Callable[..., Array]
"""A rule that gives any part of its result from the same part of its operands."""


def elementwise(*primitives: str, long: bool = False) -> Callable[[Elementwise], None]:
    """Enters a rule, which then serves large arrays too.

    A `long` one is an approximation for float32. The C library may serve float64.
    """

    def enter(function: Elementwise) -> None:
        @rule(*primitives, fuses=True)
        def lazy(code: Code, equation: JaxprEqn, *operands: Array) -> Array:
            name, dtype = equation.primitive.name, arrays.element_type(result_type(equation).dtype)
            cost = _LONG if long and dtype.kind == "f" else 1
            if dtype == DOUBLE and code.has_libc and name in libm.NAMES:
                return rolling.each(partial(libm.call, name), dtype, code, *operands, cost=cost)
            if dtype == DOUBLE and name == "logistic":
                return lower(code, traced(_logistic, (result_type(equation),)), *operands)[0]
            if dtype == DOUBLE and long:
                raise Unsupported(f"uses the primitive {name!r} on float64")
            if name == "select_n" and _picks_few(*operands):
                return function(code, equation, *operands)

            def of_parts(code: Code, *parts: Array) -> Array:
                return function(code, equation, *parts)

            return rolling.lazily(of_parts, dtype, code, *operands, cost=cost)

    return enter


def _logistic(x: jax.Array) -> jax.Array:
    return 1 / (1 + jax.lax.exp(-x))


def _picks_few(which: Array, *cases: Array) -> bool:
    """Whether a large choice is known to give mostly constants, as `trace` and `tril` do."""
    if not rolling.LARGE < arrays.size(which) <= rolling.MOST_WRITTEN_OUT:
        return False
    picks = arrays.numbers_of(which)
    unknown = [at for at, x in enumerate(cases) if arrays.numbers_of(x) is None]
    return picks is not None and int(np.isin(picks, unknown).sum()) <= _MOST_PICKED


def _abs(code: Code, x: Value) -> Value:
    if x.dtype.kind == "f":
        return apply("abs", code, x)
    return apply("max", code, x, scalars.negate(code, x))


def _sign(code: Code, x: Value) -> Value:
    below = select(code, with_number("lt", code, x, 0), constant(-1, x.dtype), x)
    return select(code, with_number("gt", code, x, 0), constant(1, x.dtype), below)


def _select_n(code: Code, which: Value, *cases: Value) -> Value:
    chosen = cases[0]
    for number, case in enumerate(cases[1:], start=1):
        wanted = which if which.dtype == bool else with_number("ge", code, which, number)
        chosen = select(code, wanted, case, chosen)
    return chosen


def _power(exponent: int, code: Code, x: Value) -> Value:
    if exponent < 0:
        return scalars.divide(code, constant(1, x.dtype), _power(-exponent, code, x))
    product = constant(1, x.dtype)
    while exponent:  # in JAX's order, so that it rounds alike
        if exponent % 2:
            product = scalars.multiply(code, product, x)
        if exponent := exponent // 2:
            x = scalars.multiply(code, x, x)
    return product


_INSTRUCTIONS = "and or xor eq ne lt le gt ge max min fma sqrt floor ceil"
OPERATIONS: dict[str, Callable[..., Value]] = {
    **{name: partial(apply, name) for name in _INSTRUCTIONS.split()},
    "abs": _abs,
    "add": scalars.add,
    "add_any": scalars.add,
    "clamp": lambda code, low, x, high: apply("min", code, apply("max", code, x, low), high),
    "div": scalars.divide,
    "fmuladd": partial(apply, "fma"),
    "is_finite": lambda code, x: with_number("lt", code, apply("abs", code, x), np.inf),
    "mul": scalars.multiply,
    "neg": scalars.negate,
    "not": scalars.invert,
    "population_count": partial(apply, "popcount"),
    "select_n": _select_n,
    "shift_left": partial(scalars.shift, "shl", "u"),
    "shift_right_arithmetic": partial(scalars.shift, "shr", "i"),
    "shift_right_logical": partial(scalars.shift, "shr", "u"),
    "sign": _sign,
    "square": partial(_power, 2),
    "sub": scalars.subtract,
}


@elementwise(*OPERATIONS)
def _operation(code: Code, equation: JaxprEqn, *operands: Array) -> Array:
    return arrays.each(OPERATIONS[equation.primitive.name], code, *operands)


@elementwise("cbrt", "exp2", "log", "log2", long=True)
def _in_doubles(code: Code, equation: JaxprEqn, x: Array) -> Array:
    return arrays.each(getattr(doubles, equation.primitive.name), code, x)


def _expand(function: Callable, code: Code, *operands: Array) -> list[Array]:
    """Lowers a JAX function of scalars. It serves whole arrays, since all its rules broadcast."""
    # acos(p) must not find 1 - p below 0 where the product p was rounded to 1. And the functions
    # rely on fused products, which folding a constant would round.
    values = [arrays.each(scalars.opaque, code, operand) for operand in operands]
    types = tuple(jax.ShapeDtypeStruct((), arrays.dtype_of(x)) for x in values)
    return lower(code, traced(function, types), *values)


def _inline(function: Callable, code: Code, equation: JaxprEqn, *operands: Array) -> Array:
    return _expand(function, code, *operands)[0]


for _name, _function in (functions.PRIMITIVES | special.PRIMITIVES).items():
    elementwise(_name, long=True)(partial(_inline, _function))
for _name, _function in functions.OF_ANY_WIDTH.items():
    elementwise(_name)(partial(_inline, _function))


def _quarter_turns(code: Code, angle: Value) -> list[Value]:
    """The quadrant and the rest of an angle. Huge ones take a slower way, behind a branch."""
    moderate = _expand(functions.quarter_turns, code, np.asarray(angle, object))
    quick = [arrays.elements(code, x).item() for x in moderate]
    huge = with_number("gt", code, apply("abs", code, angle), functions.MODERATE_ANGLE)
    if huge.known is not None:
        return list(doubles.quarter_turns(code, angle)) if huge.known else quick
    results = [Variable(code, x, angle.varying) for x in quick]
    with code.when(huge, rarely=True):
        slow = doubles.quarter_turns(code, angle)
        for result, *choices in zip(results, slow, quick, strict=True):
            result.set(select(code, huge, *choices))
    return [result.get() for result in results]


@elementwise(*functions.OF_ANGLES, long=True)
def _of_angle(code: Code, equation: JaxprEqn, angles: Array) -> Array:
    def part(which: int, code: Code, angle: Value) -> Value:
        return code.once(f"turns of {angle.text}", lambda: _quarter_turns(code, angle))[which]

    angles = arrays.elements(code, angles)
    turns = (arrays.each(partial(part, which), code, angles) for which in (0, 1))
    return _inline(functions.OF_ANGLES[equation.primitive.name], code, equation, angles, *turns)


@elementwise("pow", long=True)
def _pow(code: Code, equation: JaxprEqn, x: Array, y: Array) -> Array:
    y = arrays.each(partial(scalars.convert, dtype=FLOAT), code, y)
    if y.flat[0].known in (-1, 1, 2, 3) and len({value.text for value in y.flat}) == 1:  # as XLA
        return arrays.each(lambda code, x, y: _power(int(y.known), code, x), code, x, y)
    size = arrays.each(doubles.power, code, x, y)
    return _inline(functions.signed_power, code, equation, x, y, size)


@elementwise("integer_pow")
def _integer_pow(code: Code, equation: JaxprEqn, x: Array) -> Array:
    return arrays.each(partial(_power, equation.params["y"]), code, x)


@elementwise("round")
def _round(code: Code, equation: JaxprEqn, x: Array) -> Array:
    if equation.params["rounding_method"] == jax.lax.RoundingMethod.TO_NEAREST_EVEN:
        return arrays.each(partial(apply, "rint"), code, x)
    return _inline(functions.round_away_from_zero, code, equation, x)


def _remainder(code: Code, x: Value, y: Value) -> Value:
    """|x| modulo |y|. A rounded quotient has given the exact rest if that lies in [0, |y|)."""
    x, y = apply("abs", code, x), apply("abs", code, y)
    times = apply("floor", code, scalars.divide(code, x, y))
    quick = apply("fma", code, scalars.negate(code, times), y, x)
    # As unsigned integers, NaN and all negative numbers lie above any other |y|.
    missed = apply("ge", code, *(scalars.bitcast(code, each, UINT) for each in (quick, y)))
    slow = Variable(code, quick, quick.varying)
    with code.when(missed, rarely=True):
        slow.set(doubles.remainder(code, x, y))
    return select(code, missed, slow.get(), quick)


@elementwise("rem", long=True)
def _rem(code: Code, equation: JaxprEqn, x: Array, y: Array) -> Array:
    if result_type(equation).dtype != FLOAT:
        return _inline(functions.integer_remainder, code, equation, x, y)
    size = arrays.each(_remainder, code, x, y)
    return _inline(functions.signed_remainder, code, equation, x, size)


def _regroup(x: jax.Array, dtype: np.dtype) -> jax.Array:
    """The same bytes in wider or narrower numbers. The low ones come first."""
    narrow, wide = sorted([x.dtype, dtype], key=lambda dtype: dtype.itemsize)
    word = scalars.unsigned(wide)
    shifts = 8 * np.arange(0, wide.itemsize, narrow.itemsize).astype(word)
    with jax.enable_x64(wide.itemsize == 8), jax.numpy_rank_promotion("allow"):
        bits = x.view(scalars.unsigned(x.dtype)).astype(word)
        bits = (bits << shifts).sum(-1, word) if dtype == wide else bits[..., None] >> shifts
        return bits.astype(scalars.unsigned(dtype)).view(dtype)


@rule("convert_element_type", "bitcast_convert_type", fuses=True)
def _convert(code: Code, equation: JaxprEqn, x: Array) -> Array:
    before, dtype = type_of(equation.invars[0]).dtype, result_type(equation).dtype
    if before == dtype:
        return x
    if equation.primitive.name == "convert_element_type":
        return rolling.each(partial(scalars.convert, dtype=dtype), dtype, code, x)
    if before.itemsize != dtype.itemsize:
        return lower(code, traced(_regroup, (type_of(equation.invars[0]),), dtype=dtype), x)[0]
    return rolling.each(partial(scalars.bitcast, dtype=dtype), dtype, code, x)


@rule("reduce_precision", fuses=True)
def _reduce_precision(code: Code, equation: JaxprEqn, x: Array) -> Array:
    """`jax.checkpoint` uses it as a barrier, with all bits kept."""
    limits = np.finfo(result_type(equation).dtype)
    if (
        equation.params["exponent_bits"] < limits.nexp
        or equation.params["mantissa_bits"] < limits.nmant
    ):
        raise Unsupported("rounds numbers to fewer bits")
    return rolling.each(scalars.opaque, limits.dtype, code, x)
