"""Walks a jaxpr and hands each equation to the rule for its primitive."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
from jax.core import ShapedArray
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal, Var

from jaxevo.fused import arrays
from jaxevo.fused.arrays import Array
from jaxevo.fused.code import Code, Unsupported

Rule = Callable[..., Array | Sequence[Array]]
"""Takes the code, the equation and its operands, and returns its result or results."""

RULES: dict[str, Rule] = {}
"""The table of primitives, filled by the modules of `rules`."""


def rule(*primitives: str) -> Callable[[Rule], Rule]:
    """Enters a function in the table."""

    def enter(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(primitives, function))
        return function

    return enter


def variables(atoms: Sequence[Var | Literal]) -> list[Var]:
    """The operands that are not literals."""
    return [atom for atom in atoms if isinstance(atom, Var)]


def type_of(atom: Var | Literal) -> ShapedArray:
    """The shape and dtype of an operand or a result."""
    return cast(ShapedArray, atom.aval)


def result_type(equation: JaxprEqn) -> ShapedArray:
    """The shape and dtype of an equation's first result."""
    return type_of(equation.outvars[0])


def _live_equations(closed: ClosedJaxpr) -> list[JaxprEqn]:
    needed, live = set(variables(closed.jaxpr.outvars)), []
    for equation in reversed(closed.jaxpr.eqns):
        if equation.effects or not needed.isdisjoint(equation.outvars):
            needed.update(variables(equation.invars))
            live.append(equation)
    return live[::-1]


def lower(code: Code, closed: ClosedJaxpr, *operands: Array) -> list[Array]:
    """Writes the code of a jaxpr, and returns its results."""
    jaxpr = closed.jaxpr
    bound: dict[Var, Array] = dict(zip(jaxpr.invars, operands, strict=True))
    for variable, numbers in zip(jaxpr.constvars, closed.consts, strict=True):
        bound[variable] = arrays.known(numbers, type_of(variable).dtype)

    def read(atom: Var | Literal) -> Array:
        return bound[atom] if isinstance(atom, Var) else arrays.known(atom.val, type_of(atom).dtype)

    for equation in _live_equations(closed):
        primitive = equation.primitive
        if primitive.name not in RULES:
            raise Unsupported(f"uses the primitive {primitive.name!r}")
        for variable in equation.outvars:
            arrays.element_type(type_of(variable).dtype)
        types = [type_of(variable) for variable in equation.outvars]
        result: Array | Sequence[Array]
        if equation.effects or any(type_.size for type_ in types):
            result = RULES[primitive.name](code, equation, *map(read, equation.invars))
        else:  # so no rule has to think of empty results
            result = [np.empty(type_.shape, object) for type_ in types]
        results = result if isinstance(result, Sequence) else [result]
        bound.update(zip(equation.outvars, results, strict=True))
    return [read(atom) for atom in jaxpr.outvars]
