"""The devices, cores and processes that there are to compute on."""

__lazy_modules__ = ["jax.experimental.multihost_utils"]

import contextlib
import functools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

# No operation is cut into parts, and each reuses the memory of the last, so none runs beside it.
_IN_SERIES: dict[str, str | bool] = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}
# For what runs only once: LLVM takes seconds to optimise a chain of random keys.
_IN_HASTE: dict[str, Any] = {"xla_backend_optimization_level": 1}


def on_cpu() -> bool:
    """Whether JAX computes on the CPU."""
    return jax.default_backend() == "cpu"


def first() -> jax.Device:
    """This process's first device of the kind that JAX computes on."""
    return jax.local_devices()[0]


def host_device() -> jax.Device:
    """This process's CPU, or its first device if `JAX_PLATFORMS` leaves the CPU out."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return first()


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def sum_over_processes(mine: int) -> int:
    """Hosts may differ, and yet must agree on the size and the number of their batches."""
    if jax.process_count() == 1:
        return mine
    return int(process_allgather(np.int32(mine)).sum())


@functools.cache
def workers() -> ThreadPoolExecutor:
    """The threads that run compiled code, which releases the GIL."""
    return ThreadPoolExecutor(cores(), thread_name_prefix="jaxevo")


def compile_repeatably(
    jitted: jax.stages.Wrapped, *examples: object, once: bool = False
) -> jax.stages.Compiled:
    """Compiles for an accelerator to compute as a CPU does: in full float32, and alike each time.

    Otherwise a GPU multiplies matrices with 10 of a float's 23 bits, adds in the order in which
    threads arrive, and picks among its kernels by timing them.
    """
    if on_cpu():
        return jitted.lower(*examples).compile(_IN_HASTE if once else None)
    with jax.default_matmul_precision(jax.config.jax_default_matmul_precision or "highest"):
        return jitted.lower(*examples).compile({"xla_gpu_deterministic_ops": True})


def compile_for_one_core(lowered: jax.stages.Lowered, once: bool = False) -> jax.stages.Compiled:
    """For work that is over before another core wakes up, or that every core has its own of."""
    with contextlib.suppress(jax.errors.JaxRuntimeError):  # a later XLA may not know the options
        return lowered.compile(_IN_SERIES | (_IN_HASTE if once else {}))
    return lowered.compile()
