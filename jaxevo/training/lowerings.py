"""Keeps the searches that JAX has lowered for XLA, since its own cache begins after that step."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
from jax import export
from jax.extend.core import jaxpr_as_fun

from jaxevo._internal import cache
from jaxevo._internal.trees import PyTree
from jaxevo.evolution import draws
from jaxevo.fused import crew
from jaxevo.fused.digests import Digests, toolchain

_IGNORES_OLDER = "jax_export_ignore_forward_compatibility"


def remembered(function: Callable, *examples: PyTree) -> Callable:
    """The function, for a CPU and these shapes. It must use no primitives but JAX's and ours."""
    traced = jax.jit(function).trace(*examples)

    def lowered() -> bytes:
        # Pytrees stay outside, since each class of them would need a way to be saved.
        flat = jax.jit(jaxpr_as_fun(traced.jaxpr))
        ours = export.DisabledSafetyCheck.custom_call(crew.TARGET)
        exporter = export.export(flat, platforms=["cpu"], disabled_checks=[ours])
        with _for_this_jax_only():
            return bytes(exporter(*traced.jaxpr.in_avals).serialize())

    generator = Path(draws.__file__).read_bytes()  # which JAX calls only as it lowers
    recipe = toolchain(), generator, Digests().of(traced.jaxpr)
    try:
        exported = export.deserialize(bytearray(cache.remembered("lowerings", recipe, lowered)))
    except (ValueError, RuntimeError):  # not all of JAX's operations can be saved
        return function
    results = jax.tree.structure(traced.out_info)
    return lambda *x: jax.tree.unflatten(results, exported.call(*jax.tree.leaves(x)))


@contextlib.contextmanager
def _for_this_jax_only() -> Iterator[None]:
    """For an older one's sake, JAX would choose other operations, which round differently."""
    usual = jax.config.values[_IGNORES_OLDER]
    jax.config.update(_IGNORES_OLDER, True)
    try:
        yield
    finally:
        jax.config.update(_IGNORES_OLDER, usual)
