"""Checks a kernel when it first meets a device, and remembers in the cache that it passed.

A GPU's kernel plays the beginnings of real episodes against the CPU's. Both come from one lowering
and round alike, which XLA does not, so the comparison can be strict. The CPU's compiler is in turn
checked against NumPy, on a small loop, once for each processor.
"""

import contextlib
import hashlib
import math
import secrets
from collections.abc import Callable
from types import ModuleType
from typing import cast

import jax
import jax.numpy as jnp
import llvmlite
import numpy as np

from jaxevo._internal import devices, trees
from jaxevo._internal.cache import cache_folder
from jaxevo._internal.trees import PyTree
from jaxevo.engines.fused import FusedEngine, require_of_all_hosts
from jaxevo.fused import cpu, cuda
from jaxevo.fused.code import Unsupported
from jaxevo.fused.kernel import Program
from jaxevo.fused.loop import Loop

_ITEMS = 77  # two whole warps and part of a third
_TICKS = 32  # items stop after 0 to 31, so that threads finish apart and take more
_TOLERANCE = 1e-4  # of a result's largest value among the items
_MOST_DIFFERING = _ITEMS // 4  # a last bit can tip a spike, or a wheel onto a kerb
_LARGEST_IN_DIGEST = 100.0  # larger numbers would drown the rest
_PATIENCE_S = 30.0


class _Record:
    """Whether a check has passed before. A failure may be a passing one, so none is kept."""

    def __init__(self, *identity: object) -> None:
        self._file = cache_folder("checked") / hashlib.sha256(repr(identity).encode()).hexdigest()
        self.is_due = devices.sum_over_processes(not self._file.exists()) > 0

    def note_pass(self) -> None:
        with contextlib.suppress(OSError):
            self._file.touch()


def _columns(results: PyTree) -> np.ndarray:
    """All numbers of stacked results, as [items, numbers]."""
    leaves = jax.tree.leaves(trees.keys_as_bits(results))
    with np.errstate(invalid="ignore"):
        return np.hstack([np.asarray(x, float).reshape(len(x), x.size // len(x)) for x in leaves])


def differing(ours: PyTree, reference: PyTree, tolerance: float = _TOLERANCE) -> np.ndarray:
    """[items] whether any of an item's results is further from the reference than rounding."""
    ours, reference = _columns(ours), _columns(reference)
    scale = np.abs(np.nan_to_num(reference, posinf=0, neginf=0)).max(axis=0, keepdims=True)
    with np.errstate(invalid="ignore"):
        close = np.isclose(ours, reference, rtol=0, atol=tolerance * scale + 1e-30, equal_nan=True)
    return ~close.all(axis=1)


def _digest(arrays: list[jax.Array]) -> jax.Array:
    """A number that shows a wrong state, where the measures of a few ticks would not."""
    floats = (x for x in arrays if x.dtype == jnp.float32)
    parts = (jnp.where(jnp.abs(x) < _LARGEST_IN_DIGEST, jnp.abs(x), 0).sum() for x in floats)
    return sum(parts, jnp.float32(0))


def stoppable(loop: Loop, live: list[bool]) -> Loop:
    """The loop with a countdown beside each item, so that one kernel serves check and training.

    A countdown of 0 never stops an item. A result is the loop's own, what is left of the
    countdown, and a digest of the `live` arrays of the state: to read the others would make the
    kernel compute them.
    """
    start, step = jax.jit(loop.start), jax.jit(loop.step)  # JAX has their traces

    def finish(state: PyTree) -> PyTree:
        read = [x for x, is_live in zip(jax.tree.leaves(state[0]), live, strict=True) if is_live]
        return loop.finish(state[0]), state[1], _digest(read)

    return Loop(
        start=lambda shared, item: (start(shared, item[0]), item[1]),
        step=lambda shared, item, state: (step(shared, item[0], state[0]), state[1] - 1),
        done=lambda state: loop.done(state[0]) | (state[1] > 0) & (state[1] & (_TICKS - 1) == 0),
        finish=finish,
    )


def countdown(ticks: np.ndarray, serials: np.ndarray | int = 1) -> np.ndarray:
    """Stops items after so many ticks, modulo 32. What is left of it shows their serial number."""
    return np.asarray(serials * _TICKS + ticks % _TICKS, np.int32)


class CheckedGpuEngine:
    """The fused engine on a GPU, which proves itself on its first batch.

    Args:
        loop, shared, items: As for any engine.
        on_failure: Takes a reason that completes "The rollout ...". If it returns, this engine
            plays on the CPU from then on.
    """

    name = "fused"

    def __init__(
        self, loop: Loop, shared: PyTree, items: PyTree, on_failure: Callable[[str], None]
    ) -> None:
        capacity = (max(trees.count_items(items), _ITEMS),)
        items = trees.shapes(items, capacity, drop=1)
        loop = stoppable(loop, Program(loop, shared, items).live)
        items = items, jax.ShapeDtypeStruct(capacity, np.int32)
        self._engine = FusedEngine(loop, shared, items, patience_s=_PATIENCE_S)
        self._kernel = cast(cuda.CudaKernel, self._engine.kernel)
        self._on_failure, self.lanes = on_failure, self._engine.lanes
        self._record = _Record(self._kernel.identity(), jax.device_count())
        self._reference = checked_cpu_engine(loop, shared, items) if self._record.is_due else None

    def __call__(self, shared: PyTree, items: PyTree) -> PyTree:
        count = trees.count_items(items)
        if self._reference and count:
            try:
                require_of_all_hosts(self._failure(self._reference, shared, items))
                self._record.note_pass()
            except Unsupported as failure:
                self._on_failure(str(failure))
                self._engine = self._reference
            self._reference = None
        self._kernel.patience_s = _PATIENCE_S if self._reference else math.inf
        return self._engine(shared, (items, np.zeros(count, np.int32)))[0]

    def _failure(self, reference: FusedEngine, shared: PyTree, items: PyTree) -> str | None:
        numbers = np.arange(_ITEMS, dtype=np.int32)
        serials = numbers + 1 + secrets.randbelow(2**20)  # so no stale memory holds the answer
        chosen = numbers * np.int64(trees.count_items(items)) // _ITEMS
        sample = jax.tree.map(lambda x: x[chosen], items), countdown(13 * numbers, serials)
        try:
            found = self._engine(shared, sample)
        except RuntimeError as error:
            return f"failed its check on the GPU ({error})"
        lost = found[1] // _TICKS != serials
        wrong = differing(found, reference(shared, sample))
        if not lost.any() and wrong.sum() <= _MOST_DIFFERING:
            return None
        share = f"{(lost | wrong).sum()} of {_ITEMS} short episodes"
        return f"failed its check on the GPU ({share} differ from the CPU's)"


def checked_cpu_engine(loop: Loop, shared: PyTree, items: PyTree) -> FusedEngine:
    """The fused engine on the CPU. Raises `Unsupported` if the compiler is wrong on this one."""
    engine = FusedEngine(loop, shared, items, on_cpu=True)
    record = _Record(cpu.host(), llvmlite.__version__, jax.__version__)
    if record.is_due:
        failure = "would run on a CPU for which the compiler fails its check"
        require_of_all_hosts(None if _probe_agrees() else failure)
        record.note_pass()
    return engine


def _probe_step(xp: ModuleType, table: PyTree, x: PyTree, ticks: PyTree) -> PyTree:
    """Arithmetic, a lookup and some functions, in NumPy or in JAX."""
    looked_up = table[ticks * 7 % len(table)]
    return xp.maximum(xp.sin(x) / 2 + xp.sqrt(looked_up) / (2 + x * x), -0.25) + xp.floor(ticks / 8)


def _probe_agrees() -> bool:
    """Whether a small loop's kernel gives NumPy's results, which need no compilation."""
    table = np.linspace(1, 9, 101, dtype=np.float32)
    items = np.linspace(-2, 2, _ITEMS, dtype=np.float32), np.arange(_ITEMS, dtype=np.int32) % 19
    loop = Loop(
        start=lambda table, item: item,
        step=lambda table, item, at: (_probe_step(jnp, table, *at), at[1] - 1),
        done=lambda at: at[1] == 0,
        finish=lambda at: at[0],
    )
    expected, ticks = items
    while (ticks > 0).any():
        expected = np.where(ticks > 0, _probe_step(np, table, expected, ticks), expected)
        ticks = ticks - 1
    return not differing(FusedEngine(loop, table, items, on_cpu=True)(table, items), expected).any()
