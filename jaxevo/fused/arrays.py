"""Arrays while compiling: NumPy arrays of values, or views of memory that load nothing yet."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import jax
import numpy as np

from jaxevo.fused.code import (
    BOOL,
    FLOAT,
    INT,
    KEY,
    MAX_INSTRUCTIONS,
    UINT,
    Code,
    Unsupported,
    Value,
    constant,
)
from jaxevo.fused.memory import Columns, Constants, KeyPairs, Memory


@dataclass(frozen=True)
class View:
    """The array whose elements lie in memory at `base + offsets`."""

    memory: Memory
    dtype: np.dtype
    offsets: np.ndarray
    base: Value = field(default_factory=lambda: constant(0))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array."""
        return self.offsets.shape


Array = np.ndarray | View


def element_type(dtype: np.dtype) -> np.dtype:
    """The dtype of the values that stand for the elements of a JAX array."""
    if str(dtype) == "key<fry>":
        return KEY
    if dtype not in (BOOL, INT, UINT, FLOAT):
        raise Unsupported(f"computes with {dtype}")
    return np.dtype(dtype)


def view(memory: Memory, dtype: np.dtype, shape: tuple[int, ...], start: int = 0) -> View:
    """An array that is stored row by row."""
    offsets = np.arange(start, start + math.prod(shape), dtype=INT).reshape(shape)
    return View(memory, dtype, offsets)


def known(numbers: object, dtype: np.dtype) -> View:
    """An array of constants with this JAX dtype."""
    dtype = element_type(dtype)
    if dtype == KEY:
        words = known(jax.random.key_data(numbers), UINT)  # type: ignore[arg-type]
        return View(KeyPairs(words.memory), KEY, words.offsets[..., 0])
    numbers = np.asarray(numbers).astype(dtype)
    return view(Constants(numbers.ravel()), dtype, numbers.shape)


def require_small(shape: tuple[int, ...]) -> None:
    """Refuses at once what would take too many instructions."""
    if math.prod(shape) > MAX_INSTRUCTIONS:
        raise Unsupported(f"computes with a whole array of shape {shape}")


def elements(code: Code, array: Array) -> np.ndarray:
    """The values of an array, loaded here if they are in memory."""
    require_small(array.shape)
    if not isinstance(array, View):
        return array
    load = functools.cache(lambda at: array.memory.load(code, array.base, at, array.dtype))
    return np.asarray(np.frompyfunc(load, 1, 1)(array.offsets), object)


def each(function: Callable[..., Value], code: Code, *arrays: Array | Value) -> np.ndarray:
    """Applies `function(code, *values)` element by element, with broadcasting."""
    operands = [x if isinstance(x, Value) else elements(code, x) for x in arrays]
    mapped: Callable = np.frompyfunc(functools.partial(function, code), len(operands), 1)
    with np.errstate(all="ignore"):
        return np.asarray(mapped(*operands), object)


def rearrange(array: Array, move: Callable[[np.ndarray], np.ndarray]) -> Array:
    """Applies a NumPy function that only moves elements about. A view stays a view."""
    if isinstance(array, View):
        return replace(array, offsets=np.asarray(move(array.offsets)))
    return np.asarray(move(array), object)


def varies(array: Array) -> bool:
    """Whether any element may differ between lanes."""
    if isinstance(array, View):
        return array.memory.varying or array.base.varying
    return any(value.varying for value in array.flat)


def in_memory(code: Code, array: Array) -> View:
    """The array stored row by row, so that it can be indexed at run time."""
    values = elements(code, array)
    dtype = values.flat[0].dtype
    if dtype != KEY and all(value.known is not None for value in values.flat):
        return view(Constants(np.array([value.known for value in values.flat])), dtype, array.shape)
    columns = Columns(code, values.size, dtype)
    for offset, value in enumerate(values.flat):
        columns.store(code, constant(0), offset, value)
    return view(columns, dtype, array.shape)
