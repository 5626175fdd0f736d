"""The twin's frames and held actions, against gymnasium's."""

import contextlib
import dataclasses

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.envs.box2d import car_dynamics

import jaxevo
from benchmarks.pixels import difference, frame_pairs
from jaxevo.dqn.games import TwinGames
from jaxevo.envs.carracing.actions import PRESSES
from jaxevo.envs.carracing.env import CarRacing
from jaxevo.envs.carracing.pixels_overlay import CAR_AREA, DASHBOARD_ROW, HULL
from tests.envs.carracing.drivers import stacked, twin_state

HELD = CarRacing(actions="combined", observation="pixels", repeat=4)


@pytest.fixture(scope="module")
def pairs():
    return frame_pairs(episodes=2, every=23)


def test_every_frame_is_like_gymnasiums_from_the_opening_zoom_on(pairs):
    states, real, ours = pairs
    assert (states.steps < 50).sum() == 6 and not states.on_road.all()
    assert ours.dtype == np.uint8
    assert difference(real, ours).mean((1, 2, 3)).max() < 1


@pytest.mark.parametrize(
    ("area", "most"),
    [(CAR_AREA, 4), (np.s_[DASHBOARD_ROW:, :12], 6), (np.s_[DASHBOARD_ROW:, 12:], 0.2)],
    ids=["car", "score", "gauges"],
)
def test_the_small_parts_of_the_frame_are_alike_too(pairs, area, most):
    assert difference(*pairs[1:])[:, *area].mean() < most


def test_kerbs_lie_where_gymnasium_paints_them(pairs):
    real, ours = (frames[:, : CAR_AREA[0].start, :, 0] > 180 for frames in pairs[1:])
    assert (real & ours).sum() > 0.8 * (real | ours).sum() > 100


def test_skipping_the_drawing_changes_no_frame_or_reward_of_the_stock_game():
    controls = np.array(list(PRESSES["combined"].values()))
    with gymnasium.make("CarRacing-v3") as stock, HELD.make_real() as held:
        np.testing.assert_array_equal(held.reset(seed=3)[0], stock.reset(seed=3)[0])
        for action in [0] * 8 + list(range(len(controls))):
            steps = [stock.step(controls[action]) for _ in range(HELD.repeat)]
            frame, reward, *_ = held.step(action)
            np.testing.assert_array_equal(frame, steps[-1][0])
            assert reward == sum(step[1] for step in steps)


@pytest.mark.parametrize(("action", "ending"), [(0, "terminated"), (1, "truncated")])
def test_held_steps_give_gymnasiums_feedback_to_the_end(action, ending):
    """Full gas leaves the field. Coasting meets the time limit, in the middle of a step."""
    env = dataclasses.replace(HELD, repeat=90)
    seen, felt = env.make_real(), dataclasses.replace(env, observation="features").make_real()
    with contextlib.closing(seen), contextlib.closing(felt):
        frames, states, real = [seen.reset(seed=0)[0]], [], []
        felt.reset(seed=0)
        while not (real and any(real[-1][1:3])):
            states.append(twin_state(felt.unwrapped, 0, len(real) * env.repeat))
            felt.step(action)
            frame, *outcome, info = seen.step(action)
            frames.append(frame)
            real.append((*outcome, info["off_road"]))
    assert not np.array_equal(*frames[-2:])

    states = stacked(states + states[-1:] * (12 - len(states)))  # one shape, so one compilation
    step = jax.jit(TwinGames(env, advise=None).step)
    _, feedback = step(env.world(np.arange(1)), states, np.full(12, action))
    assert getattr(feedback, ending)[-1]
    # After 90 frames of wheelspin on grass, the twin leaves the field a few frames apart.
    np.testing.assert_allclose(np.column_stack(feedback)[: len(real)], real, rtol=0.005, atol=1e-3)


def test_the_shipped_agent_laps_the_real_game_from_pixels_alone():
    run = jaxevo.load("pretrained:carracing_ddqn")
    assert (run.env.spaces.image, run.env.spaces.observations) == ((96, 96, 3), ())
    assert sum(file.stat().st_size for file in run.folder.rglob("*")) < 5e6
    assert run.evaluate("real", episodes=1)["results"][0]["mean"] > 900


def test_the_hull_has_gymnasiums_outlines():
    assert list(HULL) == [getattr(car_dynamics, f"HULL_POLY{part}") for part in (1, 2, 3, 4)]
