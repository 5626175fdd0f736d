"""What the actor and the critic learn from a generation's steps."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from jaxevo._internal.trees import PyTree
from jaxevo.controllers.layers import Layers
from jaxevo.ppo.actor import Actor
from jaxevo.ppo.critic import Critic, Weights
from jaxevo.ppo.play import Steps
from jaxevo.ppo.ppo import PPO
from jaxevo.ppo.soap import scale_by_soap

_EXCESS_COST = 3e-4
_LARGEST_LOG_RATIO = 2.0  # the clipped objective has no floor where a bad step became likelier


class Learnt(NamedTuple):
    """Both networks, and the state of their optimiser."""

    actor: Layers
    critic: Critic
    optimiser: optax.OptState

    @classmethod
    def start(cls, actor: Layers, critic: Critic) -> "Learnt":
        """Before the first update."""
        return cls(actor, critic, scale_by_soap().init((actor, critic.weights)))


class _Lessons(NamedTuple):
    sensed: jax.Array
    hints: jax.Array
    tried: jax.Array  # the intents with their noise
    noise: jax.Array
    advantage: jax.Array
    returns: jax.Array


def advantages(
    steps: Steps, values: jax.Array, beyond: jax.Array, discount: float, trace: float
) -> jax.Array:
    """How much better than foretold each step [seats, steps] turned out.

    `beyond` is the value of what follows a truncated step. What follows the last step is not known
    yet, so unless it ends an episode it counts as no better.
    """
    later = jnp.where(steps.truncated, beyond, jnp.roll(values, -1, axis=1))
    surprise = steps.reward + discount * jnp.where(steps.terminated, 0.0, later) - values
    is_over = steps.terminated | steps.truncated
    surprise = surprise.at[:, -1].multiply(is_over[:, -1])
    carried = jnp.where(is_over, 0.0, discount * trace)

    def earlier(advantage: jax.Array, step: PyTree) -> tuple[jax.Array, jax.Array]:
        return (step[0] + step[1] * advantage,) * 2

    return jax.lax.scan(earlier, 0 * values[:, 0], (surprise.T, carried.T), reverse=True)[1].T


@dataclass(frozen=True)
class Updater:
    """Holds what stays the same from one update to the next."""

    settings: PPO
    actor: Actor
    discount: float

    def update(
        self,
        learnt: Learnt,
        steps: Steps,
        noise: jax.Array,
        order: jax.Array,
        generation: jax.Array,
    ) -> Learnt:
        """Learns from steps [seats, steps], whose observations are as the actor sensed them.

        `noise` is what they were played with, and `order` [updates, batch] indexes them flat.
        """
        keys = self.settings
        sensed, hints, noise = (_flat(x) for x in (steps.observation, steps.hints, noise))
        critic = learnt.critic.rescaled(steps.reward, self.discount, generation)
        values = critic.values(self._criticised(sensed, hints))
        by_seat = values.reshape(steps.reward.shape)
        # Not the critic's word on the next state: nothing holds a value that only comes at the end.
        beyond = by_seat if keys.endless else critic.level
        advantage = advantages(steps, by_seat, beyond, self.discount, keys.trace).ravel()
        tried = self.actor.intents(learnt.actor, sensed) + noise
        standard = (advantage - advantage.mean()) / (advantage.std() + 1e-12)
        lessons = _Lessons(sensed, hints, tried, noise, standard, values + advantage)
        rate = keys.between(keys.learning_rate, keys.final_learning_rate)(generation)
        sigma = keys.between(keys.sigma, keys.final_sigma)(generation)

        def loss(weights: tuple[Layers, Weights], batch: _Lessons) -> jax.Array:
            values = critic._replace(weights=weights[1]).values(self._criticised(*batch[:2]))
            error = jnp.mean(jnp.square((values - batch.returns) / critic.unit))
            return self._actor_loss(weights[0], batch, sigma) + error

        def learn(carry: PyTree, chosen: jax.Array) -> tuple[PyTree, None]:
            weights, optimiser = carry
            gradients = jax.grad(loss)(weights, jax.tree.map(lambda x: x[chosen], lessons))
            directions, optimiser = scale_by_soap().update(gradients, optimiser)
            rates = jnp.where(generation < keys.warmup, 0.0, rate), rate
            changes = tuple(map(optax.tree.scale, rates, directions))
            return (optax.tree.sub(weights, changes), optimiser), None

        first = (learnt.actor, critic.weights), learnt.optimiser
        ((actor, weights), optimiser), _ = jax.lax.scan(learn, first, order)
        return Learnt(actor, critic._replace(weights=weights), optimiser)

    def _criticised(self, sensed: jax.Array, hints: jax.Array) -> jax.Array:
        encoded = jax.vmap(lambda x: self.actor.network.encode(self.actor.spaces, x))(sensed)
        return jnp.concatenate([encoded, hints], axis=1)

    def _actor_loss(self, weights: Layers, batch: _Lessons, sigma: jax.Array) -> jax.Array:
        intents, clip = self.actor.intents(weights, batch.sensed), self.settings.clip
        nearer = jnp.sum(jnp.square(batch.noise) - jnp.square(batch.tried - intents), axis=1)
        ratio = jnp.exp(jnp.minimum(nearer / (2 * sigma**2), _LARGEST_LOG_RATIO))
        clipped = jnp.clip(ratio, 1 - clip, 1 + clip)
        gain = jnp.minimum(ratio * batch.advantage, clipped * batch.advantage)
        return jnp.mean(_EXCESS_COST * jnp.square(self.actor.excess(intents)).sum(axis=1) - gain)


def _flat(array: jax.Array) -> jax.Array:
    seats, steps, size = array.shape
    return array.reshape(seats * steps, size)
