"""jaxevo computes in 32 bits, whatever `JAX_ENABLE_X64` says for the rest of the program."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, cast

import jax


def in_32_bits[F: Callable](target: F) -> F:
    """Decorates a function, or each method of a class, to run with JAX's 64-bit types off.

    The setting belongs to the calling thread, and is restored when the call ends.
    """
    if inspect.isclass(target):
        for name, member in list(vars(target).items()):
            if inspect.isfunction(member) and not name.startswith("__annotate"):
                setattr(target, name, in_32_bits(member))
        return target

    @functools.wraps(target)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not jax.enable_x64.value:  # entering the setting would slow a quick generation
            return target(*args, **kwargs)
        with jax.enable_x64(False):
            return target(*args, **kwargs)

    return cast(F, call)
