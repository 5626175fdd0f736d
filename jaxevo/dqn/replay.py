"""Prioritised experience replay (Schaul et al., 2016) that stores each view once.

The buffer is a ring of rows. A row holds one step of every environment, so an episode runs
down a column, and stacks of views and returns over several steps are put together when sampled.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

NO_ADVICE = -1


class Step(NamedTuple):
    """One action, and what came of it."""

    view: jax.Array  # uint8
    age: jax.Array  # how many steps of its episode came before
    action: jax.Array
    advice: jax.Array  # the teacher's action, or NO_ADVICE
    reward: jax.Array
    terminated: jax.Array  # no reward can follow
    cut: jax.Array  # the next view is missing, so this one only serves to bootstrap from


class Buffer(NamedTuple):
    """The state of a replay."""

    steps: Step  # [rows, environments]
    priorities: jax.Array  # [rows, environments]; 0 where a step cannot be sampled
    totals: jax.Array  # [rows] of the priorities
    highest: jax.Array  # the priority of new steps: the highest so far
    written: jax.Array  # rows, those overwritten included


class Batch(NamedTuple):
    """Sampled transitions. The target of each is `reward + discount * value(next_views)`."""

    views: jax.Array
    action: jax.Array
    advice: jax.Array
    reward: jax.Array
    discount: jax.Array
    next_views: jax.Array
    probability: jax.Array  # with which it was drawn
    row: jax.Array
    column: jax.Array


@dataclass(frozen=True)
class Replay:
    """The layout of a buffer. Its methods are pure; donate the buffer to update it in place."""

    rows: int
    environments: int
    view_shape: tuple[int, ...]
    frames: int
    n_step: int
    discount: float

    def init(self) -> Buffer:
        """An empty buffer."""
        shape = self.rows, self.environments
        views = jnp.zeros((*shape, int(np.prod(self.view_shape))), jnp.uint8)
        dtypes = jnp.int32, jnp.int32, jnp.int32, jnp.float32, jnp.bool_, jnp.bool_
        steps = Step(views, *(jnp.zeros(shape, dtype) for dtype in dtypes))
        return Buffer(steps, jnp.zeros(shape), jnp.zeros(self.rows), jnp.float32(1), jnp.int32(0))

    def add(self, buffer: Buffer, step: Step) -> Buffer:
        """Writes one step of each environment over the oldest row."""
        row = buffer.written % self.rows
        step = step._replace(view=step.view.reshape(self.environments, -1))
        steps = jax.tree.map(lambda old, new: old.at[row].set(new), buffer.steps, step)

        # The rows whose stacks reach back to this one are spoilt. An earlier one has its future.
        spoilt = (row + np.arange(self.frames)) % self.rows
        ripe = (row - self.n_step) % self.rows
        fresh = jnp.where(steps.cut[ripe] | (buffer.written < self.n_step), 0, buffer.highest)
        priorities = buffer.priorities.at[spoilt].set(0).at[ripe].set(fresh)
        totals = buffer.totals.at[spoilt].set(0).at[ripe].set(fresh.sum())
        return Buffer(steps, priorities, totals, buffer.highest, buffer.written + 1)

    def holds(self, buffer: Buffer, transitions: int) -> jax.Array:
        """Whether so many have been written, and some can be sampled."""
        rows = self.n_step + -(-transitions // self.environments)
        return (buffer.written >= rows) & buffer.totals.any()

    def sample(self, buffer: Buffer, key: jax.Array, size: int) -> Batch:
        """Draws transitions in proportion to their priorities: first a row, then a column."""
        for_row, for_column = jax.random.uniform(key, (2, size))
        row = _draw(buffer.totals, for_row)
        column = jax.vmap(_draw)(buffer.priorities[row], for_column)
        steps = buffer.steps

        # A return stops after a step that terminates, and before one that is cut.
        ahead = np.arange(self.n_step)
        future = (row[:, None] + ahead[None]) % self.rows, column[:, None]
        terminated = steps.terminated[future]
        counts = (jnp.cumsum(terminated, 1) - terminated + jnp.cumsum(steps.cut[future], 1)) == 0
        length = counts.sum(1)
        return Batch(
            views=self._stack(steps, row, column),
            action=steps.action[row, column],
            advice=steps.advice[row, column],
            reward=jnp.where(counts, steps.reward[future], 0) @ self.discount**ahead,
            discount=jnp.where((counts & terminated).any(1), 0, self.discount**length),
            next_views=self._stack(steps, (row + length) % self.rows, column),
            probability=buffer.priorities[row, column] / buffer.totals.sum(),
            row=row,
            column=column,
        )

    def prioritise(self, buffer: Buffer, batch: Batch, new: jax.Array) -> Buffer:
        """Gives the batch's transitions new priorities."""
        priorities = buffer.priorities.at[batch.row, batch.column].set(new)
        totals = buffer.totals.at[batch.row].set(priorities[batch.row].sum(1))
        highest = jnp.maximum(buffer.highest, new.max())
        return buffer._replace(priorities=priorities, totals=totals, highest=highest)

    def _stack(self, steps: Step, row: jax.Array, column: jax.Array) -> jax.Array:
        back = jnp.minimum(np.arange(self.frames)[None], steps.age[row, column][:, None])
        views = steps.view[(row[:, None] - back) % self.rows, column[:, None]]
        return views.reshape(len(row), self.frames, *self.view_shape)


def _draw(weights: jax.Array, uniform: jax.Array) -> jax.Array:
    """Indices with chances in proportion to the weights, from draws in [0, 1)."""
    ends = jnp.cumsum(weights)
    index = jnp.searchsorted(ends, uniform * ends[-1], side="right")
    # A parallel sum rounds unevenly, which can leave a sliver to a weight of 0.
    return jnp.where(weights.at[index].get(mode="fill", fill_value=0) > 0, index, weights.argmax())
