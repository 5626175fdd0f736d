"""Reads and writes at indices that are known only at run time. None leaves its array."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from jax.extend.core import JaxprEqn
from jax.lax import GatherScatterMode

from jaxevo.fused import arrays, scalars
from jaxevo.fused.arrays import Array, View
from jaxevo.fused.code import INT, KEY, Code, Unsupported, Value, constant
from jaxevo.fused.lowering import result_type, rule
from jaxevo.fused.rules.elementwise import OPERATIONS
from jaxevo.fused.scalars import select, with_number

Shape = Sequence[int]

# Up to how many places a choice by comparisons is cheaper than a trip through memory.
_FEW_IN_MEMORY = 8
_FEW_IN_REGISTERS = 64


def _block(*leading: int | slice) -> tuple:
    """An index whose result is an array, even if it has one element."""
    return (*leading, ...)


def _clamp(code: Code, start: Value, last: int) -> Value:
    if last == 0:
        return constant(0)
    inside = with_number("min", code, with_number("max", code, start, 0), last)
    return scalars.bitcast(code, inside, INT)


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


def _stride(array: Array, axis: int) -> int | None:
    """The distance in memory between neighbours on an axis, if it is always the same."""
    if not isinstance(array, View):
        return None
    steps = np.diff(array.offsets, axis=axis)
    return int(steps.flat[0]) if steps.min() == steps.max() >= 0 else None


def slide(code: Code, array: Array, axis: int, start: Value, size: int) -> Array:
    """`size` elements along an axis, from a start that is known to be in range."""
    if start.known is not None or 0 in array.shape:
        return _cut(array, axis, int(start.known or 0), size)
    places, stride = array.shape[axis] - size + 1, _stride(array, axis)
    if stride is None:
        few = places <= (_FEW_IN_REGISTERS if start.varying else _FEW_IN_MEMORY)
    else:
        whole_rows = isinstance(array, View) and not array.base.varying
        small = places <= _FEW_IN_MEMORY and math.prod(array.shape) <= _FEW_IN_REGISTERS
        few = small and whole_rows and (start.varying or code.lanes == 1)
    if few:
        options = [arrays.elements(code, _cut(array, axis, at, size)) for at in range(places)]
        return _choose(code, options, start)
    if stride is None:
        return slide(code, arrays.in_memory(code, array), axis, start, size)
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
        old = array[_block(*map(slice, corner, np.add(corner, window.shape)))]
        new = arrays.each(combine, code, old, window)
        old[...] = arrays.each(select, code, scalars.both(code, *hits), new, old)


def _overwrite(code: Code, old: Value, new: Value) -> Value:
    return new


def _clamp_all(code: Code, starts: Sequence[Value], shape: Shape, sizes: Shape) -> list[Value]:
    return [
        _clamp(code, start, n - size) for start, n, size in zip(starts, shape, sizes, strict=True)
    ]


def _scalars(code: Code, starts: Sequence[Array]) -> list[Value]:
    return [arrays.elements(code, start).item() for start in starts]


@rule("dynamic_slice")
def _dynamic_slice(code: Code, equation: JaxprEqn, array: Array, *starts: Array) -> Array:
    return _window(code, array, _scalars(code, starts), equation.params["slice_sizes"])


@rule("dynamic_update_slice")
def _update_slice(
    code: Code, equation: JaxprEqn, array: Array, new: Array, *starts: Array
) -> Array:
    result = arrays.elements(code, array).copy()
    corner = _clamp_all(code, _scalars(code, starts), array.shape, new.shape)
    _write(code, result, corner, arrays.elements(code, new), _overwrite)
    return result


def _corners(
    code: Code, indices: Array, rank: int, indexed: Shape, batched: Shape, batched_by: Shape
) -> Iterator[tuple[tuple[int, ...], list[Value]]]:
    """For each index vector of a gather or scatter, its position and the start of its window."""
    vectors = arrays.elements(code, indices)
    for position in np.ndindex(vectors.shape[:-1]):
        starts = dict(zip(indexed, vectors[position], strict=True))
        starts |= {
            axis: constant(position[by]) for axis, by in zip(batched, batched_by, strict=True)
        }
        yield position, [starts.get(axis, constant(0)) for axis in range(rank)]


def _filler(number: int | float, dtype: np.dtype) -> Value:
    """What lies outside an array. A key has the number in both of its words."""
    return constant(int(number) * (2**32 + 1) if dtype == KEY else number, dtype)


@rule("gather")
def _gather(code: Code, equation: JaxprEqn, array: Array, indices: Array) -> Array:
    numbers, sizes = equation.params["dimension_numbers"], equation.params["slice_sizes"]
    result, batch = result_type(equation), indices.shape[:-1]
    axes = (
        numbers.start_index_map,
        numbers.operand_batching_dims,
        numbers.start_indices_batching_dims,
    )
    windows = []
    for _, starts in _corners(code, indices, len(sizes), *axes):
        window = _window(code, array, starts, sizes)
        if equation.params["mode"] == GatherScatterMode.FILL_OR_DROP:
            pairs = zip(starts, _clamp_all(code, starts, array.shape, sizes), strict=True)
            inside = (OPERATIONS["eq"](code, scalars.bitcast(code, x, INT), y) for x, y in pairs)
            filler = _filler(equation.params["fill_value"], arrays.element_type(result.dtype))
            window = arrays.each(select, code, scalars.both(code, *inside), window, filler)
        windows.append(window)

    def arrange(x: np.ndarray) -> np.ndarray:
        x = x.reshape(batch + tuple(result.shape[axis] for axis in numbers.offset_dims))
        return np.moveaxis(x, range(len(batch), x.ndim), numbers.offset_dims)

    if len(windows) == 1:  # a lone window of a view stays a view, however large it is
        return arrays.rearrange(windows[0], arrange)
    return arrange(np.array([arrays.elements(code, window) for window in windows], object))


@rule("scatter", "scatter-add", "scatter-sub", "scatter-mul", "scatter-min", "scatter-max")
def _scatter(code: Code, equation: JaxprEqn, array: Array, indices: Array, new: Array) -> Array:
    numbers, name = equation.params["dimension_numbers"], equation.primitive.name
    if name == "scatter" and equation.params["update_jaxpr"] is not None:
        raise Unsupported("uses the primitive 'scatter' with a function of its own")
    combine = OPERATIONS.get(name.removeprefix("scatter-"), _overwrite)
    result, spans = arrays.elements(code, array).copy(), numbers.update_window_dims
    updates = np.moveaxis(arrays.elements(code, new), spans, range(-len(spans), 0))
    single = (*numbers.inserted_window_dims, *numbers.operand_batching_dims)
    axes = (
        numbers.scatter_dims_to_operand_dims,
        numbers.operand_batching_dims,
        numbers.scatter_indices_batching_dims,
    )
    for position, starts in _corners(code, indices, result.ndim, *axes):
        window = np.expand_dims(updates[_block(*position)], single)
        if equation.params["mode"] == GatherScatterMode.CLIP:
            starts = _clamp_all(code, starts, result.shape, window.shape)
        _write(code, result, starts, window, combine)
    return result
