"""Records one episode of a champion, in a twin or in a real simulator."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from jaxevo.config import MAX_SEED, require_within
from jaxevo.engines.base import PyTree
from jaxevo.envs.base import Environment
from jaxevo.envs.carracing.actions import PRESSES
from jaxevo.envs.carracing.env import CarRacing
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.circuit.tracks import load_track
from jaxevo.errors import InputError
from jaxevo.plots import motion
from jaxevo.plots.motion import Motion, Road
from jaxevo.plots.tape import Tick, record_twin, without_image
from jaxevo.rollout import Outcome
from jaxevo.runs.agent import Agent
from jaxevo.runs.task import Task
from jaxevo.spaces import Spaces

if TYPE_CHECKING:
    import gymnasium

    from jaxevo.runs.run import Run


class Drive(NamedTuple):
    """One episode. Only circuits and CarRacing have a road and a motion."""

    simulator: str
    seed: int
    spaces: Spaces
    observations: np.ndarray  # [ticks, channels]; images are left out
    actions: np.ndarray  # [ticks, ...]
    fitness: float
    measures: dict[str, float]
    road: Road | None
    motion: Motion | None

    def road_and_lap(self) -> tuple[Road, Motion]:
        """The road, and the fastest lap or else the whole drive."""
        if self.road is None or self.motion is None:
            raise InputError("This environment has no road to draw.")
        return self.road, self.motion.take(motion.fastest_lap(self.road, self.motion))


def record_drive(
    run: "Run",
    simulator: str | None = None,
    *,
    champion: int | None = None,
    seed: int | None = None,
    env: Mapping[str, Any] | None = None,
) -> Drive:
    """Lets a champion, by default the best, play one episode.

    `simulator`, `seed` and `env` mean what they do in `Run.evaluate`.
    """
    task, champion = run.task_with(simulator, env), run.best_run if champion is None else champion
    require_within("champion", champion, 0, run.config.runs - 1)
    seed = episode_seed(run, champion, seed)
    if task.simulator == "twin":
        genome = run.checkpoint.champions.genome[champion]
        ticks, outcome = record_twin(task, genome, seed, functools.partial(_twin_car, task.env))
    else:
        ticks, outcome = _record_real(task, run.champion(champion), seed)
    scores = task.score(jax.tree.map(lambda value: np.reshape(value, (1, 1)), outcome))
    measures = {name: float(values[0]) for name, values in scores.measures.items()}
    return Drive(
        task.simulator,
        seed,
        task.env.spaces,
        ticks.observation,
        ticks.action,
        float(scores.fitness[0]),
        measures,
        *_locate(task.env, seed, ticks),
    )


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


def _record_real(task: Task, agent: Agent, seed: int) -> tuple[Tick, Outcome]:
    ticks = []
    with contextlib.closing(task.env.make_real()) as simulator:
        for observation, action, info in real_ticks(simulator, agent, seed):
            if action is not None:
                car = _real_car(task.env, simulator.unwrapped, info)
                ticks.append(Tick(without_image(task.env, observation), action, car))
    outcome = Outcome(info["measures"] | agent.measures(), len(ticks), agent.sound)  # type: ignore
    return jax.tree.map(lambda *rows: np.array(rows), *ticks), outcome


def _twin_car(env: Environment, world: PyTree, state: PyTree) -> PyTree:
    """SCR's sensors on a circuit; x, y, angle, vx and vy in CarRacing."""
    if isinstance(env, Circuit):
        return env.read_sensors(world, state)._replace(rays_m=jax.numpy.zeros(0))
    if isinstance(env, CarRacing):
        return state.car.x, state.car.y, state.car.angle, state.car.vx, state.car.vy
    return ()


def _real_car(env: Environment, game: Any, info: dict[str, Any]) -> PyTree:
    if isinstance(env, Circuit):
        return info["sensors"]
    if isinstance(env, CarRacing):
        hull = game.car.hull
        return *hull.position, hull.angle, *hull.linearVelocity
    return ()


def _locate(env: Environment, seed: int, ticks: Tick) -> tuple[Road, Motion] | tuple[None, None]:
    if isinstance(env, Circuit):
        track = load_track(env.track_of(seed))
        return motion.circuit_road(track), motion.circuit_motion(track, ticks.car, ticks.action)
    if isinstance(env, CarRacing):
        road, controls = motion.carracing_road(seed), ticks.action
        if env.spaces.discrete:
            controls = np.array(list(PRESSES[env.actions].values()))[ticks.action]
        return road, motion.carracing_motion(road, np.column_stack(ticks.car), controls, env.repeat)
    return None, None
