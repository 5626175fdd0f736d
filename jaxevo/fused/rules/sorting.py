"""Sorting by a fixed network of comparisons, so that all lanes do the same. NaN comes last."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn

from jaxevo.fused import arrays, functions, rolling, scalars
from jaxevo.fused.arrays import Array
from jaxevo.fused.code import BOOL, INT, Code, Value, constant
from jaxevo.fused.lowering import composite, rule
from jaxevo.fused.rules.reductions import beats

_MOST_SWAPS = 256  # that are written out


def _belongs_after(code: Code, *keys: Value) -> Value:
    """Whether the first half of the keys comes strictly after the second, as words do."""
    after, count = constant(False, BOOL), len(keys) // 2
    for x, y in reversed(list(zip(keys[:count], keys[count:], strict=True))):
        undecided = scalars.both(code, after, scalars.invert(code, beats("gt", code, y, x)))
        after = scalars.apply("or", code, beats("gt", code, x, y), undecided)
    return after


def _in_order(
    code: Code, first: Sequence[Array], second: Sequence[Array], keys: int
) -> list[list[np.ndarray]]:
    """Two lists of operands, with their elements swapped where their keys are out of order."""
    swap = arrays.each(_belongs_after, code, *first[:keys], *second[:keys])
    choose = partial(arrays.each, scalars.select, code, swap)
    return [list(map(choose, second, first)), list(map(choose, first, second))]


def _merge_exchange(length: int) -> np.ndarray:
    """[2, comparisons] the places that Batcher's network compares (Knuth, algorithm 5.2.2M)."""
    places, pairs = np.arange(length), []
    powers = [2**bit for bit in reversed(range((length - 1).bit_length()))]
    for p in powers:
        for distance, rest in [(p, 0), *((q - p, p) for q in powers if q > p)]:
            low = places[(places < length - distance) & (places & p == rest)]
            pairs.append([low, low + distance])
    return np.concatenate(pairs, axis=1)


@rule("sort")
def _sort(code: Code, equation: JaxprEqn, *operands: Array) -> list[Array]:
    axis, keys = equation.params["dimension"], equation.params["num_keys"]
    rows = [arrays.rearrange(x, lambda x: np.moveaxis(x, axis, 0)) for x in operands]
    length = rows[0].shape[0]
    if (length - 1) * arrays.size(rows[0]) <= 2 * _MOST_SWAPS:  # swapping neighbours is stable
        table = np.stack([arrays.elements(code, x) for x in rows])
        for sweep in range(length):
            first, second = table[:, sweep % 2 : -1 : 2], table[:, sweep % 2 + 1 :: 2]
            first[...], second[...] = _in_order(code, list(first), list(second), keys)
        rows = list(table)
    else:  # the place that each element came from breaks ties
        origins = arrays.known(np.indices(rows[0].shape)[0], INT)
        rows = [rolling.copy(code, x) for x in (*rows[:keys], origins, *rows[keys:])]
        sides = [arrays.part(x, side) for side in _merge_exchange(length) for x in rows]
        with rolling.sweep(code, *sides) as places:
            swapped = _in_order(code, places[: len(rows)], places[len(rows) :], keys + 1)
            for place, value in zip(places, [*swapped[0], *swapped[1]], strict=True):
                rolling.store(code, place, value)
        del rows[keys]
    return [arrays.rearrange(x, lambda x: np.moveaxis(x, 0, axis)) for x in rows]


@composite("top_k")
def _top_k(x: jax.Array, *, k: int, axis: int = -1, **_: Any) -> tuple[jax.Array, jax.Array]:
    """Inserts one after the other into a sorted list. Floats are in IEEE 754's total order."""
    ranks = functions.rank(jnp.moveaxis(x, axis, 0))
    slots = lax.broadcasted_iota(jnp.int32, (k, *ranks.shape[1:]), 0)

    def insert(is_filling: bool, best: tuple, new: tuple) -> tuple[tuple, None]:
        beaten = (new[0][None] > best[0]) | (is_filling and slots >= new[1])
        moves = jnp.concatenate([jnp.zeros_like(beaten[:1]), beaten[:-1]])
        return tuple(
            jnp.where(beaten, jnp.where(moves, jnp.roll(old, 1, 0), x[None]), old)
            for old, x in zip(best, new, strict=True)
        ), None

    places = jnp.arange(len(ranks), dtype=jnp.int32)
    best: tuple = ranks[:k], slots
    for is_filling, part in ((True, slice(k)), (False, slice(k, None))):
        unroll = k * ranks[part].size <= 64
        entries = ranks[part], places[part]
        best, _nothing = lax.scan(partial(insert, is_filling), best, entries, unroll=unroll)
    ranks, places = (jnp.moveaxis(column, 0, axis) for column in best)
    if x.dtype.kind == "f":  # ranking the bits of a rank gives the bits of the number
        ranks = functions.rank(functions.to_float(ranks))
    return lax.bitcast_convert_type(ranks, x.dtype), places
