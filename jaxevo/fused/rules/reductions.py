"""Primitives that combine elements along axes."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import ClosedJaxpr, JaxprEqn, jaxpr_as_fun

from jaxevo.fused import arrays, rolling, scalars
from jaxevo.fused.arrays import Array
from jaxevo.fused.carry import Carry
from jaxevo.fused.code import BOOL, INT, Code, Value, Variable, constant
from jaxevo.fused.lowering import composite, lower, result_type, rule, traced, type_of
from jaxevo.fused.memory import address
from jaxevo.fused.rules.elementwise import OPERATIONS
from jaxevo.fused.scalars import apply, select

_SUMS_AT_ONCE = 8  # enough independent chains to hide latency, few enough to stay in registers
_MOST_PRODUCTS = 512  # of a dot that is written out
_SHORT = 6  # terms of a sum that need no loop of their own
_COMBINERS = {"sum": "add", "prod": "mul"}

Term = Callable[..., Value]


def identity(name: str, dtype: np.dtype) -> Value:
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
    totals = np.full(count, identity(name, dtype), object)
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


def _nonzero_terms(code: Code, rows: Array) -> tuple[Value, Callable[[Value], Value]]:
    """How many columns of a strided array are not all zeros, and where the n-th of them is."""
    *shape, length = rows.shape
    places, count = code.allocate(f"[{length} x i32]"), Variable(code, arrays.ZERO, varying=False)
    with code.repeat(length) as k:
        column = rolling.block(code, rows, [*[arrays.ZERO] * len(shape), k], (*shape, 1))
        tests = (scalars.with_number("ne", code, x, 0) for x in arrays.elements(code, column).flat)
        counts = scalars.both(code, code.mask, reduce(partial(apply, "or", code), tests))
        code.do(f"store i32 {k.text}, ptr {address(code, places, so_far := count.get())}", places)
        count.set(scalars.add(code, so_far, scalars.convert(code, code.any(counts), INT)))

    def place(n: Value) -> Value:
        return Value(code.assign(f"load i32, ptr {address(code, places, n)}", pure=False), INT)

    return count.get(), place


def _fold_in_loops(code: Code, name: str, term: Term, dtype: np.dtype, *operands: Array) -> Array:
    """As `_fold`, for strided arrays of [batch, rows, columns, terms], a tile at a time."""
    batch, rows, columns, length = operands[0].shape
    if columns == 1 < rows:
        turned = (arrays.rearrange(x, lambda x: x.swapaxes(1, 2)) for x in reversed(operands))
        return _fold_in_loops(code, name, term, dtype, *turned)
    result = rolling.allocate(code, dtype, (batch, rows, columns))
    most = (1, _SUMS_AT_ONCE) if rows == 1 else (3 if code.lanes == 8 else 4, 4)  # fill registers
    skips = code.finite and len(operands) == 2 and min(columns, length) >= _SUMS_AT_ONCE
    with _tiles(code, batch, 1) as (b, _), _tiles(code, rows, most[0]) as (i, height):
        terms: tuple[int | Value, Callable[[Value], Value]] = length, lambda n: n
        if skips:
            terms = _nonzero_terms(code, rolling.block(code, operands[0], [b, i], (1, height, 1)))
        with _tiles(code, columns, most[1]) as (j, width):
            tile = 1, height, width
            parts = [rolling.block(code, x, [b, i, j], tile) for x in operands]
            if length <= _SHORT:
                totals = _fold(code, name, term, dtype, *parts)
            else:
                running = Carry(code, [np.full(tile, identity(name, dtype), object)])
                with code.repeat(terms[0]) as n:
                    starts, new = [*[arrays.ZERO] * 3, terms[1](n)], []
                    column = [rolling.block(code, x, starts, (*tile, 1)) for x in parts]
                    for at in range(width):  # in this order, few loads are held at once
                        some = (arrays.part(x, ..., at, 0) for x in column)
                        old = arrays.part(running.get()[0], ..., at)
                        added = arrays.each(term, code, *some)
                        new.append(arrays.each(OPERATIONS[name], code, old, added))
                    running.set([np.stack(new, axis=-1)])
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


@composite("reduce")
def _reduce_by_jaxpr(*operands: jax.Array, jaxpr: ClosedJaxpr, dimensions: tuple, **_: Any) -> list:
    count = len(operands) // 2
    fronted = (jnp.moveaxis(x, dimensions, range(len(dimensions))) for x in operands[:count])
    terms = [lax.collapse(x, 0, len(dimensions)) for x in fronted]
    combine = jaxpr_as_fun(jaxpr)
    for _axis in terms[0].shape[1:]:
        combine = jax.vmap(combine)
    firsts = [jnp.broadcast_to(x, terms[0].shape[1:]) for x in operands[count:]]
    return lax.scan(lambda totals, row: (combine(*totals, *row), None), firsts, terms)[0]


def _is_zero(array: Array) -> bool:
    return (numbers := arrays.numbers_of(array)) is not None and not numbers.any()


@rule("dot_general")
def _dot(code: Code, equation: JaxprEqn, left: Array, right: Array) -> Array:
    summed, batched = equation.params["dimension_numbers"]
    result, fold = result_type(equation), _fold
    if code.finite and any(_is_zero(x) for x in (left, right)):
        return arrays.zeros(result)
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
    first = jnp.full(x.shape[1:], identity(name, x.dtype).known)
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
