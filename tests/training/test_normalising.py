"""Statistics of observations are right, and go wherever a genome goes."""

from dataclasses import dataclass

import jax
import numpy as np
import pandas as pd
import pytest

import jaxevo
from jaxevo.controllers.normalisation import Statistics
from jaxevo.plots import record_drive
from tests import toy

pytestmark = pytest.mark.usefixtures("unoptimised")


@dataclass(frozen=True)
class FarAway(toy.Homing):
    """Shows its position in a unit, and at an offset, that its usual range does not foresee."""

    def observe(self, world, state):
        return 500 + 40 * state.position[None]


NETWORK = {"name": "sigmoid", "hidden": [], "output": "linear", "centred": True, "normalise": True}
KEYS = {"env": FarAway(scatter=0.5), "controller": NETWORK, "algorithm": "ars", "population": 16}
STAGES = {"stages": [{"generation": 5, "episodes": 2}], "runs": 2}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return toy.evolve(tmp_path_factory.mktemp("run"), generations=60, **KEYS, **STAGES)


def test_updates_give_numpys_mean_and_deviation():
    spaces = jaxevo.Spaces((jaxevo.Channel("x", -1, 1), jaxevo.Channel("still", 0, 6)), ())
    seen = np.random.default_rng(0).normal([70, 2], [5, 0], (900, 2))
    statistics, count = Statistics.neutral(spaces), 0
    for batch in np.split(seen, [10, 400]):
        count += len(batch)
        moments = np.mean([statistics.moments(row) for row in batch], axis=0)
        statistics = statistics.updated(spaces, moments, np.array([len(batch) / count]))
    np.testing.assert_allclose(statistics.mean, seen.mean(axis=0), rtol=1e-6)
    np.testing.assert_allclose(statistics.std, [seen[:, 0].std(), 1e-3], rtol=1e-5)
    scaled = statistics.scale(spaces, seen)
    np.testing.assert_allclose([scaled.mean(0), scaled.std(0)], [[0, 3], [1 / 3, 0]], atol=1e-4)


def test_it_learns_what_it_cannot_see_without(run, tmp_path):
    blind = toy.evolve(tmp_path, **KEYS | {"controller": NETWORK | {"normalise": False}})
    score, blind_score = (x.evaluate(episodes=50)["results"][0]["mean"] for x in (run, blind))
    assert score > -3.5 > blind_score
    statistics = run.task.policy.statistics(run.checkpoint.population[:, 0])
    assert (abs(statistics.mean - 530) < 20).all() and (abs(statistics.std - 30) < 20).all()
    assert statistics.mean[0] != statistics.mean[1]


def test_champions_keep_the_statistics_that_they_won_with(run):
    recorded = [champion["fitness"] for champion in run.summary["runs"]]
    assert [row["fitness"] for row in run.evaluate(seed="winning")["results"]] == recorded


def test_a_loaded_and_an_exported_champion_act_as_in_the_twin(run):
    agent, drive = jaxevo.load(run.folder, trust=True).champion(), record_drive(run)
    exported = jax.export.deserialize(agent.export().serialize())
    memory = np.zeros(exported.in_avals[0].shape, np.uint8)
    for observation, action in zip(drive.observations, drive.actions, strict=True):
        np.testing.assert_allclose(agent.act(observation), action, atol=1e-5)
        np.testing.assert_allclose(exported.call(memory, observation)[1], action, atol=1e-5)


def test_it_resumes_exactly(run, tmp_path):
    toy.evolve(tmp_path, generations=9, **KEYS, **STAGES)
    resumed = jaxevo.resume(tmp_path, generations=60, trust=True, quiet=True)
    pd.testing.assert_frame_equal(resumed.metrics, run.metrics, check_exact=True)
    np.testing.assert_array_equal(resumed.checkpoint.population, run.checkpoint.population)


def test_a_run_that_starts_from_another_keeps_its_statistics(run, tmp_path):
    child = toy.evolve(tmp_path, generations=3, runs=2, start_from=str(run.folder), **KEYS)
    before, after = (x.task.policy.statistics(x.checkpoint.champions.genome) for x in (run, child))
    np.testing.assert_array_equal(after, before)


def test_the_real_simulator_gathers_what_the_twin_does(tmp_path, monkeypatch):
    monkeypatch.setattr(FarAway, "runs_in_subprocess", False)
    keys = KEYS | {"generations": 2, "population": 4, "runs": 1}
    twin, real = (toy.evolve(tmp_path / x, simulator=x, **keys) for x in ("twin", "real"))
    np.testing.assert_allclose(real.checkpoint.population, twin.checkpoint.population, rtol=1e-3)


def test_an_algorithm_that_remembers_fitness_is_refused(tmp_path):
    with pytest.raises(jaxevo.InputError, match="EP remembers fitness"):
        toy.evolve(tmp_path, **KEYS | {"algorithm": "ep"})
