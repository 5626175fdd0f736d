"""Spreads an engine's items over all devices of all processes, and over the cores of a CPU."""

import contextlib
import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxevo.engines.base import PyTree
from jaxevo.precision import in_32_bits

Batch = Callable[[PyTree, PyTree, jax.Array], PyTree]
"""One device's work: from `shared`, stacked items and how many of them are real, to results."""

# No operation is cut into parts, and each reuses the memory of the last, so none runs beside it.
_IN_SERIES: dict[str, str | bool] = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}


def on_cpu() -> bool:
    """Whether JAX computes on the CPU."""
    return jax.default_backend() == "cpu"


def host_device() -> jax.Device:
    """This process's CPU, or its first device if `JAX_PLATFORMS` leaves the CPU out."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return jax.local_devices()[0]


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def sum_over_processes(mine: int) -> int:
    """Hosts may differ, and yet must agree on the size and the number of their batches."""
    if jax.process_count() == 1:
        return mine
    from jax.experimental.multihost_utils import process_allgather

    return int(process_allgather(np.int32(mine)).sum())


@functools.cache
def workers() -> ThreadPoolExecutor:
    """The threads that run compiled code, which releases the GIL."""
    return ThreadPoolExecutor(cores(), thread_name_prefix="jaxevo")


def compile_for_one_core(lowered: jax.stages.Lowered) -> jax.stages.Compiled:
    """For work that is over before another core wakes up, or that every core has its own of."""
    with contextlib.suppress(jax.errors.JaxRuntimeError):  # a later XLA may not know the options
        return lowered.compile(_IN_SERIES)
    return lowered.compile()


def count_items(items: PyTree) -> int:
    """The size of the leading axis."""
    return int(np.shape(jax.tree.leaves(items)[0])[0])


def shapes(tree: PyTree, leading: tuple[int, ...] = (), drop: int = 0) -> PyTree:
    """Shapes and JAX's dtypes of the leaves, with `leading` in place of the first `drop` axes."""
    return jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(leading + x.shape[drop:], x.dtype),
        jax.eval_shape(lambda x: x, tree),
    )


def deal(items: PyTree, hands: int, size: int) -> tuple[PyTree, np.ndarray]:
    """Deals items out like cards, to shape [hands, size, ...], and counts each hand.

    Neighbours tend to cost the same, so dealing in turn balances the load.
    """
    count = count_items(items)
    if count > hands * size:
        raise ValueError(f"{count} items were given to an engine compiled for {hands * size}.")

    def dealt(leaf: np.ndarray) -> np.ndarray:
        leaf = np.asarray(leaf)
        padded = np.zeros((hands, size, *leaf.shape[1:]), leaf.dtype)
        for hand in range(hands):
            cards = leaf[hand::hands]
            padded[hand, : len(cards)] = cards
        return padded

    counts = [len(range(hand, count, hands)) for hand in range(hands)]
    return jax.tree.map(dealt, items), np.array(counts, np.int32)


def collect(results: PyTree, count: int) -> PyTree:
    """Puts the results of dealt items back in order."""

    def ordered(leaf: np.ndarray) -> np.ndarray:
        hands, size, *rest = leaf.shape
        return np.asarray(leaf).swapaxes(0, 1).reshape(hands * size, *rest)[:count]

    return jax.tree.map(ordered, results)


class Latest:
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
        self._placed = Latest(functools.partial(_place, sharding=self._whole))
        self._hands = mesh.size
        self._size = -(-count_items(items) // mesh.size)

        def on_one_device(shared: PyTree, hand: PyTree, count: jax.Array) -> PyTree:
            results = batch(shared, jax.tree.map(lambda x: x[0], hand), count[0])
            return jax.lax.all_gather(results, "devices")

        mapped = jax.shard_map(
            on_one_device,
            mesh=mesh,
            in_specs=(whole, split, split),
            out_specs=whole,
            check_vma=False,
        )
        dealt = shapes(items, (self._hands, self._size), drop=1)
        counts = jax.ShapeDtypeStruct((self._hands,), np.int32)
        jitted = jax.jit(mapped, in_shardings=(self._whole, self._split, self._split))
        self._compiled = jitted.lower(shapes(shared), dealt, counts).compile()

    def __call__(self, shared: PyTree, items: PyTree) -> PyTree:
        hands = deal(items, self._hands, self._size)
        results = self._compiled(self._placed(shared), *_place(hands, self._split))
        return collect(results, count_items(items))


class OverCores:
    """A batch function on all cores of one CPU device, which XLA alone would leave idle."""

    def __init__(self, batch: Batch, shared: PyTree, items: PyTree, lanes: int) -> None:
        self._lanes = lanes
        self._size = max(lanes, -(-count_items(items) // cores()))
        hand = shapes(items, (self._size,), drop=1)
        lowered = jax.jit(batch).lower(shapes(shared), hand, np.int32(0))
        self._compiled = compile_for_one_core(lowered)

    def __call__(self, shared: PyTree, items: PyTree) -> PyTree:
        count = count_items(items)
        dealt, counts = deal(items, max(1, min(cores(), -(-count // self._lanes))), self._size)

        @in_32_bits
        def play(hand: int) -> PyTree:
            cards = jax.tree.map(lambda x: x[hand], dealt)
            return jax.device_get(self._compiled(shared, cards, counts[hand]))

        results = workers().map(play, range(len(counts)))
        return collect(jax.tree.map(lambda *x: np.stack(x), *results), count)


def _place(tree: PyTree, sharding: NamedSharding) -> PyTree:
    """Puts this process's part of each array on its devices, without asking other processes."""
    return jax.tree.map(
        lambda x: jax.make_array_from_callback(np.shape(x), sharding, np.asarray(x).__getitem__),
        tree,
    )
