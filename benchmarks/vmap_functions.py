"""Everyday JAX functions of one item, each of an array of uniform numbers between 0 and 1."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def kalman(track: Array) -> Array:
    """The log-likelihood of positions [steps, 2] under a model of constant velocity."""
    move, see = jnp.eye(4) + 0.1 * jnp.eye(4, k=2), jnp.eye(2, 4)

    def step(belief: tuple[Array, Array], seen: Array) -> tuple[tuple[Array, Array], Array]:
        mean, covariance = move @ belief[0], move @ belief[1] @ move.T + 0.01 * jnp.eye(4)
        spread = see @ covariance @ see.T + track[0, 0] * jnp.eye(2) + 0.1 * jnp.eye(2)
        gain = jnp.linalg.solve(spread, see @ covariance).T
        likelihood = jax.scipy.stats.multivariate_normal.logpdf(seen, see @ mean, spread)
        return (mean + gain @ (seen - see @ mean), covariance - gain @ spread @ gain.T), likelihood

    return lax.scan(step, (jnp.zeros(4), jnp.eye(4)), track)[1].sum()


def ode_gradient(rates: Array) -> Array:
    """The gradient of 200 Runge-Kutta steps of Lotka and Volterra's equations, by their rates."""

    def prey_at_end(rates: Array) -> Array:
        def slope(y: Array) -> Array:
            return y * jnp.array([rates[0] - rates[1] * y[1], rates[2] * y[0] - rates[3]])

        def step(y: Array, _: None, dt: float = 0.02) -> tuple[Array, None]:
            a = slope(y)
            b = slope(y + dt / 2 * a)
            c = slope(y + dt / 2 * b)
            return y + dt / 6 * (a + 2 * b + 2 * c + slope(y + dt * c)), None

        return lax.scan(step, jnp.array([1.0, 0.5]), length=200)[0][0]

    return jax.grad(prey_at_end)(rates + 0.5)


def kepler(orbit: Array) -> Array:
    """The mean radius at 50 times, each from Newton's method on Kepler's equation."""
    eccentricity = 0.95 * orbit[0]

    def radius(mean_anomaly: Array) -> Array:
        def error(x: Array) -> Array:
            return x - eccentricity * jnp.sin(x) - mean_anomaly

        def improve(x: Array) -> Array:
            return x - error(x) / jax.grad(error)(x)

        anomaly = lax.while_loop(lambda x: abs(error(x)) > 1e-5, improve, jnp.float32(np.pi))
        return 1 - eccentricity * jnp.cos(anomaly)

    return lax.map(radius, orbit[1] * jnp.linspace(0, 2 * np.pi, 50)).mean()


def viterbi(evidence: Array) -> Array:
    """The likeliest path of a hidden Markov model, from log-likelihoods [steps, states]."""
    transitions = jnp.log(0.1 + jnp.eye(evidence.shape[1]))

    def forward(scores: Array, seen: Array) -> tuple[Array, Array]:
        routes = scores[:, None] + transitions
        return routes.max(0) + 4 * seen, routes.argmax(0)

    scores, origins = lax.scan(forward, evidence[0], evidence[1:])
    return lax.scan(lambda at, row: (row[at], at), scores.argmax(), origins, reverse=True)[1]


def time_warping(pair: Array) -> Array:
    """The distance of two series [2, length] by dynamic time warping."""

    def row(above: Array, x: Array) -> tuple[Array, None]:
        def cell(left: Array, given: tuple[Array, Array]) -> tuple[Array, Array]:
            return (abs(x - given[0]) + jnp.minimum(left, given[1]),) * 2

        _, costs = lax.scan(
            cell, jnp.float32(np.inf), (pair[1], jnp.minimum(above[1:], above[:-1]))
        )
        return jnp.append(np.inf, costs), None

    return lax.scan(row, jnp.append(0, jnp.full(pair.shape[1], np.inf)), pair[0])[0][-1]


def heston(seed: Array) -> Array:
    """A price after 250 random steps of Heston's model of volatility."""

    def step(state: Array, key: Array, dt: float = 1 / 250) -> tuple[Array, None]:
        variance = jnp.maximum(state[1], 0)
        first, second = jnp.sqrt(variance * dt) * jax.random.normal(key, (2,))
        change = 2 * (0.04 - variance) * dt + 0.3 * (-0.7 * first + 0.714 * second)
        return state + jnp.array([first - variance * dt / 2, change]), None

    keys = jax.random.split(jax.random.key(seed.view(jnp.uint32)), 250)
    return jnp.exp(lax.scan(step, jnp.array([0, 0.04]), keys)[0][0])


def logistic_map(rate: Array) -> Array:
    """1,000 steps of two products each."""
    return lax.fori_loop(0, 1000, lambda _, x: (1.5 + rate) * x * (1 - x), jnp.float32(0.3))


def softmax(x: Array) -> Array:
    """No loop, and little work for each number that goes in and out."""
    return jax.nn.softmax(x)


def perceptron(x: Array) -> Array:
    """Three wide layers, whose weights all items share."""
    for weights in np.random.default_rng(0).normal(size=(3, len(x), len(x))).astype(np.float32):
        x = jnp.tanh(x @ weights / len(x) ** 0.5)
    return x.sum()


FUNCTIONS: dict[str, tuple[Callable, tuple[int, ...]]] = {
    "kalman": (kalman, (100, 2)),
    "ode_gradient": (ode_gradient, (4,)),
    "kepler": (kepler, (2,)),
    "viterbi": (viterbi, (100, 5)),
    "time_warping": (time_warping, (2, 48)),
    "heston": (heston, ()),
    "logistic_map": (logistic_map, ()),
    "softmax": (softmax, (256,)),
    "perceptron": (perceptron, (256,)),
}
"""Each function, with the shape of an item."""


def arguments(name: str, batch: int) -> tuple[Array]:
    """A function's stacked items."""
    return (jnp.asarray(np.random.default_rng(0).random((batch, *FUNCTIONS[name][1]), np.float32)),)
