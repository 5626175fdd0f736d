"""The twin beside a running TORCS."""

import contextlib

import jax
import numpy as np
import pytest

import jaxevo
from jaxevo.envs.base import Episode
from jaxevo.envs.circuit.env import Circuit
from tests.envs.circuit.recordings import FLAT_PAD


def in_the_twin(env, actions):
    world = jax.device_put(env.world(np.zeros(1)))

    def tick(state, action):
        state = env.step(world, state, action)
        return state, (env.pose(state)[2], state.totals.damage)

    def race(actions):
        return jax.lax.scan(tick, env.reset(world, Episode(np.int32(0), np.int32(0))), actions)[1]

    return jax.tree.map(np.asarray, jax.jit(race)(actions))


@pytest.mark.parametrize("side", [1, -1], ids=["left", "right"])
def test_a_barrier_with_friction_spins_the_car(side, tmp_path):
    text = FLAT_PAD.read_text().replace('"width" unit="m" val="200"', '"width" unit="m" val="20"')
    (tmp_path / "tyres.xml").write_text(text.replace('"friction" val="0"', '"friction" val="1"'))
    env = Circuit(track=str(tmp_path / "tyres.xml"), ticks=1000)
    actions = np.float32([[0, 0.6]] * 300 + [[0.2 * side, 0.3]] * 40 + [[0, 0.3]] * 160)
    with contextlib.closing(env.make_real()) as torcs:
        torcs.reset(seed=0)
        infos = [torcs.step(action)[4] for action in actions]
    real_rad, real_damage = np.array([(x["pose"][2], x["sensors"].damage) for x in infos]).T
    twin_rad, twin_damage = in_the_twin(env, actions)

    hit, twin_hit = np.argmax(real_damage > 0), np.argmax(twin_damage > 0)
    assert abs(hit - twin_hit) <= 1
    for yaw_rad, tick in (real_rad, hit), (twin_rad, twin_hit):  # clockwise, on either side
        assert -0.2 < yaw_rad[tick + 5] - yaw_rad[tick] < -0.04
    assert twin_damage[twin_hit] == pytest.approx(real_damage[hit], rel=0.1)


@pytest.mark.parametrize("name", ["snn_track2", "sigmoid_track1"])
def test_champions_lap_alike(name):
    run = jaxevo.load(f"pretrained:{name}")
    twin_s, real_s = (
        np.array(
            [x["best_lap_s"] for x in run.evaluate(where, env={"ticks": 3000})["results"]], float
        )
        for where in ("twin", "real")
    )
    assert np.median(np.nan_to_num(np.abs(twin_s / real_s - 1), nan=1)) < 0.01


@pytest.mark.parametrize("track", ["e-track-3", "forza"])
def test_a_verge_that_ends_at_once_puts_no_barrier_across_the_road(track):
    keys = {"track": track, "ticks": 3000, "grip_spread": 0}
    (result,) = jaxevo.load("pretrained:snn_generalist").evaluate(env=keys)["results"]
    assert result["distance_m"] > 2200
    assert result["damage"] < 100


def test_the_ridges_across_ole_road_are_no_ramp():
    """In TORCS the generalist crosses them, 1,222 m into the lap, at 213 km/h and unharmed."""
    env = {"track": "ole-road-1", "ticks": 2000, "sensor_noise": 0.001}
    (result,) = jaxevo.load("pretrained:snn_generalist").evaluate(env=env, episodes=8)["results"]
    assert (result["finished"], result["ticks_off_road"]) == (1, 0)
