"""Special functions of float32 scalars, built on the elementary ones."""

import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxevo.fused.functions import flip_sign, polynomial, to_bits, to_float

_HUGE = 2.0**30  # beside its square, 1 is nothing
_ASYMPTOTIC = 8  # from here on, Stirling's series needs two terms


def _erf_near_zero(x: Array) -> Array:
    return x + x * polynomial(x * x, lambda z: math.erf(z**0.5) / z**0.5 - 1, 0, 1, 6)


def _erfc_of_positive(x: Array) -> Array:
    """(1 + 2x) exp(x^2) erfc(x) is nearly constant (Shepherd and Laframboise, 1981)."""

    def scaled(t: float) -> float:
        x = 2 * (1 + t) / (1 - t)
        return (1 + 2 * x) * math.exp(x * x) * math.erfc(x)

    x = lax.min(x, 10.5)
    head = to_float(to_bits(x) & -(2**12))  # whose square is exact
    rest = polynomial((x - head) * (x + head), lambda z: math.exp(-z), 0, 0.1, 3)
    ratio = polynomial((x - 2) / (x + 2), scaled, -0.7, 0.7, 10) / (1 + 2 * x)
    return ratio * rest * lax.exp(-(head * head))


def _erf(x: Array) -> Array:
    size = lax.select(abs(x) < 1, _erf_near_zero(abs(x)), 1 - _erfc_of_positive(abs(x)))
    return flip_sign(size, to_bits(x))


def _erfc(x: Array) -> Array:
    tail = _erfc_of_positive(abs(x))
    return lax.select(abs(x) < 0.5, 1 - _erf_near_zero(x), lax.select(x < 0, 2 - tail, tail))


def _half_turns(x: Array) -> tuple[Array, Array]:
    """r in [-1/2, 1/2] with x = k + r, and bits whose top one says whether k is odd."""
    whole = jnp.rint(x)
    return x - whole, (whole / 2 != lax.floor(whole / 2)).astype(jnp.int32) << 31


def _sinpi(x: Array) -> Array:
    rest, odd = _half_turns(abs(x))
    return flip_sign(lax.sin(math.pi * rest), jnp.where(rest == 0, 0, odd) ^ to_bits(x))


def _cospi(x: Array) -> Array:
    rest, odd = _half_turns(x)
    return flip_sign(lax.sin(math.pi * (0.5 - abs(rest))), jnp.where(abs(rest) == 0.5, 0, odd))


def _lgamma_of_positive(x: Array) -> Array:
    """Small arguments are moved to between 2 and 3, by gamma(x + 1) = x gamma(x)."""
    fraction = x - lax.floor(x)
    near = polynomial(fraction - 0.5, lambda t: math.lgamma(t + 2.5) / (t + 0.5), -0.5, 0.5, 7)
    product = jnp.where(x < 2, x, 1) * jnp.where(x < 1, x + 1, 1)
    for k in range(2, _ASYMPTOTIC - 1):
        product *= jnp.where(x >= k + 1, fraction + k, 1)
    logarithm = lax.log(lax.select(x < _ASYMPTOTIC, product, x))
    small = fraction * near + lax.select(x < 2, -logarithm, logarithm)
    series = (math.log(2 * math.pi) - 1) / 2 + (1 / 12 - 1 / 360 / (x * x)) / x
    return lax.select(x < _ASYMPTOTIC, small, (x - 0.5) * (logarithm - 1) + series)


def _lgamma(x: Array) -> Array:
    value = _lgamma_of_positive(lax.select(x < 0, 1 - x, x))
    reflected = math.log(math.pi) - lax.log(abs(_sinpi(x))) - value
    return jnp.where((x <= 0) & (x == lax.floor(x)), np.inf, lax.select(x < 0, reflected, value))


def _digamma(x: Array) -> Array:
    positive = lax.select(x < 0, 1 - x, x)
    far, steps = positive + 6, sum(1 / (positive + k) for k in reversed(range(6)))
    z = 1 / (far * far)
    value = lax.log(far) - (0.5 / far + z * (1 / 12 - z * (1 / 120 - z / 252))) - steps
    reflected = value - math.pi * _cospi(x) / _sinpi(x)
    return jnp.where((x < 0) & (x == lax.floor(x)), np.nan, lax.select(x < 0, reflected, value))


def _log_of_twice(x: Array, instead_if_small: Array) -> Array:
    """log(2x) for a huge x, and otherwise the `log1p` of the other."""
    return lax.log1p(lax.select(x > _HUGE, x, instead_if_small)) + (x > _HUGE) * math.log(2)


def _asinh(x: Array) -> Array:
    size = _log_of_twice(abs(x), abs(x) + x * x / (1 + lax.sqrt(1 + x * x)))
    return flip_sign(size, to_bits(x))


def _acosh(x: Array) -> Array:
    return _log_of_twice(x, x - 1 + lax.sqrt(x - 1) * lax.sqrt(x + 1))


def _nextafter(x: Array, y: Array) -> Array:
    step = jnp.where((y > x) == (x > 0), 1, -1).astype(jnp.int32)
    moved = lax.select(x == 0, to_bits(y) & -(2**31) | 1, to_bits(x) + step)
    return jnp.where(jnp.isnan(x) | jnp.isnan(y), np.nan, lax.select(x == y, y, to_float(moved)))


PRIMITIVES: dict[str, Callable[..., Array]] = {
    "acosh": _acosh,
    "asinh": _asinh,
    "cospi": _cospi,
    "digamma": _digamma,
    "erf": _erf,
    "erfc": _erfc,
    "lgamma": _lgamma,
    "nextafter": _nextafter,
    "sinpi": _sinpi,
}
