"""Settings that differ only in numbers share a kernel and a batch, and change no result by it."""

import functools
import threading

import jax.numpy as jnp
import numpy as np
import pytest

from jaxevo._internal import turns
from jaxevo.engines import templates
from jaxevo.engines.fused import FusedEngine
from jaxevo.fused import assume_finite, cpu, llvm
from jaxevo.fused.loop import Loop
from jaxevo.studies import cohorts
from jaxevo.training import launch
from jaxevo.training.plan import Plan
from tests.studies.test_sweep import SHORT, sweep
from tests.toy import Homing, Linear, evolve

TABLE, ITEMS = np.float32([1.5, 3, 1.25]), np.linspace(-2, 2, 50, dtype=np.float32)
NUMBERS = [(3.7, 5), (3.9, 5), (-3.1e-7, 9), (3.3e9, -4), (4.5, 17), (np.inf, 7), (3.7, 5)]


def chaos(rate, ticks):
    """A map in which a wrong last bit would grow, with its numbers in many kinds of operation."""

    def step(table, item, at):
        x = jnp.sin(rate * at[0] * (1 - at[0]) + table[at[1] % 3]) / (rate + 0.3)
        x = jnp.where(x > rate - 3.6, jnp.maximum(x, rate - 3.55), x * rate - item)
        return x + table[1] * rate % 1, at[1] + 1

    return Loop(
        start=lambda table, item: (item, jnp.int32(ticks)),
        step=step,
        done=lambda at: at[1] >= 40 + ticks,
        finish=lambda at: (at[0], jnp.minimum(at[1] * ticks, 100 + ticks)),
    )


def assert_one_kernel_plays_all_as_their_own_would(numbers, loop=chaos):
    found, texts = {}, set()

    def play(index):
        engine = FusedEngine(loop(*numbers[index]), TABLE, ITEMS)
        found[index] = engine(TABLE, ITEMS[index:])
        texts.add(engine._template.text)

    with templates.shared_kernels():
        turns.take_turns([functools.partial(play, index) for index in range(len(numbers))])
    for index, own in enumerate(numbers):
        alone = FusedEngine(loop(*own), TABLE, ITEMS)(TABLE, ITEMS[index:])
        np.testing.assert_equal(found[index], alone)
    return texts


def test_a_shared_kernel_gives_each_loop_its_own_last_bits():
    texts = assert_one_kernel_plays_all_as_their_own_would(NUMBERS)
    assert len(texts) <= 2  # infinity folds into other code


def test_a_shared_kernel_skips_only_what_is_zero_whatever_its_numbers():
    def masked(rate):
        def function(table, item):
            present = (item + np.arange(200, dtype=np.float32)) * (item > 1.9)
            return (rate + present).sum() + (rate * present + item).sum()

        return Loop.once(assume_finite(function))

    assert len(assert_one_kernel_plays_all_as_their_own_would([(3.7,), (4.5,)], masked)) == 1


@pytest.mark.parametrize(("together", "compiled"), [(8, 1), (1, 2)])
def test_numbers_of_an_environment_share_a_kernel(tmp_path, monkeypatch, together, compiled):
    alone = evolve(tmp_path / "alone", **SHORT | {"env": Homing(scatter=0.1, goal=0.9)})
    kernels, build = set(), llvm.build
    monkeypatch.setattr(llvm, "build", lambda text, chip: kernels.add(text) or build(text, chip))
    found = sweep(tmp_path / "sweep", {"env.goal": [0.6, 0.7, 0.9]}, together=together)
    assert len(kernels) == compiled
    assert found.runs["env.goal=0.9"].metrics.equals(alone.metrics)
    assert not found.runs["env.goal=0.7"].metrics.equals(alone.metrics)


def test_step_sizes_share_their_batches(tmp_path, monkeypatch):
    sizes, run = [], cpu.CpuKernel.run
    monkeypatch.setattr(cpu.CpuKernel, "run", lambda *x: sizes.append(len(x[2])) or run(*x))
    found = sweep(tmp_path, {"algorithm.sigma": [0.3, 1, 2]}, algorithm={"name": "ga", "rate": 1})
    assert sizes[-SHORT["generations"] :] == [3 * SHORT["runs"] * SHORT["population"]] * 6
    assert found.results.groupby("algorithm.sigma").fitness.sum().nunique() == 3


def test_only_small_settings_with_kernels_of_one_kind_form_a_cohort():
    changes = [
        {},
        {"controller": "sigmoid"},
        {"env": Homing(goal=2.0)},
        {"algorithm": "cem", "seed": 3},
        {"simulator": "real"},
        {"engine": "xla"},
        {"population": 2**20, "runs": 10},
    ]
    base = {"env": Homing(), "controller": Linear()}
    plans = {i: Plan(None, *launch.resolve({}, base | x, True)) for i, x in enumerate(changes)}
    assert cohorts.form(plans, 8) == [[0, 2, 3], [1], [4], [5], [6]]
    assert cohorts.form(plans, 2)[:3] == [[0, 3], [1], [2]]


def test_jobs_take_turns_in_order_and_equal_keys_are_served_at_once():
    served, replies = [], []

    def job(name, calls):
        for _ in range(calls):
            serve = lambda names: served.append("".join(names)) or [x.upper() for x in names]  # noqa: E731
            replies.append(turns.together(name == "b", name, serve))

    turns.take_turns([functools.partial(job, *x) for x in [("a", 1), ("b", 2), ("c", 3)]])
    assert (served, "".join(replies)) == (["ac", "b", "b", "c", "c"], "ABCBCC")


def test_an_error_cancels_the_other_jobs_after_they_have_cleaned_up():
    cleaned, threads = [], set(threading.enumerate())

    def patient():
        try:
            while True:
                turns.together("fine", None, list)
        finally:
            cleaned.append(True)

    with pytest.raises(ZeroDivisionError):
        turns.take_turns([patient, lambda: turns.together("not", 0, lambda x: 1 / 0), patient])
    assert cleaned == [True, True]
    assert set(threading.enumerate()) <= threads


def test_a_jobs_clock_counts_its_own_turns_and_its_share_of_a_call(monkeypatch):
    now, spent = [0.0], []
    monkeypatch.setattr(turns.time, "perf_counter", lambda: now[0])

    def work(seconds):
        now[0] += seconds

    def job(seconds):
        began = turns.clock()
        work(seconds)
        turns.together("all", None, lambda requests: work(10) or requests)
        spent.append(turns.clock() - began)

    turns.take_turns([functools.partial(job, 1), functools.partial(job, 2)])
    assert spent == [6, 7]
