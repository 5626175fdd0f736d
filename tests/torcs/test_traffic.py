"""Opponents, noise and the driving aids in real TORCS, and the twin beside it."""

import dataclasses

import jax
import numpy as np
import pytest

import jaxevo
from benchmarks import championship, contacts
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.circuit.real.client import Client
from jaxevo.torcs.drivers import Result, load_driver
from jaxevo.torcs.races import race
from tests.torcs.scr import FULL_BRAKE
from tests.torcs.test_commands import serve  # noqa: F401 (a fixture)


def test_the_twin_foretells_staged_contacts():
    for row in contacts.compare([contacts.CASES[i] for i in (1, 5, 7, 9)]):
        for car in ("striker", "struck"):
            assert row[f"twin_{car}"] == pytest.approx(row[car], rel=0.1), row
        assert row["twin_turn_deg"] == pytest.approx(row["turn_deg"], abs=3), row


def test_closing_in_torcs_follows_the_true_gap_to_another_car():
    circuit = Circuit(track="a-speedway", sensors=("closing",), opponents=1, grid_place=1)
    closing, gaps_m = [], []
    with circuit.make_real() as real:
        real.reset(seed=0)
        for _ in range(130):  # ours stands, and the robot comes from behind
            observation, *_, info = real.step(np.float32([0, -1]))
            closing.append(observation.max())
            gaps_m.append(info["sensors"].opponents_m.min())
    comes_closer = np.diff(gaps_m)[60:] < -0.02
    assert comes_closer.sum() > 20
    assert np.min(closing[61:], where=comes_closer, initial=1) > 0.02
    assert max(closing[:45]) < 0.01


def test_twin_and_torcs_see_the_same_grid_through_the_same_noise():
    sensors = ("rays", "opponents", "place")
    circuit = Circuit(track="g-track-1", sensors=sensors, opponents=7, noisy=True)
    with circuit.make_real() as real:
        observation, info = real.reset(seed=4)
    world = circuit.world(np.zeros(1))

    @jax.jit
    def start(world):
        state = circuit.reset(world, jaxevo.Episode(4, 0))
        return (
            circuit.observe(world, state),
            circuit.read_sensors(world, state),
            circuit.snapshot(world, state),
        )

    (expected, twin, snapshot), real = start(world), info["sensors"]
    assert observation[-1] == expected[-1] == 5
    np.testing.assert_allclose(real.others, snapshot.others, atol=0.1)
    # Cars in our own column stand on the border of two sectors.
    np.testing.assert_allclose(*(np.sort(x.opponents_m)[:2] for x in (real, twin)), rtol=0.01)
    factors = observation[:-1] / np.r_[real.rays_m, real.opponents_m]
    np.testing.assert_allclose(factors, expected[:-1] / np.r_[twin.rays_m, twin.opponents_m], 1e-5)
    assert factors[:5].std() > 0.02


def test_a_server_starts_its_client_among_the_robots_and_adds_noise(serve):  # noqa: F811
    words = "track=g-track-1", "opponents=bt:2,berniw:3,tita:3", "grid_place=3", "noisy=true"
    races = []
    with Client(port=serve(*words)[1]) as client:
        for _ in range(2):
            client.join()
            races.append([])
            for _ in range(45):  # of the countdown, in which nothing moves
                races[-1].append(client.receive())
                client.send(FULL_BRAKE)
            client.receive()
            client.ask_to_restart()
    states = np.array(races)
    assert (states["racePos"] == 3).all()
    rays, far = states["track"], states["opponents"][..., 8]
    assert (rays / rays.mean(axis=(0, 1), keepdims=True)).std() == pytest.approx(0.1, rel=0.1)
    assert (far.mean(), far.std()) == pytest.approx((200, 4), abs=1.3)
    assert (rays[0] != rays[1]).mean() > 0.9
    assert np.ptp(states["trackPos"]) == 0


def test_a_race_is_noisy_only_if_asked_and_repeats_by_its_seed():
    driver = load_driver("pretrained:snn_best_track2")
    driver = driver._replace(circuit=dataclasses.replace(driver.circuit, clutch=True, noisy=True))
    keys = {}, {"seed": 1}, {"noisy": True}, {"noisy": True}, {"noisy": True, "seed": 1}
    clean, also_clean, first, again, other = (race([driver], ticks=285, **k)[0] for k in keys)
    assert clean == also_clean != first == again != other
    assert clean.distance_m > 115  # in 5 s. Without the clutch it is 78 m, and the robots' is 118


@pytest.mark.parametrize("steer", [1, -0.3])
def test_a_car_that_was_driven_into_a_wall_gets_going_again(steer):
    driver = load_driver("sample")
    circuit = dataclasses.replace(driver.circuit, unstuck=True, max_damage=10_000)
    gears = set()
    with circuit.make_real() as real:
        observation, info = real.reset(seed=0)
        for tick in range(1400):
            action = driver.agent.act(observation) * [1, 1, 0]  # it never asks for reverse
            observation, *_, info = real.step(np.array([steer, 0.6, 0]) if tick < 300 else action)
            gears.add(int(info["sensors"].gear))
    sensors = info["sensors"]
    assert sensors.damage > 0
    assert -1 in gears
    assert sensors.raced_m > 150
    assert abs(sensors.track_position) < 1


def test_the_championships_points_go_to_places_the_fastest_lap_and_the_least_damage():
    def result(name, lap_s, damage, retired=False):
        return Result(name, (), lap_s, 0, damage, 0, 0, None, retired)

    results = [
        result("a", 31, 900),
        result("b", 32, 5),
        result("c", 30, 0, True),
        result("d", None, 0, True),
    ]
    assert championship.points(results) == {"a": 10, "b": 10, "c": 2, "d": 0}
