"""The seeds of the episodes that a training plays."""

import itertools
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from jaxevo.evaluation.task import FIRST_TRAINING_SEED, FIRST_VALIDATION_SEED


def training_seed(seed: int, run: ArrayLike, generation: ArrayLike) -> np.ndarray:
    """That of the first episode that all individuals of a run meet in a generation. Broadcasts."""
    bits = _first_word(np.array(np.broadcast_arrays(seed, run, generation, 0), np.uint32))
    choices = FIRST_VALIDATION_SEED - 2 * FIRST_TRAINING_SEED
    return (FIRST_TRAINING_SEED + bits % choices).astype(np.int32)


@np.errstate(over="ignore")
def _first_word(entropy: np.ndarray) -> np.ndarray:
    """What NumPy's `SeedSequence` first generates from four words, but for many of them at once.

    One at a time, they would take a fifth as long as the generations of a quick task.
    """
    scramble = _hasher(0x43B0D7E5, 0x931E8875)
    pool = list(map(scramble, entropy))
    for source, target in itertools.permutations(range(len(pool)), 2):
        pool[target] = _folded(0xCA01F9DD * pool[target] - 0x4973F715 * scramble(pool[source]))
    return _hasher(0x8B51F9DD, 0x58F38DED)(pool[0])


def _hasher(salt: int, growth: int) -> Callable[[np.ndarray], np.ndarray]:
    """A hash that is another at each call, as in O'Neill's `seed_seq_fe`."""
    salts = itertools.pairwise(salt * pow(growth, n, 2**32) % 2**32 for n in itertools.count())

    def hashed(words: np.ndarray) -> np.ndarray:
        before, after = next(salts)
        return _folded((words ^ before) * after)

    return hashed


def _folded(words: np.ndarray) -> np.ndarray:
    return words ^ (words >> 16)
