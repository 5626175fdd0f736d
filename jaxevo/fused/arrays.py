"""Arrays while compiling: NumPy arrays of values, views of memory, and formulas of those."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from jaxevo.fused.code import INT, KEY, MAX_INSTRUCTIONS, TYPES, Code, Unsupported, Value, constant
from jaxevo.fused.memory import Constants, Memory

ZERO = constant(0)
_ROWS_AT_ONCE = 8


@dataclass(frozen=True)
class View:
    """The array whose elements lie in memory at `base + offsets`. It has loaded nothing yet."""

    memory: Memory
    dtype: np.dtype
    offsets: np.ndarray
    base: Value = ZERO

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array."""
        return self.offsets.shape


@dataclass(frozen=True)
class Formula:
    """A large array that is yet to be computed, so that it can share a loop with its reader.

    Any part of it is `function(code, *parts)` of the same part of each operand.
    """

    function: Callable[..., "Array"]
    dtype: np.dtype
    operands: tuple["Array", ...]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array, and of each operand."""
        return self.operands[0].shape


Array = np.ndarray | View | Formula


def size(array: Array) -> int:
    """The number of elements."""
    return math.prod(array.shape)


def is_key(dtype: Any) -> bool:
    """Whether a JAX dtype is that of the default random keys."""
    return not isinstance(dtype, np.dtype) and str(dtype) == "key<fry>"


def element_type(dtype: Any) -> np.dtype:
    """The dtype of the values that stand for the elements of a JAX array."""
    if is_key(dtype):
        return KEY
    if dtype not in TYPES:
        raise Unsupported(f"computes with {dtype}")
    return dtype


def dtype_of(array: Array) -> np.dtype:
    """The dtype of the elements of an array that has some."""
    return array.flat[0].dtype if isinstance(array, np.ndarray) else array.dtype


def view(memory: Memory, dtype: np.dtype, shape: tuple[int, ...], start: int = 0) -> View:
    """An array that is stored row by row."""
    offsets = np.arange(start, start + math.prod(shape), dtype=INT).reshape(shape)
    return View(memory, dtype, offsets)


def known(numbers: Any, dtype: np.dtype) -> View:
    """An array of constants with this JAX dtype."""
    if is_key(dtype):
        with jax.ensure_compile_time_eval():
            numbers = np.ascontiguousarray(jax.random.key_data(numbers)).view(KEY)[..., 0]
    dtype = element_type(dtype)
    numbers = np.asarray(numbers).astype(dtype)
    return view(Constants(numbers.ravel()), dtype, numbers.shape)


def numbers_of(array: Array) -> np.ndarray | None:
    """The elements of an array, if all are known while compiling."""
    if isinstance(array, np.ndarray) and all(x.known is not None for x in array.flat):
        return np.array([x.known for x in array.flat]).reshape(array.shape)
    if isinstance(array, View) and isinstance(array.memory, Constants):
        base = array.base.known
        return None if base is None else array.memory.numbers[array.offsets + base]
    return None


def zeros(type_: Any) -> np.ndarray:
    """Zeros with the shape and dtype of one of JAX's arrays."""
    return np.broadcast_to(np.array(constant(0, element_type(type_.dtype))), type_.shape)


def _in_loading_order(offsets: np.ndarray) -> list[int]:
    """A matrix comes some rows at a time, by columns, which is how its rows are summed.

    LLVM keeps the order in which many weights are loaded, and would finish one sum after another.
    """
    if offsets.ndim != 2:
        return offsets.ravel().tolist()
    bands = np.split(offsets, range(_ROWS_AT_ONCE, len(offsets), _ROWS_AT_ONCE))
    return [at for band in bands for at in band.T.ravel().tolist()]


def elements(code: Code, array: Array) -> np.ndarray:
    """The values of an array, loaded or computed here if they are not in registers."""
    if size(array) > MAX_INSTRUCTIONS:
        raise Unsupported(f"computes with a whole array of shape {array.shape}")
    if isinstance(array, np.ndarray):
        return array
    if isinstance(array, Formula):
        return elements(code, array.function(code, *(elements(code, x) for x in array.operands)))
    offsets = array.offsets.ravel().tolist()
    order = dict.fromkeys(_in_loading_order(array.offsets))
    loaded = {at: array.memory.load(code, array.base, at, array.dtype) for at in order}
    return np.fromiter(map(loaded.get, offsets), object, len(offsets)).reshape(array.shape)


def each(function: Callable[..., Value], code: Code, *arrays: Array | Value) -> np.ndarray:
    """Applies `function(code, *values)` element by element, with broadcasting."""
    operands = [x if isinstance(x, Value) else elements(code, x) for x in arrays]
    mapped: Callable = np.frompyfunc(functools.partial(function, code), len(operands), 1)
    with np.errstate(all="ignore"):
        return np.asarray(mapped(*operands), object)


def leaves(array: Array) -> Iterator[np.ndarray | View]:
    """The arrays that a formula is made of, or else the array itself."""
    if isinstance(array, Formula):
        for operand in array.operands:
            yield from leaves(operand)
    else:
        yield array


def map_leaves(array: Array, change: Callable[[Any], Array]) -> Array:
    """The array with each of its `leaves` changed alike."""
    if isinstance(array, Formula):
        return replace(array, operands=tuple(map_leaves(x, change) for x in array.operands))
    return change(array)


def rearrange(array: Array, move: Callable[[np.ndarray], np.ndarray]) -> Array:
    """Applies a NumPy function that only moves elements about. It loads and computes nothing."""
    if isinstance(array, Formula):
        return map_leaves(array, lambda leaf: rearrange(leaf, move))
    if isinstance(array, View):
        return View(array.memory, array.dtype, np.asarray(move(array.offsets)), array.base)
    return np.asarray(move(array), object)


def part(array: Array, *index: Any) -> Array:
    """`array[index]`, which is an array even if it has one element."""
    return rearrange(array, lambda x: x[index])


def broadcast(array: Array, shape: tuple[int, ...]) -> Array:
    """The array repeated to a shape, by NumPy's rules."""
    return rearrange(array, lambda x: np.broadcast_to(x, shape))


def varies(array: Array) -> bool:
    """Whether any element may differ between lanes."""
    if isinstance(array, np.ndarray):
        return any(value.varying for value in array.flat)
    return isinstance(array, Formula) or array.memory.varying or array.base.varying
