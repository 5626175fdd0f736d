"""Episodes of a game in which the other players are genomes too."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.trees import PyTree
from jaxevo.envs.base import Episode
from jaxevo.envs.game import OnePlayer, Seats, players_of
from jaxevo.evaluation.evaluator import Evaluator, Twin
from jaxevo.evaluation.retests import Retests
from jaxevo.evaluation.task import Task
from jaxevo.evaluation.worlds import Worlds
from jaxevo.rollout import Policy


class Lineups(NamedTuple):
    """The opponents of each episode of a batch, by its `Episode.slot`."""

    genomes: np.ndarray  # [slots, opponents, genes]
    scripted: np.ndarray  # [slots, opponents] whether the game's script plays instead


class _Arena(NamedTuple):
    world: PyTree
    lineups: Lineups


@dataclasses.dataclass(frozen=True)
class _Match(OnePlayer):
    """A game whose world holds the opponents. Its memories are their lineup, and theirs stacked.

    An episode takes its lineup along, since looking up weights in the world at each use is slow.
    """

    policy: Policy

    def world(self, seeds: np.ndarray) -> _Arena:
        seats = len(seeds), self.game.players - 1
        nobody = Lineups(np.zeros((*seats, self.policy.genes), np.float32), np.ones(seats, bool))
        return _Arena(self.game.world(seeds), nobody)

    def reset(self, world: _Arena, episode: Episode) -> Seats:
        def begin(turn: tuple[jax.Array, jax.Array]) -> PyTree:
            player, genome = turn
            return self.policy.reset(genome, episode.seed ^ (player << 24))  # noise of its own

        lineup = Lineups._make(jnp.asarray(x)[episode.slot] for x in world.lineups)
        memories = jax.lax.map(begin, (jnp.arange(1, self.game.players), lineup.genomes))
        return super().reset(world.world, episode)._replace(memories=(lineup, memories))

    def observe(self, world: _Arena, state: Seats) -> jax.Array:
        return super().observe(world.world, state)

    def step(self, world: _Arena, state: Seats, action: jax.Array) -> Seats:
        lineup, memories = state.memories

        def act(turn: tuple[jax.Array, PyTree, PyTree]) -> tuple[PyTree, jax.Array]:
            player, (genome, is_scripted), memory = turn

            def by_genome() -> tuple[PyTree, jax.Array]:
                seen = self.game.observe(world.world, state.game, player)
                return self.policy.act(genome, memory, seen)[:2]

            def by_script() -> tuple[PyTree, jax.Array]:
                return memory, self.scripted(world.world, state, player)

            return jax.lax.cond(is_scripted, by_script, by_genome)

        memories, others = jax.lax.map(act, (jnp.arange(1, self.game.players), lineup, memories))
        after = self.step_all(world.world, state, action, others)
        return after._replace(memories=(lineup, memories))


class _SeatedWorlds(Worlds):
    lineups: Lineups

    def of(self, seeds: np.ndarray) -> _Arena:
        return _Arena(super().of(seeds), self.lineups)


class MatchEvaluator(Evaluator):
    """An `Evaluator` of a game's twin, which must be told the opponents before it is called."""

    def __init__(self, task: Task, genomes: int, seeds: int, retests: Retests = Retests()) -> None:
        match = _Match(task.env, task.policy)  # type: ignore[arg-type]
        super().__init__(dataclasses.replace(task, env=match), genomes, seeds, retests)
        assert isinstance(self._play, Twin)
        self._play.worlds.close()
        self._play.worlds = self._worlds = _SeatedWorlds(task.env)

    def seat(self, lineups: Lineups) -> None:
        """Sets the opponents: a row for each episode, retests included, of each first seed."""
        self._worlds.lineups = lineups


def round_robin(task: Task, genomes: np.ndarray, seed: int) -> np.ndarray:
    """The fitness [genomes, genomes] of each when all its opponents are copies of each."""
    count, seats = len(genomes), (len(genomes) * task.episodes, players_of(task.env) - 1)
    evaluator = MatchEvaluator(task, count * count, count)
    opponents = genomes.repeat(task.episodes * seats[1], axis=0).reshape(*seats, -1)
    evaluator.seat(Lineups(opponents, np.zeros(seats, bool)))
    slots = np.tile(np.arange(count), count)
    scores = evaluator(genomes.repeat(count, axis=0), np.full(count, seed), slots)
    evaluator.close()
    return scores.fitness.reshape(count, count)
