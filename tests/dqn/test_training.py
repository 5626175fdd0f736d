"""Double DQN through the training loop."""

import numpy as np
import pytest

import jaxevo
from jaxevo._internal.errors import InputError
from tests.dqn.beacon import KEYS, TIME_LIMIT, Beacon, train


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("beacon"))


def stored(run, *names):
    return (run.checkpoint.learner[f"agent_states.0.buffer.steps.{name}"] for name in names)


def assert_same_state(one, other):
    np.testing.assert_equal(one.checkpoint.learner, other.checkpoint.learner)
    assert one.metrics.equals(other.metrics)


def test_it_learns_to_reach_the_beacon_from_every_start(run):
    assert run.metrics["champion"].iloc[0] < 0.8
    loaded = jaxevo.load(run.folder, env=Beacon())
    assert loaded.evaluate()["results"][0]["mean"] == 1


def test_only_the_time_limit_and_the_end_of_a_round_leave_a_value_to_bootstrap_from(run):
    age, reward, terminated, cut = stored(run, "age", "reward", "terminated", "cut")
    timed_out = age == TIME_LIMIT - 1
    round_over = (np.arange(len(age)) % 64 == 63)[:, None]
    assert {-1, 1} < set(reward.ravel()) and (timed_out & cut).any()
    np.testing.assert_array_equal(terminated, reward != 0)
    np.testing.assert_array_equal(cut, (timed_out | round_over) & ~terminated)


def test_a_resumed_run_is_the_one_that_never_stopped(run, tmp_path):
    train(tmp_path, generations=3)
    assert_same_state(jaxevo.resume(tmp_path, generations=8, quiet=True, env=Beacon()), run)


def test_a_measure_may_not_hide_the_loss(tmp_path):
    class Lossy(Beacon):
        def measures(self, state):
            return super().measures(state) | {"loss": 0.0}

    with pytest.raises(InputError, match="'loss' clashes"):
        train(tmp_path, env=Lossy())


def test_a_new_stage_keeps_the_networks_and_the_buffer(run, tmp_path):
    staged = train(tmp_path, stages=[{"generation": 3}])
    np.testing.assert_equal(staged.checkpoint.learner, run.checkpoint.learner)


def test_the_real_simulator_teaches_what_its_twin_does(run, tmp_path):
    real = train(tmp_path, simulator="real", generations=2)
    assert real.summary["engine"] == "real"
    np.testing.assert_allclose(real.metrics, run.metrics[:2][real.metrics.columns], rtol=1e-3)


def test_a_teacher_drives_at_first_and_is_learnt_from(run, tmp_path, monkeypatch):
    seeing = {"env": Beacon(pixels=False), "controller": {"name": "sigmoid", "hidden": []}}
    teacher = jaxevo.evolve(out=tmp_path / "teacher", quiet=True, **KEYS | seeing)
    assert teacher.summary["runs"][0]["fitness"] == 1
    monkeypatch.setattr(
        "jaxevo.training.teacher.load", lambda _: teacher
    )  # as Beacon is not trusted
    keys = {"teacher": str(teacher.folder), "epsilon": [0.01, 0.01], "steps": 128}
    pupil = train(tmp_path / "pupil", keys, generations=1, runs=2)
    action, advice = (column[:128] for column in stored(pupil, "action", "advice"))
    assert (action == advice).mean() > 0.97
    assert pupil.metrics["champion"].min() > run.metrics["champion"].iloc[1]
    assert not np.array_equal(*pupil.checkpoint.champions.genome)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"algorithm": {"replay": 2**30}}, "GB of memory"),
        ({"algorithm": {"replay": 40}}, "replay must be"),
        ({"algorithm": {"discount": 1.5}}, "discount must be"),
        ({"algorithm": {"off_road_cost": float("inf")}}, "finite"),
        ({"algorithm": {"epsilon": [0.1]}}, "two chances"),
        ({"algorithm": {"teacher": "no such run"}}, "no such run"),
        ({"algorithm": {"teacher": "pretrained:carracing_ddqn"}, "simulator": "real"}, "twin"),
        ({"algorithm": {"teacher": "pretrained:snn_track3"}}, "another environment"),
        ({"controller": {"shrink": 5}}, "must divide"),
        ({"controller": {"filters": [8]}}, "as many kernels"),
        ({"env": {"observation": "features"}}, "needs images"),
        ({"env": {"actions": "continuous"}}, "discrete actions"),
        ({"env": {"repeat": 0}}, "env.repeat"),
        ({"validation": None}, "validation"),
        ({"fitness": {"score": 2}}, "no fitness weights"),
        ({"population": 257, "simulator": "real"}, "population"),
    ],
)
def test_bad_keys_are_refused_before_anything_is_written(keys, message, tmp_path):
    with pytest.raises(InputError, match=message):
        jaxevo.evolve("carracing_ddqn", out=tmp_path / "run", **keys)
    assert not (tmp_path / "run").exists()
