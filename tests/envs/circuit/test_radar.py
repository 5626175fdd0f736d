"""The closing speeds that the radar works out from distances."""

import jax
import numpy as np
import pytest

from jaxevo.envs.circuit.radar import Radar

BORDERS_DEG = (-10, 0, 10, 20)


def follow(readings_m):
    """The radar after each tick."""

    def tick(radar, reading_m):
        return (radar.updated(reading_m),) * 2

    return jax.lax.scan(tick, Radar.start(3), np.float32(readings_m))[1]


def approach(change_m, sectors):
    readings_m = np.full((len(sectors), 3), 200.0)
    readings_m[range(len(sectors)), sectors] = 30 + change_m * np.arange(len(sectors))
    return readings_m


def test_a_car_keeps_its_speed_from_sector_to_sector():
    radars = follow(approach(-0.2, [0] * 40 + [1] * 5 + [2] * 5))
    np.testing.assert_allclose(radars.change_m[[39, 40, 45], [0, 1, 2]], -0.2, atol=1e-3)
    assert not radars.change_m[45, :2].any()


def test_a_car_that_appears_has_no_speed_yet():
    radars = follow([[200, 40, 200]] * 5 + [[200, 8, 200]])
    assert (radars.distance_m[-1, 1], radars.change_m[-1, 1]) == (8, 0)


def test_the_championships_noise_is_smoothed():
    readings_m = approach(-0.1, [1] * 250)
    radars = follow(readings_m * np.random.default_rng(0).normal(1, 0.02, readings_m.shape))
    errors_m_s = 50 * (radars.change_m[100:, 1] + 0.1)
    assert np.sqrt(np.mean(errors_m_s**2)) < 2  # a plain difference would be off by 18 m/s
    assert not radars.change_m[:, 0].any()


@pytest.mark.parametrize(("change_m", "closing"), [(-0.2, 0.5), (-2, 1), (0, 0), (0.2, 0)])
def test_closing_is_the_share_of_the_gap_that_half_a_second_takes(change_m, closing):
    radar = Radar(np.float32([100, 4.54 + 8, 100]), np.float32([0, change_m, 0]))
    np.testing.assert_allclose(radar.closing(BORDERS_DEG), [0, closing, 0], atol=1e-3)
