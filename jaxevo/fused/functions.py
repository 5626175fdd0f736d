"""Elementary functions in plain arithmetic, to float32 accuracy, for every target.

LLVM would call libm once for each lane, and CUDA has no libm. Each function reduces its argument
to a short interval and evaluates a polynomial there. All take and return float32 scalars.
"""

import math
from collections.abc import Callable
from statistics import NormalDist

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

MODERATE_ANGLE = 2.0**17

_ROUNDER = 1.5 * 2**23  # adding it rounds to a whole number, which lands in the low bits


def polynomial(
    x: Array, function: Callable[[float], float], low: float, high: float, degree: int
) -> Array:
    """The Chebyshev interpolant of a function on an interval, evaluated by Horner's rule."""
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(function), degree, (low, high))
    *lower, highest = map(float, series.convert(kind=np.polynomial.Polynomial).coef)
    total = jnp.float32(highest)
    for coefficient in reversed(lower):
        total = total * x + coefficient
    return total


def to_bits(x: Array) -> Array:
    """The signed integer with the same bits."""
    return lax.bitcast_convert_type(x, f"int{8 * x.dtype.itemsize}")


def to_float(bits: Array) -> Array:
    """The float with the same bits."""
    return lax.bitcast_convert_type(bits, f"float{8 * bits.dtype.itemsize}")


def flip_sign(x: Array, bits: Array) -> Array:
    """x, negated if the top one of the bits is set."""
    return to_float(to_bits(x) ^ (bits & np.iinfo(bits.dtype).min))


def _reduce(x: Array, period: float, parts: int, tail: float = 0.0) -> tuple[Array, Array]:
    """k and r with x = k period + r. The period is split to keep its digits (Cody and Waite).

    `tail` is what the period lost in becoming a Python float.
    """
    rounded = x * (1 / period) + _ROUNDER
    for _ in range(parts):
        part = float(np.float32(period))
        x, period = x - (rounded - _ROUNDER) * part, period - part + tail
        tail = 0.0
    return to_bits(rounded) - np.float32(_ROUNDER).view(np.int32), x


def quarter_turns(x: Array) -> tuple[Array, Array]:
    """k and r with x = k pi / 2 + r, for angles up to `MODERATE_ANGLE`."""
    return _reduce(x, math.pi / 2, parts=3, tail=math.cos(math.pi / 2))


def _sine(quadrant: Array, r: Array, ahead: int) -> Array:
    """sin(r + (quadrant + ahead) pi / 2). The sine and cosine of one angle share most of this."""
    z = r * r
    odd = polynomial(z, lambda z: (math.sin(z**0.5) / z**0.5 - 1) / z, 0, 0.65, 2)
    even = polynomial(z, lambda z: (math.cos(z**0.5) - 1) / z, 0, 0.65, 3)
    swapped = (quadrant & 1) != ahead
    value = lax.select(swapped, 1 + z * even, r + r * z * odd)
    return flip_sign(value, (quadrant + ahead) << 30)


def _exp_parts(x: Array) -> tuple[Array, Array]:
    """k and q with exp(x) = 2^k (1 + q)."""
    k, r = _reduce(x, math.log(2), parts=2)
    return k, r + r * r * polynomial(r, lambda r: (math.expm1(r) - r) / r**2, -0.35, 0.36, 4)


def _two_to(k: Array) -> Array:
    return to_float((k + 127) << 23)


def _exp(x: Array) -> Array:
    k, q = _exp_parts(lax.clamp(-104.0, x, 89.0))
    half = _two_to(k >> 1)  # 2^k itself may be out of range where the result is not
    return (half + half * q) * _two_to(k - (k >> 1))


def _moderate_expm1(x: Array) -> Array:
    k, q = _exp_parts(x)
    return _two_to(k) * q + (_two_to(k) - 1)


def _expm1(x: Array) -> Array:
    return flip_sign(abs(lax.select(abs(x) < 20, _moderate_expm1(x), _exp(x) - 1)), to_bits(x))


def _tanh(x: Array) -> Array:
    """By the addition formula: x = k log(2) / 2 + r, and tanh(x - r) = (2^k - 1) / (2^k + 1)."""
    k, r = _reduce(lax.clamp(-10.0, x, 10.0), math.log(2) / 2, parts=1)
    z = r * r
    # The fit neglects the smallest z, which makes the series' error small anyway.
    series = polynomial(z, lambda z: (math.tanh(z**0.5) / z**0.5 - 1) / z, 0.004, 0.03, 1)
    small = r * (1 + z * series)
    plus, minus = 1 + _two_to(k), 1 - _two_to(k)
    return (plus * small - minus) / (plus - minus * small)


def _log(x: Array) -> Array:
    exponent = (to_bits(x) - np.float32(0.5**0.5).view(np.int32)) >> 23
    mantissa = to_float(to_bits(x) - (exponent << 23))
    s = (mantissa - 1) / (mantissa + 1)
    series = polynomial(s * s, lambda z: 2 * (math.atanh(z**0.5) / z**0.5 - 1) / z, 0, 0.03, 2)
    value = exponent.astype(jnp.float32) * math.log(2) + s * (2 + s * s * series)
    return jnp.where(x > 0, jnp.where(x < np.inf, value, x), jnp.where(x == 0, -np.inf, np.nan))


def _log1p(x: Array) -> Array:
    """Goldberg's correction for the rounding of 1 + x."""
    kept = (1 + x) - 1
    return lax.select((kept == 0) | (x == np.inf), x, _log(1 + x) * (x / kept))


def _first_octant(ratio: Array) -> Array:
    z = ratio * ratio
    series = polynomial(z, lambda z: (math.atan(z**0.5) / z**0.5 - 1) / z, 0, 1, 7)
    return ratio + ratio * z * series


def _atan(x: Array) -> Array:
    steep = abs(x) > 1
    angle = _first_octant(lax.select(steep, 1 / abs(x), abs(x)))
    return flip_sign(lax.select(steep, math.pi / 2 - angle, angle), to_bits(x))


def _atan2(y: Array, x: Array) -> Array:
    steep = abs(y) > abs(x)
    small, large = lax.select(steep, abs(x), abs(y)), lax.select(steep, abs(y), abs(x))
    angle = _first_octant(lax.select(small == large, jnp.float32(large > 0), small / large))
    angle = lax.select(steep, math.pi / 2 - angle, angle)
    return flip_sign(lax.select(to_bits(x) < 0, math.pi - angle, angle), to_bits(y))


def _other_leg(x: Array) -> Array:
    return lax.sqrt((1 - x) * (1 + x))


def signed_power(x: Array, y: Array, size: Array) -> Array:
    """C's pow, given |x| to the power of y."""
    size = jnp.where((y == 0) | (x == 1) | ((x == -1) & jnp.isinf(y)), 1, size)
    whole = lax.floor(y) == y
    signed = lax.select(whole & (lax.floor(y / 2) != y / 2), flip_sign(size, to_bits(x)), size)
    return jnp.where((x < 0) & (x > -np.inf) & ~whole, np.nan, signed)


def _half_exp(x: Array) -> Array:
    root = _exp(abs(x) / 2)  # exp(x) overflows before its half does
    return root / 2 * root


def _sinh(x: Array) -> Array:
    grown = _moderate_expm1(abs(x))
    size = lax.select(abs(x) < 20, (grown + grown / (grown + 1)) / 2, _half_exp(x))
    return flip_sign(size, to_bits(x))


def _erf_inv(x: Array) -> Array:
    """Two polynomials in w = -log(1 - x^2), after Giles, "Approximating the erfinv function"."""

    def ratio(w: float) -> float:
        x = math.sqrt(-math.expm1(-w))
        return NormalDist().inv_cdf((1 + x) / 2) / math.sqrt(2) / x

    w = -_log((1 - x) * (1 + x))
    centre = polynomial(w - 2.5, lambda t: ratio(t + 2.5), -2.5, 2.5, 9)
    tails = polynomial(lax.sqrt(w) - 3, lambda t: ratio((t + 3) ** 2), -0.77, 1.1, 9)
    return x * jnp.where(abs(x) == 1, np.inf, lax.select(w < 5, centre, tails))


def rank(x: Array) -> Array:
    """An integer that orders as x does in IEEE 754's total order. An integer is its own rank."""
    if x.dtype.kind != "f":
        return x
    limits = np.iinfo(to_bits(x).dtype)
    return to_bits(x) ^ ((to_bits(x) >> limits.bits - 1) & limits.max)


def round_away_from_zero(x: Array) -> Array:
    """The nearest whole number, with halves rounded outwards."""
    whole = lax.floor(abs(x))
    return flip_sign(whole + (abs(x) - whole >= 0.5), to_bits(x))


def signed_remainder(x: Array, size: Array) -> Array:
    """C's fmod, given |x| modulo |y|."""
    return flip_sign(size, to_bits(x))


def integer_remainder(x: Array, y: Array) -> Array:
    """What is left by a division that rounds towards 0."""
    return x - lax.div(x, y) * y


def _leading_zeros(x: Array) -> Array:
    for step in range((8 * x.dtype.itemsize).bit_length() - 1):
        x |= x >> 2**step
    return lax.population_count(~x)


PRIMITIVES: dict[str, Callable[..., jax.Array]] = {
    "acos": lambda x: _atan2(_other_leg(x), x),
    "asin": lambda x: _atan2(x, _other_leg(x)),
    "atan": _atan,
    "atan2": _atan2,
    "atanh": lambda x: flip_sign(_log1p(2 * abs(x) / (1 - abs(x))) / 2, to_bits(x)),
    "cosh": lambda x: _half_exp(x) + 0.25 / _half_exp(x),
    "erf_inv": _erf_inv,
    "exp": _exp,
    "expm1": _expm1,
    "log1p": _log1p,
    "logistic": lambda x: 1 / (1 + _exp(-x)),
    "sinh": _sinh,
    "tanh": _tanh,
}

OF_ANY_WIDTH: dict[str, Callable[..., jax.Array]] = {
    "clz": _leading_zeros,
    "eq_to": lambda x, y: rank(x) == rank(y),
    "le_to": lambda x, y: rank(x) <= rank(y),
    "lt_to": lambda x, y: rank(x) < rank(y),
    "one_minus_square": lambda x: (1 - x) * (1 + x),
    "rsqrt": lambda x: 1 / lax.sqrt(x),
}

OF_ANGLES: dict[str, Callable[..., jax.Array]] = {
    "cos": lambda x, k, r: _sine(k, r, 1),
    "sin": lambda x, k, r: lax.select(x == 0, x, _sine(k, r, 0)),
    "tan": lambda x, k, r: lax.select(x == 0, x, _sine(k, r, 0) / _sine(k, r, 1)),
}
"""Functions of an angle and of its `quarter_turns`. The sine of -0 is -0."""
