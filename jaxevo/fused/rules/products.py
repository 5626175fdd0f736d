"""Products of matrices."""

import math
from functools import partial

import numpy as np
from jax.extend.core import JaxprEqn

from jaxevo.fused import arrays, rolling, scalars
from jaxevo.fused.arrays import Array, Formula
from jaxevo.fused.code import BOOL, Code, Value
from jaxevo.fused.lowering import result_type, rule
from jaxevo.fused.rules import hessians
from jaxevo.fused.rules.nonzero_rows import NonzeroRows
from jaxevo.fused.rules.reductions import (
    SUMS_AT_ONCE,
    Terms,
    all_terms,
    fold,
    fold_in_loops,
    grouped,
)

_MOST_PRODUCTS = 512  # of a dot that is written out
_MOST_FINITE_PRODUCTS = 8192  # of registers, since many are dropped or jumped over
_PER_SPILL = 4  # products that cost as much as moving a register to memory, for a loop


def _nonzero_terms(code: Code, left: Array, right: Array) -> tuple[Value, Terms]:
    """As `all_terms`, without those whose left factors are zero in all lanes that matter."""
    (_, height, _, length), dtype = left.shape, arrays.dtype_of(left)
    kept = NonzeroRows(code, dtype, length, height)
    with code.repeat(length) as k:
        kept.offer(k, arrays.elements(code, all_terms(code, left)[1](k, arrays.ZERO, 1)[0]))

    def nth(n: Value, j: Value, width: int) -> list[Array]:
        parts = all_terms(code, left, right)[1](kept.place(n), j, width)
        if isinstance(left, Formula):  # otherwise nothing reads what was kept, and that is dropped
            column = arrays.part(kept.row(n), ..., None, None)
            parts[0] = arrays.broadcast(column, parts[1].shape)
        return parts

    return kept.count.get(), nth


def _is_zero(array: Array) -> bool:
    return (numbers := arrays.numbers_of(array)) is not None and not numbers.any()


@rule("dot_general", fuses=True)
def _dot(code: Code, equation: JaxprEqn, left: Array, right: Array) -> Array:
    summed, batched = equation.params["dimension_numbers"]
    result, combine_all = result_type(equation), fold
    if code.finite and any(_is_zero(x) for x in (left, right)):
        return arrays.zeros(result)
    left, right = map(grouped, (left, rolling.computed(code, right)), batched, summed)
    if code.finite and (hessian := hessians.recognised(code, left, right, result.dtype)):
        return hessians.product(code, hessian).reshape(result.shape)
    shape = (left.shape[1], left.shape[0], right.shape[0], left.shape[2])
    to_spill = sum(x.size for x in (left, right) if isinstance(x, np.ndarray))
    in_registers = isinstance(left, np.ndarray) and isinstance(right, np.ndarray)
    most = _MOST_FINITE_PRODUCTS if code.finite and in_registers else _MOST_PRODUCTS
    loops = math.prod(shape) > max(most, _PER_SPILL * to_spill)
    skips = loops and code.finite and min(max(shape[1:3]), shape[3]) >= SUMS_AT_ONCE
    if not (skips and shape[2] > 1):  # which reads each element of the left once
        left = rolling.computed(code, left)
    if loops:
        left, right = rolling.strided(code, left), rolling.strided(code, right)
        combine_all = partial(fold_in_loops, terms=_nonzero_terms if skips else all_terms)

    def spread(array: Array, new_axis: int) -> Array:
        widened = arrays.rearrange(array, lambda x: np.expand_dims(x.swapaxes(0, 1), new_axis))
        return arrays.broadcast(widened, shape)

    def product(code: Code, x: Value, y: Value) -> Value:
        x, y = scalars.convert(code, x, result.dtype), scalars.convert(code, y, result.dtype)
        return scalars.multiply(code, x, y)

    name = "or" if result.dtype == BOOL else "add"
    totals = combine_all(code, name, product, result.dtype, spread(left, 2), spread(right, 1))
    return arrays.rearrange(totals, lambda x: x.reshape(result.shape))
