"""Picks and compiles an engine."""

import logging

from jaxevo.engines.base import Engine, Loop, PyTree
from jaxevo.engines.fused.code import Unsupported
from jaxevo.engines.fused.engine import FusedEngine, lanes
from jaxevo.engines.xla import XlaEngine
from jaxevo.errors import InputError, unknown

__all__ = ["ENGINES", "compile_engine", "lanes"]

ENGINES = ("auto", "fused", "xla")

_log = logging.getLogger(__name__)


def compile_engine(name: str, loop: Loop, shared: PyTree, items: PyTree) -> Engine:
    """Compiles a loop for the shapes of `shared` and for up to as many items as `items` stacks."""
    if name not in ENGINES:
        raise unknown("engine", name, ENGINES)
    if name != "xla":
        try:
            return FusedEngine(loop, shared, items)
        except Unsupported as reason:
            if name == "fused":
                raise InputError(f"engine=fused cannot run this: the rollout {reason}.") from None
            _log.warning("Using the xla engine, because the rollout %s.", reason)
    return XlaEngine(loop, shared, items)
