"""MuJoCo's tasks on the fused engine, beside MJX, the C engine and EnvPool, in one run."""

import dataclasses
import importlib.util
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

import numpy as np

from benchmarks import common
from benchmarks.common import Row
from jaxevo import cli
from jaxevo._internal.ranges import Checked, Range, require_among
from jaxevo.config.experiments import read_experiment

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from jaxevo.envs.playground.env import Playground

_WAYS = ("fused", "vmap", "rollout", "replay", "envpool")
_HIDDEN, _SIGMA = 16, 0.2  # the step size is that of mujoco_cheetah_es
_ENVPOOL_NAMES = {
    "BallInCup": "BallInCupCatch",
    "PointMass": "PointMassEasy",
}


@dataclasses.dataclass
class Options(Checked):
    """Times whole episodes on one core, in steps of the physics for each second of CPU time.

    Each measurement is a new process with an empty cache. fused and vmap are trainings with
    OpenES, on either engine. rollout calls mujoco.rollout once a tick, with a network in NumPy
    between calls, and replay plays the same actions in one call, with no controller. envpool
    has that network too, and is left out unless EnvPool is installed.

    Attributes:
        tasks: Such as [FishSwim], or [all]; by default a cheetah, a walker, a hopper, a humanoid.
        ways: Some of [fused,vmap,rollout,replay,envpool]; by default all.
        population: The episodes in a batch (64).
        ticks: The length of an episode (1000).
        seconds: How long to repeat each measurement (1).
        again: Also times the start of fused in a second process, which finds the cache full.
        out: The folder for the JSON and the plot (results).
    """

    tasks: tuple[str, ...] = ("CheetahRun", "WalkerRun", "HopperHop", "HumanoidRun")
    ways: tuple[str, ...] = _WAYS
    population: Annotated[int, Range(4, 2**16)] = 64
    ticks: Annotated[int, Range(1, 1000)] = 1000
    seconds: float = 1.0
    again: bool = True
    out: str = common.OUT


def _ticks_per_s(play: Callable[[], int], seconds: float) -> float:
    ticks, began = 0, time.process_time()
    while not ticks or time.process_time() < began + seconds:
        ticks += play()
    return ticks / (time.process_time() - began)


def _train(env: "Playground", way: str, options: Options) -> Row:
    from jaxevo.engines import xla
    from jaxevo.training.launch import resolve
    from jaxevo.training.trainer import Training

    xla.CPU_LANES = options.population  # so that it has no idle lanes
    keys = {
        "engine": "fused" if way == "fused" else "xla",
        "env": {"id": env.id, "ticks": env.ticks},
        "controller": {"hidden": [_HIDDEN], "activation": "tanh"},
        "population": options.population,
        "generations": 10**6,
        "stages": [],
        "validation": None,
    }
    config, parts = resolve(read_experiment("mujoco_cheetah_es"), keys, trust=False)
    training, began = Training(config, **parts), time.process_time()
    training.start(None)
    ready = time.process_time()
    row = {"compile_s": ready - began, "start_s": ready}

    def generation() -> int:
        start = training.generation
        training.advance()
        return int(training.history(start)[0]["ticks"].sum())

    if options.seconds:
        row["ticks_per_s"] = _ticks_per_s(generation, options.seconds)
    return row


def _networks(count: int, inputs: int, outputs: int) -> Callable[[np.ndarray], np.ndarray]:
    """Random networks in NumPy, one for each row of observations."""
    random = np.random.default_rng(0)
    first = random.normal(0, _SIGMA, (count, _HIDDEN, inputs))
    last = random.normal(0, _SIGMA * 2**0.5, (count, outputs, _HIDDEN))
    return lambda seen: np.matvec(last, np.tanh(np.matvec(first, seen))).clip(-1, 1)


def _in_c_engine(env: "Playground", options: Options) -> dict[str, float]:
    """`rollout` returns no task's observations, so the networks read positions and velocities."""
    import mujoco
    from mujoco.rollout import Rollout

    model, steps = env.task.env.mj_model, env.task.env.n_substeps
    data, physics = mujoco.MjData(model), mujoco.mjtState.mjSTATE_FULLPHYSICS
    starts = np.empty((options.population, mujoco.mj_stateSize(model, physics)))
    for seed, row in enumerate(starts):
        start, _ = env.task.start(seed)
        data.qpos, data.qvel = start.qpos, start.qvel
        mujoco.mj_getState(model, data, row, physics)
    act = _networks(len(starts), starts.shape[1] - 1, model.nu)
    controls = np.empty((len(starts), env.ticks, steps, model.nu))
    states = np.empty((len(starts), env.ticks * steps, starts.shape[1]))
    sensors = np.empty((*states.shape[:2], model.nsensordata))
    engine = Rollout()

    def closed_loop() -> int:
        now = starts
        for tick in range(env.ticks):
            controls[:, tick] = act(now[:, 1:])[:, None]  # the first number is the time
            now = engine.rollout(model, data, now, controls[:, tick])[0][:, -1]
        return len(starts) * env.ticks

    def replay() -> int:
        whole = controls.reshape(len(starts), -1, model.nu)
        engine.rollout(model, data, starts, whole, state=states, sensordata=sensors)
        return len(starts) * env.ticks

    rates = {"rollout": _ticks_per_s(closed_loop, options.seconds)}
    if "replay" in options.ways:
        rates["replay"] = _ticks_per_s(replay, options.seconds)
    return rates


def _in_envpool(env: "Playground", options: Options) -> float:
    import envpool

    name = f"{_ENVPOOL_NAMES.get(env.id, env.id)}-v1"
    pool = envpool.make_gymnasium(name, num_envs=options.population, num_threads=1)

    def flat(observations: dict[str, np.ndarray]) -> np.ndarray:
        return np.column_stack(list(observations.values()))

    act = _networks(*flat(pool.reset()[0]).shape, len(env.spaces.actions))

    def episodes() -> int:
        observations, _ = pool.reset()
        for _ in range(env.ticks):
            observations, *_ = pool.step(act(flat(observations)))
        return options.population * env.ticks

    return _ticks_per_s(episodes, options.seconds)


def measure(task: str, way: str, options: Options) -> dict[str, Row]:
    """The rows of one process, by their ways. `rollout` also records what `replay` plays."""
    from jaxevo.envs.playground.env import Playground

    env = Playground(id=task, ticks=options.ticks)
    if way == "rollout":
        rows = {name: {"ticks_per_s": x} for name, x in _in_c_engine(env, options).items()}
    elif way == "envpool":
        rows = {way: {"ticks_per_s": _in_envpool(env, options)}}
    else:
        rows = {way: _train(env, way, options)}
    for row in rows.values():
        row["steps_per_s"] = row.pop("ticks_per_s", 0) * env.task.env.n_substeps
    return rows


@cli.command()
def work(words: Sequence[str]) -> None:
    """Prints what `measure` gives for a task, a way and options in JSON."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # before any library counts cores
    cli.configure_jax()
    print(json.dumps(measure(words[0], words[1], Options(**json.loads(words[2])))))


def _rows(task: str, options: Options) -> list[Row]:
    def in_new_process(way: str, cache: str, **changes: float) -> dict[str, Row]:
        code = "import sys, benchmarks.mujoco; benchmarks.mujoco.work(sys.argv[1:])"
        words = "-c", code, task, way, json.dumps(dataclasses.asdict(options) | changes)
        return common.run_python(*words, JAXEVO_CACHE=cache, JAX_PLATFORMS="cpu").reply()

    rows: dict[str, Row] = {}
    for way in dict.fromkeys("rollout" if way == "replay" else way for way in options.ways):
        with tempfile.TemporaryDirectory() as cache:
            rows |= in_new_process(way, cache)
            if way == "fused" and options.again:
                rows[way]["again_s"] = in_new_process(way, cache, seconds=0)[way]["start_s"]
    ours = rows.get("fused", {}).get("steps_per_s")
    return [
        {"task": task, "way": way, "fused_over_it": ours and ours / row["steps_per_s"], **row}
        for way, row in rows.items()
    ]


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    ax = figure.add_subplot(yscale="log", ylabel="steps of the physics a second, on one core")
    table.pivot_table("steps_per_s", "task", "way", sort=False).plot.bar(ax=ax, xlabel="")


@cli.command()
def main(words: Sequence[str]) -> None:
    """Measures, prints and saves."""
    from jaxevo.envs.playground.task import library

    options = cli.parse(Options, words, "python -m benchmarks.mujoco [key=value ...]")
    known = library().dm_control_suite.ALL_ENVS
    options.tasks = known if options.tasks == ("all",) else options.tasks
    for task in options.tasks:
        require_among("Playground task", task, known)
    for way in options.ways:
        require_among("way", way, _WAYS)
    if not importlib.util.find_spec("envpool"):
        options.ways = tuple(way for way in options.ways if way != "envpool")
    common.check_out(options.out)
    rows = []
    for task in options.tasks:
        rows += (new := _rows(task, options))
        common.show(new)
    common.finish(options.out, "mujoco", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
