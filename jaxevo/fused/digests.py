"""Names for traced programs, by which a later process finds what was made of them."""

import functools
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal, Var

from jaxevo._internal import trees
from jaxevo.fused.lowering import type_of


def toolchain() -> tuple[object, ...]:
    """What else decides how a jaxpr is translated, by JAX's rules or by this compiler's."""
    return _compiler(), jax.__version__, jax.lib.__version__, np.__version__, jax.config.values


@functools.cache
def _compiler() -> str:
    sources = b"".join(x.read_bytes() for x in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest()


class Digests:
    """Describes all that a rule can read of a jaxpr, in words that are the same in any process.

    Attributes:
        primitives: The names of all that it has met, of whose rules a digest says nothing.
    """

    def __init__(self) -> None:
        self.primitives: set[str] = set()
        self._known: dict[int, tuple[Jaxpr, str]] = {}  # holding a jaxpr keeps its id its own

    def of(self, thing: Any) -> str:
        """The digest of a jaxpr, an array, a plain value, or a sequence of these."""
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
            self.primitives.add(equation.primitive.name)
            params = [(name, self.of(x)) for name, x in equation.params.items()]
            operands = read(equation.invars)
            yield repr((equation.primitive.name, params, operands, defined(equation.outvars)))
        yield repr(read(jaxpr.outvars))
