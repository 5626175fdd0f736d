"""How Double DQN plays and learns: one round is one pure function, in any simulator."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxevo._internal.trees import PyTree
from jaxevo.controllers.cnn import CNN, Weights
from jaxevo.dqn import loss
from jaxevo.dqn.ddqn import DDQN
from jaxevo.dqn.games import Feedback, Games
from jaxevo.dqn.replay import Buffer, Replay, Step
from jaxevo.envs.base import Episode

_LEAST_ERROR = 1e-3  # keeps every transition in play
_FINAL_RATE = 0.05
_OPTIMISER = optax.chain(optax.clip_by_global_norm(10.0), optax.scale_by_adam(eps=1e-5))


class AgentState(NamedTuple):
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

    settings: DDQN
    network: CNN
    replay: Replay

    def init(self, weights: Weights) -> AgentState:
        """The state with no experience."""
        target = jax.tree.map(jnp.copy, weights)
        return AgentState(weights, target, _OPTIMISER.init(weights), self.replay.init())

    def play(
        self,
        games: Games,
        agent_state: AgentState,
        world: PyTree,
        seeds: jax.Array,
        generation: jax.Array,
    ) -> tuple[AgentState, Round]:
        """A round on the world of these seeds, which are dealt out to the environments in turn."""
        settings, count = self.settings, self.replay.environments

        def episodes(now: Round) -> Episode:
            slots = (now.episodes * count + jnp.arange(count)) % len(seeds)
            return Episode(seeds[slots], slots)

        def step(number: jax.Array, carry: tuple[AgentState, Round, PyTree]) -> PyTree:
            agent_state, now, states = carry
            states, images, advice = games.observe(world, states, now.age == 0, episodes(now))
            now, actions = self._act(agent_state.online, now, images, advice)
            states, feedback = games.step(world, states, actions)
            now, row = self._record(now, actions, advice, feedback, number == settings.steps - 1)
            agent_state = agent_state._replace(buffer=self.replay.add(agent_state.buffer, row))
            updates = settings.updates * self.replay.holds(agent_state.buffer, settings.warmup)
            learnt = jax.lax.fori_loop(0, updates, lambda _, x: self._learn(*x), (agent_state, now))
            return *learnt, states

        views = jnp.zeros((count, self.network.frames, *self.replay.view_shape), jnp.uint8)
        key, zeros = jax.random.key(seeds[0]), jnp.zeros(count, jnp.int32)
        now = Round(key, generation, jnp.float32(0), views, zeros, zeros, zeros, jnp.zeros(count))
        start = agent_state, now, games.reset(world, episodes(now))
        return jax.lax.fori_loop(0, settings.steps, step, start)[:2]

    def _guidance(self, generation: jax.Array) -> jax.Array:
        """The teacher's share of the actions."""
        has_teacher = self.settings.teacher is not None
        return jnp.maximum(1 - generation / self.settings.guided, 0) * has_teacher

    def _act(
        self, online: Weights, now: Round, images: jax.Array, advice: jax.Array
    ) -> tuple[Round, jax.Array]:
        """Chooses each environment's action: the best, the teacher's, or a random one."""
        views = jax.vmap(self.network.remember)(now.views, images, now.age == 0)
        values = self.network.values(online, views)
        key, subkey = jax.random.split(now.key)
        follow, explore, pick = jax.random.uniform(subkey, (3, len(values)))
        actions = jnp.where(follow < self._guidance(now.generation), advice, values.argmax(1))
        most, least = self.settings.epsilon
        epsilon = np.geomspace(most, least, len(values))  # as in Horgan et al. (2018)
        actions = jnp.where(explore < epsilon, (pick * values.shape[1]).astype(jnp.int32), actions)
        return now._replace(key=key, views=views), actions

    def _record(
        self, now: Round, actions: jax.Array, advice: jax.Array, feedback: Feedback, last: jax.Array
    ) -> tuple[Round, Step]:
        """Shapes the rewards, ends episodes, and makes the replay's next row."""
        settings, gained = self.settings, feedback.reward > 0
        idle = jnp.where(gained, 0, now.idle + 1)
        terminated = feedback.terminated | (idle >= settings.patience)
        cut = (feedback.truncated | last) & ~terminated
        bonus = settings.finish_bonus * (feedback.terminated & gained)
        shaped = feedback.reward + bonus - settings.off_road_cost * feedback.off_road
        reward = settings.reward_scale * shaped
        row = Step(now.views[:, 0], now.age, actions, advice, reward, terminated, cut)
        ended = terminated | cut
        now = now._replace(
            age=jnp.where(ended, 0, now.age + 1),
            idle=jnp.where(ended, 0, idle),
            episodes=now.episodes + ended,
            score=now.score + jnp.where(now.episodes == 0, feedback.reward, 0),
        )
        return now, row

    def _learn(self, agent_state: AgentState, now: Round) -> tuple[AgentState, Round]:
        """One update from a prioritised batch."""
        settings, values = self.settings, self.network.values
        key, subkey = jax.random.split(now.key)
        batch = self.replay.sample(agent_state.buffer, subkey, settings.batch)
        online_next = values(agent_state.online, batch.next_views)
        target_next = values(agent_state.target, batch.next_views)
        goal = loss.double_q_target(batch.reward, batch.discount, online_next, target_next)
        importance = loss.importance(batch.probability, settings.importance_exponent)
        imitation = settings.imitation * self._guidance(now.generation)

        def objective(online: Weights) -> tuple[jax.Array, jax.Array]:
            estimates = values(online, batch.views)
            error = loss.value_of(estimates, batch.action) - goal
            advised = loss.margin_loss(estimates, batch.advice, settings.margin)
            return (importance * (optax.huber_loss(error) + imitation * advised)).mean(), error

        (total, error), gradient = jax.value_and_grad(objective, has_aux=True)(agent_state.online)
        direction, optimiser = _OPTIMISER.update(gradient, agent_state.optimiser)
        rate = optax.cosine_decay_schedule(settings.learning_rate, settings.anneal, _FINAL_RATE)
        online = optax.tree.add_scale(agent_state.online, -rate(now.generation), direction)
        target = optax.incremental_update(online, agent_state.target, settings.target_rate)
        priorities = (jnp.abs(error) + _LEAST_ERROR) ** settings.priority_exponent
        buffer = self.replay.prioritise(agent_state.buffer, batch, priorities)
        now = now._replace(key=key, loss=now.loss + total)
        return AgentState(online, target, optimiser, buffer), now
