"""Work that a mask makes zero is jumped over, and no value changes."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxevo import fused
from jaxevo.fused import skipping
from tests.fused.test_programs import PROGRAMS, SEED

ROWS, COLUMNS = 3, 4

# Each takes two matrices and a mask for their rows. Small whole numbers keep all sums exact.
STATEMENTS = [
    lambda x, y, on: x * on,
    lambda x, y, on: (x + 2 * y) * on,
    lambda x, y, on: jnp.where(on, x, 0),
    lambda x, y, on: jnp.where(on, 0, x),
    lambda x, y, on: jnp.where(y > 0, x, y),
    lambda x, y, on: x * (y < 0),
    lambda x, y, on: x * jnp.clip(y, -1, 2),
    lambda x, y, on: x * on / jnp.where(y == 0, 1, jnp.sign(y)),
    lambda x, y, on: x + y,
    lambda x, y, on: x - y,
    lambda x, y, on: y - 2 * x,
    lambda x, y, on: -x,
    lambda x, y, on: x + 1,
    lambda x, y, on: x[::-1],
    lambda x, y, on: y + x.sum(0, keepdims=True),
    lambda x, y, on: x * jnp.sign(x @ y[0])[:, None],
    lambda x, y, on: jnp.clip((x.T * jnp.sign(y[None, :, 0])) @ x, -9, 9)[1:],
    lambda x, y, on: jnp.clip(y.T @ x, -9, 9)[:-1],
]


def program(rng, depth):
    """A function from two matrices and a mask to two matrices."""
    parts = [
        (part(rng, depth), rng.choice([-1, -1, -2]), rng.randrange(2 + at))
        for at in range(rng.randint(2, 4))
    ]

    def run(x, y, on):
        arrays = [x, y]
        for function, first, second in parts:
            arrays += function(arrays[first], arrays[second], on)
        return arrays[-1], arrays[-2]

    return run


def part(rng, depth):
    if depth == 0 or rng.random() < 0.5:
        statement = rng.choice(STATEMENTS)
        return lambda x, y, on: (statement(x, y, on),)
    body, other = program(rng, depth - 1), program(rng, 0)

    def uneven(x, y, on):
        turns = y[0, 0].astype(int) % 3
        return lax.fori_loop(0, turns, lambda _, xy: body(*xy, on), (x * on, y))

    def with_new_masks(x, y, on):
        return lax.fori_loop(0, 2, lambda _, xy: body(*xy, xy[1][:, :1] > 2), (x * on, y * on))

    def either(x, y, on):
        return lax.cond(y[1, 1] > 0, body, other, x * on, y * on, on)

    def maybe(x, y, on):
        return lax.cond(y[1, 1] > 0, body, lambda x, y, on: (x, y), x * on, y, on)

    return rng.choice([uneven, with_new_masks, either, maybe])


@pytest.fixture
def branches(monkeypatch, tmp_path):
    """The branches that are written, when any work is worth one."""
    written, skip_zeros = [], skipping.skip_zeros

    def counting(text):
        text = skip_zeros(text)
        written.append(text.count(".skip:"))
        return text

    monkeypatch.setenv("JAXEVO_CACHE", str(tmp_path))
    monkeypatch.setattr(skipping, "_FEWEST_SKIPPED", 1)
    monkeypatch.setattr(skipping, "skip_zeros", counting)
    return written


@pytest.mark.parametrize("number", range(PROGRAMS // 30))
def test_generated_programs_give_the_values_of_jax(number, branches):
    run = program(random.Random(f"{SEED} {number}"), depth=2)

    def function(x, y, depths):
        on = (depths < 0)[:, None]
        return run(x * on, y, on)

    random_numbers = np.random.default_rng(number)
    x, y = random_numbers.integers(-3, 4, (2, 200, ROWS, COLUMNS)).astype(np.float32)
    depths = random_numbers.normal(1.5, 1, (200, ROWS)).astype(np.float32)  # most vectors have none
    ours = fused.vmap(fused.assume_finite(function), strict=True)(x, y, depths)
    np.testing.assert_array_equal(ours, jax.jit(jax.vmap(function))(x, y, depths))


def test_a_solver_skips_absent_rows_only_under_the_promise(branches):
    def hessian(rows, weights, depths):
        rows = rows * (depths < 0)[:, None]
        return (rows.T * weights[None]) @ rows

    rows = np.arange(32 * ROWS * COLUMNS, dtype=np.float32).reshape(32, ROWS, COLUMNS) % 7
    weights, depths = rows[..., 0] + 1, np.where(np.eye(32, ROWS), -1, 1).astype(np.float32)
    expected = jax.vmap(hessian)(rows, weights, depths)
    for function in (hessian, fused.assume_finite(hessian)):
        found = fused.vmap(function, strict=True)(rows, weights, depths)
        np.testing.assert_array_equal(found, expected)
    assert branches[0] == 0
    assert branches[1] >= ROWS


def test_a_zero_that_a_loop_changes_is_not_taken_for_one(branches):
    def function(x, depth):
        def turn(_, carried):
            total, first, second = carried
            return total + 2 * first, second, second + 1

        return lax.fori_loop(0, 4, turn, (x, x * (depth < 0), 3 * x * (depth < 0)))[0]

    ones = np.ones(16, np.float32)
    assert fused.vmap(fused.assume_finite(function), strict=True)(ones, ones).tolist() == [7] * 16


@pytest.mark.parametrize("columns", [20, 27])
def test_a_large_hessian_is_right_whichever_of_its_rows_count(columns):
    """It has rows with one entry, as a joint's limits have, and full ones that loops take."""

    def hessian(limits, contacts, weights, depths):
        rows = jnp.concatenate([jnp.diag(limits), contacts])
        return (rows.T * weights[None] * (depths < 0)[None]) @ rows

    random_numbers, items, rows = np.random.default_rng(columns), 40, columns + 24
    limits = random_numbers.integers(-3, 4, (items, columns))
    contacts = random_numbers.integers(-3, 4, (items, 24, columns))
    weights = random_numbers.integers(0, 4, (items, rows))
    depths = random_numbers.normal(np.linspace(5, 0, items)[:, None], 1, (items, rows))
    arguments = [np.float32(x) for x in (limits, contacts, weights, depths)]
    found = fused.vmap(fused.assume_finite(hessian), strict=True)(*arguments)
    np.testing.assert_array_equal(found, jax.vmap(hessian)(*arguments))


@pytest.mark.parametrize("size", [13, 22, 27])
def test_a_solver_of_any_size_agrees_with_lapack(size):
    def solve(matrix, vector):
        factor = jax.scipy.linalg.cho_factor((matrix + matrix.T) * 0.5)
        return jax.scipy.linalg.cho_solve(factor, vector)

    roots = np.random.default_rng(size).normal(size=(9, size, 2 * size)).astype(np.float32)
    matrices, vectors = roots @ roots.mT, roots[..., 0]
    found = fused.vmap(fused.assume_finite(solve), strict=True)(matrices, vectors)
    expected = np.linalg.solve(np.float64(matrices), vectors[..., None])[..., 0]
    np.testing.assert_allclose(found, expected, atol=1e-6)
