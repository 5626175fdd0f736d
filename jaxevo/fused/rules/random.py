"""`jax.random` with its default generator, bit for bit."""

import math
from functools import partial

import jax
import numpy as np
from jax.extend.core import JaxprEqn

from jaxevo.fused import arrays, rolling, scalars
from jaxevo.fused.arrays import Array
from jaxevo.fused.code import KEY, UINT, Code, Unsupported, Value, constant, require_fits
from jaxevo.fused.lowering import lower, result_type, rule, traced
from jaxevo.fused.scalars import apply, join_words, split_words
from jaxevo.fused.threefry import threefry

_COST = 128  # instructions


def _threefry(code: Code, key: Value, counter: Value) -> tuple[Value, Value]:
    words = [np.array(x) for x in (*split_words(code, key), counter)]
    x, y = lower(code, traced(threefry, (jax.ShapeDtypeStruct((), UINT),) * 3), *words)
    return arrays.elements(code, x).item(), arrays.elements(code, y).item()


def _fold_in(code: Code, key: Value, counter: Value) -> Value:
    return join_words(code, *_threefry(code, key, counter))


def _bits(dtype: np.dtype, code: Code, key: Value, counter: Value) -> Value:
    x, y = _threefry(code, key, counter)
    if dtype.itemsize == 8:
        return join_words(code, y, x)
    return scalars.convert(code, apply("xor", code, x, y), dtype)


def _key_of_seed(code: Code, seed: Value) -> Value:
    if seed.dtype.itemsize == 8:
        return join_words(code, *reversed(split_words(code, seed)))
    return join_words(code, constant(0, UINT), scalars.convert(code, seed, UINT))


@rule("random_seed")
def _seed(code: Code, equation: JaxprEqn, seeds: Array) -> Array:
    if jax.config.values["jax_random_seed_offset"]:
        raise Unsupported("draws random numbers with a jax_random_seed_offset")
    return rolling.each(_key_of_seed, KEY, code, seeds)


@rule("random_fold_in")
def _fold(code: Code, equation: JaxprEqn, keys: Array, data: Array) -> Array:
    return rolling.each(_fold_in, KEY, code, keys, data, cost=_COST)


@rule("random_split", "random_bits")
def _draw(code: Code, equation: JaxprEqn, keys: Array) -> Array:
    shape, dtype = equation.params["shape"], arrays.element_type(result_type(equation).dtype)
    partitionable = jax.config.values["jax_threefry_partitionable"]
    if not partitionable or equation.params.get("num_streams", 1) != 1:
        raise Unsupported("draws random numbers in another order than JAX's default")
    require_fits(result_type(equation).size)
    keys = arrays.rearrange(keys, lambda x: x.reshape(x.shape + (1,) * len(shape)))
    counters = arrays.known(np.arange(math.prod(shape)).reshape(shape), UINT)
    draw = partial(_bits, dtype) if equation.primitive.name == "random_bits" else _fold_in
    return rolling.each(draw, dtype, code, keys, counters, cost=_COST)


@rule("random_wrap")
def _wrap(code: Code, equation: JaxprEqn, words: Array) -> Array:
    return rolling.each(join_words, KEY, code, *(arrays.part(words, ..., at) for at in (0, 1)))


@rule("random_unwrap")
def _unwrap(code: Code, equation: JaxprEqn, keys: Array) -> Array:
    def word(at: int, code: Code, key: Value) -> Value:
        return split_words(code, key)[at]

    halves = [rolling.each(partial(word, at), UINT, code, keys) for at in (0, 1)]
    return rolling.stack(code, halves, len(keys.shape))
