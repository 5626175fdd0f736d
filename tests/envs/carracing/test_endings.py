"""How episodes end, in the real game and in the twin alike."""

import json

import gymnasium
import jax
import numpy as np
import pytest

from jaxevo.envs.carracing.env import CarRacing
from jaxevo.envs.gymnasium import TwinEnv
from tests.envs.carracing.drivers import REAL, TWIN, driver, twin_state

SEED = 1

both = pytest.mark.parametrize("name", [REAL, TWIN], ids=["real", "twin"])


def straight_on(observation):
    return np.array([0, 0.1, 0], np.float32)


def corner_cutter():
    """Leaves the road for a moment, too late to come round to that place again."""
    act, clock = driver(101, 170), iter(range(1000))

    def cut(observation):
        if 400 < next(clock) < 440:
            observation = observation - 12 * (np.arange(len(observation)) == 5)
        return act(observation)

    return cut


def play(name, act):
    """One episode's rewards, its last two flags, and what `info` says of the lap."""
    game = gymnasium.make_vec(name, 1)
    (observations, _), rewards = game.reset(seed=SEED), []
    while True:
        observations, (reward,), (terminated,), (truncated,), info = game.step(
            act(observations[0])[None]
        )
        rewards.append(reward)
        if terminated or truncated:
            return rewards, terminated, truncated, info.get("lap_finished", [None])[0]


@both
def test_a_lap_is_a_termination_that_scores_1000_less_its_time(name):
    rewards, terminated, truncated, lap_finished = play(name, driver(101, 170))
    assert (terminated, truncated, lap_finished) == (True, False, True)
    assert sum(rewards) == pytest.approx(1000 - 0.1 * len(rewards), abs=1e-3)


@both
def test_leaving_the_field_is_a_termination_that_costs_100(name):
    rewards, terminated, truncated, lap_finished = play(name, straight_on)
    assert (terminated, truncated, lap_finished) == (True, False, False)
    assert rewards[-1] == -100


@both
def test_a_missed_tile_keeps_the_lap_open_until_the_time_limit(name):
    rewards, terminated, truncated, lap_finished = play(name, corner_cutter())
    assert (terminated, truncated, lap_finished) == (False, True, None)
    assert len(rewards) == 1000
    assert 0.95 * 1000 - 100 < sum(rewards) < 900, "Gymnasium's lap_complete_percent is 0.95."


def test_gymnasium_still_needs_every_tile():
    """The twin copies this rule, so it must change if gymnasium ever heeds its 95%."""
    game = gymnasium.make(REAL)
    observation, _ = game.reset(seed=SEED)
    game.unwrapped.road[100].road_visited = True  # so that it is never counted
    act, ended, points = driver(101, 170), False, []
    while not ended:
        observation, _, terminated, truncated, _ = game.step(act(observation))
        points.append(game.unwrapped.place.point)
        ended = terminated or truncated
    assert np.diff(points).min() < -200, "The car never crossed the line."
    assert game.unwrapped.tile_visited_count == len(game.unwrapped.track) - 1
    assert not terminated


@pytest.mark.parametrize(
    "make_driver", [lambda: straight_on, corner_cutter, lambda: driver(101, 170)]
)
def test_the_measures_agree(make_driver):
    env = CarRacing()
    real, act = env.make_real(), make_driver()
    (observation, info) = real.reset(seed=SEED)
    steps = 0
    while "measures" not in info:
        observation, *_, info = real.step(act(observation))
        steps += 1
    state = twin_state(real.unwrapped, 0, steps)
    assert env.done(state)
    assert jax.tree.map(float, env.measures(state)) == pytest.approx(info["measures"], abs=1e-3)


@pytest.mark.parametrize("simulator", ["twin", "real"])
def test_beyond_limits_sums_the_excess_of_what_the_driver_saw(simulator):
    env = CarRacing(limits={"centre_distance": 0.5, "speed": 60.0}, repeat=2)
    game, act = env.make_real() if simulator == "real" else TwinEnv(env), driver(101, 170)
    (observation, info), seen = game.reset(seed=SEED), []
    while "measures" not in info:
        seen.append(observation[[5, 0]])
        observation, *_, info = game.step(act(observation))
    shares = np.abs(seen) / [0.5, 60] - 1
    assert (shares < 0).any(axis=0).all() and (shares > 0.4).any(axis=0).all()
    expected = np.square(shares.clip(0, 0.4)).sum()
    assert info["measures"]["beyond_limits"] == pytest.approx(expected, rel=1e-4)


def test_the_real_game_with_limits_has_a_spec_that_gymnasium_can_save():
    spec = json.loads(CarRacing(limits={"speed": 60.0}).make_real().spec.to_json())
    assert spec["additional_wrappers"][-1]["kwargs"]["limits"] == {"speed": 60.0}
