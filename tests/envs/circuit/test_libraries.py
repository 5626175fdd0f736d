"""The twin through gymnasium's and PettingZoo's interfaces, with their own checks."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test

from jaxevo import InputError
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.pettingzoo import ParallelGame

TWIN = "jaxevo.envs.circuit.gym:CircuitTwin-v0"
KEYS = {"track": ("a-speedway", "g-track-1"), "ticks": 90, "stall_ticks": 80, "stall_m": 0.1}


def test_a_vector_of_races_is_as_gymnasiums_own_vector_of_single_ones():
    ours = gymnasium.make_vec(TWIN, 2, render_mode=None, max_episode_steps=500, **KEYS)
    single = gymnasium.make(TWIN, render_mode=None, **KEYS).unwrapped
    check_env(single, skip_render_check=True)
    theirs = gymnasium.vector.SyncVectorEnv([lambda: single])
    actions = np.float32([[0, 0], [0, 0.3]])
    first = ours.reset(seed=4)[0]
    steps = [ours.step(actions) for _ in range(185)]
    for race in range(2):
        np.testing.assert_allclose(theirs.reset(seed=4 + race)[0][0], first[race], atol=0.01)
        for *results, info in steps:
            *expected, expected_info = theirs.step(actions[race, None])
            for got, wanted in zip(results, expected, strict=True):
                np.testing.assert_allclose(got[race], wanted[0], rtol=0.05, atol=0.5)
            if "measures" in expected_info:
                assert info["_measures"][race]
                assert info["measures"]["stalled"][race] == expected_info["measures"]["stalled"]
    terminated, truncated = np.sum([step[2:4] for step in steps], axis=0)
    assert (terminated.tolist(), truncated.tolist()) == ([2, 0], [0, 2])
    after = ours.reset(seed=4, options={"reset_mask": np.array([True, False])})[0]
    np.testing.assert_array_equal(after, [first[0], steps[-1][0][1]])

    ours.unwrapped.max_episode_steps = 3
    ours.reset(seed=4)
    assert [ours.step(actions)[3].all() for _ in range(7)] == [0, 0, 1, 0, 0, 0, 1]
    with pytest.raises(InputError, match="no render_mode"):
        gymnasium.make_vec(TWIN, 2, render_mode="human")


def test_a_race_is_a_parallel_environment_whose_rewards_add_up():
    circuit = Circuit(opponents=1, **KEYS)
    game = ParallelGame(circuit)
    parallel_api_test(game, num_cycles=100)
    game.reset(seed=0)
    earned, endings = dict.fromkeys(game.agents, 0.0), {}
    while game.agents:
        actions = {agent: np.float32([0, 0.3 * int(agent[-1])]) for agent in game.agents}
        _, rewards, terminated, truncated, infos = game.step(actions)
        for agent, reward in rewards.items():
            earned[agent] += reward
            endings[agent] = terminated[agent], truncated[agent], infos[agent]
    assert [ending[:2] for ending in endings.values()] == [(True, False), (False, True)]
    for agent, (*_, info) in endings.items():
        fitness = sum(w * info["measures"][name] for name, w in circuit.fitness_weights.items())
        assert earned[agent] == pytest.approx(fitness)
