"""Keeps the searches that JAX has lowered for XLA, since its own cache begins after that step."""

from collections.abc import Callable
from pathlib import Path

import jax
from jax import export
from jax.extend.core import jaxpr_as_fun

from jaxevo._internal import cache
from jaxevo._internal.trees import PyTree
from jaxevo.fused import crew
from jaxevo.fused.digests import Digests, toolchain


def remembered(function: Callable, *examples: PyTree) -> Callable:
    """The function, for a CPU and these shapes. It must use no primitives but JAX's and ours."""
    traced = jax.jit(function).trace(*examples)

    def lowered() -> bytes:
        # Pytrees stay outside, since each class of them would need a way to be saved.
        flat = jax.jit(jaxpr_as_fun(traced.jaxpr))
        ours = export.DisabledSafetyCheck.custom_call(crew.TARGET)
        exporter = export.export(flat, platforms=["cpu"], disabled_checks=[ours])
        return bytes(exporter(*traced.jaxpr.in_avals).serialize())

    recipe = toolchain(Path(__file__).parents[1]), Digests().of(traced.jaxpr)
    exported = export.deserialize(bytearray(cache.remembered("lowerings", recipe, lowered)))
    results = jax.tree.structure(traced.out_info)
    return lambda *arguments: results.unflatten(exported.call(*jax.tree.leaves(arguments)))
