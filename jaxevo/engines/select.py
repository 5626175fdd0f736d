"""Picks and compiles an engine."""

import functools
import logging

import jax

from jaxevo._internal.errors import InputError
from jaxevo._internal.ranges import require_among
from jaxevo._internal.trees import PyTree
from jaxevo.engines.base import Engine
from jaxevo.engines.fused import FusedEngine, compiler_fault, lanes
from jaxevo.engines.xla import XlaEngine
from jaxevo.fused.code import Unsupported
from jaxevo.fused.loop import Loop

__all__ = ["ENGINES", "compile_engine", "lanes"]

ENGINES = ("auto", "fused", "xla")

_log = logging.getLogger(__name__)


def compile_engine(name: str, loop: Loop, shared: PyTree, items: PyTree) -> Engine:
    """Compiles a loop for the shapes of `shared` and for up to as many items as `items` stacks."""
    require_among("engine", name, ENGINES)
    if name == "xla":
        return XlaEngine(loop, shared, items)
    try:
        return FusedEngine(loop, shared, items)
    except Unsupported as refusal:
        if name == "fused":
            raise InputError(f"engine=fused cannot run this: the rollout {refusal}.") from None
        reason = str(refusal)
    except Exception as error:
        if name == "fused" or not _traces(loop, shared, items):
            raise
        reason = compiler_fault(error)
    _log.warning("Using the xla engine, because the rollout %s.", reason)
    return XlaEngine(loop, shared, items)


def _traces(loop: Loop, shared: PyTree, items: PyTree) -> bool:
    """Whether JAX itself accepts the loop. If not, the error is in the loop's own code."""

    def play(shared: PyTree, item: PyTree) -> PyTree:
        step, first = functools.partial(loop.step, shared, item), loop.start(shared, item)
        return loop.finish(jax.lax.while_loop(lambda state: ~loop.done(state), step, first))

    try:
        jax.eval_shape(jax.vmap(play, (None, 0)), shared, items)
    except Exception:
        return False
    return True
