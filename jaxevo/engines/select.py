"""Picks and compiles an engine."""

import jax

from jaxevo.engines import sharding
from jaxevo.engines.base import Engine, Loop, PyTree
from jaxevo.engines.xla import XlaEngine
from jaxevo.errors import unknown

ENGINES = ("auto", "fused", "xla")


def lanes() -> int:
    """About how many items it takes to keep all devices busy. Compiles nothing."""
    if sharding.on_cpu():
        return 16 * sharding.cores() * jax.process_count()
    return 2**16 * jax.device_count()


def compile_engine(name: str, loop: Loop, shared: PyTree, items: PyTree) -> Engine:
    """Compiles a loop for the shapes of `shared` and for up to as many items as `items` stacks."""
    if name not in ENGINES:
        raise unknown("engine", name, ENGINES)
    return XlaEngine(loop, shared, items)
