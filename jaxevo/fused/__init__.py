"""A small compiler from JAX functions to one kernel, with one item in each SIMD lane or thread.

Use it through `vmap`. Read it in this order: `code`, `scalars`, `arrays`, `rolling`, `lowering`,
`rules/`, `kernel`, `cpu`, `cuda`, `mapping`.
"""

__lazy_modules__ = ["jaxevo.fused.code", "jaxevo.fused.finite", "jaxevo.fused.mapping"]

from jaxevo.fused.code import Unsupported
from jaxevo.fused.finite import assume_finite
from jaxevo.fused.mapping import vmap

__all__ = ["Unsupported", "assume_finite", "vmap"]
