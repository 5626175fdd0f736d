"""Refuses sizes that would not fit in memory, before any of it is taken."""

import jax
import numpy as np

from jaxevo.config import Config
from jaxevo.envs.base import Environment
from jaxevo.errors import require
from jaxevo.runs.learner import OwnLearner
from jaxevo.runs.task import Task

MAX_METRIC_ROWS = 10**8
MAX_TRIALS = 2**24
MAX_GENES_IN_ALL = 2**28
MAX_WORLD_BYTES = 2**30
_FEW_SEEDS = 128  # their world costs little more to build than to measure
_HOST_SHARE, _DEVICE_SHARE = 0.5, 0.7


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
    if task.simulator == "twin" and seeds > _FEW_SEEDS:
        most = MAX_WORLD_BYTES // bytes_per_seed(task.env)
        require(
            seeds <= most,
            f"The tracks or other worlds of a batch must be at most {MAX_WORLD_BYTES >> 30} GiB, "
            f"which holds {most:,} different episodes, not {seeds:,}. Lower runs or {key}.",
        )


def require_training_fits(task: Task, algorithm: object, config: Config) -> None:
    """Refuses a training that is too large, now and not when a stage with more episodes begins."""
    rows, genomes = config.runs * config.generations, config.runs * config.population
    require(
        rows <= MAX_METRIC_ROWS,
        f"runs x generations must be at most {MAX_METRIC_ROWS:,}, got {rows:,}.",
    )
    if not isinstance(algorithm, OwnLearner):
        genes = genomes * task.policy.genes
        require(
            genes <= MAX_GENES_IN_ALL,
            f"runs x population x genes must be at most {MAX_GENES_IN_ALL:,}, got {genes:,}.",
        )
        episodes = max([task.episodes, *(stage.episodes or 0 for stage in config.stages)])
        episodes *= 1 + getattr(algorithm, "retests", 0)
        require_batch_fits(task, genomes * episodes, config.runs * episodes)
    if config.validation:
        episodes = config.validation.episodes
        trials = config.runs * episodes
        require(
            trials <= MAX_TRIALS,
            f"runs x validation.episodes must be at most {MAX_TRIALS:,}, got {trials:,}.",
        )
        require_batch_fits(task, trials, episodes, "validation.episodes")


def require_memory(needed: int, what: str, advice: str, host_share: float = _HOST_SHARE) -> None:
    """Refuses a number of bytes that would not fit the host or the device."""
    import psutil

    room = host_share * psutil.virtual_memory().total
    if device := jax.local_devices()[0].memory_stats():
        room = min(room, _DEVICE_SHARE * device["bytes_limit"])
    require(
        needed <= room,
        f"{what} need {needed / 1e9:,.1f} GB of memory, and there is room for "
        f"{room / 1e9:,.1f} GB. {advice}",
    )


def working_bytes(program: jax.stages.Compiled) -> int:
    """The memory that a call takes for its arguments, its results and its scratch arrays."""
    if (use := program.memory_analysis()) is None:
        return 0
    held = use.argument_size_in_bytes + use.output_size_in_bytes - use.alias_size_in_bytes
    return held + use.temp_size_in_bytes
