"""The settings that an algorithm's programs take as arguments, and not as constants.

A sweep over the seed or a step size then finds each program in the cache, whatever the value.
"""

import copy
from typing import NamedTuple

import jax
import numpy as np

from jaxevo.evaluation.checks import is_built_in
from jaxevo.evolution.base import Algorithm

# No built-in algorithm branches on one of these, or takes a shape from it. A user's own may.
_TRACED_KEYS = ("sigma", "learning_rate", "rate", "crossover", "weight", "smoothing")


class Settings(NamedTuple):
    """The experiment's seed, and some of the algorithm's keys by name."""

    seed: jax.Array | np.ndarray
    numbers: dict[str, jax.Array | np.ndarray]

    @classmethod
    def of(cls, algorithm: Algorithm, seed: int) -> "Settings":
        """The settings, as arrays."""
        # Those with a `source` in evosax are built once, from plain numbers.
        is_traced = is_built_in(algorithm) and not hasattr(algorithm, "source")
        keys = vars(algorithm) if is_traced else {}
        names = [name for name in _TRACED_KEYS if isinstance(keys.get(name), int | float)]
        names = [name for name in names if not keys.get(f"final_{name}")]  # schedules branch
        return cls(np.array(seed, np.int32), {n: np.array(keys[n], np.float32) for n in names})

    def applied_to(self, algorithm: Algorithm) -> Algorithm:
        """A copy of the algorithm that holds these numbers, which may be tracers."""
        if not self.numbers:
            return algorithm
        changed = copy.copy(algorithm)  # `replace` would check their ranges
        vars(changed).update(self.numbers)
        return changed
