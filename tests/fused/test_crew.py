import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxevo.engines.fused import FusedEngine
from jaxevo.fused.loop import Loop

STEP = np.int32(3)
COUNTING = Loop(
    start=lambda step, item: (item, jnp.int32(0)),
    step=lambda step, item, state: (state[0] - 1, state[1] + step),
    done=lambda state: state[0] <= 0,
    finish=lambda state: state[1],
)


def repeated(count, most_launches, change):
    """A crew, and a computation in which each batch follows from the last one's results."""
    engine = FusedEngine(COUNTING, STEP, first := np.arange(count, dtype=np.int32))

    @jax.jit
    def computation(handle):
        def launch(loop):
            results, goes_on = engine.play_in_jax(handle, loop[0])
            return change(results), loop[1] + 1, goes_on

        begin = first, 0, True
        return jax.lax.while_loop(lambda x: x[2] & (x[1] < most_launches), launch, begin)[:2]

    return engine.crew(STEP), computation


@pytest.mark.parametrize("count", [1, 17, 100])
def test_no_item_is_lost_between_threads_over_many_launches(count):
    crew, computation = repeated(count, 20_000, lambda x: (x + 1) % 101)
    expected = np.arange(count)
    for _ in range(20_000):
        expected = (3 * expected + 1) % 101
    items, launches = crew.run(computation, patience_s=600)
    assert launches == 20_000
    np.testing.assert_array_equal(items, expected)


def test_a_computation_is_told_to_stop_after_a_whole_launch():
    crew, computation = repeated(100, 2**31 - 1, lambda x: x // 3 + 1)
    items, launches = crew.run(computation, patience_s=0.05)
    np.testing.assert_array_equal(items, np.arange(100) + int(launches))


def test_ctrl_c_ends_the_wait_and_frees_the_threads():
    crew, computation = repeated(100, 2**31 - 1, lambda x: x // 3)
    with pytest.raises(KeyboardInterrupt):  # a suite in the background ignores the signal itself
        crew.run(computation, 600, lambda: signal.default_int_handler(signal.SIGINT, None))
    crew, computation = repeated(100, 5, lambda x: x // 3)
    assert crew.run(computation, patience_s=600)[1] == 5
