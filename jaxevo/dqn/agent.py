"""How Double DQN plays and learns: one round is one pure function, in any simulator."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxevo.dqn import loss
from jaxevo.dqn.cnn import CNN, Weights
from jaxevo.dqn.ddqn import DDQN
from jaxevo.dqn.games import Feedback, Games
from jaxevo.dqn.replay import Buffer, Replay, Step
from jaxevo.engines.base import PyTree
from jaxevo.envs.base import Episode

_LEAST_ERROR = 1e-3  # keeps every transition in play
_FINAL_RATE = 0.05
_OPTIMISER = optax.chain(optax.clip_by_global_norm(10.0), optax.scale_by_adam(eps=1e-5))


class Brain(NamedTuple):
    """All that one run keeps from round to round."""

    online: Weights
    target: Weights
    optimiser: optax.OptState
    buffer: Buffer


class Round(NamedTuple):
    """A round under way. All arrays but the first three have an entry for each environment."""

    key: jax.Array
    generation: jax.Array
    loss: jax.Array  # summed over the updates so far
    views: jax.Array
    age: jax.Array  # steps since the episode began; 0 asks for a new one
    idle: jax.Array  # steps since it last gained
    episodes: jax.Array  # that have ended
    score: jax.Array  # of the first episode, since quick failures would crowd a mean of all


@dataclass(frozen=True)
class QAgent:
    """Plays `replay.environments` games at once."""

    keys: DDQN
    network: CNN
    replay: Replay

    def init(self, weights: Weights) -> Brain:
        """A brain with no experience."""
        target = jax.tree.map(jnp.copy, weights)
        return Brain(weights, target, _OPTIMISER.init(weights), self.replay.init())

    def play(
        self, games: Games, brain: Brain, world: PyTree, seeds: jax.Array, generation: jax.Array
    ) -> tuple[Brain, Round]:
        """A round on the world of these seeds, which are dealt out to the environments in turn."""
        keys, count = self.keys, self.replay.environments

        def episodes(now: Round) -> Episode:
            slots = (now.episodes * count + jnp.arange(count)) % len(seeds)
            return Episode(seeds[slots], slots)

        def step(number: jax.Array, carry: tuple[Brain, Round, PyTree]) -> PyTree:
            brain, now, states = carry
            states, images, advice = games.observe(world, states, now.age == 0, episodes(now))
            now, actions = self._act(brain.online, now, images, advice)
            states, feedback = games.step(world, states, actions)
            now, row = self._record(now, actions, advice, feedback, number == keys.steps - 1)
            brain = brain._replace(buffer=self.replay.add(brain.buffer, row))
            updates = keys.updates * self.replay.holds(brain.buffer, keys.warmup)
            return *jax.lax.fori_loop(
                0, updates, lambda _, x: self._learn(*x), (brain, now)
            ), states

        views = jnp.zeros((count, self.network.frames, *self.replay.view_shape), jnp.uint8)
        key, zeros = jax.random.key(seeds[0]), jnp.zeros(count, jnp.int32)
        now = Round(key, generation, jnp.float32(0), views, zeros, zeros, zeros, jnp.zeros(count))
        start = brain, now, games.reset(world, episodes(now))
        return jax.lax.fori_loop(0, keys.steps, step, start)[:2]

    def _guidance(self, generation: jax.Array) -> jax.Array:
        """The teacher's share of the actions."""
        return jnp.maximum(1 - generation / self.keys.guided, 0) * (self.keys.teacher is not None)

    def _act(
        self, online: Weights, now: Round, images: jax.Array, advice: jax.Array
    ) -> tuple[Round, jax.Array]:
        """Chooses each environment's action: the best, the teacher's, or a random one."""
        views = jax.vmap(self.network.remember)(now.views, images, now.age == 0)
        values = self.network.values(online, views)
        key, subkey = jax.random.split(now.key)
        follow, explore, pick = jax.random.uniform(subkey, (3, len(values)))
        actions = jnp.where(follow < self._guidance(now.generation), advice, values.argmax(1))
        most, least = self.keys.epsilon
        epsilon = np.geomspace(most, least, len(values))  # as in Horgan et al. (2018)
        actions = jnp.where(explore < epsilon, (pick * values.shape[1]).astype(jnp.int32), actions)
        return now._replace(key=key, views=views), actions

    def _record(
        self, now: Round, actions: jax.Array, advice: jax.Array, feedback: Feedback, last: jax.Array
    ) -> tuple[Round, Step]:
        """Shapes the rewards, ends episodes, and makes the replay's next row."""
        keys, gained = self.keys, feedback.reward > 0
        idle = jnp.where(gained, 0, now.idle + 1)
        terminated = feedback.terminated | (idle >= keys.patience)
        cut = (feedback.truncated | last) & ~terminated
        bonus = keys.finish_bonus * (feedback.terminated & gained)
        shaped = feedback.reward + bonus - keys.off_road_cost * feedback.off_road
        reward = keys.reward_scale * shaped
        row = Step(now.views[:, 0], now.age, actions, advice, reward, terminated, cut)
        ended = terminated | cut
        now = now._replace(
            age=jnp.where(ended, 0, now.age + 1),
            idle=jnp.where(ended, 0, idle),
            episodes=now.episodes + ended,
            score=now.score + jnp.where(now.episodes == 0, feedback.reward, 0),
        )
        return now, row

    def _learn(self, brain: Brain, now: Round) -> tuple[Brain, Round]:
        """One update from a prioritised batch."""
        keys, values = self.keys, self.network.values
        key, subkey = jax.random.split(now.key)
        batch = self.replay.sample(brain.buffer, subkey, keys.batch)
        ahead = (values(weights, batch.next_views) for weights in (brain.online, brain.target))
        goal = loss.double_q_target(batch.reward, batch.discount, *ahead)
        importance = loss.importance(batch.probability, keys.importance_exponent)
        imitation = keys.imitation * self._guidance(now.generation)

        def objective(online: Weights) -> tuple[jax.Array, jax.Array]:
            estimates = values(online, batch.views)
            error = loss.value_of(estimates, batch.action) - goal
            advised = loss.margin_loss(estimates, batch.advice, keys.margin)
            return (importance * (optax.huber_loss(error) + imitation * advised)).mean(), error

        (total, error), gradient = jax.value_and_grad(objective, has_aux=True)(brain.online)
        direction, optimiser = _OPTIMISER.update(gradient, brain.optimiser)
        rate = optax.cosine_decay_schedule(keys.learning_rate, keys.anneal, _FINAL_RATE)
        online = optax.tree.add_scale(brain.online, -rate(now.generation), direction)
        target = optax.incremental_update(online, brain.target, keys.target_rate)
        priorities = (jnp.abs(error) + _LEAST_ERROR) ** keys.priority_exponent
        buffer = self.replay.prioritise(brain.buffer, batch, priorities)
        return Brain(online, target, optimiser, buffer), now._replace(
            key=key, loss=now.loss + total
        )
