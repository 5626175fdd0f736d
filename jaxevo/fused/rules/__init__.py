"""How each primitive is lowered. Importing this package fills `lowering.RULES`."""

from jaxevo.fused.rules import control, elementwise, indexing, linalg, random, reductions, shapes

__all__ = ["control", "elementwise", "indexing", "linalg", "random", "reductions", "shapes"]
