"""`jax.random` with its default generator, Threefry-2x32 (Salmon et al., 2011), bit for bit."""

import math
from functools import partial

import jax
import numpy as np
from jax.extend.core import JaxprEqn

from jaxevo.fused import arrays, rolling, scalars
from jaxevo.fused.arrays import Array
from jaxevo.fused.code import KEY, UINT, Code, Unsupported, Value, constant, require_fits
from jaxevo.fused.lowering import result_type, rule
from jaxevo.fused.scalars import add, apply, join_words, split_words, with_number

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = 0x1BD11BDA
_COST = 128  # instructions


def _threefry(code: Code, key: Value, counter: Value) -> tuple[Value, Value]:
    x, y = split_words(code, key)
    schedule = [x, y, with_number("xor", code, apply("xor", code, x, y), _PARITY)]
    y = add(code, y, counter)
    for group in range(1, 6):
        for bits in _ROTATIONS[1 - group % 2]:
            x = add(code, x, y)
            left, right = with_number("shl", code, y, bits), with_number("shr", code, y, 32 - bits)
            y = apply("xor", code, x, apply("or", code, left, right))
        x = add(code, x, schedule[group % 3])
        y = add(code, y, with_number("add", code, schedule[(group + 1) % 3], group))
    return x, y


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
