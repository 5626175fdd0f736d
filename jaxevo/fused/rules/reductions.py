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
from jaxevo.fused.code import Code, Value, constant
from jaxevo.fused.lowering import composite, lower, result_type, rule, traced, type_of
from jaxevo.fused.rules.elementwise import OPERATIONS
from jaxevo.fused.scalars import apply, select

SUMS_AT_ONCE = 8  # enough independent chains to hide latency, few enough to stay in registers
_SHORT = 6  # terms of a sum that need no loop of their own
_COMBINERS = {"sum": "add", "prod": "mul"}

Term = Callable[..., Value]
Terms = Callable[[Value, Value, int], list[Array]]


def identity(name: str, dtype: np.dtype) -> Value:
    """The result of combining nothing."""
    lowest, highest = (-math.inf, math.inf) if dtype.kind == "f" else (0, 1)
    if dtype.kind in "iu":
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    return constant({"mul": 1, "and": -1, "max": lowest, "min": highest}.get(name, 0), dtype)


def grouped(array: Array, *groups: Sequence[int]) -> Array:
    """One axis for all axes that are in no group, and then one for each group."""
    named = [axis for group in groups for axis in group]
    rest = [axis for axis in range(len(array.shape)) if axis not in named]
    shape = [math.prod(array.shape[axis] for axis in group) for group in (rest, *groups)]
    return arrays.rearrange(array, lambda x: x.transpose(rest + named).reshape(shape))


def fold(code: Code, name: str, term: Term, dtype: np.dtype, *operands: Array) -> Array:
    """Combines `term` of equal-shaped arrays' elements along their last axis, left to right."""
    *shape, length = operands[0].shape
    count = math.prod(shape)
    rows = [arrays.rearrange(x, lambda x: x.reshape(count, length)) for x in operands]
    totals = np.full(count, identity(name, dtype), object)
    for start, column in itertools.product(range(0, count, SUMS_AT_ONCE), range(length)):
        some = slice(start, start + SUMS_AT_ONCE)
        terms = arrays.each(term, code, *(arrays.part(x, some, column) for x in rows))
        totals[some] = arrays.each(OPERATIONS[name], code, totals[some], terms) if column else terms
    return totals.reshape(shape)


def tile_rows(code: Code) -> int:
    """How many rows of four sums fill the registers."""
    return 3 if code.lanes == 8 else 4


@contextlib.contextmanager
def _tiles(code: Code, length: int, most: int) -> Iterator[tuple[Value, int]]:
    """A loop over equal tiles. Yields the start and the size. The last two may overlap."""
    count = -(-length // most)
    size = -(-length // count)
    if count == 1:
        yield constant(0), size
        return
    with code.repeat(count) as tile:
        yield tile_start(code, tile, size, length), size


def tile_start(code: Code, tile: Value, size: int, length: int) -> Value:
    """Where a tile of this size begins. The last is moved back, to end with the length."""
    start = scalars.multiply(code, tile, constant(size))
    return scalars.with_number("min", code, start, length - size)


def all_terms(code: Code, *operands: Array) -> tuple[Value, Terms]:
    """How many terms each sum has, and the operands' elements for the n-th of a tile of sums."""

    def nth(n: Value, j: Value, width: int) -> list[Array]:
        corner = [arrays.ZERO, arrays.ZERO, j, n]
        return [rolling.block(code, x, corner, (*x.shape[:2], width, 1)) for x in operands]

    return constant(operands[0].shape[3]), nth


def fold_in_loops(
    code: Code, name: str, term: Term, dtype: np.dtype, *operands: Array, terms: Any = all_terms
) -> Array:
    """As `fold`, for strided arrays of [batch, rows, columns, terms], a tile at a time."""
    batch, rows, columns, length = operands[0].shape
    if columns == 1 < rows:
        turned = (arrays.rearrange(x, lambda x: x.swapaxes(1, 2)) for x in reversed(operands))
        return fold_in_loops(code, name, term, dtype, *turned, terms=terms)
    result = rolling.allocate(code, dtype, (batch, rows, columns))
    most = (1, SUMS_AT_ONCE) if rows == 1 else (tile_rows(code), 4)
    with _tiles(code, batch, 1) as (b, _), _tiles(code, rows, most[0]) as (i, height):
        strips = [rolling.block(code, x, [b, i], (1, height)) for x in operands]
        count, nth = terms(code, *strips)
        with _tiles(code, columns, most[1]) as (j, width):
            totals = np.full((1, height, width), identity(name, dtype), object)

            def add_term(totals: np.ndarray, n: Value) -> np.ndarray:
                parts, sums = nth(n, j, width), []
                for at in range(width):  # in this order, few loads are held at once
                    new = arrays.each(term, code, *(arrays.part(x, ..., at, 0) for x in parts))
                    sums.append(arrays.each(OPERATIONS[name], code, totals[..., at], new))
                return np.stack(sums, axis=-1)

            if count.known is not None and length <= _SHORT:
                totals = reduce(add_term, map(constant, range(length)), totals)
            else:
                running = Carry(code, [totals])
                with code.repeat(count) as n:
                    running.set([add_term(arrays.elements(code, *running.get()), n)])
                totals = arrays.elements(code, *running.get())
            rolling.store(code, rolling.block(code, result, [b, i, j], totals.shape), totals)
    return result


def _needs_loops(array: Array) -> bool:
    return rolling.is_large(array) and not isinstance(array, np.ndarray)


@rule(*(f"reduce_{name}" for name in ("sum", "prod", "max", "min", "and", "or", "xor")), fuses=True)
def _reduce(code: Code, equation: JaxprEqn, array: Array) -> Array:
    name, result = equation.primitive.name.removeprefix("reduce_"), result_type(equation)
    rows, combine_all = grouped(array, equation.params["axes"]), fold
    if _needs_loops(rows):
        rows = rolling.strided(code, arrays.part(rows, None, slice(None), None))
        combine_all = fold_in_loops
    totals = combine_all(code, _COMBINERS.get(name, name), lambda _, x: x, result.dtype, rows)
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


def _in_jax(function: Callable, code: Code, equation: JaxprEqn, array: Array) -> list[Array]:
    types, name = (type_of(equation.invars[0]),), equation.primitive.name
    return lower(code, traced(function, types, name=name, **equation.params), array)


def _running(x: jax.Array, name: str, axis: int, reverse: bool) -> jax.Array:
    name = name.removeprefix("cum")
    name = _COMBINERS.get(name, name)
    x = jnp.moveaxis(x, axis, 0)
    combine, name = (jnp.logaddexp, "max") if name == "logsumexp" else (getattr(lax, name), name)
    first = jnp.full(x.shape[1:], identity(name, x.dtype).known)
    _, totals = lax.scan(lambda total, x: (combine(total, x),) * 2, first, x, reverse=reverse)
    return jnp.moveaxis(totals, 0, axis)


@rule("cumsum", "cumprod", "cummax", "cummin", "cumlogsumexp")
def _cumulate(code: Code, equation: JaxprEqn, array: Array) -> Array | list[Array]:
    if _needs_loops(array) or equation.primitive.name == "cumlogsumexp":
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
    rows = arrays.elements(code, grouped(array, equation.params["axes"]))
    best = rows[:, 0]
    where: np.ndarray = np.full(len(rows), constant(0, result.dtype), object)
    for column in range(1, rows.shape[1]):
        wins = arrays.each(partial(beats, comparison), code, rows[:, column], best)
        best = arrays.each(select, code, wins, rows[:, column], best)
        where = arrays.each(select, code, wins, constant(column, result.dtype), where)
    return where.reshape(result.shape)
