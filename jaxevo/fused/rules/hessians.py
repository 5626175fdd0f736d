"""Products of the form `(J.T * weights) @ J`, which solvers spend most of their time on.

The result is symmetric, so one triangle is enough. Rows of J that are mostly zero are written out.
Loops take the others, if they are many, and pass over those whose weight is zero in all lanes.
"""

import itertools
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from jaxevo.fused import arrays, rolling, scalars
from jaxevo.fused.arrays import Array
from jaxevo.fused.carry import Carry
from jaxevo.fused.code import Code, Value, constant
from jaxevo.fused.rules.linalg import place_in_triangle
from jaxevo.fused.rules.nonzero_rows import NonzeroRows
from jaxevo.fused.rules.reductions import fold, tile_rows, tile_start

_MOST_PRODUCTS = 4096  # of full rows that are written out

Factors = tuple[Value, ...]


class Hessian(NamedTuple):
    """The operands of such a product."""

    weighted: np.ndarray  # [rows, columns]
    plain: np.ndarray  # J
    weights: list[Factors]  # of each row


def _factors(product: Value, plain: Value) -> Factors | None:
    """What a value was multiplied by to give this product, if it was."""
    if product.text == plain.text:
        return ()
    for first, second in itertools.permutations(product.factors or (), 2):
        if (inner := _factors(first, plain)) is not None:
            return *inner, second
    return None


def recognised(code: Code, left: Array, right: Array, dtype: np.dtype) -> Hessian | None:
    """The parts of a product of operands [columns, 1, rows], if it has this form and is small."""
    if not (isinstance(left, np.ndarray) and isinstance(right, np.ndarray)):
        return None
    if left.shape != right.shape or left.shape[1] != 1 or not left.size:
        return None
    if not rolling.is_written_out(code, max(left.size, len(left) ** 2)):
        return None
    if dtype.kind != "f" or arrays.dtype_of(left) != dtype or arrays.dtype_of(right) != dtype:
        return None
    hessian = Hessian(left[:, 0].T, right[:, 0].T, [])
    for row in zip(hessian.weighted, hessian.plain, strict=True):
        found = [_factors(x, y) for x, y in zip(*row, strict=True) if not x.known == 0 == y.known]
        names = {None if x is None else tuple(factor.text for factor in x) for x in found}
        if None in names or len(names) > 1:
            return None
        hessian.weights.append(next(filter(None, found), ()))
    return hessian


def product(code: Code, hessian: Hessian) -> np.ndarray:
    """The whole symmetric matrix."""
    weighted, plain, weights = hessian
    size, dtype = plain.shape[1], arrays.dtype_of(plain)
    i, j = np.tril_indices(size)
    full = np.array([2 * sum(x.known != 0 for x in row) > size for row in plain])
    looped = full & (full.sum() * len(i) > _MOST_PRODUCTS)
    terms = weighted[~looped].T[i], plain[~looped].T[j]
    lower = fold(code, "add", scalars.multiply, dtype, *terms)
    if looped.any():
        multiply, one = partial(scalars.multiply, code), constant(1, dtype)
        scales = [reduce(multiply, x, one) for x in itertools.compress(weights, looped)]
        rest = _lower_triangle_in_loops(code, plain[looped], scales)
        lower = arrays.each(scalars.add, code, arrays.part(rest, i, j), lower)
    column, row = np.sort(np.indices((size, size)), axis=0)
    return arrays.elements(code, lower)[place_in_triangle(row, column)]


def _lower_triangle_in_loops(code: Code, rows: np.ndarray, weights: list[Value]) -> Array:
    """A square tile at a time. The last two on each axis may overlap."""
    size, dtype = rows.shape[1], arrays.dtype_of(rows)
    side, stored = min(tile_rows(code), size), rolling.in_memory(code, rows)
    kept = NonzeroRows(code, dtype, len(rows), 1)
    for row, weight in enumerate(weights):
        kept.offer(constant(row), np.array(weight))
    result = rolling.allocate(code, dtype, (size, size))
    with (
        code.repeat(-(-size // side)) as i,
        code.repeat(scalars.add(code, i, constant(1))) as j,
    ):
        corner = [tile_start(code, tile, side, size) for tile in (i, j)]
        sums = Carry(code, [np.full((side, side), constant(0, dtype), object)])
        with code.repeat(kept.count.get()) as n:
            place, totals = kept.place(n), arrays.elements(code, *sums.get())
            left, right = (rolling.block(code, stored, [place, at], (1, side)) for at in corner)
            (scaled,) = arrays.each(scalars.multiply, code, left, kept.row(n))
            for at in range(side):  # in this order, few loads are held at once
                terms = arrays.each(scalars.multiply, code, scaled, arrays.part(right, 0, at))
                totals[:, at] = arrays.each(scalars.add, code, totals[:, at], terms)
            sums.set([totals])
        rolling.store(code, rolling.block(code, result, corner, (side, side)), *sums.get())
    return result
