"""A pool of real simulators, one process for each core."""

import base64
import contextlib
import json
import os
import queue
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np

from jaxevo._internal import devices, lone_core
from jaxevo._internal.errors import InputError, SimulatorError, require
from jaxevo.config import components
from jaxevo.engines import cluster
from jaxevo.evaluation.player import ATTEMPTS, Played, Player
from jaxevo.evaluation.task import Task
from jaxevo.rollout import Outcome

_ONE_CPU_THREAD = {"JAX_PLATFORMS": "cpu", lone_core.THREADS_VARIABLE: "1"}


class Worker:
    """A `Player` in a child process, which ends when its input closes: at our death, at latest."""

    def __init__(self, task: Task) -> None:
        self._sections = {
            "env": components.describe("env", task.env),
            "controller": components.describe("controller", task.policy.controller),
        }
        self._closed = False
        self._start()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", Player.__module__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | _ONE_CPU_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the parent, which finishes its generation
        )
        self._send(self._sections)

    def _send(self, message: dict) -> None:
        with contextlib.suppress(BrokenPipeError):  # the missing reply tells of it
            print(json.dumps(message), file=self._process.stdin, flush=True)

    def play(self, genome: np.ndarray, seed: int) -> Played:
        """As `Player.play`. A worker that dies is replaced, and its episode repeated."""
        for _ in range(ATTEMPTS):
            self._send({"genome": base64.b64encode(genome.tobytes()).decode(), "seed": seed})
            assert self._process.stdout is not None
            if line := self._process.stdout.readline():
                reply = json.loads(line)
                if "error" in reply:
                    raise (InputError if reply["bad_input"] else SimulatorError)(reply["error"])
                return Played(**reply)
            if self._closed:
                break
            self._process.communicate()
            self._start()
        raise SimulatorError(f"A simulator's process died {ATTEMPTS} times in one episode.")

    def close(self) -> None:
        """Lets the worker end its simulator, and kills it if it takes long."""
        self._closed = True
        try:
            self._process.communicate(timeout=5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.communicate()


def _importable(kind: str, component: object) -> bool:
    paths = components.own_classes(kind, components.describe(kind, component))
    return not any(path.startswith("__main__:") or "<locals>" in path for path in paths)


class Pool:
    """Shares episodes out among hosts, and each host's among its own simulators."""

    engine, lanes = "real", 1

    def __init__(self, task: Task, trials: int) -> None:
        size = min(devices.cores(), trials)
        self._players: list[Player | Worker]
        if (
            size > 1
            and task.env.runs_in_subprocess
            and not task.policy.controller.holds_code
            and _importable("env", task.env)
            and _importable("controller", task.policy.controller)
        ):
            self._players = [Worker(task) for _ in range(size)]
        else:  # a class from a notebook or a script exists in this process alone
            self._players = [Player(task.env, task.policy)]
        self._idle: queue.SimpleQueue[Player | Worker] = queue.SimpleQueue()
        for player in self._players:
            self._idle.put(player)
        self._threads = ThreadPoolExecutor(len(self._players))

    def _play(self, trial: tuple[np.ndarray, int]) -> Played:
        player = self._idle.get()
        try:
            return player.play(*trial)
        finally:
            self._idle.put(player)

    def __call__(self, genomes: np.ndarray, seeds: np.ndarray, slots: np.ndarray) -> Outcome:
        trials = [(genomes[i], int(seeds[slot])) for (i, _), slot in np.ndenumerate(slots)]
        mine = self._threads.map(self._play, cluster.my_share(trials))
        played = [
            Outcome(*rest, moments and np.array(moments))  # type: ignore[call-arg]
            for *rest, moments in cluster.join_shares(list(mine))
        ]
        names = [set(episode.measures) for episode in played]
        odd = sorted(set.union(*names) - set.intersection(*names))
        require(not odd, f"Only some episodes of make_real have the measures {odd}. Use NaN.")
        outcomes = jax.tree.map(lambda *x: np.reshape(x, slots.shape + np.shape(x[0])), *played)
        measures = {name: x.astype(np.float32) for name, x in outcomes.measures.items()}
        return outcomes._replace(measures=measures)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for player in self._players:
            player.close()
