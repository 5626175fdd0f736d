"""Generated programs against JAX. `JAXEVO_PROGRAMS=10000` runs more, and `JAXEVO_SEED` others."""

import os

import jax
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings

from jaxevo.engines.fused import FusedEngine
from jaxevo.fused import rolling
from tests.fused.programs import LAST_BITS, OPERATIONS, differences, last_bits, once, programs

PROGRAMS = int(os.environ.get("JAXEVO_PROGRAMS", "300"))
SEED = int(os.environ.get("JAXEVO_SEED", "0"))
IN_A_KERNEL = 10
LARGE = rolling.LARGE


def test_generated_programs_give_the_values_of_jax(monkeypatch):
    """Several programs share a compilation. A difference names its statement, so none is shrunk.

    In every third kernel, even their arrays count as large and lie in memory.
    """
    drawn, found = {}, []

    @seed(SEED)
    @settings(
        max_examples=PROGRAMS * 5 // 4,  # some are drawn twice
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(programs())
    def check(program):
        if len(drawn) == PROGRAMS or drawn.setdefault(repr(program), program) is not program:
            return
        if len(drawn) % IN_A_KERNEL == 0 or len(drawn) == PROGRAMS:
            monkeypatch.setattr(rolling, "LARGE", LARGE if len(drawn) // IN_A_KERNEL % 3 else 1)
            new = list(differences(list(drawn.values())[-IN_A_KERNEL:], (SEED, len(drawn))))
            found.extend(new)
            print(*new, f"{len(drawn)} programs, {len(found)} differences", sep="\n", flush=True)

    check()
    assert (len(drawn), found) == (PROGRAMS, [])


@pytest.mark.parametrize("name", LAST_BITS)
def test_a_function_stays_within_its_last_bits_of_jax(name):
    """Prints the largest distance, for `pytest -s`."""
    rng, count = np.random.default_rng(SEED), 250_000
    operation = next(operation for operation in OPERATIONS if operation.name == name)

    def numbers():
        every_size = rng.choice([-1, 1], count) * 10 ** rng.uniform(-30, 38.5, count)
        near_zeros_of_sines = np.pi / 2 * rng.integers(-(2**17), 2**17, count)
        ordinary = rng.uniform(-1, 1, count), rng.uniform(-1, 1, count) ** 3 * 90
        return rng.permutation(np.float32([every_size, near_zeros_of_sines, *ordinary]).ravel())

    items = [numbers() for _ in operation.operands]
    ours = FusedEngine(once(lambda _, item: operation.function(*item)), (), items)((), items)
    theirs = np.asarray(jax.jit(operation.function)(*items))
    distances = last_bits(ours, theirs)
    worst = distances.argmax()
    print(f"{name}: {distances[worst]:.1f}")
    assert distances[worst] <= LAST_BITS[name], ([x[worst] for x in items], ours[worst])
