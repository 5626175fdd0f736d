"""What holds for every twin: plain calls work, and `TwinEnv` tells how an episode ended."""

import jax
import numpy as np
import pytest

from jaxevo import Episode
from jaxevo.envs.carracing.env import CarRacing
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.gymnasium import TwinEnv
from jaxevo.envs.gymnax import Gymnax
from tests.toy import Homing

pytestmark = pytest.mark.usefixtures("unoptimised")


@pytest.mark.parametrize(
    ("env", "action"),
    [
        (Circuit(track=("a-speedway", "street-1"), grip_spread=0.1, sensor_noise=0.1), [0, 1]),
        (CarRacing(), [0, 1, 0]),
        (CarRacing(actions="discrete", observation="pixels", repeat=2), 3),
        (Gymnax(), 1),
        (Gymnax(id="Pendulum-v1"), [0.5]),
    ],
    ids=["circuit", "carracing", "pixels", "cartpole", "pendulum"],
)
def test_plain_calls_with_pythons_numbers_work(env, action):
    world = env.world([4, 7])
    state = env.step(world, env.reset(world, Episode(seed=7, slot=1)), action)
    wrapped = TwinEnv(env)
    wrapped.reset(seed=7)
    tolerance = 1 if env.spaces.image else 1e-3
    seen = np.asarray(env.observe(world, state), float)
    np.testing.assert_allclose(seen, wrapped.step(action)[0], atol=tolerance)
    assert not env.done(state)
    assert jax.tree.all(jax.tree.map(lambda value: value.shape == (), env.measures(state)))


@pytest.mark.parametrize(
    ("twin", "action", "out_of_time", "ending"),
    [
        (Circuit(ticks=300), [0, 1], True, "finished"),
        (Circuit(stall_ticks=60), [0, -1], False, "stalled"),
        (CarRacing(), [0, 0, 0], True, "timed_out"),
        (CarRacing(), [0, 0.3, 0], False, "left_field"),
        (Gymnax(), 1, False, None),
        (Gymnax(ticks=3), 1, True, None),
        (Gymnax(options={"max_steps_in_episode": 3}), 1, True, None),
        (Gymnax(id="Breakout-MinAtar", options={"max_steps_in_episode": 3}), 0, True, None),
        (Homing(), [0.1], True, None),
        (Homing(), [-1], False, None),
    ],
)
def test_flags_and_rewards(twin, action, out_of_time, ending):
    env, rewards, info = TwinEnv(twin), [], {}
    env.reset(seed=0)
    while "measures" not in info:
        _, reward, terminated, truncated, info = env.step(action)
        rewards.append(reward)
    assert (terminated, truncated) == (not out_of_time, out_of_time)
    measures = info["measures"]
    fitness = sum(weight * measures[name] for name, weight in twin.fitness_weights.items())
    assert sum(rewards) == pytest.approx(fitness)
    assert [name for name in twin.endings if measures[name]] == [ending] * bool(ending)
    if ending == "finished":
        assert max(rewards) < 50  # and not all the ticks on the road at once
