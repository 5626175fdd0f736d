"""Walks a jaxpr and hands each equation to the rule for its primitive."""

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import jax
import numpy as np
from jax.core import ShapedArray
from jax.extend import source_info_util
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal, Var
from jax.interpreters.partial_eval import dce_jaxpr

from jaxevo.fused import arrays, borrowing, rolling
from jaxevo.fused.arrays import Array, Formula, View
from jaxevo.fused.code import Code, Unsupported
from jaxevo.fused.memory import Columns

Rule = Callable[..., Array | Sequence[Array]]
"""Takes the code, the equation and its operands, and returns its result or results."""

RULES: dict[str, Rule] = {}
"""The table of primitives, filled by the modules of `rules`."""

_OWN_FOLDER = str(Path(__file__).parent)
_FUSING: set[str] = set()


def rule(*primitives: str, fuses: bool = False) -> Callable[[Rule], Rule]:
    """Enters a function in the table. One that `fuses` takes a `Formula`, and reads it once."""

    def enter(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(primitives, function))
        _FUSING.update(primitives if fuses else ())
        return function

    return enter


def composite[F: Callable](
    primitive: str, core_ranks: Sequence[int] = (), knows_if_finite: bool = False
) -> Callable[[F], F]:
    """Enters a rule that is written in JAX, as a function of the operands and the parameters.

    With `core_ranks`, it takes operands of those ranks and is mapped over their leading axes.
    One that `knows_if_finite` has a parameter `finite`: whether `assume_finite` holds.
    """

    def enter(function: F) -> F:
        @rule(primitive, fuses=True)
        def expand(code: Code, equation: JaxprEqn, *operands: Array) -> list[Array]:
            types = tuple(type_of(atom) for atom in equation.invars)
            batch = types[0].ndim - core_ranks[0] if core_ranks else 0
            params = equation.params | ({"finite": code.finite} if knows_if_finite else {})
            return lower(code, traced(function, types, batch, **params), *operands)

        return function

    return enter


@functools.lru_cache(maxsize=512)
def traced(function: Callable, types: tuple, batch: int = 0, /, **params: Any) -> ClosedJaxpr:
    """The jaxpr of one of the compiler's own functions, whatever the user's settings."""
    function = functools.partial(function, **params)
    for _ in range(batch):
        function = jax.vmap(function)
    with (
        jax.enable_x64(any(x.dtype.itemsize == 8 and not arrays.is_key(x.dtype) for x in types)),
        jax.numpy_dtype_promotion("standard"),
        jax.disable_jit(False),
    ):
        shapes = (jax.ShapeDtypeStruct(x.shape, x.dtype) for x in types)
        return jax.jit(function).trace(*shapes).lojax.jaxpr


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


def needed(equations: Sequence[JaxprEqn], results: Sequence[Var | Literal]) -> list[JaxprEqn]:
    """Those of the equations that some results depend on, or that have effects."""
    wanted, live = set(variables(results)), []
    for equation in reversed(equations):
        if equation.effects or not wanted.isdisjoint(equation.outvars):
            wanted.update(variables(equation.invars))
            live.append(equation)
    return live[::-1]


def depends(
    closed: ClosedJaxpr,
    operands: Sequence[bool],
    is_source: Callable[[JaxprEqn], bool] = lambda _: False,
) -> list[bool]:
    """Which results may depend on the marked operands, or on an equation that is a source."""
    marked = set(itertools.compress(closed.jaxpr.invars, operands))
    for equation in closed.jaxpr.eqns:
        if is_source(equation) or not marked.isdisjoint(variables(equation.invars)):
            marked.update(equation.outvars)
    return [not marked.isdisjoint(variables([x])) for x in closed.jaxpr.outvars]


@contextlib.contextmanager
def _locating(equation: JaxprEqn) -> Iterator[None]:
    """Adds the innermost line of the user's source to a refusal."""
    try:
        yield
    except Unsupported as refusal:
        place = source_info_util.summarize(equation.source_info)
        if place and not refusal.located and not place.startswith(_OWN_FOLDER):
            refusal.args, refusal.located = (f"{refusal} at {place}",), True
        raise


def _apply(code: Code, equation: JaxprEqn, operands: list[Array]) -> Sequence[Array]:
    name, types = equation.primitive.name, [type_of(variable) for variable in equation.outvars]
    if name not in RULES:
        if (definition := borrowing.definition(equation)) is None:
            raise Unsupported(f"uses the primitive {name!r}")
        defined = jax.jit(definition).trace(*map(type_of, equation.invars))
        return lower(code, defined.lojax.jaxpr, *operands)
    for type_ in types:
        arrays.element_type(type_.dtype)
    if not equation.effects and not any(type_.size for type_ in types):
        return [np.empty(type_.shape, object) for type_ in types]  # so no rule has to think of it
    if name not in _FUSING:
        operands = [rolling.computed(code, x) for x in operands]
    result = RULES[name](code, equation, *operands)
    return result if isinstance(result, list | tuple) else [cast(Array, result)]


class Frame:
    """A jaxpr that is being lowered, inside a `with`. It can give some results before others.

    Attributes:
        bound: The array of each variable that is still to be read.
        reads: How often each is still to be read.
    """

    def __init__(self, code: Code, closed: ClosedJaxpr, operands: Sequence[Array]) -> None:
        self._code, self._jaxpr = code, closed.jaxpr
        self._waiting = needed(self._jaxpr.eqns, self._jaxpr.outvars)
        atoms = [x for equation in self._waiting for x in equation.invars]
        self.reads = Counter(variables([*atoms, *self._jaxpr.outvars]))
        self.bound: dict[Var, Array] = {}
        self._bind(self._jaxpr.invars, operands)
        for variable, numbers in zip(self._jaxpr.constvars, closed.consts, strict=True):
            if variable in self.reads:
                self.bound[variable] = arrays.known(numbers, type_of(variable).dtype)

    def __enter__(self) -> "Frame":
        self._code.frames.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._code.frames.pop()

    def results(self, wanted: Sequence[bool] | None = None) -> list[Array]:
        """Writes what is missing of the wanted results, or of all, and returns those."""
        atoms, now, self._waiting = self._jaxpr.outvars, self._waiting, []
        if wanted is not None:
            atoms = list(itertools.compress(atoms, wanted))
            waiting, now = now, needed(now, atoms)
            taken = set(map(id, now))
            self._waiting = [x for x in waiting if id(x) not in taken]
        for equation in now:
            with _locating(equation):
                operands = list(map(self._take, equation.invars))
                self._bind(equation.outvars, _apply(self._code, equation, operands))
        return list(map(self._read, atoms))

    def _bind(self, names: Sequence[Var], values: Sequence[Array]) -> None:
        for name, x in zip(names, values, strict=True):
            if reads := self.reads.get(name):
                waits = isinstance(x, Formula) and reads == 1 and rolling.is_large(x)
                self.bound[name] = x if waits else rolling.computed(self._code, x)

    def _read(self, atom: Var | Literal) -> Array:
        if isinstance(atom, Var):
            return self.bound[atom]
        return arrays.known(atom.val, type_of(atom).dtype)

    def _take(self, atom: Var | Literal) -> Array:
        array = self._read(atom)
        if isinstance(atom, Var):
            self.reads[atom] -= 1
            if not self.reads[atom]:
                del self.bound[atom]
        return array


def lower(code: Code, closed: ClosedJaxpr, *operands: Array) -> list[Array]:
    """Writes the code of a jaxpr, and returns its results."""
    with Frame(code, closed, operands) as frame:
        return frame.results()


@contextlib.contextmanager
def holding(code: Code, held: Sequence[Array]) -> Iterator[None]:
    """Keeps arrays from being overwritten, which a rule will read again after lowering a jaxpr."""
    views = (x for array in held for x in arrays.leaves(array) if isinstance(x, View))
    owners = {x.memory: x.memory.owner for x in views if isinstance(x.memory, Columns)}
    for memory in owners:
        memory.owner = None
    yield
    for memory, owner in owners.items():
        memory.owner = owner
