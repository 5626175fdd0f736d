"""How each primitive is lowered. Importing this package fills `lowering.RULES`."""

from jaxevo.fused.lowering import lower
from jaxevo.fused.rules import (  # noqa: F401
    control,
    elementwise,
    indexing,
    linalg,
    products,
    random,
    reductions,
    shapes,
    sorting,
    windows,
)

__all__ = ["lower"]
