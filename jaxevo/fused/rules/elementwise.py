"""Primitives that work element by element."""

import functools
from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn

from jaxevo.fused import arrays, doubles, functions, scalars
from jaxevo.fused.arrays import Array
from jaxevo.fused.code import FLOAT, INT, UINT, Code, Value, Variable, constant
from jaxevo.fused.lowering import RULES, lower, result_type, rule, type_of
from jaxevo.fused.scalars import apply, select, with_number


def _abs(code: Code, x: Value) -> Value:
    if x.dtype == FLOAT:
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


_INSTRUCTIONS = "and or xor eq ne lt le gt ge max min sqrt floor ceil"
OPERATIONS: dict[str, Callable[..., Value]] = {
    **{name: partial(apply, name) for name in _INSTRUCTIONS.split()},
    "abs": _abs,
    "add": scalars.add,
    "add_any": scalars.add,
    "clamp": lambda code, low, x, high: apply("min", code, apply("max", code, x, low), high),
    "div": scalars.divide,
    "exp2": doubles.exp2,
    "is_finite": lambda code, x: with_number("lt", code, apply("abs", code, x), np.inf),
    "log": doubles.log,
    "log2": doubles.log2,
    "mul": scalars.multiply,
    "neg": scalars.negate,
    "not": scalars.invert,
    "population_count": partial(apply, "popcount"),
    "select_n": _select_n,
    "shift_left": partial(scalars.shift, "shl", UINT),
    "shift_right_arithmetic": partial(scalars.shift, "shr", INT),
    "shift_right_logical": partial(scalars.shift, "shr", UINT),
    "sign": _sign,
    "square": partial(_power, 2),
    "sub": scalars.subtract,
}


@rule(*OPERATIONS)
def _operation(code: Code, equation: JaxprEqn, *operands: Array) -> Array:
    return arrays.each(OPERATIONS[equation.primitive.name], code, *operands)


@functools.cache
def _traced(function: Callable, *dtypes: np.dtype) -> ClosedJaxpr:
    return jax.make_jaxpr(function)(*(jax.ShapeDtypeStruct((), dtype) for dtype in dtypes))


def _expand(function: Callable, code: Code, *operands: Array) -> list[Array]:
    """Lowers a JAX function of scalars. It serves whole arrays, since all its rules broadcast."""
    # acos(p) must not find 1 - p below 0 where the product p was rounded to 1. And the functions
    # rely on fused products, which folding a constant would round.
    values = [arrays.each(scalars.opaque, code, operand) for operand in operands]
    return lower(code, _traced(function, *(x.flat[0].dtype for x in values)), *values)


def _inline(function: Callable, code: Code, equation: JaxprEqn, *operands: Array) -> Array:
    return _expand(function, code, *operands)[0]


RULES.update({name: partial(_inline, f) for name, f in functions.PRIMITIVES.items()})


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


@rule(*functions.OF_ANGLES)
def _of_angle(code: Code, equation: JaxprEqn, angles: Array) -> Array:
    def part(which: int, code: Code, angle: Value) -> Value:
        return code.once(f"turns of {angle.text}", lambda: _quarter_turns(code, angle))[which]

    angles = arrays.elements(code, angles)
    turns = (arrays.each(partial(part, which), code, angles) for which in (0, 1))
    return _inline(functions.OF_ANGLES[equation.primitive.name], code, equation, angles, *turns)


@rule("pow")
def _pow(code: Code, equation: JaxprEqn, x: Array, y: Array) -> Array:
    y = arrays.each(partial(scalars.convert, dtype=FLOAT), code, y)
    if y.flat[0].known in (-1, 1, 2, 3) and len({value.text for value in y.flat}) == 1:  # as XLA
        return arrays.each(lambda code, x, y: _power(int(y.known), code, x), code, x, y)
    size = arrays.each(doubles.power, code, x, y)
    return _inline(functions.signed_power, code, equation, x, y, size)


@rule("integer_pow")
def _integer_pow(code: Code, equation: JaxprEqn, x: Array) -> Array:
    return arrays.each(partial(_power, equation.params["y"]), code, x)


@rule("round")
def _round(code: Code, equation: JaxprEqn, x: Array) -> Array:
    if equation.params["rounding_method"] == jax.lax.RoundingMethod.TO_NEAREST_EVEN:
        return arrays.each(partial(apply, "rint"), code, x)
    return _inline(functions.round_away_from_zero, code, equation, x)


@rule("rem")
def _rem(code: Code, equation: JaxprEqn, x: Array, y: Array) -> Array:
    if result_type(equation).dtype != FLOAT:
        return _inline(functions.integer_remainder, code, equation, x, y)
    size = arrays.each(doubles.remainder, code, x, y)
    return _inline(functions.signed_remainder, code, equation, x, size)


@rule("convert_element_type", "bitcast_convert_type")
def _convert(code: Code, equation: JaxprEqn, x: Array) -> Array:
    dtype = result_type(equation).dtype
    if type_of(equation.invars[0]).dtype == dtype:
        return x
    function = scalars.bitcast if equation.primitive.name.startswith("bit") else scalars.convert
    return arrays.each(partial(function, dtype=dtype), code, x)
