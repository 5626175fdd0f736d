"""Primitives that work element by element."""

import functools
from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn

from jaxevo.engines.fused import arrays, functions, scalars
from jaxevo.engines.fused.arrays import Array
from jaxevo.engines.fused.code import FLOAT, INT, UINT, Code, Value, constant
from jaxevo.engines.fused.lowering import RULES, lower, result_type, rule, type_of
from jaxevo.engines.fused.scalars import apply, select, with_number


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
    if exponent < 2:
        return x if exponent else constant(1, x.dtype)
    root = _power(exponent // 2, code, x)
    square = scalars.multiply(code, root, root)
    return scalars.multiply(code, square, x) if exponent % 2 else square


_INSTRUCTIONS = "and or xor eq ne lt le gt ge max min sqrt floor ceil"
OPERATIONS: dict[str, Callable[..., Value]] = {
    **{name: partial(apply, name) for name in _INSTRUCTIONS.split()},
    "abs": _abs,
    "add": scalars.add,
    "add_any": scalars.add,
    "clamp": lambda code, low, x, high: apply("min", code, apply("max", code, x, low), high),
    "div": scalars.divide,
    "is_finite": lambda code, x: with_number("lt", code, apply("abs", code, x), np.inf),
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
def _traced(function: Callable[..., jax.Array], *dtypes: np.dtype) -> ClosedJaxpr:
    return jax.make_jaxpr(function)(*(jax.ShapeDtypeStruct((), dtype) for dtype in dtypes))


def _inline(function: Callable, code: Code, equation: JaxprEqn, *operands: Array) -> Array:
    """Lowers a JAX function of scalars. It serves whole arrays, since all its rules broadcast."""
    dtypes = (type_of(operand).dtype for operand in equation.invars)
    return lower(code, _traced(function, *dtypes), *operands)[0]


RULES.update({name: partial(_inline, f) for name, f in functions.PRIMITIVES.items()})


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
    floats = result_type(equation).dtype == FLOAT
    return _inline(
        functions.remainder if floats else functions.integer_remainder, code, equation, x, y
    )


@rule("convert_element_type", "bitcast_convert_type")
def _convert(code: Code, equation: JaxprEqn, x: Array) -> Array:
    dtype = result_type(equation).dtype
    if type_of(equation.invars[0]).dtype == dtype:
        return x
    function = scalars.bitcast if equation.primitive.name.startswith("bit") else scalars.convert
    return arrays.each(partial(function, dtype=dtype), code, x)
