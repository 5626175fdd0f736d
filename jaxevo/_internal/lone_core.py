"""CPU devices on which XLA has a single thread.

Whenever several operations of a program are ready, XLA wakes another of its threads, which then
spins in search of more. That takes a core from a kernel or a simulator. No known compiler option
prevents it, and the number of threads is fixed when a client of XLA's starts.
"""

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import Any

import jax
from jaxlib.xla_client import make_cpu_client

THREADS_VARIABLE = "PJRT_NPROC"
"""The environment variable that a client reads as it starts."""

_idle: list[jax.Device] = []  # JAX's caches keep a client alive, so each is used again
_LOCK = threading.Lock()


@contextlib.contextmanager
def borrowed() -> Iterator[jax.Device]:
    """A device that no one else has meanwhile, so that trainings side by side do not queue."""
    with _LOCK:
        device = _idle.pop() if _idle else _start()
    try:
        yield device
    finally:
        _idle.append(device)


def _start() -> jax.Device:
    usual = os.environ.get(THREADS_VARIABLE)
    os.environ[THREADS_VARIABLE] = "1"
    try:
        client: Any = make_cpu_client(asynchronous=False, num_devices=1)
        return client.devices()[0]
    finally:
        if usual is None:
            del os.environ[THREADS_VARIABLE]
        else:
            os.environ[THREADS_VARIABLE] = usual
