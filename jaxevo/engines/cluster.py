"""Runs that span processes. Each holds the whole search; only evaluation is shared out."""

__lazy_modules__ = ["jax.experimental.multihost_utils"]

import atexit
import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from jaxevo._internal.errors import InputError, exit_status, require


def is_leader() -> bool:
    """Whether this is the process that writes the run folder."""
    return jax.process_index() == 0


def exchange(value: Any) -> list[Any]:
    """Every process's JSON value, in the order of the processes."""
    if jax.process_count() == 1:
        return [value]
    text = json.dumps(value).encode()
    longest = int(process_allgather(np.int32(len(text))).max())
    padded = np.frombuffer(text.ljust(1 << longest.bit_length()), np.uint8)  # few shapes to compile
    return [json.loads(row.tobytes()) for row in process_allgather(padded)]


def my_share[Item](items: Sequence[Item]) -> Sequence[Item]:
    """This process's part of the work."""
    return items[jax.process_index() :: jax.process_count()]


def join_shares(results: list[Any]) -> list[Any]:
    """The results of all processes' shares, in the order of the work."""
    shares = exchange(results)
    return [shares[i % len(shares)][i // len(shares)] for i in range(sum(map(len, shares)))]


@contextlib.contextmanager
def joined(coordinator: str | None, processes: int | None, process: int | None) -> Iterator[None]:
    """Joins the other processes, if any, and exits with a message if one of them is lost.

    Slurm and MPI supply `processes` and `process`.
    """
    if coordinator is None:
        require(processes is None and process is None, "processes= needs coordinator=HOST:PORT.")
        yield
        return
    require(re.fullmatch(r".+:\d+", coordinator), "coordinator must be HOST:PORT.")
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process,
            coordinator_bind_address=coordinator,  # JAX would listen on every interface
        )
    except ValueError as error:
        advice = "Give processes=N and process=0 to N-1, unless Slurm or MPI does."
        raise InputError(f"{advice} {error}") from None
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        # XLA's errors begin with a status, and come as ValueError from a repeated call.
        cause = str(error).partition("\n")[0]
        if re.match(r"(?!RESOURCE_EXHAUSTED)[A-Z_]+: ", cause):
            message = f"error: Lost another process of this run; resume it to go on. {cause}"
            print(message, file=sys.stderr)
            _leave(1)
        atexit.register(_leave, exit_status(error))  # once the error has been shown
        raise


def _leave(status: int) -> None:
    """An orderly exit would wait for the other processes, which are lost or wait for this one."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
