"""SOAP: Adam along the axes in which each array's gradients are uncorrelated.

Neighbouring sensors read nearly the same, and what matters is their difference, which Adam alone
is slow to find. See Vyas et al., https://arxiv.org/abs/2409.11321.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from jaxevo._internal.trees import PyTree

_MOMENTUM, _MEMORY = 0.9, 0.99
_STEPS_PER_BASIS = 32
_LONGEST_STEP = 3.0  # in learning rates, since a new basis meets the squares of the old one


class _Moments(NamedTuple):
    mean: jax.Array
    square: jax.Array  # in the bases
    covariances: list[jax.Array]  # one for each axis
    bases: list[jax.Array]


def scale_by_soap() -> optax.GradientTransformation:
    """Directions of about unit size, for arrays of any shape."""

    def init(weights: PyTree) -> tuple[jax.Array, list[_Moments]]:
        return jnp.int32(0), [_no_moments(x) for x in jax.tree.leaves(weights)]

    def update(gradients: PyTree, state: PyTree, _: PyTree = None) -> tuple[PyTree, PyTree]:
        (count, moments), (leaves, structure) = state, jax.tree.flatten(gradients)
        count += 1
        moments = [_absorb(*pair) for pair in zip(moments, leaves, strict=True)]
        directions = jax.tree.unflatten(structure, [_direction(x, count) for x in moments])
        is_due = count % _STEPS_PER_BASIS == 0
        moments = jax.lax.cond(is_due, lambda: list(map(_rebased, moments)), lambda: moments)
        return directions, (count, moments)

    return optax.GradientTransformation(init, update)


def _no_moments(array: jax.Array) -> _Moments:
    bases, zeros = [jnp.eye(size) for size in array.shape], jnp.zeros_like(array)
    return _Moments(zeros, zeros, [0 * basis for basis in bases], bases)


def _turned(array: jax.Array, bases: list[jax.Array]) -> jax.Array:
    for basis in bases:  # each product moves the first axis to the end
        array = jnp.tensordot(array, basis, (0, 0))
    return array


def _absorb(moments: _Moments, gradient: jax.Array) -> _Moments:
    rows = (jnp.moveaxis(gradient, i, 0).reshape(size, -1) for i, size in enumerate(gradient.shape))
    return _Moments(
        _MOMENTUM * moments.mean + (1 - _MOMENTUM) * gradient,
        _MEMORY * moments.square + (1 - _MEMORY) * _turned(gradient, moments.bases) ** 2,
        [_MEMORY * old + x @ x.T for old, x in zip(moments.covariances, rows, strict=True)],
        moments.bases,
    )


def _direction(moments: _Moments, count: jax.Array) -> jax.Array:
    mean = _turned(moments.mean, moments.bases) / (1 - _MOMENTUM**count)
    size = jnp.sqrt(moments.square / (1 - _MEMORY**count)) + 1e-10
    direction = _turned(mean / size, [basis.T for basis in moments.bases])
    return jnp.clip(direction, -_LONGEST_STEP, _LONGEST_STEP)


def _rebased(moments: _Moments) -> _Moments:
    return moments._replace(bases=[jnp.linalg.eigh(x)[1] for x in moments.covariances])
