"""Small dense linear algebra, written in `jax.numpy` for one matrix and lowered by other rules."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxevo.fused import functions
from jaxevo.fused.lowering import composite

_MOST_ROWS = 12  # of a factorisation that is written out
_TILE = 4  # rows that a loop works on at once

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


def _cholesky_in_loops(matrix: Array) -> Array:
    """In place, a square tile at a time. Rows of the identity fill up the last tiles."""
    size, square = len(matrix), (_TILE, _TILE)
    tiles = -(-size // _TILE)
    extra = np.arange(size, tiles * _TILE)
    padded = jnp.pad(matrix, (0, len(extra))).at[extra, extra].set(1)

    def remainder(a: Array, i: Array, j: Array) -> Array:
        """A tile, less what the columns before it account for."""

        def subtract(k: Array, tile: Array) -> Array:
            return tile - _slice(a, (i, k), (_TILE, 1)) * _slice(a, (j, k), (_TILE, 1)).T

        return lax.fori_loop(0, j, subtract, _slice(a, (i, j), square))

    def panel(number: Array, a: Array) -> Array:
        j = number * _TILE
        diagonal = _cholesky_written_out(remainder(a, j, j))
        inverses = 1 / jnp.diagonal(diagonal)

        def below(row: Array, a: Array) -> Array:
            tile, solved = remainder(a, row * _TILE, j), jnp.zeros((_TILE, 0), a.dtype)
            for k in range(_TILE):
                column = (tile[:, k] - solved @ diagonal[k, :k]) * inverses[k]
                solved = jnp.concatenate([solved, column[:, None]], axis=1)
            return _update(a, solved, (row * _TILE, j))

        return lax.fori_loop(number + 1, tiles, below, _update(a, diagonal, (j, j)))

    return lax.fori_loop(0, tiles, panel, padded)[:size, :size]


@composite("cholesky", core_ranks=(2,))
def _cholesky(matrix: Array) -> Array:
    """From the lower triangle. All NaN unless it is positive definite."""
    size = len(matrix)
    factor = (_cholesky_written_out if size <= _MOST_ROWS else _cholesky_in_loops)(matrix)
    definite = (factor[np.diag_indices(size)] > 0).all()
    return jnp.where(definite, jnp.where(np.tri(size, dtype=bool), factor, 0), jnp.nan)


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
        return _update(
            x, rest if unit else rest / _slice(a, (at(count),) * 2, (1, 1)), (at(count), 0)
        )

    if size > _MOST_ROWS:
        x = lax.fori_loop(0, size, solve_row, b)
    else:
        order = slice(None, None, 1 if lower else -1)
        a, b, x = a[order, order], b[order], b[:0]
        for i in range(size):
            rest = b[i] - a[i, :i] @ x
            x = jnp.concatenate([x, (rest if unit else rest / a[i, i])[None]])
        x = x[order]
    return x if left_side else x.T


def _swap_with_first(rows: Array, other: Array) -> Array:
    chosen = (jnp.arange(len(rows)) == other).reshape(-1, *[1] * (rows.ndim - 1))
    first = lax.dynamic_index_in_dim(rows, other, allow_negative_indices=False)
    return jnp.concatenate([first, jnp.where(chosen, rows[:1], rows)[1:]])


@composite("lu_pivots_to_permutation", core_ranks=(1,))
def _permutation(pivots: Array, *, permutation_size: int) -> Array:
    order = jnp.arange(permutation_size, dtype=pivots.dtype)
    for k, pivot in enumerate(pivots):
        order = jnp.concatenate([order[:k], _swap_with_first(order[k:], pivot - k)])
    return order


@composite("lu", core_ranks=(2,))
def _lu(matrix: Array) -> tuple[Array, Array, Array]:
    """Gaussian elimination with LAPACK's pivots: the first of the largest in a column."""
    pivots = jnp.zeros(0, jnp.int32)
    for k in range(min(matrix.shape)):
        best = lax.argmax(abs(matrix[k:, k]), 0, jnp.int32)
        rows = _swap_with_first(matrix[k:], best)
        factors = rows[1:, k : k + 1] * (1 / jnp.where(rows[0, k] == 0, 1, rows[0, k]))
        rest = rows[1:, k + 1 :] - factors * rows[:1, k + 1 :]
        below = jnp.concatenate([rows[1:, :k], factors, rest], axis=1)
        matrix, pivots = (
            jnp.concatenate([matrix[:k], rows[:1], below]),
            jnp.append(pivots, best + k),
        )
    return matrix, pivots, _permutation(pivots, permutation_size=len(matrix))


@composite("top_k")
def _top_k(x: Array, *, k: int, axis: int = -1, **_: Any) -> tuple[Array, Array]:
    """Inserts one after the other into a sorted list. Floats are in IEEE 754's total order."""
    ranks = functions.rank(jnp.moveaxis(x, axis, 0))
    slots = lax.broadcasted_iota(jnp.int32, (k, *ranks.shape[1:]), 0)

    def insert(best: tuple, new: tuple) -> tuple[tuple, None]:
        beaten = (new[0][None] > best[0]) | (slots >= new[1])
        moves = jnp.concatenate([jnp.zeros_like(beaten[:1]), beaten[:-1]])
        return tuple(
            jnp.where(beaten, jnp.where(moves, jnp.roll(old, 1, 0), x[None]), old)
            for old, x in zip(best, new, strict=True)
        ), None

    places = jnp.arange(len(ranks), dtype=jnp.int32)
    (ranks, places), _ = lax.scan(
        insert, (ranks[:k], slots), (ranks, places), unroll=k * x.size <= 32
    )
    if x.dtype.kind == "f":  # ranking the bits of a rank gives the bits of the number
        ranks = functions.rank(lax.bitcast_convert_type(ranks, x.dtype))
    return jnp.moveaxis(lax.bitcast_convert_type(ranks, x.dtype), 0, axis), jnp.moveaxis(
        places, 0, axis
    )
