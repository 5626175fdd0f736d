"""Records one episode of a champion, in a twin or in a real simulator."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from jaxevo.config import MAX_SEED, require_within
from jaxevo.envs.scene import Motion, Recording, Road, Scene
from jaxevo.errors import InputError
from jaxevo.plots.tape import record_twin, without_image
from jaxevo.precision import in_32_bits
from jaxevo.rollout import Outcome, join_measures
from jaxevo.runs.agent import Agent
from jaxevo.runs.task import Task
from jaxevo.spaces import Spaces

if TYPE_CHECKING:
    import gymnasium

    from jaxevo.runs.run import Run


class Drive(NamedTuple):
    """One episode of a champion, as `record_drive` returns it."""

    simulator: str
    seed: int
    spaces: Spaces
    observations: np.ndarray  # [ticks, channels]; images are left out
    actions: np.ndarray  # [ticks, ...]
    fitness: float
    measures: dict[str, float]
    scene: Scene

    def road_and_lap(self) -> tuple[Road, Motion]:
        """The road, and the fastest lap or else the whole drive."""
        if self.scene.road is None:
            raise InputError("This environment has no road to draw.")
        return self.scene.road, self.scene.cars[0].fastest_lap(self.scene.road)


@in_32_bits
def record_drive(
    run: "Run",
    simulator: str | None = None,
    *,
    champion: int | None = None,
    seed: int | None = None,
    env: Mapping[str, Any] | None = None,
) -> Drive:
    """Lets a champion, by default the best, play one episode.

    Args:
        run: A trained run.
        simulator: "twin" or "real"; by default the one that it trained in.
        champion: Which of the run's independent repeats to take the champion of.
        seed: The episode; by default the first of `Run.evaluate`.
        env: Keys of the environment to change, as in `{"track": "g-track-1"}`.

    Returns:
        What it saw, did and scored, and the environment's scene of it.

    Example:
        >>> import jaxevo
        >>> drive = record_drive(jaxevo.load("pretrained:snn_track2"), env={"ticks": 100})
        >>> drive.actions.shape
        (100, 2)
    """
    task, champion = run.task_with(simulator, env), run.best_run if champion is None else champion
    require_within("champion", champion, 0, run.config.runs - 1)
    seed = episode_seed(run, champion, seed)
    if task.simulator == "twin":
        played, outcome = record_twin(task, run.checkpoint.champions.genome[champion], seed)
    else:
        played, outcome = _record_real(task, run.champion(champion), seed)
    scores = task.score(jax.tree.map(lambda value: np.reshape(value, (1, 1)), outcome))
    measures = {name: float(values[0]) for name, values in scores.measures.items()}
    seen = played.observations, played.actions
    fitness, scene = float(scores.fitness[0]), task.env.scene(seed, played)
    return Drive(task.simulator, seed, task.env.spaces, *seen, fitness, measures, scene)


def episode_seed(run: "Run", champion: int, seed: int | None) -> int:
    """The seed that was asked for, or else that of the first episode of `Run.evaluate`."""
    if seed is None:
        return 0 if run.config.validation else int(run.checkpoint.champions.seed[champion])
    require_within("seed", seed, 0, MAX_SEED)
    return seed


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
    outcome = Outcome(join_measures(info["measures"], agent.measures()), len(ticks), agent.sound)  # type: ignore
    return jax.tree.map(lambda *rows: np.array(rows), *ticks), outcome
