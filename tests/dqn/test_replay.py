"""The replay, against a plain list of everything that was written to it."""

import functools

import jax
import numpy as np
import pytest

from jaxevo.dqn.replay import Replay, Step

REPLAY = Replay(rows=12, environments=3, view_shape=(2,), frames=3, n_step=3, discount=0.5)
add = jax.jit(REPLAY.add)
sample = jax.jit(functools.partial(REPLAY.sample, size=20_000))


def filled(rows, seed=0, endings=0.15):
    """A buffer of random episodes, and its rows. A view is its own row and column."""
    random, buffer, history = np.random.default_rng(seed), REPLAY.init(), []
    age, columns = np.zeros(3, np.int32), np.arange(3, dtype=np.int32)
    for row in range(rows):
        terminated = random.random(3) < endings
        cut = (random.random(3) < endings) & ~terminated
        view = np.column_stack([np.full(3, row), columns]).astype(np.uint8)
        history.append(Step(view, age, columns, columns, random.random(3, "f"), terminated, cut))
        buffer, age = add(buffer, history[-1]), np.where(terminated | cut, 0, age + 1)
    return buffer, history


def stack_at(history, row, column):
    age = history[row].age[column]
    return [history[row - min(back, age)].view[column] for back in range(REPLAY.frames)]


@pytest.mark.parametrize(("rows", "seed"), [(8, 0), (12, 1), (13, 2), (41, 3), (60, 4)])
def test_samples_are_what_happened_and_bootstrap_unless_it_terminated(rows, seed):
    buffer, history = filled(rows, seed)
    batch = jax.device_get(sample(buffer, jax.random.key(seed)))
    drawn, firsts = np.unique(batch.views[:, 0], axis=0, return_index=True)
    oldest = max(rows - REPLAY.rows + REPLAY.frames - 1, 0)
    usable = [(r, c) for r in range(oldest, rows - 3) for c in range(3) if not history[r].cut[c]]
    assert drawn.tolist() == [list(place) for place in usable]

    for (row, column), i in zip(usable, firsts, strict=True):
        reward, discount, end = 0.0, 1.0, row
        while end < row + REPLAY.n_step and discount and not history[end].cut[column]:
            reward += discount * history[end].reward[column]
            discount *= 0 if history[end].terminated[column] else REPLAY.discount
            end += 1
        assert (batch.reward[i], batch.discount[i]) == pytest.approx((reward, discount))
        np.testing.assert_array_equal(batch.views[i], stack_at(history, row, column))
        if discount:
            np.testing.assert_array_equal(batch.next_views[i], stack_at(history, end, column))


def test_sampling_follows_the_priorities():
    buffer, _ = filled(7, endings=0)
    batch = sample(buffer, jax.random.key(0))
    wanted = np.arange(1.0, 13).reshape(4, 3) ** 2
    buffer = jax.jit(REPLAY.prioritise)(buffer, batch, wanted[batch.row, batch.column])
    batch = jax.device_get(sample(buffer, jax.random.key(1)))
    counts, chances = np.zeros((4, 3)), wanted / wanted.sum()
    np.add.at(counts, (batch.row, batch.column), 1)
    expected = chances * len(batch.row)
    assert ((counts - expected) ** 2 / expected).sum() < 31.3  # chi-squared, 11 degrees, p = 0.001
    np.testing.assert_allclose(batch.probability, chances[batch.row, batch.column], rtol=1e-5)


def test_a_new_step_gets_the_highest_priority_so_far():
    buffer, history = filled(7, endings=0)
    batch = sample(buffer, jax.random.key(0))
    buffer = jax.jit(REPLAY.prioritise)(buffer, batch, np.where(batch.row == 0, 2.75, 0.5))
    np.testing.assert_array_equal(add(buffer, history[0]).priorities[4], 2.75)


def test_each_view_is_stored_once_as_bytes():
    views = REPLAY.init().steps.view
    assert (views.dtype, views.nbytes) == (np.uint8, REPLAY.rows * REPLAY.environments * 2)
