"""Plays episodes in a real simulator, in this process or as a worker for another."""

import base64
import contextlib
import json
import logging
import os
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxevo._internal.errors import InputError, SimulatorError, require
from jaxevo._internal.precision import in_32_bits
from jaxevo.config import components
from jaxevo.envs.base import Environment
from jaxevo.evaluation.agent import Agent
from jaxevo.rollout import Policy, join_measures

ATTEMPTS = 3

log = logging.getLogger("jaxevo")


class Played(NamedTuple):
    """A finished episode."""

    measures: dict[str, float]
    ticks: int
    finite: bool
    moments: list[list[float]] | None  # as in `Play`


@in_32_bits
class Player:
    """One real simulator, with an agent whose genome changes from episode to episode."""

    def __init__(self, env: Environment, policy: Policy) -> None:
        self._source = f"The simulator of {type(env).__name__}.make_real"
        self._simulator = env.make_real()
        self._agent = Agent(policy, np.zeros(policy.genes))

    def play(self, genome: np.ndarray, seed: int) -> Played:
        """Plays one episode, and again if the simulator fails: that says nothing of the driver."""
        self._agent.genome = genome
        for _ in range(ATTEMPTS - 1):
            try:
                return self._play_once(seed)
            except SimulatorError as error:
                log.warning("Repeating an episode, as the simulator failed: %s", error)
        return self._play_once(seed)

    def _play_once(self, seed: int) -> Played:
        agent = self._agent
        agent.reset(seed)
        observation, info = self._simulator.reset(seed=seed)
        shape = agent.policy.spaces.image or (len(agent.policy.spaces.observations),)
        require(
            np.shape(observation) == shape,
            f"{self._source} returns an observation of the shape {np.shape(observation)}, "
            f"but its spaces say {shape}.",
        )
        ticks, over, statistics = 0, False, agent.policy.statistics(agent.genome)
        moments = np.zeros((2, *shape)) if statistics else None
        while not over:
            if statistics:
                moments += statistics.moments(np.asarray(observation))
            action = agent.act(observation)
            observation, _, terminated, truncated, info = self._simulator.step(action)
            ticks, over = ticks + 1, terminated or truncated
        measures = join_measures(self._measures(info), agent.measures())
        return Played(measures, ticks, agent.finite, None if moments is None else moments.tolist())

    def _measures(self, info: Mapping[str, Any]) -> dict[str, float]:
        require(
            isinstance(info.get("measures"), Mapping),
            f"{self._source} must put a dict of scalars in info['measures'] on its last step.",
        )
        for name, value in info["measures"].items():
            require(
                np.ndim(value) == 0 and np.asarray(value).dtype.kind in "biuf",
                f"{self._source} returns measures[{name!r}] = {value!r}, which is not a scalar.",
            )
        return {name: float(value) for name, value in info["measures"].items()}

    def close(self) -> None:
        """Ends the simulator."""
        self._simulator.close()


def serve() -> None:
    """Answers each JSON line on standard input with one on standard output, until it closes."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a simulator's prints are not replies
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # each tick waits for its action
    sections = json.loads(sys.stdin.readline())
    env = components.build("env", sections["env"], trust=True)
    controller = components.build("controller", sections["controller"], trust=True)
    try:
        with contextlib.closing(Player(env, Policy(controller, env.spaces))) as player:
            for request in map(json.loads, sys.stdin):
                genome = np.frombuffer(base64.b64decode(request["genome"]), np.float32)
                print(json.dumps(player.play(genome, request["seed"])._asdict()), file=replies)
    except (InputError, SimulatorError) as error:
        reply = {"error": str(error), "bad_input": isinstance(error, InputError)}
        print(json.dumps(reply), file=replies)
    except BrokenPipeError:
        os._exit(1)  # the parent was killed, and no one is left to tell


if __name__ == "__main__":
    serve()
