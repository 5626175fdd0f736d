"""Plays episodes in a real simulator, in this process or as a worker for another."""

import base64
import contextlib
import json
import logging
import os
import sys
from typing import NamedTuple

import numpy as np

from jaxevo import components
from jaxevo.envs.base import Environment
from jaxevo.errors import InputError, SimulatorError
from jaxevo.rollout import Policy
from jaxevo.runs.agent import Agent

ATTEMPTS = 3

log = logging.getLogger("jaxevo")


class Played(NamedTuple):
    """A finished episode."""

    measures: dict[str, float]
    ticks: int
    sound: bool


class Player:
    """One real simulator, with an agent whose genome changes from episode to episode."""

    def __init__(self, env: Environment, policy: Policy) -> None:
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
        ticks, over = 0, False
        while not over:
            observation, _, terminated, truncated, info = self._simulator.step(
                agent.act(observation)
            )
            ticks, over = ticks + 1, terminated or truncated
        measures = {name: float(value) for name, value in info["measures"].items()}
        return Played(measures | agent.measures(), ticks, agent.sound)

    def close(self) -> None:
        """Ends the simulator."""
        self._simulator.close()


def serve() -> None:
    """Answers each JSON line on standard input with one on standard output, until it closes."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a simulator's prints are not replies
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
