"""The force of a tyre on the road: a magic formula of combined slip, times a load law."""

import jax
import jax.numpy as jnp
import numpy as np

_FULL_SLIP = 1.5  # beyond which grip no longer changes
_TERMS = 5
_TINY = 1e-6

# Friction falls with load, from `_UNLOADED` times the tyre's own towards `_OVERLOADED` times it.
_UNLOADED, _OVERLOADED = 1.6, 0.8
_LOAD_DECAY = float(np.log(4) / 1.2)  # it passes 1 at 1.2 times the static load


def magic_formula(
    slip: np.ndarray, stiffness: float, sliding_grip: float, skid_factor: float
) -> np.ndarray:
    """The share of a tyre's friction that a combined slip calls up."""
    shape = 2 - 2 / np.pi * np.arcsin(sliding_grip)
    scaled = stiffness / shape * slip
    peaked = np.sin(shape * np.arctan(0.3 * scaled + 0.7 * np.arctan(scaled)))
    return peaked * (1 + skid_factor * slip)


def fit_grip_curve(stiffness: float, sliding_grip: float, skid_factor: float) -> np.ndarray:
    """Two polynomials, lowest power first, whose ratio is `magic_formula(slip) / slip`.

    They cost a tenth of the formula's three trigonometric functions. Each round of the fit is
    linear, and weights the next so that the relative error becomes even.
    """
    slip = np.linspace(0, _FULL_SLIP, 500)[1:]
    target = magic_formula(slip, stiffness, sliding_grip, skid_factor) / slip
    powers = np.vander(slip, _TERMS, increasing=True)
    system = np.hstack([powers / target[:, None], -powers[:, 1:]])
    weight = np.ones_like(slip)
    for _ in range(8):
        solution = np.linalg.lstsq(system * weight[:, None], weight)[0]
        curve = np.insert(solution, _TERMS, 1.0).reshape(2, _TERMS)
        weight = 1 / (powers @ curve[1])
    return curve


def decay(x: jax.Array) -> jax.Array:
    """exp(-x) for x >= 0, to within 0.001, at a third of the cost."""
    x = jnp.minimum(x, 12.0)
    eighth_root = 1 + x * (-1 / 8 + x * (1 / 128 - x * (1 / 3072)))
    return jnp.square(jnp.square(jnp.square(eighth_root)))


def load_factor(relative_load: jax.Array) -> jax.Array:
    """By how much friction changes under a load, given as a multiple of the static one."""
    return _OVERLOADED + (_UNLOADED - _OVERLOADED) * decay(_LOAD_DECAY * relative_load)


def tyre_force(
    curve: jax.Array, grip_n: jax.Array, along: jax.Array, across: jax.Array, rolling: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The force along and across a wheel, given its hub's velocity and its rim's speed in m/s."""
    speed = jnp.sqrt(along * along + across * across) + _TINY
    forward = jnp.abs(along) + _TINY
    shared = 1 / (speed * forward)  # one division serves both slips
    slip_along, slip_across = (rolling - along) * speed * shared, -across * forward * shared
    slip = jnp.sqrt(slip_along * slip_along + slip_across * slip_across) + _TINY
    capped = jnp.minimum(slip, _FULL_SLIP)
    force_n = grip_n * capped * _polynomial(curve[0], capped)
    per_slip_n = force_n / (slip * _polynomial(curve[1], capped))
    return per_slip_n * slip_along, per_slip_n * slip_across


def _polynomial(coefficients: jax.Array, x: jax.Array) -> jax.Array:
    total = coefficients[_TERMS - 1]
    for power in reversed(range(_TERMS - 1)):
        total = total * x + coefficients[power]
    return total
