"""Generates whole JAX programs, and finds where the fused engine differs from JAX on them.

A program is a list of statements on a few arrays, each of which may use any earlier result. It is
compiled as a whole and returns every result. JAX then repeats each statement on the operands that
the kernel had, so a last bit that may differ cannot hide a fault further on, nor be taken for one.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st
from jax import lax

from jaxevo.engines.fused import FusedEngine
from jaxevo.fused.loop import Loop

ITEMS, SIZE = 96, 2
DIVISORS = [3, 7, 10, 41, 47, 55, 61, 0.1, 0.5, 360, 2 * np.pi]
FLOATS = [0, -0.0, 1, -1, 2, -2, 13, 15, 169, -0.5, 2.5, 1e7, 1.6710749e8, 2**24, 2**31, -(2**31)]
FLOATS += [2**32, 3e38, -1e30, 1e-20, np.inf, -np.inf, np.nan, *DIVISORS]
INTEGERS = [0, 1, -1, 2, -2, 3, 7, -7, 31, 32, 33, 61, 2**24 + 1, 2**31 - 1, -(2**31)]
CONSTANTS = {
    "f": np.float32(FLOATS),
    "i": np.int32(INTEGERS),
    "u": np.int32(INTEGERS).view(np.uint32),
    "b": np.array([False, True]),
    "c": np.int8([0, 1, -1, 2, 7, -7, 8, 9, 127, -128]),
    "h": np.uint16([0, 1, 2, 15, 16, 17, 255, 2**15, 2**16 - 1]),
}

LAST_BITS = {
    **dict.fromkeys(["pow", "exp2", "log", "log2", "cbrt"], 1),
    **dict.fromkeys(["asinh", "acosh", "erf", "erfc"], 7),
    **dict.fromkeys(["sin", "cos", "exp", "rsqrt"], 2),
    **dict.fromkeys(["tan", "asin", "acos", "atan", "atan2", "logistic", "log1p", "expm1"], 5),
    **dict.fromkeys(["sinh", "cosh", "tanh", "atanh", "erf_inv"], 7),
}
"""How many units in the last place a function may lie from JAX's, as docs/engines.md says."""


class Operation(NamedTuple):
    name: str
    operands: str  # a letter for each: float, int, unsigned, bool, int8 (c) or uint16 (h)
    result: str
    function: Callable
    last_bits: int = 0
    sums: bool = False  # then the bits are those of the terms, and a zero may have either sign


def _spread(function):
    return lambda *arrays: jnp.broadcast_to(function(*arrays), (SIZE,))


def _while(n, x):
    def step(carry):
        return carry[0] >> 2, jnp.where(carry[0] & 1, -carry[1][::-1], jnp.floor(carry[1]))

    return lax.while_loop(lambda carry: carry[0] > 0, step, (n[0], x))[1]


def _halvings(n):
    return lax.while_loop(lambda c: c[0] > 1, lambda c: (c[0] // 2, c[1] + 1), (n, 0))[1]


def _product(x):
    return x.prod(dtype=x.dtype)


def _pool(x):
    lowest = -np.inf if x.dtype == np.float32 else np.iinfo(x.dtype).min
    return lax.reduce_window(x, x.dtype.type(lowest), lax.max, [2], [1], "SAME")


def _convolve(x, kernel):
    return lax.conv(x[None, None], kernel[None, None], [1], "SAME")[0, 0]


def _random_bits(seeds, dtype):
    return jax.random.bits(jax.random.fold_in(jax.random.key(seeds[0]), seeds[1]), (SIZE,), dtype)


def _operations():
    for x in "iuch":
        yield from (Operation(f.__name__, x, x, f) for f in (lax.clz, lax.population_count))
        yield Operation("convolution", 2 * x, x, _convolve)
    yield Operation("bytes", "i", "c", lambda x: x.view(np.int8)[3:5])
    yield Operation("halves", "h", "u", _spread(lambda x: x.view(np.uint32)))
    yield from (
        Operation("bits", "u", x, functools.partial(_random_bits, dtype=CONSTANTS[x].dtype))
        for x in "uh"
    )
    yield Operation("remat", "f", "f", jax.grad(jax.checkpoint(lambda x: abs(x).sum())))
    yield Operation(
        "platform", "f", "f", functools.partial(lax.platform_dependent, tpu=abs, default=jnp.flip)
    )
    for name, bits in LAST_BITS.items():
        function = jnp.log2 if name == "log2" else getattr(lax, name)
        yield Operation(name, "ff" if name in ("pow", "atan2") else "f", "f", function, bits)
    yield Operation("add", "ff", "f", lax.add, 1, sums=True)
    yield Operation("sub", "ff", "f", lax.sub, 1, sums=True)
    yield Operation("sum", "f", "f", _spread(jnp.sum), 1, sums=True)
    yield Operation("cumsum", "f", "f", jnp.cumsum, 1, sums=True)
    yield Operation("div", "ff", "f", lax.div, 1)
    yield Operation("floor_divide", "ff", "f", jnp.floor_divide)
    for name in ["abs", "neg", "sign", "floor", "ceil", "round", "sqrt", "square"]:
        yield Operation(name, "f", "f", getattr(lax, name))
    for n in -2, 0, 3, 6:
        yield Operation(f"power {n}", "f", "f", functools.partial(lax.integer_pow, y=n))
    for name in [
        "bitwise_and",
        "bitwise_xor",
        "shift_left",
        "shift_right_logical",
        "div",
        "add",
        "sub",
    ]:
        yield from (Operation(name, 2 * x, x, getattr(lax, name)) for x in "iuch")
    yield Operation("arithmetic shift", "ii", "i", lax.shift_right_arithmetic)
    yield Operation("floor_divide", "ii", "i", jnp.floor_divide)
    yield Operation("rint", "f", "f", jnp.rint)
    yield Operation("abs", "i", "i", jnp.abs)
    yield Operation("vmap of while", "i", "i", jax.vmap(_halvings))
    yield Operation("while", "if", "f", _while)
    yield Operation("scatter", "fif", "f", lambda x, i, y: x.at[i].max(y))
    yield Operation("scatter", "iii", "i", lambda x, i, y: x.at[i % 3].add(y))
    yield Operation("dot", "ii", "i", _spread(jnp.dot))
    for x in "fiuch":
        for name in ["multiply", "remainder", "fmod", "maximum", "minimum"]:
            yield Operation(name, 2 * x, x, getattr(jnp, name))
        for name in ["less", "equal", "greater_equal", "not_equal"]:
            yield Operation(name, 2 * x, "b", getattr(jnp, name))
        yield Operation("clamp", 3 * x, x, lax.clamp)
        yield Operation("prod", x, x, _spread(_product))
        yield Operation("empty sum", x, x, _spread(lambda x: x[:0] @ x[:0] + _product(x[:0])))
        yield Operation("top_k", x, x, lambda x: lax.top_k(x, SIZE)[0])
        yield Operation("top_k places", x, "i", lambda x: lax.top_k(x, SIZE)[1])
        yield Operation("max pool", x, x, _pool)
    for x, values in CONSTANTS.items():
        for y, others in CONSTANTS.items():
            if x != y:
                yield Operation("cast", x, y, lambda x, dtype=others.dtype: x.astype(dtype))
        for name in "max", "min":
            reduce = getattr(jnp, name)
            yield Operation(name, x, x, _spread(reduce))
            empty = _spread(lambda x, reduce=reduce: reduce(x[:0], initial=x[0]))
            yield Operation(f"empty {name}", x, x, empty)
            yield Operation(f"arg{name}", x, "i", _spread(getattr(jnp, f"arg{name}")))
        yield Operation("sort", x, x, jnp.sort)
        yield Operation("where", f"b{x}{x}", x, jnp.where)
        yield Operation("index", f"{x}i", x, lambda x, i: x[i])
        yield Operation("take", f"{x}i", x, jnp.take)
        yield Operation("table", "i", x, lambda i, values=values: jnp.asarray(values)[i])
        yield Operation("set", f"{x}i{x}", x, lambda x, i, y: x.at[i[0]].set(y[1]))
        yield Operation("join", 2 * x, x, lambda x, y: jnp.concatenate([x[1:], y[:0], y[:1]]))
        yield Operation(
            "cond", f"b{x}{x}", x, lambda p, x, y: lax.cond(p[0], jnp.flip, lambda _: y, x)
        )
        yield Operation(
            "scan", 2 * x, x, lambda x, y: lax.scan(lambda c, x: (lax.max(c, x), c), y[0], x)[1]
        )


OPERATIONS = list(_operations())
# Float arithmetic has the most shortcuts, and they act on each other.
_ARITHMETIC = [
    "add",
    "sub",
    "multiply",
    "div",
    "remainder",
    "floor_divide",
    "pow",
    "floor",
    "sin",
    "acos",
    "maximum",
]
_FAVOURED = [x for x in OPERATIONS if x.name in _ARITHMETIC and set(x.operands) == {"f"}]
_PRODUCTS = ("multiply", "square", "power", "prod")  # as are the last steps of many functions
_ANY_OPERATION = st.sampled_from(OPERATIONS + 10 * _FAVOURED)
_ANY_SOURCE = st.sampled_from(["latest", "latest", "any", "any", "constant"])
INPUTS = "ffiiubch"


class Statement(NamedTuple):
    operation: Operation
    operands: tuple  # the number of an input or of an earlier result, or an array of constants

    def __repr__(self):
        operands = [np.array(x).tolist() for x in self.operands]
        return f"{self.operation.name}<{self.operation.operands}>{operands}"


@st.composite
def programs(draw):
    """Three to eight statements."""
    kinds, statements = list(INPUTS), []
    for _ in range(draw(st.integers(3, 8))):
        operation, operands = draw(_ANY_OPERATION), []
        for kind in operation.operands:
            known = [number for number, other in enumerate(kinds) if other == kind]
            source = draw(_ANY_SOURCE)
            if source == "constant":
                places = st.integers(0, len(CONSTANTS[kind]) - 1)
                some = draw(st.lists(places, min_size=1, max_size=SIZE))
                operands.append(np.resize(CONSTANTS[kind][some], SIZE))
            else:
                operands.append(
                    known[-1] if source == "latest" else known[draw(st.integers(0, len(known) - 1))]
                )
        kinds.append(operation.result)
        statements.append(Statement(operation, tuple(operands)))
    return statements


def inputs(seed):
    """Whole numbers, multiples, numbers of every size and the awkward ones, in equal shares."""
    rng, shape = np.random.default_rng(seed), (ITEMS, SIZE)

    def one(kind):
        whole = rng.integers(-20, 21, shape)
        if kind == "f":
            sizes = 10 ** rng.uniform(-10, 37, shape), 10 ** rng.uniform(-2, 2, shape)
            others = [whole * rng.choice(DIVISORS, shape), *(rng.normal(size=shape) * sizes)]
        else:
            others = [whole % 3, rng.integers(-(2**31), 2**31, shape)]
        options = [whole, rng.choice(CONSTANTS[kind], shape), *others]
        return np.choose(rng.integers(len(options), size=shape), options).astype(
            CONSTANTS[kind].dtype
        )

    return [one(kind) for kind in INPUTS]


once = Loop.once


def last_bits(ours, theirs, size=None):
    """The distances of floats, in units in the last place. Denormal numbers count as zero."""
    with np.errstate(all="ignore"):
        same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        ours, theirs = (np.clip(np.float64(x), -(2.0**128), 2.0**128) for x in (ours, theirs))
        size = np.fmax(np.fmax(abs(ours), abs(theirs)), 0 if size is None else size)
        distance = abs(ours - theirs) / 2.0 ** (np.floor(np.log2(size)) - 23)
        return np.where(same | (size < 1.2e-38), 0, np.nan_to_num(distance, nan=np.inf))


@functools.cache
def _in_jax(operation):
    return jax.jit(jax.vmap(operation.function))


def _wrong(statement, operands, ours, of_products):
    operation = statement.operation
    theirs = np.asarray(_in_jax(operation)(*operands))
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    if operation.result != "f":
        return ours != theirs, theirs
    if operation.name == "floor_divide":  # past 2^22, the quotient's last bits are whole numbers
        return last_bits(ours, theirs) > 2 * (abs(theirs) >= 2**22), theirs
    if operation.sums:
        terms = abs(np.stack(operands)).max(0)
        size = terms.max(1, keepdims=True) if len(operands) == 1 else terms
        # A product that overflows on its own need not do so when it is fused into a sum.
        fused = np.isinf(size) & of_products
        return (
            last_bits(ours, theirs, np.nan_to_num(size, posinf=0)) > of_products
        ) & ~fused, theirs
    signs = (np.signbit(ours) != np.signbit(theirs)) & (ours == 0) & (theirs == 0)
    return (last_bits(ours, theirs) > operation.last_bits) | signs, theirs


def differences(batch, seed):
    """Compiles several programs into one kernel, and describes each statement that is wrong."""

    def run(program, values):
        for operation, operands in program:
            arrays = (values[x] if isinstance(x, int) else jnp.asarray(x) for x in operands)
            values = [*values, operation.function(*arrays)]
        return values[len(INPUTS) :]

    items = inputs(seed)
    loop = once(lambda _, item: [run(program, item) for program in batch])
    for program, results in zip(batch, FusedEngine(loop, (), items)((), items), strict=True):
        values, of_products = items + results, False
        for statement, ours in zip(program, results, strict=True):
            operands = [
                values[x] if isinstance(x, int) else np.tile(x, (ITEMS, 1))
                for x in statement.operands
            ]
            wrong, theirs = _wrong(statement, operands, ours, of_products)
            of_products |= statement.operation.name.startswith(_PRODUCTS) or bool(
                statement.operation.last_bits and not statement.operation.sums
            )
            for item in np.flatnonzero(wrong.any(axis=1))[:1]:
                given = [x[item].tolist() for x in operands]
                yield f"{statement} of {given} is {ours[item]}, not {theirs[item]}, in {program}"
