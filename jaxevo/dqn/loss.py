"""The loss of Double DQN (van Hasselt, Guez and Silver, 2016), and a teacher's margin."""

import jax
import jax.numpy as jnp

from jaxevo.dqn.replay import NO_ADVICE


def value_of(values: jax.Array, action: jax.Array) -> jax.Array:
    """Q[i, action[i]]."""
    return (values * jax.nn.one_hot(action, values.shape[1])).sum(1)


def double_q_target(
    reward: jax.Array, discount: jax.Array, online_next: jax.Array, target_next: jax.Array
) -> jax.Array:
    """y = r + discount Q_target(s', argmax_a Q_online(s', a)): one picks, the other judges."""
    return reward + discount * value_of(target_next, online_next.argmax(1))


def margin_loss(values: jax.Array, advice: jax.Array, margin: float) -> jax.Array:
    """By how much the teacher's action fails to lead by the margin (Hester et al., 2018)."""
    handicap = margin * (1 - jax.nn.one_hot(advice, values.shape[1]))
    shortfall = (values + handicap).max(1) - value_of(values, advice)
    return jnp.where(advice == NO_ADVICE, 0, shortfall)


def importance(probability: jax.Array, exponent: float) -> jax.Array:
    """Weights, of mean 1, that undo the bias of prioritised sampling if the exponent is 1."""
    weights = probability**-exponent
    return weights / weights.mean()
