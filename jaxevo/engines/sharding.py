"""Spreads an engine's items over all devices of all processes, and over the cores of a CPU."""

import functools
from collections.abc import Callable

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxevo._internal import devices
from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.trees import PyTree, count_items, shapes

Batch = Callable[[PyTree, PyTree, jax.Array], PyTree]
"""One device's work: from `shared`, stacked items and how many of them are real, to results."""


def scatter(items: PyTree, shards: int, size: int) -> tuple[PyTree, np.ndarray]:
    """Hands items out in turn, to shape [shards, size, ...], and counts each shard.

    Neighbours tend to cost the same, so this balances the load.
    """
    count = count_items(items)
    if count > shards * size:
        raise ValueError(f"{count} items were given to an engine compiled for {shards * size}.")

    def scattered(leaf: np.ndarray) -> np.ndarray:
        leaf = np.asarray(leaf)
        padded = np.zeros((shards, size, *leaf.shape[1:]), leaf.dtype)
        for shard in range(shards):
            part = leaf[shard::shards]
            padded[shard, : len(part)] = part
        return padded

    counts = [len(range(shard, count, shards)) for shard in range(shards)]
    return jax.tree.map(scattered, items), np.array(counts, np.int32)


def gather(results: PyTree, count: int) -> PyTree:
    """Puts the results of scattered items back in order."""

    def ordered(leaf: np.ndarray) -> np.ndarray:
        shards, size, *rest = leaf.shape
        return np.asarray(leaf).swapaxes(0, 1).reshape(shards * size, *rest)[:count]

    return jax.tree.map(ordered, results)


class LastResultCache:
    """A function of `shared` that keeps its last result, since many batches share one world."""

    def __init__(self, function: Callable[[PyTree], PyTree]) -> None:
        self._function = function
        self._last: tuple[PyTree, PyTree] | None = None

    def __call__(self, shared: PyTree) -> PyTree:
        if self._last is None or self._last[0] is not shared:
            self._last = shared, self._function(shared)
        return self._last[1]


class OverDevices:
    """A batch function under `shard_map`. Every process gives all items and gets all results."""

    def __init__(self, batch: Batch, shared: PyTree, items: PyTree) -> None:
        mesh = Mesh(np.array(jax.devices()), ("devices",))
        whole, split = PartitionSpec(), PartitionSpec("devices")
        self._whole, self._split = NamedSharding(mesh, whole), NamedSharding(mesh, split)
        self._placed = LastResultCache(functools.partial(_place, sharding=self._whole))
        self._shards = mesh.size
        self._size = -(-count_items(items) // mesh.size)

        def on_one_device(shared: PyTree, shard: PyTree, count: jax.Array) -> PyTree:
            results = batch(shared, jax.tree.map(lambda x: x[0], shard), count[0])
            return jax.lax.all_gather(results, "devices")

        mapped = jax.shard_map(
            on_one_device,
            mesh=mesh,
            in_specs=(whole, split, split),
            out_specs=whole,
            check_vma=False,
        )
        scattered = shapes(items, (self._shards, self._size), drop=1)
        counts = jax.ShapeDtypeStruct((self._shards,), np.int32)
        jitted = jax.jit(mapped, in_shardings=(self._whole, self._split, self._split))
        self._compiled = devices.compile_repeatably(jitted, shapes(shared), scattered, counts)

    def __call__(self, shared: PyTree, items: PyTree) -> PyTree:
        shards = scatter(items, self._shards, self._size)
        results = self._compiled(self._placed(shared), *_place(shards, self._split))
        return gather(results, count_items(items))


class OverCores:
    """A batch function on all cores of one CPU device, which XLA alone would leave idle."""

    def __init__(self, batch: Batch, shared: PyTree, items: PyTree, lanes: int) -> None:
        self._lanes = lanes
        self._size = max(lanes, -(-count_items(items) // devices.cores()))
        shard = shapes(items, (self._size,), drop=1)
        lowered = jax.jit(batch).lower(shapes(shared), shard, np.int32(0))
        self._compiled = devices.compile_for_one_core(lowered)

    def __call__(self, shared: PyTree, items: PyTree) -> PyTree:
        count = count_items(items)
        shards = max(1, min(devices.cores(), -(-count // self._lanes)))
        scattered, counts = scatter(items, shards, self._size)

        @in_32_bits
        def play(shard: int) -> PyTree:
            part = jax.tree.map(lambda x: x[shard], scattered)
            return jax.device_get(self._compiled(shared, part, counts[shard]))

        results = devices.workers().map(play, range(shards))
        return gather(jax.tree.map(lambda *x: np.stack(x), *results), count)


def _place(tree: PyTree, sharding: NamedSharding) -> PyTree:
    """Puts this process's part of each array on its devices, without asking other processes."""
    return jax.tree.map(
        lambda x: jax.make_array_from_callback(np.shape(x), sharding, np.asarray(x).__getitem__),
        tree,
    )
