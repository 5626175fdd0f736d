"""Walks a jaxpr and hands each equation to the rule for its primitive."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import jax
import numpy as np
from jax.core import ShapedArray
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal, Var
from jax.interpreters.partial_eval import dce_jaxpr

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


def composite[F: Callable](primitive: str, core_ranks: Sequence[int] = ()) -> Callable[[F], F]:
    """Enters a rule that is written in JAX, as a function of the operands and the parameters.

    With `core_ranks`, it takes operands of those ranks and is mapped over their leading axes.
    """

    def enter(function: F) -> F:
        @rule(primitive)
        def expand(code: Code, equation: JaxprEqn, *operands: Array) -> list[Array]:
            types = tuple(type_of(atom) for atom in equation.invars)
            batch = types[0].ndim - core_ranks[0] if core_ranks else 0
            closed = _traced(function, batch, types, **equation.params)
            return lower(code, closed, *operands)

        return function

    return enter


@functools.lru_cache(maxsize=256)
def _traced(function: Callable, batch: int, types: tuple, /, **params: Any) -> ClosedJaxpr:
    function = functools.partial(function, **params)
    for _ in range(batch):
        function = jax.vmap(function)
    return jax.make_jaxpr(function)(*(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in types))


def prune(
    closed: ClosedJaxpr, wanted: Sequence[bool], kept: Sequence[bool]
) -> tuple[ClosedJaxpr, list[bool]]:
    """A jaxpr of the wanted results alone, and which operands it takes: at least the kept."""
    pruned, taken = dce_jaxpr(closed.jaxpr, list(wanted), instantiate=list(kept))
    return ClosedJaxpr(pruned, closed.consts), taken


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
