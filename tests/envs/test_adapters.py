import dataclasses

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import jaxevo
from jaxevo._internal.errors import InputError
from jaxevo.envs.gymnasium import Gymnasium
from jaxevo.envs.gymnax import Gymnax
from jaxevo.spaces import bounds


def play(env, choose, seed=0):
    observation, _ = env.reset(seed=seed)
    observations, total = [observation], 0.0
    while True:
        observation, reward, terminated, truncated, info = env.step(choose(observation))
        observations.append(observation)
        total += reward
        if terminated or truncated:
            return np.array(observations), total, info["measures"]


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
@pytest.mark.parametrize("adapter", [Gymnasium, Gymnax])
def test_passes_gymnasiums_checker(adapter):
    check_env(adapter().make_real(), skip_render_check=True)


def test_gymnax_cartpole_follows_gymnasiums_from_the_same_start():
    observations, total, measures = play(Gymnax().make_real(), lambda _: 1)
    real = gymnasium.make("CartPole-v1")
    real.reset()
    real.unwrapped.state = observations[0].astype(float)
    for observation in observations[1:]:
        expected, _, terminated, _, _ = real.step(1)
        np.testing.assert_allclose(observation, expected, atol=1e-5)
    assert terminated
    assert measures == {"score": total} == {"score": len(observations) - 1}


def test_both_libraries_describe_cartpole_alike():
    ours, theirs = (bounds(task.spaces.observations) for task in (Gymnax(), Gymnasium()))
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    np.testing.assert_allclose(ours[1], [4.8, 3, 0.41888, 3], rtol=1e-4)


@pytest.mark.parametrize("adapter", [Gymnasium, Gymnax])
def test_continuous_actions_and_our_time_limit(adapter):
    task = adapter(id="Pendulum-v1", ticks=7)
    observations, total, measures = play(task.make_real(), lambda _: np.float32([1.5]))
    assert task.spaces.actions[0][1:] == (-2, 2)
    assert observations.shape == (8, 3)
    assert measures["score"] == pytest.approx(total) and total < 0


def test_discrete_observations_become_one_hot_and_options_arrive():
    task = Gymnasium(id="FrozenLake-v1", options={"is_slippery": False})
    observations, _, _ = play(task.make_real(), lambda _: 1)
    assert observations.argmax(axis=1).tolist() == [0, 4, 8, 12]


@pytest.mark.parametrize(
    ("adapter", "keys", "cause"),
    [
        (Gymnasium, {"id": "this:CartPole-v1"}, "would import a module"),
        (Gymnasium, {"id": "CartPol-v1"}, "CartPole"),
        (Gymnasium, {"options": {"wind": 1}}, "wind"),
        (Gymnax, {"id": "CartPol-v1"}, "Did you mean 'CartPole-v1'"),
        (Gymnax, {"options": {"gravitas": 1}}, "Did you mean 'gravity'"),
        (Gymnax, {"ticks": 0}, "env.ticks"),
    ],
)
def test_refuses(adapter, keys, cause):
    with pytest.raises(InputError, match=cause):
        _ = adapter(**keys).spaces


def test_an_environment_that_only_this_process_has_registered_trains(tmp_path, monkeypatch):
    spec = dataclasses.replace(gymnasium.spec("CartPole-v1"), id="Mine-v0")
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    env = {"name": "gymnasium", "id": spec.id, "ticks": 5}
    run = jaxevo.evolve(env=env, generations=1, out=tmp_path, quiet=True)
    assert run.summary["runs"][0]["fitness"] == 5


@pytest.mark.parametrize("values", [5, 6])
def test_gymnax_keeps_the_time_limit_when_it_has_a_flag_of_its_own(values, monkeypatch):
    """Since gymnax 1.0, `step_env` leaves the time limit out of its `terminated`."""
    task = Gymnax(options={"max_steps_in_episode": 4})
    env, _ = task._made
    step_env = env.step_env

    def step(key, state, action, params):
        *results, info = step_env(key, state, action, params.replace(max_steps_in_episode=99))
        return *results, *[results[1].time >= 4] * (values == 6), info

    monkeypatch.setattr(env, "step_env", step)
    if values == 5:
        env.is_truncated = lambda state, params: state.time >= params.max_steps_in_episode
    real = task.make_real()
    real.reset(seed=0)
    assert [real.step(0)[2:4] for _ in range(4)] == [(False, False)] * 3 + [(False, True)]
