"""Primitives that combine elements along axes."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from jax.extend.core import JaxprEqn

from jaxevo.fused import arrays, scalars
from jaxevo.fused.arrays import Array
from jaxevo.fused.code import BOOL, FLOAT, Code, Value, constant
from jaxevo.fused.lowering import result_type, rule
from jaxevo.fused.rules.elementwise import OPERATIONS
from jaxevo.fused.scalars import apply, select

_SUMS_AT_ONCE = 8  # enough independent chains to hide latency, few enough to stay in registers
_COMBINERS = {"sum": "add", "prod": "mul"}


def _identity(name: str, dtype: np.dtype) -> Value:
    """The result of combining nothing."""
    lowest, highest = (-math.inf, math.inf) if dtype == FLOAT else (0, 1)
    if dtype.kind in "iu":
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    return constant({"mul": 1, "and": -1, "max": lowest, "min": highest}.get(name, 0), dtype)


def _grouped(array: Array, *groups: Sequence[int]) -> Array:
    """One axis for all axes that are in no group, and then one for each group."""
    named = [axis for group in groups for axis in group]
    rest = [axis for axis in range(len(array.shape)) if axis not in named]
    shape = [math.prod(array.shape[axis] for axis in group) for group in (rest, *groups)]
    return arrays.rearrange(array, lambda x: x.transpose(rest + named).reshape(shape))


def _fold(
    code: Code, name: str, term: Callable[..., Value], equation: JaxprEqn, *rows: Array
) -> Array:
    """For each row of equal-shaped matrices, combines `term` of their elements, left to right."""
    result, (count, length) = result_type(equation), rows[0].shape
    totals = np.full(count, _identity(name, result.dtype), object)
    for start, column in itertools.product(range(0, count, _SUMS_AT_ONCE), range(length)):
        some = slice(start, start + _SUMS_AT_ONCE)
        parts = (arrays.rearrange(x, lambda x, at=(some, column): x[at]) for x in rows)  # type: ignore[misc]
        terms = arrays.each(term, code, *parts)
        totals[some] = arrays.each(OPERATIONS[name], code, totals[some], terms) if column else terms
    return totals.reshape(result.shape)


@rule(*(f"reduce_{name}" for name in ("sum", "prod", "max", "min", "and", "or", "xor")))
def _reduce(code: Code, equation: JaxprEqn, array: Array) -> Array:
    name = equation.primitive.name.removeprefix("reduce_")
    rows = _grouped(array, equation.params["axes"])
    return _fold(code, _COMBINERS.get(name, name), lambda _, x: x, equation, rows)


@rule("dot_general")
def _dot(code: Code, equation: JaxprEqn, left: Array, right: Array) -> Array:
    summed, batched = equation.params["dimension_numbers"]
    left, right = map(_grouped, (left, right), batched, summed)
    shape = (left.shape[1], left.shape[0], right.shape[0], left.shape[2])
    dtype = result_type(equation).dtype

    def spread(array: Array, new_axis: int) -> Array:
        def move(x: np.ndarray) -> np.ndarray:
            x = np.broadcast_to(np.expand_dims(x.swapaxes(0, 1), new_axis), shape)
            return x.reshape(math.prod(shape[:3]), shape[3])

        return arrays.rearrange(array, move)

    def product(code: Code, x: Value, y: Value) -> Value:
        x, y = scalars.convert(code, x, dtype), scalars.convert(code, y, dtype)
        return scalars.multiply(code, x, y)

    arrays.require_small(shape)
    name = "or" if dtype == BOOL else "add"
    return _fold(code, name, product, equation, spread(left, 2), spread(right, 1))


@rule("cumsum", "cumprod", "cummax", "cummin")
def _cumulate(code: Code, equation: JaxprEqn, array: Array) -> Array:
    name, axis = equation.primitive.name.removeprefix("cum"), equation.params["axis"]
    combine = np.frompyfunc(partial(OPERATIONS[_COMBINERS.get(name, name)], code), 2, 1)
    flipped = (axis,) if equation.params["reverse"] else ()
    values = np.flip(arrays.elements(code, array), flipped)
    with np.errstate(all="ignore"):
        return np.flip(combine.accumulate(values, axis), flipped)


def _beats(comparison: str, code: Code, x: Value, y: Value) -> Value:
    """Whether x is strictly more extreme than y, where NaN is the most extreme of all."""
    if x.dtype != FLOAT:
        return apply(comparison, code, x, y)
    no_better = apply({"gt": "le", "lt": "ge"}[comparison], code, x, y)
    return scalars.both(code, scalars.invert(code, no_better), apply("eq", code, y, y))


@rule("argmax", "argmin")
def _argmax(code: Code, equation: JaxprEqn, array: Array) -> Array:
    comparison = "gt" if equation.primitive.name == "argmax" else "lt"
    result = result_type(equation)
    rows = arrays.elements(code, _grouped(array, equation.params["axes"]))
    best = rows[:, 0]
    where: np.ndarray = np.full(len(rows), constant(0, result.dtype), object)
    for column in range(1, rows.shape[1]):
        wins = arrays.each(partial(_beats, comparison), code, rows[:, column], best)
        best = arrays.each(select, code, wins, rows[:, column], best)
        where = arrays.each(select, code, wins, constant(column, result.dtype), where)
    return where.reshape(result.shape)


@rule("sort")
def _sort(code: Code, equation: JaxprEqn, *operands: Array) -> list[Array]:
    """Swaps neighbours, which is stable. NaN comes last."""
    axis, keys = equation.params["dimension"], equation.params["num_keys"]
    table = np.moveaxis(np.stack([arrays.elements(code, x) for x in operands]), axis + 1, 0)
    for sweep in range(len(table)):
        first, second = table[sweep % 2 : -1 : 2], table[sweep % 2 + 1 :: 2]
        swap = np.full(first[:, :1].shape, constant(False, BOOL), object)
        for key in reversed(range(keys)):
            x, y = first[:, key : key + 1], second[:, key : key + 1]
            after, before = (arrays.each(partial(_beats, "gt"), code, *p) for p in ((x, y), (y, x)))
            undecided = arrays.each(
                scalars.both, code, swap, arrays.each(scalars.invert, code, before)
            )
            swap = arrays.each(OPERATIONS["or"], code, after, undecided)
        first[...], second[...] = (
            arrays.each(select, code, swap, *pair) for pair in ((second, first), (first, second))
        )
    return list(np.moveaxis(table, 0, axis + 1))
