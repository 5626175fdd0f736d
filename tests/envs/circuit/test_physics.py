"""The twin, fed the actions that TORCS was fed, with nothing to correct its course."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxevo.envs.circuit import race, tyres
from jaxevo.envs.circuit.car import STEP_S, stock_car
from tests.envs.circuit.recordings import (
    ON_ROADS,
    ON_THE_PAD,
    recording,
    replay,
    sensors_of,
    turn_between,
)


def test_all_recordings_are_there():
    assert (len(ON_THE_PAD), len(ON_ROADS)) == (13, 12)


@pytest.mark.parametrize("name", ON_THE_PAD)
def test_manoeuvres_on_the_flat_pad(name):
    rows, twin, yaw_rad = replay(name)
    assert_allclose(twin.speed_x_kmh, rows.speedX, atol=1)
    assert_allclose(twin.speed_y_kmh, rows.speedY, atol=3)
    assert turn_between(yaw_rad, rows.yaw).max() < 0.1
    assert_array_equal(twin.gear, rows.gear)
    assert_allclose(twin.fuel_l, rows.fuel, atol=0.03)
    assert np.median(np.abs(twin.rpm - rows.rpm)) < 20


@pytest.mark.parametrize("name", ON_ROADS)
def test_every_sensor_in_the_first_seconds_on_a_road(name):
    rows, twin, _ = replay(name, ticks=251)
    real = sensors_of(rows)
    limits = {
        "angle_rad": 0.02,
        "lap_time_s": 1e-3,
        "damage": 0,
        "from_start_m": 0.8,
        "raced_m": 0.8,
        "speed_x_kmh": 1.5,
        "speed_y_kmh": 0.5,
        "speed_z_kmh": 0.5,
        "track_position": 0.07,
        "height_m": 0.01,
    }
    for field, limit in limits.items():
        assert_allclose(getattr(twin, field), getattr(real, field), atol=limit, err_msg=field)
    assert np.median(np.abs(twin.wheel_spin_rad_s - real.wheel_spin_rad_s)) < 1


@pytest.mark.parametrize("name", [name for name in ON_ROADS if "wall" in name])
def test_over_the_verge_and_along_a_barrier(name):
    rows, twin, yaw_rad = replay(name)
    # The car may reach the barrier a few ticks apart, and so in another row.
    assert np.sort(np.abs(twin.speed_x_kmh - rows.speedX))[-2] < 6
    assert turn_between(yaw_rad, rows.yaw).max() < 0.2  # it is thrown about on the bumps
    assert abs(np.argmax(twin.damage > 0) - np.argmax(rows.damage > 0)) <= 1
    assert twin.damage[-1] == pytest.approx(rows.damage.iloc[-1], rel=0.3)


def test_ticks_are_as_uneven_as_in_torcs():
    rows = recording("street-1_simple").query("lastLapTime == 0")
    assert rows.index[-1] > 8000
    assert_allclose(race.clock(10_000)[rows.index] * STEP_S, rows.curLapTime, atol=6e-4)


def test_the_cheap_tyre_curve_is_the_magic_formula():
    slip = np.linspace(1e-3, 1.5, 1000)
    above, below = (np.polyval(terms[::-1], slip) for terms in stock_car().wheels.grip_curve)
    assert_allclose(slip * above / below, tyres.magic_formula(slip, 20, 0.8, 0.3), rtol=0.002)
