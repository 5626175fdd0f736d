import jax
import numpy as np
import pytest

from jaxevo.controllers.sample_driver import SampleDriver
from jaxevo.envs.circuit import cockpit
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.circuit.tracks import BUNDLED
from tests.envs.circuit.recordings import COMMANDS, recording, sensors_of
from tests.torcs.scr import RAYS_DEG


def readings(**changes):
    first = jax.tree.map(lambda x: x[0], sensors_of(recording("street-1_simple")[:1]))
    return first._replace(**{name: np.float32(value) for name, value in changes.items()})


@pytest.mark.parametrize("track", BUNDLED)
def test_the_sample_driver_sends_what_the_championships_client_sent(track):
    env, rows = (
        Circuit(rays_deg=RAYS_DEG, gearbox="selector"),
        recording(f"{track}_simple").dropna(),
    )

    def answer(sensors):
        _, action = SampleDriver().act(env.spaces, (), 0, env.cockpit.observe(None, sensors)[1])
        return env.cockpit.controls(sensors, action)

    sent = np.column_stack(jax.jit(jax.vmap(answer))(sensors_of(rows)))
    assert rows.cmd_brake.max() > 0.5
    # The recorded rays are rounded, and the target speed is steep in them.
    error = np.abs(sent - rows[COMMANDS].to_numpy())
    assert error[:, :2].max() < 0.1
    assert error[:, 2:].max() < 0.002


@pytest.mark.parametrize(
    ("speed_m_s", "slip_m_s", "brake"),
    [(30, 1.9, 0.8), (30, 3.5, 0.3), (30, 9, 0), (2.9, 2.9, 0.8)],
)
def test_anti_lock_brakes(speed_m_s, slip_m_s, brake):
    spin_rad_s = (speed_m_s - slip_m_s) / stock_radii_m()
    sensors = readings(speed_x_kmh=3.6 * speed_m_s, wheel_spin_rad_s=spin_rad_s)
    assert cockpit.anti_lock(sensors, 0.8) == pytest.approx(brake, abs=1e-4)


def stock_radii_m():
    return np.asarray(Circuit().car(0).wheels.radius_m)


@pytest.mark.parametrize(
    ("gearbox", "third", "rpm", "gear"),
    [
        ("automatic", [], 6000, 4),
        ("automatic", [], 3000, 2),
        ("late", [], 9000, 3),
        ("late", [], 9400, 4),
        ("late", [], 6000, 2),
        ("shift_point", [0.5], 7600, 3),
        ("shift_point", [0.5], 7800, 4),
        ("selector", [-1], 4000, -1),
        ("selector", [0], 4000, 3),
        ("selector", [1], 4000, 1),
    ],
)
def test_gearboxes_in_third_gear(gearbox, third, rpm, gear):
    action = np.float32([0, 1, *third])
    assert Circuit(gearbox=gearbox).cockpit.controls(readings(gear=3, rpm=rpm), action).gear == gear


def test_observations_follow_the_order_of_the_sensors():
    env = Circuit(sensors=("wheel_spin", "gear", "rays", "fuel"), rays_deg=RAYS_DEG)
    sensors = readings(gear=2)
    names = [channel.name for channel in env.spaces.observations]
    seen = dict(zip(names, env.cockpit.observe(None, sensors)[1].tolist(), strict=True))
    assert seen["wheel_spin_rear_left"] == sensors.wheel_spin_rad_s[3]
    assert (seen["gear"], seen["ray_-90"], seen["fuel"]) == (2, sensors.rays_m[0], 94)
