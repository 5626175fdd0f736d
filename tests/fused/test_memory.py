"""Generated programs that update arrays in nested loops and branches, and drop most results.

So the compiler reuses memory, and a reuse that comes too early changes a result. They compute with
integers, which makes JAX's results the only right ones. `JAXEVO_PROGRAMS` and `JAXEVO_SEED` apply.
"""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxevo import fused
from jaxevo.fused import rolling
from tests.fused.test_programs import PROGRAMS, SEED

SIDE = 9

STATEMENTS = [
    lambda x, y, k: x * 3 + y,
    lambda x, y, k: x,
    lambda x, y, k: x.T,
    lambda x, y, k: x[::-1] - k,
    lambda x, y, k: jnp.roll(x, 2, axis=1),
    lambda x, y, k: x @ y,
    lambda x, y, k: fused.assume_finite(jnp.dot)(x * (y[:1] % 8 == 0), y),
    lambda x, y, k: x + (x @ y[k % SIDE])[:, None],
    lambda x, y, k: x - y.sum(0, keepdims=True),
    lambda x, y, k: jnp.broadcast_to(y[k % SIDE], x.shape),
    lambda x, y, k: jnp.where(k % 2 == 0, x, y),
    lambda x, y, k: jnp.tril(x) + jnp.trace(y),
    lambda x, y, k: jnp.concatenate([x[3:], y[:3]]),
    lambda x, y, k: jnp.pad(x[1:, :-2], ((0, 1), (1, 1)), constant_values=k),
    lambda x, y, k: x[y[0] % SIDE],
    lambda x, y, k: jnp.take_along_axis(x, y % SIDE, axis=1),
    lambda x, y, k: x.at[1].set(y[2]),
    lambda x, y, k: x.at[k % 12].set(x[0] + y[1]),
    lambda x, y, k: x.at[:, k % SIDE].add(x[k % 5]),
    lambda x, y, k: x.at[y[0] % 12, x[1] % SIDE].add(x[2]),
    lambda x, y, k: x.at[x[0, 0] % SIDE, k % SIDE].set(y[3, 3]),
    lambda x, y, k: lax.dynamic_update_slice(x, y[:6, 1:].T, (k % 3, y[0, 0] % 5)),
    lambda x, y, k: jnp.cumsum(x, axis=1) + y.argmax(),
    lambda x, y, k: jnp.zeros_like(x).at[k % SIDE].set(y[0]),
]


def block(rng, depth):
    """A function from two arrays and an integer to two arrays. Each part may read any before it."""
    parts = [
        (part(rng, depth), *(rng.choice([-1, -1, -2, rng.randrange(2 + at)]) for _ in "xy"))
        for at in range(rng.randint(1, 4))
    ]
    last = rng.sample([-1, rng.choice([0, 1, -2])], 2)

    def run(x, y, k):
        arrays = [x, y]
        for function, first, second in parts:
            arrays += function(arrays[first], arrays[second], k)
        return arrays[last[0]], arrays[last[1]]

    return run


def part(rng, depth):
    if depth == 0 or rng.random() < 0.5:
        statement = rng.choice(STATEMENTS)
        return lambda x, y, k: (statement(x, y, k),)
    body, other, unroll = block(rng, depth - 1), block(rng, 0), rng.random() < 0.2

    def counted(x, y, k):
        return lax.fori_loop(0, 2, lambda i, xy: body(*xy, i + 1), (x, y), unroll=unroll)

    def uneven(x, y, k):
        return lax.fori_loop(0, x[0, 0] % 3, lambda i, xy: body(*xy, k), (x, y))

    def until(x, y, k):
        def step(state):
            return state[0] + 1, *body(*state[1:], k)

        return lax.while_loop(lambda s: (s[0] < 3) & (s[1][1, 1] % 3 > 0), step, (0, x, y))[1:2]

    def reading(x, y, k):
        def step(carried, row):
            new, seen = body(carried, y, row[0])
            return new, seen[2] + carried[1]

        return lax.scan(step, x, y, reverse=unroll)

    def branching(x, y, k):
        return lax.switch(y[0, 1] % 3, [body, lambda x, y, k: (x, y), other], x, y, k)

    return rng.choice([counted, uneven, until, reading, branching])


@pytest.mark.parametrize("number", range(PROGRAMS // 30))
def test_memory_is_reused_only_when_nothing_will_read_it(number, monkeypatch):
    rng = random.Random(f"{SEED} {number}")
    monkeypatch.setattr(rolling, "LARGE", large := rng.choice([4, SIDE, 60]))
    monkeypatch.setattr(rolling, "_MOST_IF_FINITE", 2 * large)
    program = block(rng, depth=2)
    program = fused.assume_finite(program) if number % 2 else program
    x, y = np.random.default_rng(number).integers(-99, 99, (2, 40, SIDE, SIDE), np.int32)
    items = x, y, x[:, 0, 1]
    expected = jax.jit(lambda items: lax.map(lambda item: program(*item), items))(items)
    np.testing.assert_array_equal(fused.vmap(program, strict=True)(*items), expected)
