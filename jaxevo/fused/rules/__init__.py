"""How each primitive is lowered. Importing this package fills `lowering.RULES`."""

from jaxevo.fused.lowering import lower
from jaxevo.fused.rules import (
    control,
    elementwise,
    indexing,
    linalg,
    random,
    reductions,
    shapes,
    sorting,
    windows,
)

__all__ = [
    "control",
    "elementwise",
    "indexing",
    "linalg",
    "lower",
    "random",
    "reductions",
    "shapes",
    "sorting",
    "windows",
]
