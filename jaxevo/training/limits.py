"""Refuses trainings that would not fit in memory, before any of it is taken."""

import jax

from jaxevo._internal.errors import require
from jaxevo.config.schema import Config
from jaxevo.evaluation.limits import MAX_TRIALS, require_batch_fits
from jaxevo.evaluation.retests import Retests
from jaxevo.evaluation.task import Task

MAX_METRIC_ROWS = 10**8
MAX_GENES_IN_ALL = 2**28
_HOST_SHARE, _DEVICE_SHARE = 0.5, 0.7


def _require_at_most(what: str, count: int, limit: int) -> None:
    require(count <= limit, f"{what} must be at most {limit:,}, got {count:,}.")


def require_population_fits(task: Task, retests: Retests, config: Config) -> None:
    """Refuses too large a population, now and not when a stage with more episodes begins."""
    genomes = config.runs * config.population
    _require_at_most("runs x population x genes", genomes * task.policy.genes, MAX_GENES_IN_ALL)
    episodes = retests.with_first(max([task.episodes, *(s.episodes or 0 for s in config.stages)]))
    require_batch_fits(task, genomes * episodes, config.runs * episodes)


def require_training_fits(task: Task, config: Config) -> None:
    """Refuses more metrics or validation episodes than fit."""
    _require_at_most("runs x generations", config.runs * config.generations, MAX_METRIC_ROWS)
    if config.validation:
        episodes = config.validation.episodes
        trials = config.runs * episodes
        _require_at_most("runs x validation.episodes", trials, MAX_TRIALS)
        require_batch_fits(task, trials, episodes, "validation.episodes")


def require_memory(needed: int, what: str, advice: str, host_share: float = _HOST_SHARE) -> None:
    """Refuses a number of bytes that would not fit the host or the device."""
    import psutil

    available = host_share * psutil.virtual_memory().total
    if device := jax.local_devices()[0].memory_stats():
        available = min(available, _DEVICE_SHARE * device["bytes_limit"])
    require(
        needed <= available,
        f"{what} need {needed / 1e9:,.1f} GB of memory, and there is room for "
        f"{available / 1e9:,.1f} GB. {advice}",
    )


def working_bytes(program: jax.stages.Compiled) -> int:
    """The memory that a call takes for its arguments, its results and its scratch arrays."""
    if (use := program.memory_analysis()) is None:
        return 0
    held = use.argument_size_in_bytes + use.output_size_in_bytes - use.alias_size_in_bytes
    return held + use.temp_size_in_bytes
