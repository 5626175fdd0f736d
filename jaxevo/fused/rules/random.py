"""`jax.random` with its default generator, Threefry-2x32 (Salmon et al., 2011), bit for bit."""

import math

import jax
import numpy as np
from jax.extend.core import JaxprEqn

from jaxevo.fused import arrays
from jaxevo.fused.arrays import Array
from jaxevo.fused.code import UINT, Code, Unsupported, Value, constant
from jaxevo.fused.lowering import result_type, rule
from jaxevo.fused.scalars import add, apply, high_word, join_key, low_word, with_number

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = 0x1BD11BDA


def _threefry(code: Code, key: Value, counter: Value) -> tuple[Value, Value]:
    x, y = high_word(code, key), low_word(code, key)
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
    return join_key(code, *_threefry(code, key, counter))


def _bits(code: Code, key: Value, counter: Value) -> Value:
    return apply("xor", code, *_threefry(code, key, counter))


@rule("random_seed")
def _seed(code: Code, equation: JaxprEqn, seeds: Array) -> Array:
    if jax.config.values["jax_random_seed_offset"]:
        raise Unsupported("draws random numbers with a jax_random_seed_offset")
    return arrays.each(join_key, code, constant(0, UINT), seeds)


@rule("random_fold_in")
def _fold(code: Code, equation: JaxprEqn, keys: Array, data: Array) -> Array:
    return arrays.each(_fold_in, code, keys, data)


@rule("random_split", "random_bits")
def _draw(code: Code, equation: JaxprEqn, keys: Array) -> Array:
    shape = equation.params["shape"]
    partitionable = jax.config.values["jax_threefry_partitionable"]
    if not partitionable or equation.params.get("num_streams", 1) != 1:
        raise Unsupported("draws random numbers in another order than JAX's default")
    arrays.require_small(result_type(equation).shape)
    keys = arrays.rearrange(keys, lambda x: x.reshape(x.shape + (1,) * len(shape)))
    counters = arrays.known(np.arange(math.prod(shape)).reshape(shape), UINT)
    draw = _bits if equation.primitive.name == "random_bits" else _fold_in
    return arrays.each(draw, code, keys, counters)


@rule("random_wrap")
def _wrap(code: Code, equation: JaxprEqn, words: Array) -> Array:
    values = arrays.elements(code, words)
    return arrays.each(join_key, code, values[..., 0], values[..., 1])


@rule("random_unwrap")
def _unwrap(code: Code, equation: JaxprEqn, keys: Array) -> Array:
    return np.stack([arrays.each(half, code, keys) for half in (high_word, low_word)], axis=-1)
