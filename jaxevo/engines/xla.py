"""The reference engine: `vmap` over a loop. It runs any JAX code on any device."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal import devices, trees
from jaxevo._internal.trees import PyTree, Signature
from jaxevo.engines import sharding
from jaxevo.fused.loop import Loop

CPU_LANES = 128
ACCELERATOR_LANES = 2**19
_CPU_CACHE_NUMBERS = 2**18  # the items in a core's lanes should fit its cache
_TICKS_BETWEEN_REFILLS = 32


class _Pool(NamedTuple):
    """Lanes that each work on one item."""

    playing: jax.Array  # each lane's item; past the last one once there is no more work
    state: PyTree
    results: PyTree


def _where(mask: jax.Array, chosen: PyTree, other: PyTree) -> PyTree:
    return jax.tree.map(functools.partial(jax.vmap(jnp.where), mask), chosen, other)


def _run_pool(loop: Loop, lanes: int, shared: PyTree, items: PyTree, count: jax.Array) -> PyTree:
    """Runs the first `count` items. Every few ticks, finished ones give way to waiting ones."""
    start = jax.vmap(functools.partial(loop.start, shared))
    step = jax.vmap(functools.partial(loop.step, shared))
    done, finish = jax.vmap(loop.done), jax.vmap(loop.finish)
    capacity = trees.count_items(items)

    def take(index: jax.Array) -> PyTree:
        return jax.tree.map(lambda x: x[jnp.minimum(index, count - 1)], items)

    def refill(pool: _Pool, finished: jax.Array) -> _Pool:
        # No row repeats, not even a dropped one, or a repeatable GPU would write them one by one.
        rows = jnp.where(finished, pool.playing, capacity + jnp.arange(lanes))
        results = jax.tree.map(
            lambda all_, new: all_.at[rows].set(new, mode="drop", unique_indices=True),
            pool.results,
            finish(pool.state),
        )
        index = jnp.where(finished, pool.playing.max() + jnp.cumsum(finished), pool.playing)
        return _Pool(index, _where(finished, start(take(index)), pool.state), results)

    def advance(pool: _Pool) -> _Pool:
        item, busy = take(pool.playing), pool.playing < count

        def tick(carry: tuple[jax.Array, PyTree]) -> tuple[jax.Array, PyTree]:
            ticks, state = carry
            return ticks + 1, _where(done(state), state, step(item, state))

        def unfinished(carry: tuple[jax.Array, PyTree]) -> jax.Array:
            ticks, state = carry
            return (ticks < _TICKS_BETWEEN_REFILLS) & (busy & ~done(state)).any()

        _, state = jax.lax.while_loop(unfinished, tick, (jnp.int32(0), pool.state))
        pool, finished = pool._replace(state=state), busy & done(state)
        return jax.lax.cond(finished.any(), refill, lambda pool, _: pool, pool, finished)

    index = jnp.arange(lanes, dtype=jnp.int32)
    state = start(take(index))
    results = jax.tree.map(lambda x: jnp.zeros((capacity, *x.shape[1:]), x.dtype), finish(state))
    pool = _Pool(index, state, results)
    return jax.lax.while_loop(lambda pool: (pool.playing < count).any(), advance, pool).results


class XlaEngine:
    """A pool of lanes on each device, or on each core of a lone CPU."""

    name = "xla"

    def __init__(self, loop: Loop, shared: PyTree, items: PyTree) -> None:
        self._shared = Signature("shared", trees.shapes(shared))
        self._item = Signature("items", trees.shapes(items, drop=1))
        device_count = jax.device_count()
        if devices.on_cpu():
            # XLA may round differently at another width, so the width follows from the loop alone.
            numbers = sum(x.size for x in jax.tree.leaves(trees.shapes(items, drop=1)))
            width = max(1, min(CPU_LANES, _CPU_CACHE_NUMBERS // numbers))
        else:
            width = min(ACCELERATOR_LANES, -(-trees.count_items(items) // device_count))
        batch = functools.partial(_run_pool, loop, width)
        self._run: sharding.OverCores | sharding.OverDevices
        if devices.on_cpu() and device_count == 1:
            self._run = sharding.OverCores(batch, shared, items, width)
            self.lanes = width * devices.cores()
        else:
            self._run = sharding.OverDevices(batch, shared, items)
            self.lanes = width * device_count

    def __call__(self, shared: PyTree, items: PyTree) -> PyTree:
        self._shared.check(shared)
        self._item.check(items, stacked=True)
        return self._run(shared, items)
