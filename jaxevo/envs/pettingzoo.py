"""Any game as a PettingZoo parallel environment. It needs the extra `pettingzoo`."""

import copy
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from pettingzoo import ParallelEnv

from jaxevo._internal.errors import require
from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.ranges import require_seed
from jaxevo._internal.trees import PyTree
from jaxevo.envs.base import Episode
from jaxevo.envs.game import Game, players_of
from jaxevo.envs.gymnasium import Account, Step, gymnasium_spaces


@in_32_bits
class ParallelGame(ParallelEnv):
    """Steps a game's twin, with an agent for each player: `player_0`, `player_1` and so on.

    An agent's rewards add up to its fitness. It leaves `agents` when it is done, and its last
    `info` holds its `measures`.

    Args:
        game: Such as a `Circuit` with opponents.

    Example:
        >>> from jaxevo.envs.circuit.env import Circuit
        >>> ParallelGame(Circuit(opponents=2)).possible_agents
        ['player_0', 'player_1', 'player_2']
    """

    metadata = {"name": "jaxevo_game_v0", "render_modes": []}  # noqa: RUF012
    render_mode = None

    def __init__(self, game: Game) -> None:
        require(players_of(game) > 1, "A ParallelGame needs several players, as with opponents=3.")
        self._game, self._random = game, np.random.default_rng()
        self._seats = {f"player_{player}": player for player in range(game.players)}
        self.possible_agents = list(self._seats)
        self.agents: list[str] = []
        spaces = gymnasium_spaces(game.spaces)
        self.observation_spaces, self.action_spaces = (
            {agent: copy.deepcopy(space) for agent in self._seats} for space in spaces
        )
        self._start, self._step = jax.jit(game.reset), jax.jit(game.step)
        self._view = jax.jit(self._trace)

    def observation_space(self, agent: str) -> gymnasium.Space:
        """What an agent sees."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space:
        """What an agent does."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        """Starts the episode of this seed, or else of one that follows from the last seed."""
        if seed is None:
            seed = int(self._random.integers(2**31))
        else:
            require_seed(seed)
            self._random = np.random.default_rng(seed)
        self._world = jax.device_put(self._game.world(np.array([seed], np.int32)))
        self._state = self._start(self._world, Episode(jnp.int32(seed), jnp.int32(0)))
        self.agents, self._ticks = list(self._seats), 0
        self._accounts = {agent: Account(self._game) for agent in self.agents}
        seen = np.array(self._view(self._world, self._state, 0)[0])
        return dict(zip(self.agents, seen, strict=True)), {agent: {} for agent in self.agents}

    def step(self, actions: dict) -> tuple[dict, dict, dict, dict, dict]:
        """One tick, given an action for each of `agents`."""
        if not self.agents:
            raise gymnasium.error.ResetNeeded("No episode is under way: call reset() first.")
        self._state = self._step(self._world, self._state, self._stacked(actions))
        self._ticks += 1
        view = jax.tree.map(np.array, self._view(self._world, self._state, self._ticks))
        results = {agent: self._result(agent, view) for agent in self.agents}
        self.agents = [agent for agent in self.agents if not any(results[agent][2:4])]
        return tuple({agent: x[part] for agent, x in results.items()} for part in range(5))  # type: ignore[return-value]

    def _stacked(self, actions: dict) -> np.ndarray:
        space = self.action_spaces["player_0"]
        dtype = np.int32 if self._game.spaces.discrete else np.float32
        stacked = np.zeros((len(self._seats), *(space.shape or ())), dtype)
        for agent in self.agents:
            require(
                agent in actions
                and np.shape(actions[agent]) == space.shape
                and np.isfinite(actions[agent]).all(),
                f"{agent} needs a finite action of the shape {space.shape}.",
            )
            stacked[self._seats[agent]] = actions[agent]
        return stacked

    def _result(self, agent: str, view: PyTree) -> Step:
        return self._accounts[agent].settle(*jax.tree.map(lambda x: x[self._seats[agent]], view))

    def _trace(self, world: PyTree, state: PyTree, ticks: jax.Array) -> PyTree:
        game = self._game

        def view(player: jax.Array) -> tuple[Any, ...]:
            ending = game.done(state, player), game.truncated(state, ticks, player)
            return game.observe(world, state, player), *ending, game.measures_so_far(state, player)

        return jax.lax.map(view, jnp.arange(game.players))
