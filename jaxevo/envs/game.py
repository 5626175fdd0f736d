"""The interface of environments with several players."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo import noise
from jaxevo._internal.trees import PyTree
from jaxevo.envs.base import Environment, Episode, Measures
from jaxevo.spaces import Spaces, bounds

PlayerIndex = int | jax.Array
"""Which player is meant, from 0. It may be traced, so use it as an index and not in an `if`."""

MAX_PLAYERS = 64
_RANDOM_PLAY = 0x6A3E  # the purpose of a random stream


class Game[World, State](Environment[World, State]):
    """An environment in which several `players` act at once, all through the same `spaces`.

    `step` takes everyone's actions, and `observe`, `done` and `measures` speak of one player.
    The individual that is being scored is player 0, and its end is the end of the episode. The
    others follow `script`, or act at random if there is none, unless the `coevolution.*` keys say
    otherwise. If one place is better than another, let the
    episode's seed decide who gets it.

    Example:
        >>> from jaxevo import Channel
        >>> class Tug(Game):  # the state is (the rope's place, ticks)
        ...     spaces = Spaces((Channel("lead_m", -9, 9),), (Channel("pull", 0, 1),))
        ...
        ...     def reset(self, world, episode):
        ...         return jnp.float32(0), jnp.int32(0)
        ...
        ...     def observe(self, world, state, player=0):
        ...         return jnp.array([self.measures(state, player)["score"]])
        ...
        ...     def step(self, world, state, actions):
        ...         return state[0] + actions[0, 0] - actions[1, 0], state[1] + 1
        ...
        ...     def done(self, state, player=0):
        ...         return state[1] >= 9
        ...
        ...     def measures(self, state, player=0):
        ...         return {"score": jnp.where(player == 0, state[0], -state[0])}
        >>> jaxevo.testing.check_environment(Tug())
    """

    @property
    def players(self) -> int:
        """How many act in an episode, up to 64."""
        return 2

    def observe(self, world: World, state: State, player: PlayerIndex = 0) -> jax.Array:
        """What one player sees, as in `Environment.observe`."""
        raise NotImplementedError

    def step(self, world: World, state: State, action: jax.Array) -> State:
        """Simulates one tick.

        Args:
            world: From `world`.
            state: From `reset` or the last `step`.
            action: [players, actions] float32, or [players] int32 if the spaces are discrete.
                If there is only one player, it lacks that first axis.

        Returns:
            The next state, with the same tree, shapes and dtypes.
        """
        raise NotImplementedError

    def done(self, state: State, player: PlayerIndex = 0) -> jax.Array:
        """Whether the episode is over for one player. `step` still gets an action of it."""
        raise NotImplementedError

    def measures(self, state: State, player: PlayerIndex = 0) -> Measures:
        """What one player has achieved, as in `Environment.measures`."""
        raise NotImplementedError

    def truncated(self, state: State, ticks: jax.Array, player: PlayerIndex = 0) -> jax.Array:
        """Whether a player that is `done` has only run out of time."""
        return super().truncated(state, ticks)

    def measures_so_far(self, state: State, player: PlayerIndex = 0) -> Measures:
        """What a player's rewards are paid on, as in `Environment.measures_so_far`."""
        return self.measures(state, player)

    def script(self, world: World, state: State, player: PlayerIndex) -> jax.Array:
        """Optional: the action of a built-in opponent, which may read all of the state."""
        raise NotImplementedError


def players_of(env: Environment) -> int:
    """How many act in an episode of any environment."""
    return env.players if isinstance(env, Game) else 1


def has_script(env: Environment) -> bool:
    """Whether an environment has a built-in opponent."""
    return getattr(type(env), "script", Game.script) is not Game.script


class Seats(NamedTuple):
    """The state of a game, with what drives the players from 1 on."""

    game: PyTree
    stream: noise.Stream  # for random actions
    memories: PyTree = ()  # of their controllers, if they have any


@dataclass(frozen=True)
class OnePlayer(Environment):
    """A game as player 0 meets it. The others follow its `script`, or else act at random."""

    game: Game

    @property
    def spaces(self) -> Spaces:
        return self.game.spaces

    @property
    def fitness_weights(self) -> Mapping[str, float]:
        return self.game.fitness_weights

    def world(self, seeds: np.ndarray) -> PyTree:
        return self.game.world(seeds)

    def reset(self, world: PyTree, episode: Episode) -> Seats:
        return Seats(self.game.reset(world, episode), noise.stream(episode.seed, _RANDOM_PLAY))

    def observe(self, world: PyTree, state: Seats) -> jax.Array:
        return self.game.observe(world, state.game, 0)

    def step(self, world: PyTree, state: Seats, action: jax.Array) -> Seats:
        script = functools.partial(self.scripted, world, state)
        others = jax.lax.map(script, jnp.arange(1, self.game.players))
        return self.step_all(world, state, action, others)

    def scripted(self, world: PyTree, state: Seats, player: jax.Array) -> jax.Array:
        """The action of a player that has no controller."""
        if has_script(self.game):
            return self.game.script(world, state.game, player)
        stream = noise.stream(state.stream + player.astype(np.uint32), 0)
        if self.spaces.discrete:
            return (noise.uniform(stream)[1] * len(self.spaces.actions)).astype(jnp.int32)
        low, high = bounds(self.spaces.actions)
        return low + (high - low) * noise.uniform(stream, low.shape)[1]

    def step_all(self, world: PyTree, state: Seats, action: jax.Array, others: jax.Array) -> Seats:
        """One tick, given the action of player 0 and those of the others."""
        actions = jnp.concatenate([jnp.asarray(action)[None], others])
        game = self.game.step(world, state.game, actions)
        return state._replace(game=game, stream=noise.uniform(state.stream)[0])

    def done(self, state: Seats) -> jax.Array:
        return self.game.done(state.game, 0)

    def measures(self, state: Seats) -> Measures:
        return self.game.measures(state.game, 0)

    def truncated(self, state: Seats, ticks: jax.Array) -> jax.Array:
        return self.game.truncated(state.game, ticks, 0)

    def measures_so_far(self, state: Seats) -> Measures:
        return self.game.measures_so_far(state.game, 0)

    def hints(self, world: PyTree, state: Seats) -> jax.Array:
        return self.game.hints(world, state.game)

    def snapshot(self, world: PyTree, state: Seats) -> PyTree:
        return self.game.snapshot(world, state.game)


def for_one_player(env: Any) -> Environment:
    """An environment as it is, or a game with one player left to drive. Their worlds are equal."""
    return OnePlayer(env) if players_of(env) > 1 else env
