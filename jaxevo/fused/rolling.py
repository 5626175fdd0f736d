"""Large arrays. They lie in memory, and loops work through them, so their code has a fixed size."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from jaxevo.fused import arrays, scalars
from jaxevo.fused.arrays import Array, Formula, View
from jaxevo.fused.code import INT, Code, Value, constant
from jaxevo.fused.memory import Columns, Constants, Pairs

LARGE = 320  # an array with more elements is large
_MOST_IF_FINITE = 2048  # elements that are written out, since each zero then saves instructions
MOST_WRITTEN_OUT = 4096  # instructions, or constants to fold, of one elementwise equation
_MOST_LEAVES = 32  # of a formula


def is_large(array: Array) -> bool:
    """Whether an array is worth a loop."""
    return arrays.size(array) > LARGE


def is_written_out(code: Code, size: int, *operands: Array) -> bool:
    """Whether work on so many elements gets an instruction for each, and no loop.

    Memory holds no known zeros, so work on a large operand that lies there is a loop.
    """
    if size <= LARGE or size > _MOST_IF_FINITE or not code.finite:
        return size <= LARGE
    return all(
        isinstance(x, np.ndarray) or not (is_large(x) and arrays.varies(x)) for x in operands
    )


def allocate(code: Code, dtype: np.dtype, shape: tuple[int, ...]) -> View:
    """A new array in memory, to be written before it is read."""
    memory = Columns(code, math.prod(shape), dtype, LARGE)
    memory.owner = code.listing.block
    return arrays.view(memory, dtype, shape)


def copy(code: Code, array: Array) -> View:
    """A new array in memory with these elements, row by row."""
    target = allocate(code, arrays.dtype_of(array), array.shape)
    write(code, target, array)
    return target


def reads(array: Array, stored: View) -> bool:
    """Whether an array is read from the memory in which another lies."""
    return any(isinstance(x, View) and x.memory is stored.memory for x in arrays.leaves(array))


def writable(code: Code, array: Array, *others: Array) -> View:
    """The array in memory that may be overwritten, while the `others` are read.

    That is the memory that it has if no large array lies there that is still to be read. Small
    ones are loaded now. So an update costs what it changes, and not a copy of the whole.
    """
    if not (isinstance(array, View) and isinstance(array.memory, Columns)):
        return copy(code, array)
    whole = np.array_equal(array.offsets.ravel(), np.arange(arrays.size(array)))
    if array.memory.owner != code.listing.block or not whole or array.base.known != 0:
        return copy(code, array)
    sharers = [
        (frame.bound, name)
        for frame in code.frames
        for name, x in frame.bound.items()
        if reads(x, array)
    ]
    if any(reads(x, array) for x in others) or any(is_large(x[name]) for x, name in sharers):
        return copy(code, array)
    for bound, name in sharers:
        bound[name] = arrays.elements(code, bound[name])
    array.memory.expect_stores()
    return array


def in_memory(code: Code, array: Array) -> View:
    """The array stored row by row, so that it can be indexed at run time. It never changes."""
    if (numbers := arrays.numbers_of(array)) is not None:
        return arrays.known(numbers, numbers.dtype)

    def store_anew() -> View:
        stored = copy(code, array)
        cast(Columns, stored.memory).owner = None
        return stored

    if not isinstance(array, np.ndarray):
        return store_anew()
    names = [value.text for value in array.flat]
    return code.once(f"{arrays.dtype_of(array)}{array.shape} of {names}", store_anew)


def computed(code: Code, array: Array) -> Array:
    """The same array, but no formula: it can be read many times."""
    if not isinstance(array, Formula):
        return array
    if not is_large(array):
        return arrays.elements(code, array)
    order = list(range(len(array.shape)))  # of the axes in memory: that of an operand, if any
    for leaf in arrays.leaves(array):
        if isinstance(leaf, View) and all(steps := [stride(leaf, axis) for axis in order]):
            order.sort(key=lambda axis: -cast(int, steps[axis]))
            break
    stored = copy(code, arrays.rearrange(array, lambda x: x.transpose(order)))
    return arrays.rearrange(stored, lambda x: x.transpose(*np.argsort(order)))


def lazily(
    function: Callable[..., Array], dtype: np.dtype, code: Code, *operands: Array, cost: int = 1
) -> Array:
    """`function(code, *operands)`, which works element by element. A formula, if it is large.

    One that `cost`s many instructions for each element gets a loop even for a smaller array.
    """
    shapes = {x.shape for x in operands}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    size = math.prod(shape)
    if size * cost <= MOST_WRITTEN_OUT and (
        is_written_out(code, size, *operands)
        or all(arrays.numbers_of(x) is not None for x in operands)
    ):
        return function(code, *operands)
    too_long = sum(1 for x in operands for _ in arrays.leaves(x)) > _MOST_LEAVES
    ready = (computed(code, x) if too_long or x.shape != shape else x for x in operands)
    formula = Formula(function, dtype, tuple(arrays.broadcast(x, shape) for x in ready))
    if cost == 1 and not is_written_out(code, size, *operands):
        return formula
    result = allocate(code, dtype, shape)  # at once, since a reader might write a formula out
    with sweep(code, result, formula) as (place, value):
        store(code, place, value)
    return result


def each(
    function: Callable[..., Value], dtype: np.dtype, code: Code, *operands: Array, cost: int = 1
) -> Array:
    """As `arrays.each`, for arrays of any size."""

    def of_parts(code: Code, *parts: Array) -> Array:
        return arrays.each(function, code, *parts)

    return lazily(of_parts, dtype, code, *operands, cost=cost)


def stride(array: Array, axis: int) -> int | None:
    """The distance in memory between neighbours on an axis, if it is always the same."""
    if not isinstance(array, View):
        return None
    steps = np.diff(_unrepeated(array.offsets), axis=axis)
    if steps.size == 0:
        return 0
    return int(steps.flat[0]) if steps.min() == steps.max() >= 0 else None


def _unrepeated(x: np.ndarray) -> np.ndarray:
    """An array without the copies that broadcasting has made."""
    return x[(*(slice(None if step else 1) for step in x.strides), ...)]


def spill(code: Code, array: Array) -> Array:
    """The array with its registers stored in memory, each once. A lone value stays as it is."""

    def spill_leaf(leaf: np.ndarray | View) -> Array:
        if isinstance(leaf, View):
            return leaf
        distinct = _unrepeated(leaf)
        values = {value.text: value for value in distinct.flat}
        if len(values) <= 1:
            return leaf
        home = in_memory(code, np.array(list(values.values())))
        places = {name: place for place, name in enumerate(values)}
        offsets = np.array([places[x.text] for x in distinct.flat], INT).reshape(distinct.shape)
        return replace(home, offsets=np.broadcast_to(offsets, leaf.shape))

    return arrays.map_leaves(array, spill_leaf)


def strided(code: Code, array: Array) -> Array:
    """The array with a fixed stride on each axis of each leaf, copied if need be."""

    def regular(leaf: np.ndarray | View) -> Array:
        spilled = spill(code, leaf)
        axes = range(len(leaf.shape))
        if isinstance(spilled, np.ndarray) or all(stride(spilled, a) is not None for a in axes):
            return spilled
        return arrays.broadcast(in_memory(code, arrays.rearrange(leaf, _unrepeated)), leaf.shape)

    return arrays.map_leaves(array, regular)


def block(code: Code, array: Array, starts: Sequence[Value], sizes: Sequence[int]) -> Array:
    """A block of an array that is `strided`, from a corner that is the same in all lanes."""

    def moved(leaf: np.ndarray | View) -> Array:
        first = arrays.part(leaf, *map(slice, sizes))
        if not (isinstance(leaf, View) and isinstance(first, View)):
            return first
        base = leaf.base
        for axis, start in enumerate(starts):
            if step := stride(leaf, axis):
                base = scalars.add(code, base, scalars.multiply(code, start, constant(step)))
        return replace(first, base=base)

    return arrays.map_leaves(array, moved)


def _element(code: Code, row: np.ndarray | View, index: Value) -> Array:
    """One element of a spilled row. Where they lie unevenly, a table says where."""
    if isinstance(row, View) and stride(row, 0) is None:
        offset = Constants(row.offsets.astype(INT)).load(code, index, 0, INT)
        return replace(row, offsets=np.zeros(1, INT), base=scalars.add(code, row.base, offset))
    return block(code, row, [index], [1])


@contextlib.contextmanager
def sweep(code: Code, *same_shaped: Array) -> Iterator[list[Array]]:
    """A loop over all elements, in order. Yields the present one of each array, as an array."""
    rows = [arrays.rearrange(spill(code, x), np.ravel) for x in same_shaped]
    with code.repeat(arrays.size(rows[0])) as index:
        yield [arrays.map_leaves(row, lambda x: _element(code, x, index)) for row in rows]


def store(code: Code, target: Array, source: Array) -> None:
    """Writes into a view with an instruction for each element."""
    assert isinstance(target, View) and isinstance(target.memory, Columns | Pairs)
    values = arrays.elements(code, source).flat
    for offset, value in zip(target.offsets.ravel().tolist(), values, strict=True):
        target.memory.store(code, target.base, offset, value)


def write(code: Code, target: Array, source: Array) -> None:
    """Writes into a view, with a loop if it is large and not yet in registers."""
    in_registers = isinstance(source, np.ndarray) and (
        2 * len({x.text for x in _unrepeated(source).flat}) > source.size
    )
    if in_registers or is_written_out(code, arrays.size(source), source):
        store(code, target, source)
    else:
        with sweep(code, target, source) as (place, value):
            store(code, place, value)


def concatenate(code: Code, parts: Sequence[Array], axis: int) -> Array:
    """The parts side by side: in memory if a large one is, and otherwise in registers."""
    if all(isinstance(x, np.ndarray) or not is_large(x) for x in parts):
        return np.concatenate([arrays.elements(code, x) for x in parts], axis)
    parts = [x for x in parts if arrays.size(x)]
    first, views = parts[0], [x for x in parts if isinstance(x, View)]
    if len(views) == len(parts) and len({(id(x.memory), x.base.text) for x in views}) == 1:
        return replace(views[0], offsets=np.concatenate([x.offsets for x in views], axis))
    ends = np.cumsum([x.shape[axis] for x in parts]).tolist()
    shape = (*first.shape[:axis], ends[-1], *first.shape[axis + 1 :])
    whole = allocate(code, arrays.dtype_of(first), shape)
    for x, start, end in zip(parts, [0, *ends], ends, strict=False):
        write(code, arrays.part(whole, *[slice(None)] * axis, slice(start, end)), x)
    return whole


def stack(code: Code, parts: Sequence[Array], axis: int) -> Array:
    """As `concatenate`, along a new axis."""
    widened = [arrays.rearrange(x, lambda x: np.expand_dims(x, axis)) for x in parts]
    return concatenate(code, widened, axis)
