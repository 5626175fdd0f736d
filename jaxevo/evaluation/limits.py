"""Refuses batches that would not fit in memory, before any of it is taken."""

import jax
import numpy as np

from jaxevo._internal.errors import require
from jaxevo.envs.base import Environment
from jaxevo.evaluation.task import Task

MAX_TRIALS = 2**24
MAX_WORLD_BYTES = 2**30


def few_seeds(env: Environment) -> int:
    """So many that their world costs little to build, and needs no measuring."""
    return 1024 if env.has_quick_worlds else 128


def bytes_per_seed(env: Environment) -> int:
    """By how much a world grows with each seed: a track's worth, say. At least 1."""
    worlds = (jax.tree.leaves(env.world(np.zeros(count, np.int32))) for count in (1, 2))
    one, two = (sum(getattr(leaf, "nbytes", 0) for leaf in world) for world in worlds)
    return max(two - one, 1)


def require_batch_fits(task: Task, trials: int, seeds: int, key: str = "episodes") -> None:
    """Refuses too many episodes in one batch, or too many different seeds among them."""
    require(
        trials <= MAX_TRIALS,
        f"runs x population x {key} must be at most {MAX_TRIALS:,}, got {trials:,}.",
    )
    if task.simulator == "twin" and seeds > few_seeds(task.env):
        most = MAX_WORLD_BYTES // bytes_per_seed(task.env)
        require(
            seeds <= most,
            f"The tracks or other worlds of a batch must be at most {MAX_WORLD_BYTES >> 30} GiB, "
            f"which holds {most:,} different episodes, not {seeds:,}. Lower runs or {key}.",
        )
