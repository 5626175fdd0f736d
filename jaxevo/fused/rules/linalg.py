"""Small dense linear algebra, written in `jax.numpy` for one matrix and lowered by other rules."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxevo.fused.lowering import composite


@composite("cholesky", core_ranks=(2,))
def _cholesky(matrix: Array) -> Array:
    """Column by column, from the lower triangle. All NaN unless it is positive definite."""
    size = len(matrix)
    factor, definite = jnp.zeros((size, 0), matrix.dtype), jnp.bool_(True)
    for j in range(size):
        column = matrix[j:, j] - factor[j:] @ factor[j]
        root, definite = jnp.sqrt(column[0]), definite & (column[0] > 0)
        column = jnp.concatenate([jnp.zeros(j, matrix.dtype), root[None], column[1:] * (1 / root)])
        factor = jnp.concatenate([factor, column[:, None]], axis=1)
    return jnp.where(definite, factor, jnp.nan)


@composite("triangular_solve", core_ranks=(2, 2))
def _triangular_solve(
    a: Array, b: Array, *, left_side: bool, lower: bool, transpose_a: bool, **options: Any
) -> Array:
    """Forward substitution, after mirroring every other case into that one."""
    if transpose_a == left_side:
        a, lower = a.T, not lower
    b = b if left_side else b.T
    if not lower:
        a, b = a[::-1, ::-1], b[::-1]
    x = b[:0]
    for i in range(len(a)):
        row = b[i] - a[i, :i] @ x
        x = jnp.concatenate([x, (row if options["unit_diagonal"] else row / a[i, i])[None]])
    x = x if lower else x[::-1]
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
        best = jnp.argmax(abs(matrix[k:, k]))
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
    """Takes the first of the largest, k times. Floats are in IEEE 754's total order, as in XLA."""
    x = jnp.moveaxis(x, axis, -1)
    ranks = x
    if x.dtype == jnp.float32:
        bits = lax.bitcast_convert_type(x, jnp.int32)
        ranks = bits ^ ((bits >> 31) & (2**31 - 1))
    places = lax.broadcasted_iota(jnp.int32, x.shape, x.ndim - 1)

    def take(free: Array, _: None) -> tuple[Array, Array]:
        best = jnp.where(free, ranks, ranks.min(-1, keepdims=True)).max(-1, keepdims=True)
        place = jnp.argmax(free & (ranks == best), axis=-1)
        return free & (places != place[..., None]), place

    _, taken = lax.scan(take, jnp.ones(x.shape, bool), length=k, unroll=k * x.size <= 256)
    taken = jnp.moveaxis(taken, 0, -1)
    values = jnp.take_along_axis(x, taken, -1, mode="promise_in_bounds")
    return jnp.moveaxis(values, -1, axis), jnp.moveaxis(taken, -1, axis)
