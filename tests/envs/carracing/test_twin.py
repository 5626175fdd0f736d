"""The twin against Box2D, one step at a time from Box2D's own states."""

import functools

import jax
import numpy as np
import pytest

from jaxevo._internal.errors import InputError
from jaxevo.envs.base import Episode
from jaxevo.envs.carracing import twin
from jaxevo.envs.carracing.env import CarRacing
from tests.envs.carracing.drivers import driver, stacked, twin_state

SEEDS = np.arange(4)


@functools.cache
def recorded():
    """States before, observations, actions, rewards and states after, of wild and clean laps."""
    real, rows = CarRacing().make_real(), []
    for slot, grip in enumerate([400, 170, 400, 170]):
        observation, _ = real.reset(seed=slot)
        act, state, ended = driver(101, grip), twin_state(real.unwrapped, slot, 0), False
        while not ended:
            action = act(observation)
            following, reward, terminated, truncated, _ = real.step(action)
            after = twin_state(real.unwrapped, slot, state.steps + 1)
            rows.append((state, observation, action, reward, after))
            observation, state, ended = following, after, terminated or truncated
    return stacked(rows)


@functools.cache
def predicted():
    env, (before, _, actions, _, _) = CarRacing(), recorded()
    return jax.jit(jax.vmap(env.step, (None, 0, 0)))(env.world(SEEDS), before, actions)


def test_the_recording_covers_grass_the_speed_cap_and_the_steering_limit():
    state = recorded()[0]
    assert (~state.on_road).any(axis=1).sum() > 300
    assert (np.hypot(state.car.vx, state.car.vy) > 99.99).sum() > 10
    assert (np.abs(state.car.steer) > 0.4).sum() > 50


@pytest.mark.parametrize(
    ("fields", "median", "worst_percent"),
    [
        (("x", "y"), 2e-5, 3e-4),
        (("vx", "vy"), 1e-4, 0.018),
        (("yaw_rate",), 9e-6, 0.011),
        (("angle", "steer"), 1e-5, 1e-3),
        (("gas",), 1e-6, 1e-6),
    ],
)
def test_one_step_moves_the_car_as_box2d_does(fields, median, worst_percent):
    ours, real = predicted().car, recorded()[-1].car
    errors = np.linalg.norm([getattr(ours, f) - getattr(real, f) for f in fields], axis=0)
    assert np.median(errors) < median
    assert np.percentile(errors, 99) < worst_percent


def test_one_step_touches_the_same_tiles_and_earns_the_same():
    before, _, _, rewards, after = recorded()
    assert (predicted().on_road == after.on_road).all(axis=1).mean() > 0.999
    assert (predicted().visited == after.visited).all(axis=1).mean() > 0.999
    np.testing.assert_allclose(twin.reward(before, after), rewards, atol=1e-5)


def test_the_twin_sees_what_the_wrapper_sees():
    env, (states, observations, *_) = CarRacing(), recorded()
    seen = jax.jit(jax.vmap(env.observe, (None, 0)))(env.world(SEEDS), states)
    np.testing.assert_allclose(seen, observations, atol=1e-4)
    np.testing.assert_array_equal(predicted().place.point, recorded()[-1].place.point)


def test_reset_leaves_the_car_where_box2d_does():
    env, seeds = CarRacing(), np.arange(12, dtype=np.int32)
    real, expected = env.make_real(), []
    for seed in seeds.tolist():
        real.reset(seed=seed)
        expected.append(twin_state(real.unwrapped, seed, 0))
    states = jax.jit(jax.vmap(env.reset, (None, 0)))(env.world(seeds), Episode(seeds, seeds))
    assert np.abs(states.car.steer).max() > 0.04, "No start is twisted."
    jax.tree.map(
        functools.partial(np.testing.assert_allclose, atol=2e-3), states, stacked(expected)
    )


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"actions": "key"}, "Did you mean 'keys'"),
        ({"lookahead": ()}, "lookahead"),
        ({"lookahead": (3, 3)}, "rising"),
        ({"lookahead": (0, 3)}, "from 1"),
        ({"lookahead": (63,)}, "to 62"),
        ({"limits": {"center_distance": 7}}, "Did you mean .centre_distance"),
        ({"limits": {"speed": 0}}, "must be above 0"),
        ({"limits": {"speed": 90}, "observation": "pixels"}, "need env.observation=features"),
    ],
)
def test_bad_keys_are_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        CarRacing(**keys)


def test_tiles_are_marked_and_counted_across_words_and_the_laps_end():
    random, laps = np.random.default_rng(0), np.repeat([288, 289, 290, 291, 512], 512)
    tiles = np.int32((np.arange(len(laps))[:, None] + np.arange(4)) % laps[:, None])
    chosen = random.random(tiles.shape) < 0.8
    expected = np.zeros((len(laps), 512), bool)
    np.put_along_axis(expected, tiles, chosen, axis=1)
    masks = jax.jit(jax.vmap(twin._bitmask))(tiles, chosen)
    np.testing.assert_array_equal(masks, np.packbits(expected, 1, bitorder="little").view("<u4"))
    np.testing.assert_array_equal(jax.jit(jax.vmap(twin._count_neighbours))(masks), chosen.sum(1))
