"""Primitives that combine elements along axes."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn

from jaxevo.fused import arrays, rolling, scalars
from jaxevo.fused.arrays import Array
from jaxevo.fused.carry import Carry
from jaxevo.fused.code import BOOL, Code, Value, constant
from jaxevo.fused.lowering import lower, result_type, rule, traced, type_of
from jaxevo.fused.rules.elementwise import OPERATIONS
from jaxevo.fused.scalars import apply, select

_SUMS_AT_ONCE = 8  # enough independent chains to hide latency, few enough to stay in registers
_MOST_PRODUCTS = 512  # of a dot that is written out
_SHORT = 6  # terms of a sum that need no loop of their own
_COMBINERS = {"sum": "add", "prod": "mul"}

Term = Callable[..., Value]


def _identity(name: str, dtype: np.dtype) -> Value:
    """The result of combining nothing."""
    lowest, highest = (-math.inf, math.inf) if dtype.kind == "f" else (0, 1)
    if dtype.kind in "iu":
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    return constant({"mul": 1, "and": -1, "max": lowest, "min": highest}.get(name, 0), dtype)


def _grouped(array: Array, *groups: Sequence[int]) -> Array:
    """One axis for all axes that are in no group, and then one for each group."""
    named = [axis for group in groups for axis in group]
    rest = [axis for axis in range(len(array.shape)) if axis not in named]
    shape = [math.prod(array.shape[axis] for axis in group) for group in (rest, *groups)]
    return arrays.rearrange(array, lambda x: x.transpose(rest + named).reshape(shape))


def _fold(code: Code, name: str, term: Term, dtype: np.dtype, *operands: Array) -> Array:
    """Combines `term` of equal-shaped arrays' elements along their last axis, left to right."""
    *shape, length = operands[0].shape
    count = math.prod(shape)
    rows = [arrays.rearrange(x, lambda x: x.reshape(count, length)) for x in operands]
    totals = np.full(count, _identity(name, dtype), object)
    for start, column in itertools.product(range(0, count, _SUMS_AT_ONCE), range(length)):
        some = slice(start, start + _SUMS_AT_ONCE)
        terms = arrays.each(term, code, *(arrays.part(x, some, column) for x in rows))
        totals[some] = arrays.each(OPERATIONS[name], code, totals[some], terms) if column else terms
    return totals.reshape(shape)


@contextlib.contextmanager
def _tiles(code: Code, length: int, most: int) -> Iterator[tuple[Value, int]]:
    """A loop over equal tiles. Yields the start and the size. The last two may overlap."""
    count = -(-length // most)
    size = -(-length // count)
    if count == 1:
        yield constant(0), size
        return
    with code.repeat(count) as tile:
        start = scalars.multiply(code, tile, constant(size))
        yield scalars.with_number("min", code, start, length - size), size


def _fold_in_loops(code: Code, name: str, term: Term, dtype: np.dtype, *operands: Array) -> Array:
    """As `_fold`, for strided arrays of [batch, rows, columns, terms], a tile at a time."""
    batch, rows, columns, length = operands[0].shape
    result, at_once = rolling.allocate(code, dtype, (batch, rows, columns)), _SUMS_AT_ONCE
    if min(rows, columns) > 1:  # each load serves several totals
        at_once = 12 if code.lanes == 8 else 16
    wide = min(columns, at_once if rows == 1 else 4)
    with (
        _tiles(code, batch, 1) as (b, _),
        _tiles(code, rows, at_once // wide) as (i, height),
        _tiles(code, columns, wide) as (j, width),
    ):
        tile = 1, height, width
        parts = [rolling.block(code, x, [b, i, j], tile) for x in operands]
        if length <= _SHORT:
            totals: Array = _fold(code, name, term, dtype, *parts)
        else:
            running = Carry(code, [np.full(tile, _identity(name, dtype), object)])
            with code.repeat(length) as k:
                starts = [arrays.ZERO] * 3 + [k]
                column = (rolling.block(code, x, starts, (*tile, 1)) for x in parts)
                terms = arrays.each(term, code, *column)[..., 0]
                running.set([arrays.each(OPERATIONS[name], code, *running.get(), terms)])
            (totals,) = running.get()
        rolling.store(code, rolling.block(code, result, [b, i, j], tile), totals)
    return result


def _needs_loops(array: Array) -> bool:
    return rolling.is_large(array) and not isinstance(array, np.ndarray)


@rule(*(f"reduce_{name}" for name in ("sum", "prod", "max", "min", "and", "or", "xor")), fuses=True)
def _reduce(code: Code, equation: JaxprEqn, array: Array) -> Array:
    name, result = equation.primitive.name.removeprefix("reduce_"), result_type(equation)
    rows, fold = _grouped(array, equation.params["axes"]), _fold
    if _needs_loops(rows):
        rows, fold = (
            rolling.strided(code, arrays.part(rows, None, slice(None), None)),
            _fold_in_loops,
        )
    totals = fold(code, _COMBINERS.get(name, name), lambda _, x: x, result.dtype, rows)
    return arrays.rearrange(totals, lambda x: x.reshape(result.shape))


@rule("dot_general")
def _dot(code: Code, equation: JaxprEqn, left: Array, right: Array) -> Array:
    summed, batched = equation.params["dimension_numbers"]
    result, fold = result_type(equation), _fold
    left, right = map(_grouped, (left, right), batched, summed)
    shape = (left.shape[1], left.shape[0], right.shape[0], left.shape[2])
    to_spill = sum(x.size for x in (left, right) if isinstance(x, np.ndarray))
    if math.prod(shape) > max(_MOST_PRODUCTS, 2 * to_spill):
        left, right, fold = (
            rolling.strided(code, left),
            rolling.strided(code, right),
            _fold_in_loops,
        )

    def spread(array: Array, new_axis: int) -> Array:
        widened = arrays.rearrange(array, lambda x: np.expand_dims(x.swapaxes(0, 1), new_axis))
        return arrays.broadcast(widened, shape)

    def product(code: Code, x: Value, y: Value) -> Value:
        x, y = scalars.convert(code, x, result.dtype), scalars.convert(code, y, result.dtype)
        return scalars.multiply(code, x, y)

    name = "or" if result.dtype == BOOL else "add"
    totals = fold(code, name, product, result.dtype, spread(left, 2), spread(right, 1))
    return arrays.rearrange(totals, lambda x: x.reshape(result.shape))


def _in_jax(function: Callable, code: Code, equation: JaxprEqn, array: Array) -> list[Array]:
    types, name = (type_of(equation.invars[0]),), equation.primitive.name
    return lower(code, traced(function, types, name=name, **equation.params), array)


def _running(x: jax.Array, name: str, axis: int, reverse: bool) -> jax.Array:
    name = name.removeprefix("cum")
    name = _COMBINERS.get(name, name)
    x = jnp.moveaxis(x, axis, 0)
    first = jnp.full(x.shape[1:], _identity(name, x.dtype).known)
    _, totals = lax.scan(
        lambda total, x: (getattr(lax, name)(total, x),) * 2, first, x, reverse=reverse
    )
    return jnp.moveaxis(totals, 0, axis)


@rule("cumsum", "cumprod", "cummax", "cummin")
def _cumulate(code: Code, equation: JaxprEqn, array: Array) -> Array | list[Array]:
    if _needs_loops(array):
        return _in_jax(_running, code, equation, array)
    name, axis = equation.primitive.name.removeprefix("cum"), equation.params["axis"]
    combine = np.frompyfunc(partial(OPERATIONS[_COMBINERS.get(name, name)], code), 2, 1)
    flipped = (axis,) if equation.params["reverse"] else ()
    values = np.flip(arrays.elements(code, array), flipped)
    with np.errstate(all="ignore"):
        return np.flip(combine.accumulate(values, axis), flipped)


def beats(comparison: str, code: Code, x: Value, y: Value) -> Value:
    """Whether x is strictly more extreme than y, where NaN is the most extreme of all."""
    if x.dtype.kind != "f":
        return apply(comparison, code, x, y)
    no_better = apply({"gt": "le", "lt": "ge"}[comparison], code, x, y)
    return scalars.both(code, scalars.invert(code, no_better), apply("eq", code, y, y))


def _first_extreme(x: jax.Array, name: str, axes: tuple[int], index_dtype: np.dtype) -> jax.Array:
    extreme = getattr(jnp, name.removeprefix("arg"))(x, axes, keepdims=True)
    places = lax.broadcasted_iota(jnp.int32, x.shape, *axes)
    return jnp.where((x == extreme) | (x != x), places, x.size).min(axes)


@rule("argmax", "argmin")
def _argmax(code: Code, equation: JaxprEqn, array: Array) -> Array:
    comparison = "gt" if equation.primitive.name == "argmax" else "lt"
    result = result_type(equation)
    if _needs_loops(array):
        places = _in_jax(_first_extreme, code, equation, array)
        return rolling.each(
            partial(scalars.convert, dtype=result.dtype), result.dtype, code, *places
        )
    rows = arrays.elements(code, _grouped(array, equation.params["axes"]))
    best = rows[:, 0]
    where: np.ndarray = np.full(len(rows), constant(0, result.dtype), object)
    for column in range(1, rows.shape[1]):
        wins = arrays.each(partial(beats, comparison), code, rows[:, column], best)
        best = arrays.each(select, code, wins, rows[:, column], best)
        where = arrays.each(select, code, wins, constant(column, result.dtype), where)
    return where.reshape(result.shape)
