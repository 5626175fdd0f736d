"""Picks and compiles an engine."""

import functools
import logging
from typing import NoReturn

import jax

from jaxevo._internal import devices
from jaxevo._internal.errors import InputError
from jaxevo._internal.ranges import require_among
from jaxevo._internal.trees import PyTree, count_items
from jaxevo.engines.base import Engine
from jaxevo.engines.first_use import CheckedGpuEngine, checked_cpu_engine
from jaxevo.engines.fused import lanes
from jaxevo.engines.placement import Placement
from jaxevo.engines.xla import XlaEngine
from jaxevo.fused.code import Unsupported, compiler_fault
from jaxevo.fused.loop import Loop

__all__ = ["ENGINES", "compile_engine", "lanes"]

ENGINES = ("auto", "fused", "xla")

_log = logging.getLogger(__name__)


def compile_engine(
    name: str, loop: Loop, shared: PyTree, items: PyTree, placement: Placement | None = None
) -> Engine:
    """Compiles a loop for the shapes of `shared` and for up to as many items as `items` stacks.

    `auto` follows the `placement`, and moves it to the CPU if a GPU fails. Without one, it chooses
    by the number of items.
    """
    require_among("engine", name, ENGINES)
    if name == "xla":
        return XlaEngine(loop, shared, items)
    try:
        if name == "auto":
            placement = placement or Placement.choose(name, count_items(items))
            return _on_best_chip(loop, shared, items, placement)
        if devices.on_cpu():
            return checked_cpu_engine(loop, shared, items)
        return CheckedGpuEngine(loop, shared, items, _refuse)
    except Unsupported as refusal:
        if name == "fused":
            _refuse(str(refusal))
        reason = str(refusal)
    except Exception as error:
        if name == "fused" or not _traces(loop, shared, items):
            raise
        reason = compiler_fault(error)
    _log.warning("Using the xla engine, because the rollout %s.", reason)
    return XlaEngine(loop, shared, items)


def _refuse(reason: str) -> NoReturn:
    raise InputError(f"engine=fused cannot run this: the rollout {reason}.") from None


def _on_best_chip(loop: Loop, shared: PyTree, items: PyTree, placement: Placement) -> Engine:
    def leave_gpu(failure: str) -> None:
        placement.move(True, f"the rollout {failure}")
        _explain(placement)

    if placement.on_cpu:
        engine = checked_cpu_engine(loop, shared, items)
        _explain(placement)
        return engine
    try:
        return CheckedGpuEngine(loop, shared, items, leave_gpu)
    except Unsupported as refusal:
        if not placement.prefers_cpu_to_xla():
            raise
        engine = checked_cpu_engine(loop, shared, items)
        leave_gpu(str(refusal))
        return engine


def _explain(placement: Placement) -> None:
    if placement.reason:
        _log.warning("Using the fused engine on the CPU, because %s.", placement.reason)
        placement.reason = ""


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
