"""Which settings of a sweep train together, and so can share a kernel and its batches."""

import contextvars
import json
import signal
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from threadpoolctl import threadpool_limits

from jaxevo._internal import turns
from jaxevo.engines import cluster, templates
from jaxevo.evolution.base import Algorithm
from jaxevo.rollout import Policy
from jaxevo.training import loop
from jaxevo.training.plan import Plan

_NUMBERS_PER_COHORT = 2**24  # beyond this memory counts, and each setting fills a device alone


def form(plans: Mapping[int, Plan], most: int) -> list[list[int]]:
    """Cohorts of plans whose environments and controllers differ in numbers at most."""
    kinds: dict[str | int, list[int]] = {}
    for index, plan in plans.items():
        without_numbers = repr(json.loads(_parts(plan), parse_int=type, parse_float=type))
        is_alone = _size(plan) >= _NUMBERS_PER_COHORT
        kinds.setdefault(index if is_alone else without_numbers, []).append(index)
    cohorts: list[list[int]] = []
    for alike in kinds.values():
        room = 0
        for index in sorted(alike, key=lambda index: _parts(plans[index])):
            size = _size(plans[index])
            if size > room or len(cohorts[-1]) == most:
                cohorts.append([])
                room = _NUMBERS_PER_COHORT
            cohorts[-1].append(index)
            room -= size
    return sorted(map(sorted, cohorts))


def _parts(plan: Plan) -> str:
    return json.dumps([plan.config.env, plan.config.controller], default=str)


def _size(plan: Plan) -> int:
    """The numbers in its genomes or in a covariance matrix. What cannot share fills a cohort."""
    config, env = plan.config, plan.parts["env"]
    is_twin = (config.simulator or env.simulators[0]) == "twin"
    if not (is_twin and isinstance(plan.parts["algorithm"], Algorithm)) or config.engine == "xla":
        return _NUMBERS_PER_COHORT
    genes = max(Policy(plan.parts["controller"], env.spaces).genes, 1)
    return config.runs * genes * max(config.population, genes)


def run(train: Callable[[int], None], cohorts: list[list[int]], parallel: int) -> None:
    """Trains so many cohorts at a time. The settings of each take turns."""
    import scipy.linalg  # noqa: F401 (JAX's LAPACK must be loaded for the limit to hold for it)

    def work(cohort: list[int]) -> None:
        if stop := max(cluster.exchange(signals[0] if signals else 0)):
            raise loop.Stopped(stop, "")
        turns.take_turns([partial(train, index) for index in cohort])

    # Each training sets this limit too, but the first to end would lift it for the rest.
    with (
        threadpool_limits(1, "blas"),
        loop.deferred_signals() as signals,
        templates.shared_kernels(),
        ThreadPoolExecutor(parallel) as pool,
    ):
        context = contextvars.copy_context()
        each = pool.map if parallel > 1 else map
        try:
            list(each(lambda cohort: context.copy().run(work, cohort), cohorts))
        finally:
            signals.append(signal.SIGINT)  # after an error, the other threads save and end
