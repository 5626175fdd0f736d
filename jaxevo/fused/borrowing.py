"""Finds JAX's own definition of a primitive, where that is written in JAX.

So the gamma and Bessel functions, for example, need no rule here. JAX does not publish these
definitions. One that has moved is not found, and its primitive is refused.
"""

import inspect
from collections.abc import Callable

from jax._src.interpreters import mlir
from jax._src.random import core as random
from jax.extend.core import JaxprEqn

_SAMPLERS = {
    "random_gamma": ("_gamma_impl_local", "_gamma_impl"),
    "random_poisson": ("_poisson_impl_local",),
}


def definition(equation: JaxprEqn) -> Callable | None:
    """The function of an equation's operands that JAX compiles for a CPU, if there is one."""
    primitive, params = equation.primitive, dict(equation.params)
    if names := _SAMPLERS.get(primitive.name):
        params.pop("out_sharding", None)
        function = next((getattr(random, name) for name in names if hasattr(random, name)), None)
    else:
        entry = (mlir._lowerings | mlir._platform_specific_lowerings["cpu"]).get(primitive)
        if entry is None or not getattr(entry.rule, "__qualname__", "").startswith("lower_fun."):
            return None
        function = inspect.getclosurevars(entry.rule).nonlocals.get("fun")
    return function and (lambda *operands: function(*operands, **params))
