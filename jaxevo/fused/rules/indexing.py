"""Reads and writes at indices that are known only at run time. None leaves its array."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from jax.extend.core import JaxprEqn
from jax.lax import GatherScatterMode

from jaxevo.fused import arrays, rolling, scalars
from jaxevo.fused.arrays import Array, View
from jaxevo.fused.code import BOOL, INT, Code, Unsupported, Value, constant
from jaxevo.fused.lowering import result_type, rule
from jaxevo.fused.memory import GROUP
from jaxevo.fused.rules.elementwise import OPERATIONS
from jaxevo.fused.scalars import select, with_number

Shape = Sequence[int]

# Up to how many places a choice by comparisons is cheaper than a trip through memory.
FEW_IN_MEMORY = 8
_FEW_IN_REGISTERS = 64
_FETCH = 64  # about how many instructions fetch a group of words from a table
_LONGEST_GATHER = 400  # instructions, beyond which it is a loop
_MOST_UNROLLED = 1024  # choices and elements of one gather or scatter


def _clamp(code: Code, start: Value, last: int) -> Value:
    if last == 0:
        return constant(0)
    inside = with_number("min", code, with_number("max", code, start, 0), last)
    return scalars.convert(code, inside, INT)


def _widen(code: Code, index: Value) -> Value:
    """An index with room for any length."""
    return scalars.convert(code, index, INT) if index.dtype.itemsize < 4 else index


def _cut(array: Array, axis: int, start: int, size: int) -> Array:
    return arrays.rearrange(array, lambda x: x[(*[slice(None)] * axis, slice(start, start + size))])


def _choose(code: Code, options: list[np.ndarray], index: Value) -> np.ndarray:
    """Halves the options with each bit of the index."""
    bit = 1
    while len(options) > 1:
        odd = with_number("ne", code, with_number("and", code, index, bit), 0)
        pairs = zip(options[1::2], options[::2], strict=False)
        chosen = [arrays.each(select, code, odd, *pair) for pair in pairs]
        options, bit = chosen + options[2 * len(chosen) :], 2 * bit
    return options[0]


def slide(code: Code, array: Array, axis: int, start: Value, size: int) -> Array:
    """`size` elements along an axis, from a start that is known to be in range."""
    if start.known is not None or 0 in array.shape:
        return _cut(array, axis, int(start.known or 0), size)
    places, stride = array.shape[axis] - size + 1, rolling.stride(array, axis)
    if stride is None:
        few = places <= (_FEW_IN_REGISTERS if start.varying else FEW_IN_MEMORY)
        few = few and arrays.size(array) <= _MOST_UNROLLED
    else:
        whole_rows = isinstance(array, View) and not array.base.varying
        small = places <= FEW_IN_MEMORY and math.prod(array.shape) <= _FEW_IN_REGISTERS
        few = small and whole_rows and (start.varying or code.lanes == 1)
    if few:
        options = [arrays.elements(code, _cut(array, axis, at, size)) for at in range(places)]
        return _choose(code, options, start)
    if stride is None:
        return slide(code, rolling.in_memory(code, array), axis, start, size)
    first = _cut(array, axis, 0, size)
    assert isinstance(first, View)
    distance = scalars.multiply(code, start, constant(stride))
    return replace(first, base=scalars.add(code, first.base, distance))


def _window(code: Code, array: Array, starts: Sequence[Value], sizes: Shape) -> Array:
    """The slice nearest to `starts` that lies inside the array."""
    starts = _clamp_all(code, starts, array.shape, sizes)
    # Fixed cuts come first, and long axes before short ones: each leaves less to choose from.
    for axis in sorted(range(len(sizes)), key=lambda a: (starts[a].known is None, -array.shape[a])):
        array = slide(code, array, axis, starts[axis], sizes[axis])
    return array


def _write(
    code: Code,
    array: np.ndarray,
    starts: Sequence[Value],
    window: np.ndarray,
    combine: Callable[..., Value],
) -> None:
    """Combines a window into the array in place, unless it would stick out."""
    places = [
        [at for at in range(last + 1) if start.known is None or start.known == at]
        for start, last in zip(starts, np.subtract(array.shape, window.shape), strict=True)
    ]
    for corner in itertools.product(*places):
        hits = (with_number("eq", code, *pair) for pair in zip(starts, corner, strict=True))
        place: tuple = *map(slice, corner, np.add(corner, window.shape)), ...
        old = array[place]
        new = arrays.each(combine, code, old, window)
        old[...] = arrays.each(select, code, scalars.both(code, *hits), new, old)


def _overwrite(code: Code, old: Value, new: Value) -> Value:
    return new


def _clamp_all(code: Code, starts: Sequence[Value], shape: Shape, sizes: Shape) -> list[Value]:
    return [_clamp(code, at, n - size) for at, n, size in zip(starts, shape, sizes, strict=True)]


def _scalars(code: Code, starts: Sequence[Array]) -> list[Value]:
    return [_widen(code, arrays.elements(code, start).item()) for start in starts]


def _inside(code: Code, starts: Sequence[Value], shape: Shape, sizes: Shape) -> Value:
    """Whether a window lies inside an array."""
    pairs = zip(starts, _clamp_all(code, starts, shape, sizes), strict=True)
    same = (OPERATIONS["eq"](code, x, scalars.convert(code, y, x.dtype)) for x, y in pairs)
    return scalars.both(code, *same)


def _write_in_memory(
    code: Code, array: View, starts: Sequence[Value], window: Array, combine: Callable[..., Value]
) -> None:
    """As `_write`, for an array that is stored row by row."""
    inside = np.array(_inside(code, starts, array.shape, window.shape))
    corner = _clamp_all(code, starts, array.shape, window.shape)
    old = rolling.block(code, array, corner, window.shape)
    new = rolling.each(combine, array.dtype, code, old, window)
    rolling.write(code, old, rolling.each(select, array.dtype, code, inside, new, old))


def _loaded_if_small(code: Code, array: Array) -> Array:
    return array if rolling.is_large(array) else arrays.elements(code, array)


def _is_heavy(code: Code, array: Array, updates: Array, starts_known: bool) -> bool:
    """Whether an update is better done in memory than by a choice for each place."""
    is_known = starts_known and arrays.numbers_of(array) is not None
    if is_known and rolling.is_written_out(code, max(map(arrays.size, (array, updates)))):
        return False  # in memory, its zeros would be forgotten
    if not isinstance(array, np.ndarray) and rolling.is_large(array):
        return True
    if starts_known:
        return not isinstance(updates, np.ndarray) and rolling.is_large(updates)
    return arrays.size(array) * max(1, *updates.shape[:1]) > _MOST_UNROLLED


@rule("dynamic_slice")
def _dynamic_slice(code: Code, equation: JaxprEqn, array: Array, *starts: Array) -> Array:
    return _window(code, array, _scalars(code, starts), equation.params["slice_sizes"])


@rule("dynamic_update_slice")
def _update_slice(
    code: Code, equation: JaxprEqn, array: Array, new: Array, *starts: Array
) -> Array:
    corner = _clamp_all(code, _scalars(code, starts), array.shape, new.shape)
    if not arrays.size(new):
        return array
    if _is_heavy(code, array, arrays.part(new, None), all(x.known is not None for x in corner)):
        new = _loaded_if_small(code, new)
        stored = rolling.writable(code, array, new)
        rolling.write(code, rolling.block(code, stored, corner, new.shape), new)
        return stored
    result = arrays.elements(code, array).copy()
    _write(code, result, corner, arrays.elements(code, new), _overwrite)
    return result


def _starts(indices: Array, rank: int, indexed: Shape, batched: Shape, by: Shape) -> list[Array]:
    """For each axis of a gather's or scatter's array, where each of the windows starts."""
    batch = indices.shape[:-1]
    starts = {axis: arrays.part(indices, ..., at) for at, axis in enumerate(indexed)}
    ranks = np.indices(batch)
    starts |= {axis: arrays.known(ranks[at], INT) for axis, at in zip(batched, by, strict=True)}
    zeros = arrays.known(np.zeros(batch), INT)
    return [arrays.rearrange(starts.get(axis, zeros), np.ravel) for axis in range(rank)]


def _corners(
    code: Code, starts: list[Array], count: int, rolled: bool
) -> Iterator[tuple[Value, list[Value]]]:
    """The number and the corner of each window in turn, or just once, inside a loop over all."""
    if rolled and count > 1:
        with rolling.sweep(code, arrays.known(np.arange(count), INT), *starts) as present:
            number, *corner = _scalars(code, present)
            yield number, corner
    else:
        columns = [arrays.elements(code, x) for x in starts]
        for at in range(count):
            yield constant(at), [_widen(code, column[at]) for column in columns]


def _filler(number: int | float, dtype: np.dtype) -> Value:
    """What lies outside an array. A key has the number in both of its words."""
    number = int(number) * (2**32 + 1) if arrays.is_key(dtype) else number
    return constant(number, arrays.element_type(dtype))


def _fixed_windows(array: Array, starts: list[Array], sizes: Shape, fills: bool) -> Array | None:
    """The stacked windows, if their places are known: then they only move elements about."""
    places, steps = [], np.indices(sizes, sparse=True)
    for axis, column in enumerate(starts):
        if (wanted := arrays.numbers_of(column)) is None:
            return None
        inside = np.clip(wanted, 0, array.shape[axis] - sizes[axis]).astype(int)
        if fills and (inside != wanted).any():
            return None
        places.append(inside.reshape(-1, *[1] * len(sizes)) + steps[axis])
    return arrays.part(array, *places) if places else None


def _same_everywhere(code: Code, array: Array, sizes: Shape) -> np.ndarray | None:
    """The values that all windows share, with None for the others, if windows are whole rows."""
    axes = tuple(axis for axis, size in enumerate(sizes) if size != array.shape[axis])
    if any(sizes[axis] != 1 for axis in axes):
        return None
    if isinstance(array, np.ndarray):
        names = np.vectorize(lambda x: x.text, otypes=[object])(array)
    elif (numbers := arrays.numbers_of(array)) is not None:
        names = numbers.view(scalars.unsigned(numbers.dtype))
    else:
        return None
    first = tuple(map(slice, sizes))
    same = (names == names[first]).all(axes, keepdims=True)
    if not same.any():
        return None
    return np.where(same, arrays.elements(code, arrays.part(array, *first)), np.array(None))


@rule("gather")
def _gather(code: Code, equation: JaxprEqn, array: Array, indices: Array) -> Array:
    numbers, sizes = equation.params["dimension_numbers"], equation.params["slice_sizes"]
    result, batch = result_type(equation), indices.shape[:-1]
    dtype, count = arrays.element_type(result.dtype), math.prod(batch)
    fills = equation.params["mode"] == GatherScatterMode.FILL_OR_DROP
    batched = numbers.operand_batching_dims, numbers.start_indices_batching_dims
    starts = _starts(indices, len(sizes), numbers.start_index_map, *batched)

    def window_at(corner: list[Value]) -> Array:
        window = _window(code, array, corner, sizes)
        if not fills:
            return window
        inside = np.array(_inside(code, corner, array.shape, sizes))
        filler = np.array(_filler(equation.params["fill_value"], result.dtype))
        return rolling.each(select, dtype, code, inside, window, filler)

    def arrange(x: np.ndarray) -> np.ndarray:
        x = x.reshape(batch + tuple(result.shape[axis] for axis in numbers.offset_dims))
        return np.moveaxis(x, range(len(batch), x.ndim), numbers.offset_dims)

    if (windows := _fixed_windows(array, starts, sizes, fills)) is not None:
        return arrays.rearrange(windows, arrange)
    places = math.prod(array.shape[axis] - sizes[axis] + 1 for axis in numbers.start_index_map)
    is_small = result.size <= min(_MOST_UNROLLED, 16 * count)
    shared = _same_everywhere(code, array, sizes) if is_small and not fills else None
    in_registers = isinstance(array, np.ndarray)
    if count > 1 and places > _FEW_IN_REGISTERS and in_registers:  # stored once for all windows
        array, in_registers = rolling.in_memory(code, array), False
    fetching = max(result.size * _FETCH // GROUP, count * _FETCH)
    cost = result.size * places if in_registers else fetching
    if count > 3 and cost > _LONGEST_GATHER:
        array = array if in_registers else rolling.strided(code, array)
        windows = rolling.allocate(code, dtype, (count, *sizes))
        for number, corner in _corners(code, starts, count, rolled=True):
            place = rolling.block(code, windows, [number], [1])
            rolling.write(code, arrays.part(place, 0), window_at(corner))
    else:  # a lone window of a view stays a view, however large it is
        each = [window_at(corner) for _, corner in _corners(code, starts, count, rolled=False)]
        windows = arrays.part(each[0], None) if count == 1 else rolling.stack(code, each, 0)
    if shared is not None:  # constants stay known, as a model's parameters that all bodies share
        windows = np.where(shared.astype(bool), shared, arrays.elements(code, windows))
    return arrays.rearrange(windows, arrange)


@rule("scatter", "scatter-add", "scatter-sub", "scatter-mul", "scatter-min", "scatter-max")
def _scatter(code: Code, equation: JaxprEqn, array: Array, indices: Array, new: Array) -> Array:
    numbers, name = equation.params["dimension_numbers"], equation.primitive.name
    if name == "scatter" and equation.params["update_jaxpr"] is not None:
        raise Unsupported("uses the primitive 'scatter' with a function of its own")
    if not arrays.size(new):
        return array
    indices, new = _loaded_if_small(code, indices), _loaded_if_small(code, new)
    combine = OPERATIONS.get(name.removeprefix("scatter-"), _overwrite)
    if arrays.dtype_of(array) == BOOL and name == "scatter-add":
        combine = OPERATIONS["or"]
    spans, count = numbers.update_window_dims, math.prod(indices.shape[:-1])
    single = [1 + x for x in (*numbers.inserted_window_dims, *numbers.operand_batching_dims)]
    batched = numbers.operand_batching_dims, numbers.scatter_indices_batching_dims
    starts = _starts(indices, len(array.shape), numbers.scatter_dims_to_operand_dims, *batched)

    def stacked(x: np.ndarray) -> np.ndarray:
        x = np.moveaxis(x, spans, range(-len(spans), 0))
        return np.expand_dims(x.reshape(count, *x.shape[x.ndim - len(spans) :]), single)

    updates = arrays.rearrange(new, stacked)
    heavy = _is_heavy(code, array, updates, arrays.numbers_of(indices) is not None)
    result = (
        rolling.writable(code, array, indices, new)
        if heavy
        else arrays.elements(code, array).copy()
    )
    if rolled := heavy and count > FEW_IN_MEMORY:
        updates = rolling.strided(code, updates)
    for number, corner in _corners(code, starts, count, rolled):
        window = arrays.part(
            rolling.block(code, updates, [number], [1]) if rolled else updates,
            0 if rolled else number.known,
        )
        if equation.params["mode"] == GatherScatterMode.CLIP:
            corner = _clamp_all(code, corner, result.shape, window.shape)
        if isinstance(result, View):
            _write_in_memory(code, result, corner, window, combine)
        else:
            _write(code, result, corner, arrays.elements(code, window), combine)
    return result
