"""ARS takes its paper's step, and schedules move step sizes and learning rates."""

import jax
import numpy as np
import pytest

from jaxevo import InputError, Population
from jaxevo.evolution.ars import ARS
from jaxevo.evolution.strategies import OpenES

KEY = jax.random.key(0)


def states(algorithm, generations, size=16, genes=400):
    """The state after each generation on a slope."""
    state, tell = algorithm.init(KEY, np.zeros((size, genes), np.float32)), jax.jit(algorithm.tell)
    for key in jax.random.split(KEY, generations):
        genomes = algorithm.ask(state, key)
        state = tell(state, key, Population(genomes, genomes[:, 0]))
        yield state


def test_ars_steps_as_evosaxs_does():
    from evosax.algorithms import ARS as Theirs
    from optax import sgd

    ours = ARS(sigma=0.3, learning_rate=0.05, elite=0.5)
    first, second = states(ours, 2)
    theirs = Theirs(16, np.zeros(400), optimizer=sgd(0.05), std_schedule=lambda _: 0.3)
    state = theirs.init(KEY, first.mean, theirs.default_params)
    with jax.numpy_rank_promotion("allow"):
        state, _ = theirs.tell(
            KEY, first.candidates, -first.candidates[:, 0], state, theirs.default_params
        )
    np.testing.assert_allclose(second.mean, state.mean, atol=1e-6)


@pytest.mark.parametrize("search", [ARS, OpenES])
def test_the_step_size_and_the_learning_rate_follow_their_schedule(search):
    algorithm = search(
        sigma=1.0,
        final_sigma=0.01,
        learning_rate=1.0,
        final_learning_rate=0.001,
        schedule_generations=8,
    )
    history = list(states(algorithm, 14))
    spreads = [np.std(state.candidates, axis=0).mean() for state in history]
    np.testing.assert_allclose([spreads[0], *spreads[-2:]], [1, 0.01, 0.01], rtol=0.1)
    steps = np.abs(np.diff([algorithm.recommend(state, None) for state in history], axis=0))
    assert steps[0].mean() > 0.3 and 0 < steps[-1].mean() < 0.002


@pytest.mark.parametrize(
    ("schedule", "quarter"), [("linear", 0.775), ("cosine", 0.8682), ("exponential", 0.5623)]
)
def test_each_schedule_has_its_path(schedule, quarter):
    path = ARS(final_sigma=0.1, schedule_generations=4, schedule=schedule).between(1.0, 0.1)
    np.testing.assert_allclose([path(at) for at in (0, 1, 4, 99)], [1, quarter, 0.1, 0.1], 1e-4)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: ARS(final_sigma=0.1), "needs both"),
        (lambda: OpenES(schedule_generations=5), "needs both"),
        (lambda: OpenES(schedule="cosin"), "Did you mean 'cosine'"),
        (lambda: OpenES(final_sigma=1e-5, schedule_generations=5), "from min_sigma"),
        (lambda: ARS().init(KEY, np.zeros((5, 2))), "must be even"),
    ],
)
def test_refuses(build, cause):
    with pytest.raises(InputError, match=cause):
        build()
