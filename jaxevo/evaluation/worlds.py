"""An environment's worlds, of which the next may be built while the present one is played."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.trees import PyTree
from jaxevo.envs.base import Environment
from jaxevo.evaluation.checks import is_built_in

_WORTH_A_THREAD_S = 0.005


class Worlds:
    """Keeps the world of the last seeds, and one that it was told to expect."""

    def __init__(self, env: Environment) -> None:
        self._env, self._builder = env, ThreadPoolExecutor(1, thread_name_prefix="jaxevo-world")
        self._present: tuple[bytes, PyTree] | None = None
        self._expected: tuple[bytes, Future] | None = None
        self._is_slow = False

    def of(self, seeds: np.ndarray) -> PyTree:
        """`env.world(seeds)`: the same object for as long as the seeds stay the same."""
        name = seeds.tobytes()
        if self._present is None or self._present[0] != name:
            expected, self._expected = self._expected or (None, Future()), None
            world = expected[1].result() if expected[0] == name else self._build(seeds)
            self._present = name, world
        return self._present[1]

    def expect(self, seeds: np.ndarray) -> None:
        """Begins a slow world in another thread, unless it is a user's, which may not bear that."""
        if self._is_slow and is_built_in(self._env):
            self._expected = seeds.tobytes(), self._builder.submit(self._build, seeds)

    def close(self) -> None:
        """Ends the thread."""
        self._builder.shutdown(cancel_futures=True)

    @in_32_bits
    def _build(self, seeds: np.ndarray) -> PyTree:
        began = time.thread_time()
        world = self._env.world(seeds)
        self._is_slow |= (
            self._present is not None and time.thread_time() - began > _WORTH_A_THREAD_S
        )
        return world
