"""Primitives that only move elements about. They cost no instructions."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from jax.extend.core import JaxprEqn

from jaxevo.fused import arrays, rolling
from jaxevo.fused.arrays import Array
from jaxevo.fused.code import Code
from jaxevo.fused.lowering import result_type, rule, type_of
from jaxevo.fused.scalars import opaque

Shape = tuple[int, ...]


def _broadcast(x: np.ndarray, shape: Shape, params: dict[str, Any]) -> np.ndarray:
    sizes = dict(zip(params["broadcast_dimensions"], x.shape, strict=True))
    x = x.transpose(np.argsort(params["broadcast_dimensions"]).tolist())
    return np.broadcast_to(x.reshape([sizes.get(axis, 1) for axis in range(len(shape))]), shape)


def _slice(x: np.ndarray, shape: Shape, params: dict[str, Any]) -> np.ndarray:
    strides = params["strides"] or [1] * x.ndim
    return x[tuple(map(slice, params["start_indices"], params["limit_indices"], strides))]


def _reshape(x: np.ndarray, shape: Shape, params: dict[str, Any]) -> np.ndarray:
    return (x.transpose(params["dimensions"]) if params["dimensions"] else x).reshape(shape)


_MOVES: dict[str, Callable[[np.ndarray, Shape, dict[str, Any]], np.ndarray]] = {
    "broadcast_in_dim": _broadcast,
    "copy": lambda x, shape, params: x,
    "random_clone": lambda x, shape, params: x,
    "reshape": _reshape,
    "rev": lambda x, shape, params: np.flip(x, params["dimensions"]),
    "slice": _slice,
    "squeeze": lambda x, shape, params: x.reshape(shape),
    "stage": lambda x, shape, params: x,
    "stop_gradient": lambda x, shape, params: x,
    "tile": lambda x, shape, params: np.tile(x, params["reps"]),
    "transpose": lambda x, shape, params: x.transpose(params["permutation"]),
}


@rule(*_MOVES, fuses=True)
def _move(code: Code, equation: JaxprEqn, array: Array) -> Array:
    move, shape = _MOVES[equation.primitive.name], result_type(equation).shape
    if math.prod(shape) > arrays.size(array):  # what is repeated is computed first
        array = rolling.computed(code, array)
    return arrays.rearrange(array, lambda x: move(x, shape, equation.params))


@rule("name", fuses=True)
def _name(code: Code, equation: JaxprEqn, array: Array) -> Array:
    """`checkpoint_name(product, "unrounded")` lets every sum with that product round only once."""
    if equation.params["name"] != "unrounded":
        return array
    dtype = result_type(equation).dtype
    return rolling.each(lambda _, x: replace(x, unrounded=True), dtype, code, array)


@rule("optimization_barrier")
def _barrier(code: Code, equation: JaxprEqn, *operands: Array) -> list[Array]:
    """No product is fused into a sum across it."""
    return [arrays.each(opaque, code, x) if isinstance(x, np.ndarray) else x for x in operands]


@rule("device_put", "sharding_constraint")
def _unchanged(code: Code, equation: JaxprEqn, *operands: Array) -> list[Array]:
    return list(operands)


@rule("split", "unstack")
def _split(code: Code, equation: JaxprEqn, array: Array) -> list[Array]:
    axis = equation.params["axis"]
    ends = np.cumsum(equation.params.get("sizes", [1] * array.shape[axis]))

    def part(start: int, end: int, shape: Shape) -> Array:
        return arrays.rearrange(array, lambda x: x.take(range(start, end), axis).reshape(shape))

    return list(map(part, [0, *ends], ends, (type_of(out).shape for out in equation.outvars)))


@rule("concatenate", fuses=True)
def _concatenate(code: Code, equation: JaxprEqn, *parts: Array) -> Array:
    return rolling.concatenate(code, parts, equation.params["dimension"])


@rule("stack", fuses=True)
def _stack(code: Code, equation: JaxprEqn, *parts: Array) -> Array:
    return rolling.stack(code, parts, equation.params["axis"])


@rule("iota")
def _iota(code: Code, equation: JaxprEqn) -> Array:
    result = result_type(equation)
    ranks = np.indices(result.shape, sparse=True)[equation.params["dimension"]]
    counted = arrays.known(ranks, result.dtype)
    return arrays.rearrange(counted, lambda x: np.broadcast_to(x, result.shape))


@rule("empty", "empty2")
def _empty(code: Code, equation: JaxprEqn) -> Array:
    return arrays.zeros(result_type(equation))


@rule("pad", fuses=True)
def _pad(code: Code, equation: JaxprEqn, array: Array, filler: Array) -> Array:
    shape, padding = result_type(equation).shape, equation.params["padding_config"]
    places = [
        low + np.arange(length) * (gaps + 1)
        for length, (low, _, gaps) in zip(array.shape, padding, strict=True)
    ]
    kept = [(at >= 0) & (at < length) for at, length in zip(places, shape, strict=True)]
    inside = np.ix_(*(at[keep] for at, keep in zip(places, kept, strict=True)))
    array, fill = arrays.part(array, *np.ix_(*kept)), arrays.elements(code, filler)
    if isinstance(array, np.ndarray) or not rolling.is_large(array):
        padded = np.full(shape, fill.item(), object)
        padded[(*inside, ...)] = arrays.elements(code, array)
        return padded
    whole, outside = rolling.allocate(code, array.dtype, shape), np.ones(shape, bool)
    outside[inside] = False
    margin = arrays.part(whole, outside)
    rolling.write(code, margin, arrays.broadcast(fill, margin.shape))
    rolling.write(code, arrays.part(whole, *inside), array)
    return whole
