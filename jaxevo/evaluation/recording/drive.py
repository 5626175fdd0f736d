"""Records one episode of a genome, in a twin or in a real simulator."""

__lazy_modules__ = ["gymnasium"]

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium
import jax
import numpy as np

from jaxevo._internal.errors import InputError
from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.ranges import require_seed
from jaxevo.envs.scene import Motion, Recording, Road, Scene
from jaxevo.evaluation.agent import Agent
from jaxevo.evaluation.recording.twin import record_twin, without_image
from jaxevo.evaluation.task import Task
from jaxevo.rollout import Outcome, join_measures
from jaxevo.spaces import Spaces


class Drive(NamedTuple):
    """One episode of a champion, as `record_drive` returns it.

    Attributes:
        simulator: "twin" or "real".
        seed: The episode's.
        spaces: The names and ranges of the channels.
        observations: [ticks, channels]. Images are left out.
        actions: [ticks, channels], or [ticks] if they are discrete.
        fitness: That of this episode alone.
        measures: Its measures, by name.
        scene: How the environment draws it.

    Example:
        >>> run = jaxevo.load("pretrained:snn_track2")
        >>> jaxevo.plots.record_drive(run, env={"ticks": 100}).observations.shape
        (100, 8)
    """

    simulator: str
    seed: int
    spaces: Spaces
    observations: np.ndarray
    actions: np.ndarray
    fitness: float
    measures: dict[str, float]
    scene: Scene

    def road_and_lap(self) -> tuple[Road, Motion]:
        """The road, and the fastest lap or else the whole drive."""
        if self.scene.road is None:
            raise InputError("This environment has no road to draw.")
        return self.scene.road, self.scene.cars[0].fastest_lap(self.scene.road)


@in_32_bits
def record(task: Task, genome: np.ndarray, seed: int) -> Drive:
    """Lets a genome play one episode of a task."""
    require_seed(seed)
    if task.simulator == "twin":
        played, outcome = record_twin(task, genome, seed)
    else:
        played, outcome = _record_real(task, Agent(task.policy, genome), seed)
    scores = task.score(jax.tree.map(lambda value: np.asarray(value)[None, None], outcome))
    measures = {name: float(values[0]) for name, values in scores.measures.items()}
    seen = played.observations, played.actions
    fitness, scene = float(scores.fitness[0]), task.env.scene(seed, played)
    return Drive(task.simulator, seed, task.env.spaces, *seen, fitness, measures, scene)


def real_ticks(
    simulator: "gymnasium.Env", agent: Agent, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray | None, dict[str, Any]]]:
    """Plays an episode, and pauses with each observation, its action and its info.

    The last observation gets no action.
    """
    agent.reset(seed)
    observation, info = simulator.reset(seed=seed)
    over = False
    while not over:
        action = agent.act(observation)
        yield observation, action, info
        observation, _, terminated, truncated, info = simulator.step(action)
        over = terminated or truncated
    yield observation, None, info


def _record_real(task: Task, agent: Agent, seed: int) -> tuple[Recording, Outcome]:
    ticks = []
    with contextlib.closing(task.env.make_real()) as simulator:
        for observation, action, info in real_ticks(simulator, agent, seed):
            if action is not None:
                snapshot = task.env.real_snapshot(simulator.unwrapped, info)
                ticks.append(Recording(without_image(task.env, observation), action, snapshot))
    outcome = Outcome(join_measures(info["measures"], agent.measures()), len(ticks), agent.finite)  # type: ignore
    return jax.tree.map(lambda *rows: np.array(rows), *ticks), outcome
