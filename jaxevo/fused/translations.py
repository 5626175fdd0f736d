"""Keeps the LLVM text of programs for later processes, since a large one takes seconds to write."""

import functools
import hashlib
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal, Var

from jaxevo._internal import cache, trees
from jaxevo.fused.kernel import Program
from jaxevo.fused.lowering import RULES, type_of


class _Borrowed(Exception):
    """A primitive is defined outside the compiler, by code that may have changed since."""


def remembered(write: Callable[..., str], program: Program, *target: object) -> str:
    """`write(program, *target)`, where `write` is the `module_text` of one of the back ends."""
    try:
        jaxprs = program.start, program.step, program.done, program.finish, program.sort_key
        digest = _Digests().of((program.shared.words, program.item.words, jaxprs))
    except _Borrowed:
        return write(program, *target)

    def compressed() -> bytes:
        return zlib.compress(write(program, *target).encode(), level=1)

    recipe = _compiler(), jax.config.values, write.__module__, target, digest
    return zlib.decompress(cache.remembered("translations", recipe, compressed)).decode()


@functools.cache
def _compiler() -> tuple[str, ...]:
    sources = b"".join(x.read_bytes() for x in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest(), jax.__version__, np.__version__


class _Digests:
    """Describes all that a rule can read of a jaxpr, in words that are the same in any process."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Jaxpr, str]] = {}  # holding a jaxpr keeps its id its own

    def of(self, thing: Any) -> str:
        if isinstance(thing, ClosedJaxpr | Jaxpr):
            return self._of_jaxpr(thing)
        if isinstance(thing, tuple | list):
            return f"({','.join(map(self.of, thing))})"
        if isinstance(thing, jax.Array):
            with jax.ensure_compile_time_eval():
                thing = trees.keys_as_bits(thing)
        if hasattr(thing, "__array__") and not isinstance(thing, type):
            thing = np.asarray(thing)
            return f"{thing.dtype.str}{thing.shape}{hashlib.sha256(thing.tobytes()).hexdigest()}"
        is_derivative = callable(thing) or hasattr(thing, "call_wrapped")  # which no rule calls
        return "" if is_derivative and not isinstance(thing, type) else repr(thing)

    def _of_jaxpr(self, closed: Any) -> str:
        if id(closed) not in self._known:
            text = "\n".join(self._lines(closed))
            self._known[id(closed)] = closed, hashlib.sha256(text.encode()).hexdigest()
        return self._known[id(closed)][1]

    def _lines(self, closed: Any) -> Iterator[str]:
        jaxpr = getattr(closed, "jaxpr", closed)
        numbers: dict[Var, int] = {}

        def defined(variables: list) -> list[tuple]:
            numbers.update({x: len(numbers) + at for at, x in enumerate(variables)})
            return [(x.aval.dtype.name, x.aval.shape) for x in variables]

        def read(atoms: list) -> list:
            return [
                (type_of(x).dtype.name, self.of(x.val)) if isinstance(x, Literal) else numbers[x]
                for x in atoms
            ]

        yield self.of(getattr(closed, "consts", ()))
        yield repr((defined(jaxpr.constvars), defined(jaxpr.invars)))
        for equation in jaxpr.eqns:
            if equation.primitive.name not in RULES:
                raise _Borrowed
            params = [(name, self.of(x)) for name, x in equation.params.items()]
            operands = read(equation.invars)
            yield repr((equation.primitive.name, params, operands, defined(equation.outvars)))
        yield repr(read(jaxpr.outvars))
