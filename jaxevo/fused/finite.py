"""A promise that lets the compiler skip products with zero."""

from collections.abc import Callable
from typing import Any

import jax

NAME = "assume_finite"


def assume_finite[F: Callable](function: F) -> F:
    """The function under `jit`, with a promise that all the numbers that it computes are finite.

    Since `0 * inf` is NaN, a kernel must otherwise compute every product with zero. Here it drops
    those with a constant zero, and jumps over work that a mask makes zero in all lanes. Physics
    engines have much of both. XLA ignores the promise.

    While the promise holds, the values are JAX's, but for the sign of a zero. Once it is broken, a
    NaN or an infinity may not spread through a product with zero as it would in JAX.

    Args:
        function: Takes and returns pytrees of arrays.

    Returns:
        A function of the same arguments.

    Example:
        >>> import jax.numpy as jnp
        >>> from jaxevo import fused
        >>> rotate = fused.assume_finite(lambda x: jnp.array([[0, -1], [1, 0]]) @ x)
        >>> fused.vmap(rotate)(jnp.array([[1.0, 2.0]])).tolist()
        [[-2.0, 1.0]]
    """

    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    call.__name__ = NAME  # which JAX writes into the jaxpr
    return jax.jit(call)  # type: ignore[return-value]
