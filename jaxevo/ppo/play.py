"""Some steps of one episode after another, with noise, as a loop for an engine."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxevo._internal.trees import PyTree
from jaxevo.envs.base import Environment, Episode
from jaxevo.fused.loop import Loop
from jaxevo.ppo.actor import Actor
from jaxevo.rollout import Policy, all_finite


class Seat(NamedTuple):
    """Where one of the episodes that play side by side has come to. Zeros are an empty seat."""

    state: PyTree
    is_taken: jax.Array
    ticks: jax.Array
    cut: jax.Array  # if above 0, the episode is broken off after so many ticks


class Steps(NamedTuple):
    """What was seen as each step began, and what came of it."""

    observation: jax.Array
    hints: jax.Array
    reward: jax.Array
    terminated: jax.Array
    truncated: jax.Array  # the episode ended, but its rewards could have gone on
    fitness: jax.Array  # so far, or minus infinity if the simulation has broken down
    is_whole: jax.Array  # whether that is the fitness of a whole episode
    ticks: jax.Array


@dataclass(frozen=True)
class Player:
    """Plays an environment for one player, whose measures are paid by their `weights`."""

    env: Environment
    policy: Policy
    actor: Actor
    weights: Mapping[str, float]
    hold: int

    @property
    def loop(self) -> Loop:
        """From (world, genome) and (seat, draws) to (seat, `Steps`).

        The draws are, for each step, the noise and the `Episode` to begin if the seat is empty.
        """

        def play(shared: PyTree, item: PyTree) -> tuple[Seat, Steps]:
            return jax.lax.scan(functools.partial(self._step, *shared), *item)

        return Loop.once(play)

    def _fitness(self, state: PyTree) -> jax.Array:
        measures = self.env.measures_so_far(state)
        return jnp.float32(sum(weight * measures[name] for name, weight in self.weights.items()))

    def _step(
        self, world: PyTree, genome: jax.Array, seat: Seat, draws: tuple[jax.Array, Episode]
    ) -> tuple[Seat, Steps]:
        env, weights, (noise, episode) = self.env, self.policy.weights(genome), draws
        before = jax.lax.cond(seat.is_taken, lambda: seat.state, lambda: env.reset(world, episode))

        def tick(carry: PyTree) -> PyTree:
            state, ticks, first = carry
            observation = env.observe(world, state)
            action = self.actor.act(weights, self.policy.sense(genome, observation), noise)
            action = jnp.where(all_finite(action), action, jnp.zeros_like(action))
            return env.step(world, state, action), ticks + 1, jnp.where(ticks, first, observation)

        after, ticks, observation = jax.lax.while_loop(
            lambda carry: (carry[1] == 0) | (carry[1] < self.hold) & ~env.done(carry[0]),
            tick,
            (before, jnp.int32(0), jnp.zeros(len(env.spaces.observations))),
        )
        fitness, played = self._fitness(after), seat.ticks + ticks
        seen = observation, env.hints(world, before), fitness - self._fitness(before)
        is_broken, is_done = ~all_finite(seen), env.done(after)
        terminated = is_broken | is_done & ~env.truncated(after, played)
        is_over = is_broken | is_done | (seat.cut > 0) & (played >= seat.cut)
        observation, hints, reward = (jnp.where(is_broken, 0.0, x) for x in seen)
        steps = Steps(
            observation,
            hints,
            reward,
            terminated=terminated,
            truncated=is_over & ~terminated,
            fitness=jnp.where(is_broken, -jnp.inf, fitness),
            is_whole=is_broken | is_done,
            ticks=ticks,
        )
        return Seat(after, ~is_over, *(jnp.where(is_over, 0, x) for x in (played, seat.cut))), steps
