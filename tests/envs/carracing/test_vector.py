import gymnasium
import numpy as np
import pytest

from jaxevo._internal.errors import InputError
from tests.envs.carracing.drivers import REAL, TWIN, driver


def test_follows_gymnasiums_vector_env_through_endings_and_new_tracks():
    twin, real = gymnasium.make_vec(TWIN, 2), gymnasium.make_vec(REAL, 2)
    assert (twin.observation_space, twin.action_space) == (
        real.observation_space,
        real.action_space,
    )
    np.testing.assert_allclose(twin.reset(seed=5)[0], real.reset(seed=5)[0], atol=2e-3)
    gentle, ended, restarts = driver(40), np.zeros(2, bool), 0
    seen = expected = np.zeros((2, 14), np.float32)
    for _ in range(1010):
        seen, _, *flags, _ = twin.step(np.array([gentle(seen[0]), [0, 0, 0]]))
        expected, _, *real_flags, _ = real.step(np.array([gentle(expected[0]), [0, 0, 0]]))
        np.testing.assert_array_equal(flags, real_flags)
        np.testing.assert_allclose(seen[ended], expected[ended], atol=2e-3)
        restarts += ended.sum()
        ended = np.any(flags, axis=0)
    assert restarts == 2


@pytest.mark.parametrize(("actions", "gas"), [("discrete", 3), ("keys", 0)])
def test_each_press_does_what_it_does_in_the_real_game(actions, gas):
    twin, real = (gymnasium.make_vec(name, 5, actions=actions) for name in (TWIN, REAL))
    twin.reset(seed=[0] * 5)
    real.reset(seed=[0] * 5)
    presses = np.arange(5) % twin.single_action_space.n
    for action in [np.full(5, gas)] * 20 + [presses] * 5:
        (seen, rewards, *_), (expected, real_rewards, *_) = twin.step(action), real.step(action)
        np.testing.assert_allclose(rewards, real_rewards, atol=1e-5)
    np.testing.assert_allclose(seen, expected, atol=0.03)


def test_misuse_is_refused():
    with pytest.raises(InputError, match="num_envs"):
        gymnasium.make_vec(TWIN, 10**9)
    twin = gymnasium.make_vec(TWIN, 2)
    with pytest.raises(gymnasium.error.ResetNeeded):
        twin.step(np.zeros((2, 3)))
    with pytest.raises(InputError, match="one seed or 2"):
        twin.reset(seed=[1, 2, 3])
    twin.reset()
    with pytest.raises(InputError, match="finite"):
        twin.step(np.full((2, 3), np.nan))


def test_masks_time_limits_and_frames_are_as_in_gymnasiums_vector_env():
    keys = {"max_episode_steps": 4, "render_mode": "rgb_array"}
    twin, real = both = [gymnasium.make_vec(name, 3, **keys) for name in (TWIN, REAL)]
    gas, truncations = np.tile(np.float32([0, 1, 0]), (3, 1)), 0
    for step in range(10):
        if step in (0, 2, 4):  # the last comes just after two cars have ended
            mask = np.array([True, step == 0, step != 2])
            starts = [env.reset(seed=step, options={"reset_mask": mask})[0] for env in both]
            np.testing.assert_allclose(*starts, atol=0.03)
        (seen, *rest, _), (expected, *real_rest, _) = twin.step(gas), real.step(gas)
        # Box2D's joints jolt a new car sideways, so leave out the two features that show it.
        np.testing.assert_allclose(*np.delete([seen, expected], [3, 4], axis=2), atol=0.03)
        np.testing.assert_allclose(rest, real_rest, atol=1e-5)
        truncations += rest[-1].sum()
    assert truncations == 5
    frames, real_frames = np.array(twin.render()), np.array(real.render())
    assert (frames.shape, frames.dtype) == (real_frames.shape, real_frames.dtype)
    assert np.median(np.abs(frames - real_frames.astype(int))) < 10


def test_a_time_limit_can_be_longer_than_the_games():
    twin = gymnasium.make_vec(TWIN, 1, max_episode_steps=1002)
    twin.reset(seed=0)
    assert [twin.step(np.zeros((1, 3)))[3][0] for _ in range(1002)] == [False] * 1001 + [True]
