"""Small dense linear algebra, written in `jax.numpy` for one matrix and lowered by other rules."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxevo.fused.lowering import composite

_MOST_ROWS = 12  # of a factorisation that is written out
_MOST_CHOLESKY_ROWS = 21  # that are written out: the tiles of more are enough to lie in memory
_MOST_PRODUCTS = 1024  # of a substitution that is written out
_TILE = 3  # rows that a loop works on at once: its sums and operands fill 15 registers

_slice = functools.partial(lax.dynamic_slice, allow_negative_indices=False)
_update = functools.partial(lax.dynamic_update_slice, allow_negative_indices=False)


def _cholesky_written_out(matrix: Array) -> Array:
    size = len(matrix)
    factor = jnp.zeros((size, 0), matrix.dtype)
    for j in range(size):
        column = matrix[j:, j] - factor[j:] @ factor[j]
        root = jnp.sqrt(column[:1])
        column = jnp.concatenate([jnp.zeros(j, matrix.dtype), root, column[1:] * (1 / root)])
        factor = jnp.concatenate([factor, column[:, None]], axis=1)
    return factor


def place_in_triangle[T: (Array, np.ndarray)](row: T, column: T) -> T:
    """The index in a lower triangle that is packed row by row."""
    return (row * (row + 1) >> 1) + column


def _cholesky_in_loops(matrix: Array) -> Array:
    """In place, on the lower triangle's square tiles. Rows of the identity fill up the last."""
    size = len(matrix)
    tiles = -(-size // _TILE)
    extra = np.arange(size, tiles * _TILE)
    padded = jnp.pad(matrix, (0, len(extra))).at[extra, extra].set(1)
    packed = padded.reshape(tiles, _TILE, tiles, _TILE).swapaxes(1, 2)[np.tril_indices(tiles)]

    def remainder(a: Array, i: Array, j: Array) -> Array:
        """A tile, less what the columns before it account for."""

        def subtract(k: Array, tile: Array) -> Array:
            left, right = _row(a, place_in_triangle(i, k)), _row(a, place_in_triangle(j, k))
            for column in range(_TILE):
                tile -= left[:, column, None] * right[None, :, column]
            return tile

        return lax.fori_loop(0, j, subtract, _row(a, place_in_triangle(i, j)))

    def panel(j: Array, a: Array) -> Array:
        diagonal = _cholesky_written_out(remainder(a, j, j))
        inverses = 1 / jnp.diagonal(diagonal)

        def below(i: Array, a: Array) -> Array:
            tile, solved = remainder(a, i, j), jnp.zeros((_TILE, 0), a.dtype)
            for k in range(_TILE):
                column = (tile[:, k] - solved @ diagonal[k, :k]) * inverses[k]
                solved = jnp.concatenate([solved, column[:, None]], axis=1)
            return _update(a, solved[None], (place_in_triangle(i, j), 0, 0))

        return lax.fori_loop(
            j + 1, tiles, below, _update(a, diagonal[None], (place_in_triangle(j, j), 0, 0))
        )

    column, row = np.sort(np.indices((tiles, tiles)), axis=0)
    square = lax.fori_loop(0, tiles, panel, packed)[place_in_triangle(row, column)]
    return square.swapaxes(1, 2).reshape(padded.shape)[:size, :size]


@composite("cholesky", core_ranks=(2,), knows_if_finite=True)
def _cholesky(matrix: Array, finite: bool) -> Array:
    """From the lower triangle; JAX clears the rest. A failure is all NaN, unless `finite`."""
    size = len(matrix)
    factor = (_cholesky_written_out if size <= _MOST_CHOLESKY_ROWS else _cholesky_in_loops)(matrix)
    definite = (factor[np.diag_indices(size)] > 0).all()
    return factor if finite else jnp.where(definite, factor, jnp.nan)


@composite("triangular_solve", core_ranks=(2, 2))
def _triangular_solve(
    a: Array, b: Array, *, left_side: bool, lower: bool, transpose_a: bool, **options: Any
) -> Array:
    """Substitution, after mirroring every other case into a x = b."""
    if transpose_a == left_side:
        a, lower = a.T, not lower
    b = b if left_side else b.T
    size, unit = len(a), options["unit_diagonal"]

    def solve_row(count: Array, x: Array) -> Array:
        def at(count: Array) -> Array:
            return count if lower else size - 1 - count

        def row(i: Array) -> Array:
            return _slice(x, (i, 0), (1, x.shape[1]))

        def subtract(k: Array, rest: Array) -> Array:
            return rest - _slice(a, (at(count), at(k)), (1, 1)) * row(at(k))

        rest = lax.fori_loop(0, count, subtract, row(at(count)))
        solved = rest if unit else rest / _slice(a, (at(count),) * 2, (1, 1))
        return _update(x, solved, (at(count), 0))

    if size * b.size > 2 * _MOST_PRODUCTS:
        x = lax.fori_loop(0, size, solve_row, b)
    else:
        order = slice(None, None, 1 if lower else -1)
        a, b, x = a[order, order], b[order], b[:0]
        for i in range(size):
            rest = b[i] - a[i, :i] @ x
            x = jnp.concatenate([x, (rest if unit else rest * (1 / a[i, i]))[None]])
        x = x[order]
    return x if left_side else x.T


def _for_each_row[T](rows: int, step: Callable[[Array, T], T], first: T) -> T:
    """A loop. A short one is written out, so that its masks are known and cost nothing."""
    numbers, unroll = jnp.arange(rows, dtype=jnp.int32), rows <= _MOST_ROWS
    return lax.scan(lambda state, k: (step(k, state), None), first, numbers, unroll=unroll)[0]


def _row(rows: Array, at: Array) -> Array:
    return lax.dynamic_index_in_dim(rows, at, keepdims=False, allow_negative_indices=False)


def _swap(rows: Array, first: Array, second: Array) -> Array:
    """The second does not lie before the first."""
    at = lax.broadcasted_iota(jnp.int32, rows.shape, 0)
    moved = jnp.where((at > first) & (at == second), _row(rows, first)[None], rows)
    return jnp.where(at == first, _row(rows, second)[None], moved)


@composite("lu_pivots_to_permutation", core_ranks=(1,))
def _permutation(pivots: Array, *, permutation_size: int) -> Array:
    order = jnp.arange(permutation_size, dtype=pivots.dtype)
    return _for_each_row(len(pivots), lambda k, order: _swap(order, k, _row(pivots, k)), order)


@composite("lu", core_ranks=(2,))
def _lu(matrix: Array) -> tuple[Array, Array, Array]:
    """Gaussian elimination with LAPACK's pivots: the first of the largest in a column."""
    i, j = jnp.indices(matrix.shape, jnp.int32)

    def eliminate(k: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        a, pivots = state
        best = lax.argmax(jnp.where(i[:, 0] >= k, abs(_row(a.T, k)), -1), 0, jnp.int32)
        a = _swap(a, k, best)
        row, column = _row(a, k), _row(a.T, k)
        factors = column[:, None] * (1 / jnp.where(_row(row, k) == 0, 1, _row(row, k)))
        below = jnp.where(j == k, factors, a - factors * row[None])
        return jnp.where((i > k) & (j >= k), below, a), _update(pivots, best[None], (k,))

    steps = min(matrix.shape)
    matrix, pivots = _for_each_row(steps, eliminate, (matrix, jnp.zeros(steps, jnp.int32)))
    return matrix, pivots, _permutation(pivots, permutation_size=len(matrix))


def _reflect(a: Array, k: Array, tail: Array, scale: Array, first_column: Array) -> Array:
    """Applies a Householder reflection, whose vector is 1 in row k and the tail below that."""
    i, j = jnp.indices(a.shape, jnp.int32)
    vector = jnp.where(i[:, 0] > k, tail, 1)[:, None]
    change = vector * (scale * jnp.where(i >= k, vector * a, 0).sum(0))[None]
    return jnp.where((i >= k) & (j >= first_column), a - change, a)


@composite("geqrf", core_ranks=(2,))
def _geqrf(matrix: Array) -> tuple[Array, Array]:
    """R and the reflections that make up Q, with LAPACK's signs."""
    i, j = jnp.indices(matrix.shape, jnp.int32)

    def clear_column(k: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        a, scales = state
        head, tail = _row(_row(a, k), k), jnp.where(i[:, 0] > k, _row(a.T, k), 0)
        unit = jnp.maximum(abs(tail).max(), abs(head))  # so that no square overflows
        length = unit * jnp.sqrt((head / unit) ** 2 + ((tail / unit) ** 2).sum())
        clear = (tail == 0).all()
        diagonal = jnp.where(clear, head, -jnp.copysign(length, head))
        scale = jnp.where(clear, 0, (diagonal - head) / diagonal)
        tail = jnp.where(clear, tail, tail / (head - diagonal))
        a, column = _reflect(a, k, tail, scale, k + 1), jnp.where(i == k, diagonal, tail[:, None])
        return jnp.where((j == k) & (i >= k), column, a), _update(scales, scale[None], (k,))

    steps = min(matrix.shape)
    return _for_each_row(steps, clear_column, (matrix, jnp.zeros(steps, matrix.dtype)))


@composite("householder_product", core_ranks=(2, 1))
def _householder_product(vectors: Array, scales: Array) -> Array:
    def apply(count: Array, q: Array) -> Array:
        k = len(scales) - 1 - count
        return _reflect(q, k, _row(vectors.T, k), _row(scales, k), k)

    identity = jnp.eye(len(vectors), vectors.shape[1], dtype=vectors.dtype)
    return _for_each_row(len(scales), apply, identity)
