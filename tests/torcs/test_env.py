import signal

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import check_env

from jaxevo._internal.errors import InputError, SimulatorError
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.circuit.real.env import TorcsEnv
from tests.torcs.scr import family

CIRCUIT = Circuit(track=("g-track-1", "mirrored:g-track-1"), ticks=700, max_damage=100)


@pytest.fixture(scope="module")
def env():
    with CIRCUIT.make_real() as env:
        yield env


def follow_the_road(observation):
    angle, track_position = observation[:2]
    return [angle - 0.5 * track_position, 0.4]


def play(env, policy, seed=0):
    """The rewards, and what else the last step gave."""
    observation, _ = env.reset(seed=seed)
    rewards, terminated, truncated = [], False, False
    while not (terminated or truncated):
        observation, reward, terminated, truncated, info = env.step(policy(observation))
        rewards.append(reward)
    return rewards, terminated, info


def fitness(measures):
    return sum(weight * measures[name] for name, weight in CIRCUIT.fitness_weights.items())


def test_it_passes_gymnasiums_checks(env):
    check_env(env, skip_render_check=True)


def test_rewards_arrive_evenly_and_add_up_to_the_fitness(env):
    rewards, terminated, info = play(env, follow_the_road)
    assert (len(rewards), terminated, info["measures"]["finished"]) == (700, False, 1)
    assert info["measures"]["distance_m"] == info["sensors"].raced_m > 100
    assert sum(rewards) == pytest.approx(fitness(info["measures"]), abs=0.01)
    assert 0.9 < min(rewards) < max(rewards) < 30


def test_a_crash_into_the_wall_terminates(env):
    rewards, terminated, info = play(env, lambda seen: [-0.15 * (seen[2] > 90 or seen[1] < 0.2), 1])
    assert terminated
    assert info["measures"]["damage"] > 100
    assert (info["measures"]["wrecked"], info["measures"]["stalled"]) == (1, 0)
    assert sum(rewards) == pytest.approx(fitness(info["measures"]), abs=0.01)


def test_a_car_that_torcs_takes_off_terminates():
    with TorcsEnv(Circuit(track="mixed-1")) as env:  # so short that a lap may last only 186 s
        rewards, terminated, info = play(env, lambda _: [0, -1])
        assert terminated
        assert info["measures"]["stalled"] == 1
        assert 8500 < len(rewards) < 10_000
        assert sum(rewards) == pytest.approx(fitness(info["measures"]), abs=0.01)
        assert env.reset()[1]["sensors"].lap_time_s < 0


def test_the_seed_picks_the_track(env):
    track_positions = [env.reset(seed=seed)[0][1] for seed in (0, 1, 2)]
    assert track_positions == pytest.approx([1 / 3, -1 / 3, 1 / 3], abs=0.01)


def test_info_has_the_pose_and_the_controls(env):
    env.reset(seed=0)
    *_, info = env.step([0.5, 2.0])
    assert info["pose"] == pytest.approx([65.5777, 20.5396, -0.361054])
    assert info["controls"] == (1, 0, 0, 0.5, 1)


def test_nan_counts_as_no_action_and_a_wrong_shape_is_refused(env):
    assert play(env, lambda _: [np.nan, np.nan])[0] == play(env, lambda _: [0, 0])[0]
    with pytest.raises(InputError, match="2 numbers"):
        env.step([0, 0, 0])


@pytest.mark.parametrize(
    ("blow", "message"), [(signal.SIGKILL, "has ended"), (signal.SIGSTOP, "silent")]
)
def test_a_crashed_or_hung_torcs_raises_and_the_next_reset_restarts_it(env, blow, message):
    unbroken = play(env, follow_the_road)[0]
    with TorcsEnv(CIRCUIT, timeout_s=2) as env:
        env.reset(seed=0)
        family(env.torcs.pid)[-1].send_signal(blow)
        with pytest.raises(SimulatorError, match=message):
            for _ in range(100):
                env.step([0, 1])
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step([0, 1])
        assert play(env, follow_the_road)[0] == unbroken


def test_a_torcs_that_died_between_races_goes_unnoticed(env):
    first, _ = env.reset(seed=0)
    psutil.Process(env.torcs.pid).kill()
    assert env.reset(seed=0)[0].tolist() == first.tolist()


def test_memory_and_descriptors_stay_flat_over_200_races(env):
    def usage_after(races):
        for _ in range(races):
            env.reset(seed=0)
            for _ in range(10):
                env.step([0, 1])
        processes = [psutil.Process(), *family(env.torcs.pid)]
        return np.array([(process.memory_info().rss, process.num_fds()) for process in processes])

    before = usage_after(10)
    growth = usage_after(200) - before
    assert growth[:, 0].max() < 2**20
    assert growth[:, 1].max() <= 0
