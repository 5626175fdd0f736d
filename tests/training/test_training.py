import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import jaxevo
from jaxevo.evaluation.task import FIRST_TRAINING_SEED, FIRST_VALIDATION_SEED
from jaxevo.evolution.ep import EP
from jaxevo.training import lookahead
from tests.toy import Homing, Linear, evolve

NOISY = Homing(scatter=0.3)


@dataclass(frozen=True)
class PlainEP(EP):
    looks_ahead = False


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return evolve(tmp_path_factory.mktemp("run"), env=NOISY, episodes=2, generations=70)


def test_looking_ahead_gives_the_plain_loops_results(run, tmp_path):
    plain = evolve(tmp_path, env=NOISY, episodes=2, generations=70, algorithm=PlainEP())
    pd.testing.assert_frame_equal(run.metrics, plain.metrics, check_exact=True)
    np.testing.assert_array_equal(run.checkpoint.population, plain.checkpoint.population)


@dataclass(frozen=True)
class PickyEP(EP):
    def threshold(self, state):
        return super().threshold(state) + 0.01 * abs(super().threshold(state))  # NaN at first


@pytest.mark.parametrize("lanes", [32, 16_896], ids=["a CPU", "a GPU"])
def test_looking_ahead_keeps_to_stages_validations_and_retests(lanes, tmp_path, monkeypatch):
    keys = {"env": NOISY, "generations": 150, "algorithm": PickyEP(retests=2)}
    keys |= {"validation": {"episodes": 2, "every": 37}}
    keys |= {"stages": [{"generation": 60, "env": {"goal": 0.5}}]}
    monkeypatch.setattr(lookahead, "lanes", lambda **_: lanes)
    monkeypatch.setattr(lookahead, "_on_cpu", lambda _: lanes == 32)
    ahead = evolve(tmp_path / "ahead", **keys)
    monkeypatch.setattr(lookahead, "lanes", lambda **_: 0)
    plain = evolve(tmp_path / "plain", **keys)
    pd.testing.assert_frame_equal(ahead.metrics, plain.metrics, check_exact=True)
    np.testing.assert_equal(ahead.checkpoint.learner, plain.checkpoint.learner)


def test_a_run_does_not_depend_on_the_runs_beside_it(run, tmp_path):
    alone = evolve(tmp_path, env=NOISY, episodes=2, generations=70, runs=1)
    first = run.metrics[run.metrics.run == 0].reset_index(drop=True)
    pd.testing.assert_frame_equal(alone.metrics, first, check_exact=True)


def test_higher_fitness_is_better(run):
    mean = run.metrics.groupby("generation")["mean"].mean()
    assert mean.is_monotonic_increasing
    assert mean.iloc[-1] > mean.iloc[0] + 10


def test_the_champion_gives_its_recorded_fitness_again(run):
    recorded = [champion["fitness"] for champion in run.summary["runs"]]
    assert [row["fitness"] for row in run.evaluate(seed="winning")["results"]] == recorded
    assert recorded == run.metrics.groupby("run").best.max().tolist()


def test_the_files_agree_with_the_checkpoint(run):
    pd.testing.assert_frame_equal(pd.read_csv(run.folder / "metrics.csv"), run.metrics)
    summary = json.loads((run.folder / "summary.json").read_text())
    assert summary == run.summary
    assert list(run.metrics)[:4] == ["run", "generation", "best", "mean"]
    assert run.timing.train_s.is_monotonic_increasing
    assert run.config.env.scatter == 0.3


def test_ticks_count_only_live_individuals(run):
    assert run.summary["ticks"] == run.metrics.ticks.sum()
    assert run.metrics.ticks.max() == 5 * 2 * NOISY.ticks
    assert run.metrics.ticks.min() < 5 * 2 * NOISY.ticks


def test_nan_earns_nothing_and_harms_no_one(tmp_path):
    run = evolve(tmp_path, controller=Linear(fragile=True), generations=1, population=20)
    broken = run.checkpoint.population[..., 0] < 0
    assert 0 < broken.sum() < broken.size
    np.testing.assert_array_equal(np.isneginf(run.checkpoint.population_fitness), broken)
    assert np.isfinite(run.metrics[["best", "mean", "champion"]]).all(axis=None)


@pytest.mark.parametrize("simulator", ["twin", "real"])
def test_infinite_weights_rank_last(run, simulator):
    broken = jaxevo.load(run.folder, trust=True)
    broken.checkpoint.champions.genome[1:] = [[np.inf, 0], [0, np.nan]]
    first, *others = broken.evaluate(simulator, seed="winning")["results"]
    assert [result["fitness"] for result in others] == [None, None]
    assert first["fitness"] == pytest.approx(run.summary["runs"][0]["fitness"], abs=1e-5)


def test_champions_are_chosen_on_validation_seeds_and_reported_on_others(tmp_path):
    run = evolve(tmp_path, env=NOISY, validation={"episodes": 6, "every": 10})
    recorded = [champion["fitness"] for champion in run.summary["runs"]]
    again = run.evaluate(seed=FIRST_VALIDATION_SEED)["results"]
    assert [result["fitness"] for result in again] == recorded
    reported = run.evaluate()["results"]
    assert all(result["seed"] + 6 < FIRST_TRAINING_SEED for result in reported)
    assert [result["fitness"] for result in reported] != recorded


def test_stages_change_the_task_and_resume_exactly(tmp_path):
    stages = [{"generation": 12, "env": {"goal": -1.0}, "fitness": {"score": 2.0}, "episodes": 2}]
    whole = evolve(tmp_path / "whole", stages=stages)
    assert whole.env.goal == -1
    assert (whole.metrics.query("generation == 11").position > 0).all()
    for champion in whole.summary["runs"]:
        assert champion["position"] < 0
        assert champion["fitness"] == pytest.approx(2 * champion["score"])

    evolve(tmp_path / "parts", stages=stages, generations=12)
    parts = jaxevo.resume(tmp_path / "parts", generations=30, trust=True, quiet=True)
    pd.testing.assert_frame_equal(parts.metrics, whole.metrics, check_exact=True)


def test_a_late_stages_mistake_is_found_before_training(tmp_path):
    with pytest.raises(jaxevo.InputError, match="Did you mean 'position'"):
        evolve(tmp_path / "run", stages=[{"generation": 20, "fitness": {"positoin": 1}}])
    assert not any(tmp_path.iterdir())


def test_a_run_starts_from_an_earlier_population(run, tmp_path):
    later = evolve(tmp_path, start_from=run.folder, generations=1, runs=4, population=7)
    for i, genomes in enumerate(later.checkpoint.population):
        assert set(map(tuple, genomes)) == set(map(tuple, run.checkpoint.population[i % 3]))


def test_a_multi_objective_search_saves_its_front(tmp_path):
    run = evolve(tmp_path, algorithm="nsga2", population=16, fitness={"position": -1}, runs=1)
    front = pd.read_csv(tmp_path / "front.csv").drop_duplicates("score").sort_values("score")
    assert len(front) > 3
    assert front.position.is_monotonic_increasing  # a better score must cost position
    member = run.member(0, front.individual.iloc[0])
    np.testing.assert_array_equal(
        member.genome, run.checkpoint.population[0, front.individual.iloc[0]]
    )


def test_callbacks_and_tensorboard_see_every_generation(tmp_path):
    updates = []
    run = evolve(tmp_path, callbacks=[updates.append], tensorboard=True)
    assert [update.generation for update in updates] == list(range(30))
    best = [update.metrics["best"] for update in updates]
    np.testing.assert_array_equal(best, run.checkpoint.metrics["best"])
    (events,) = (tmp_path / "tensorboard").iterdir()
    assert events.read_bytes().count(b"champion") == 30


def test_retests_spare_the_losers_and_change_with_no_batching(tmp_path, monkeypatch):
    keys = {"env": NOISY, "algorithm": EP(retests=3)}
    run = evolve(tmp_path / "ahead", **keys)
    recorded = [champion["fitness"] for champion in run.summary["runs"]]
    results = run.evaluate(seed="winning")["results"]
    assert [(result["fitness"], len(result["scores"])) for result in results] == [
        (fitness, 4) for fitness in recorded
    ]
    ticks = run.metrics.groupby("generation").ticks.sum()
    assert ticks[10:].mean() < ticks[0] / 2  # all of generation 0 is retested

    keys["algorithm"] = PlainEP(retests=3)
    for lanes in 1, 1000:  # the retests are played after the first test, or along with it
        monkeypatch.setattr("jaxevo.engines.fused.lanes", lambda _, lanes=lanes: lanes)
        assert evolve(tmp_path / str(lanes), **keys).metrics.equals(run.metrics)


def test_a_run_that_ends_between_validations_gets_one_more_and_resumes_exactly(tmp_path):
    keys = {"env": NOISY, "algorithm": "cem", "validation": {"episodes": 4, "every": 100}}
    short = evolve(tmp_path / "short", generations=7, **keys)
    fitness = short.checkpoint.champions.fitness
    assert fitness.sum() > short.metrics.champion[-3:].sum()
    again = jaxevo.resume(short.folder, trust=True, quiet=True)
    assert again.checkpoint.champions.fitness.tolist() == fitness.tolist()
    longer = jaxevo.resume(short.folder, generations=16, trust=True, quiet=True)
    assert longer.metrics.equals(evolve(tmp_path / "long", generations=16, **keys).metrics)
