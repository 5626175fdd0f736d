"""Proximal policy optimisation through the training loop."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import pytest

import jaxevo
from jaxevo import Channel, Spaces
from jaxevo._internal.errors import InputError
from tests.toy import Homing

NETWORK = {
    "name": "sigmoid",
    "hidden": [8],
    "activation": "tanh",
    "output": "linear",
    "normalise": True,
}
ALGORITHM = {"name": "ppo", "steps": 8, "batch": 64, "critic": [16], "learning_rate": 0.02}


@dataclass(frozen=True)
class Chase(Homing):
    """A tick at the goal earns 1, and one at the start about 0. Past `cliff` it blows up."""

    scatter: float = 0.5
    cliff: float = 9.0

    def observe(self, world, state):
        return jnp.where(state.position > self.cliff, jnp.nan, state.position)[None]

    def measures(self, state):
        return {"score": state.ticks - state.cost}


def train(out, env=None, **keys):
    defaults = {"generations": 120, "population": 32, "validation": {"episodes": 16}}
    defaults |= {"controller": NETWORK, "algorithm": ALGORITHM, "env": env or Chase()}
    return jaxevo.evolve(out=out, quiet=True, **defaults | keys)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("chase"), runs=2)


def test_it_learns_to_go_to_the_goal_and_stay(run):
    assert run.summary["engine"] == "fused"
    assert (run.metrics.query("generation == 0").champion < 3).all()
    starts = [Chase().reset((), jaxevo.Episode(seed, 0)).position for seed in range(16)]
    at_full_speed = np.subtract.outer(np.abs(np.subtract(starts, 1)), np.arange(1, 13) / 4)
    best = 12 - np.maximum(at_full_speed, 0).sum(axis=1).mean()
    for result in run.evaluate(episodes=16)["results"]:
        assert best - 1 < result["mean"] <= best
    assert (run.metrics.ticks == 32 * 8).all()


def test_no_fitness_is_reported_before_an_episode_is_over(run):
    assert run.metrics.query("generation == 0")[["best", "mean"]].isna().all(axis=None)
    assert run.metrics.query("generation > 2")[["best", "mean"]].notna().all(axis=None)


def test_runs_differ_and_measure_their_observations(run):
    first, second = run.checkpoint.population[:, 0]
    assert not np.array_equal(first, second)
    statistics = run.task.policy.statistics(first)
    assert 0.3 < statistics.mean[0] < 1 and 0.3 < statistics.std[0] < 1


def test_a_resumed_run_is_the_one_that_never_stopped(run, tmp_path):
    train(tmp_path, runs=2, generations=7)
    resumed = jaxevo.resume(tmp_path, generations=120, quiet=True, env=Chase())
    np.testing.assert_equal(resumed.checkpoint.learner, run.checkpoint.learner)
    assert resumed.metrics.equals(run.metrics)


def test_the_xla_engine_plays_the_same(run, tmp_path):
    plain = train(tmp_path, runs=2, generations=7, engine="xla")
    columns = ["best", "mean", "ticks"]
    expected = run.metrics.query("generation < 7")[columns]
    np.testing.assert_allclose(plain.metrics[columns], expected, rtol=1e-2)


def test_episodes_that_blow_up_do_not_spoil_the_network(tmp_path):
    broken = train(tmp_path, Chase(cliff=0.6), generations=8)
    assert np.isfinite(broken.checkpoint.population).all()
    assert (broken.checkpoint.learner["0.fitness"] == -np.inf).any()


@dataclass(frozen=True)
class Bill(Homing):
    """Each push earns 1, of which half is taken back at the time limit."""

    def observe(self, world, state):
        return jnp.float32([state.ticks == self.ticks - 1])

    def done(self, state):
        return state.ticks >= self.ticks

    def measures(self, state):
        return {"score": 4 * state.position * (1 - 0.5 * self.done(state))}


def test_a_payment_at_the_time_limit_counts_once(tmp_path):
    billed = train(tmp_path, Bill(), algorithm=ALGORITHM | {"discount": 0.99}, generations=200)
    assert billed.metrics["mean"].iloc[-1] > 5.7  # of 6


@dataclass(frozen=True)
class Buttons(Chase):
    spaces = Spaces(
        Chase.spaces.observations, (Channel("left", 0, 1), Channel("right", 0, 1)), True
    )

    def step(self, world, state, action):
        return super().step(world, state, 2.0 * action[None] - 1)


def test_it_learns_a_choice_of_actions_that_it_holds(tmp_path):
    chosen = train(tmp_path, Buttons(), algorithm=ALGORITHM | {"hold": 2})
    assert chosen.metrics.champion.iloc[-1] > 8


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"controller": "spiking"}, "needs controller.name=sigmoid"),
        ({"controller": NETWORK | {"recurrent": True}}, "without controller.recurrent"),
        ({"controller": NETWORK | {"prune": 0.01}}, "or prune"),
        ({"simulator": "real"}, "needs simulator=twin"),
        ({"validation": None}, "needs validation"),
        ({"fitness": {"synops": -1}}, "cannot weigh synops"),
        ({"population": 2**20}, "population x algorithm.steps"),
        ({"algorithm": ALGORITHM | {"final_sigma": 0.1}}, "schedule_generations"),
    ],
)
def test_what_it_cannot_learn_is_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path, **keys)
    assert not list(tmp_path.iterdir())
