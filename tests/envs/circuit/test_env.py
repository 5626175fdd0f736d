"""Whole races in the twin."""

import functools

import jax
import numpy as np
import pytest

import jaxevo
from jaxevo import papers
from jaxevo._internal.errors import InputError
from jaxevo.controllers.sample_driver import SampleDriver
from jaxevo.engines.select import compile_engine
from jaxevo.envs.base import Episode
from jaxevo.envs.circuit.car import stock_car
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.circuit.tracks import BUNDLED
from jaxevo.rollout import Policy, Trial, rollout
from jaxevo.spaces import bounds

SEEDS = np.arange(3, dtype=np.int32)
sample_circuit = functools.partial(Circuit, rays_deg=(-5.0, 0.0, 5.0), gearbox="selector")


class Fixed(jaxevo.Controller):
    """Its two genes are its steering and its pedal."""

    def init(self, spaces, key):
        return np.zeros(2, np.float32)

    def act(self, spaces, weights, memory, observation):
        return memory, weights


def play(env, controller, genomes, seeds):
    trials, world = Trial.of(np.float32(genomes), seeds, seeds), env.world(seeds)
    loop = rollout(env, Policy(controller, env.spaces))
    return compile_engine("fused", loop, world, trials)(world, trials)


def fitness(env, measures):
    return sum(weight * measures[name] for name, weight in env.fitness_weights.items())


def test_the_sample_driver_races_as_in_torcs():
    env = sample_circuit(track=BUNDLED)
    measures = play(env, SampleDriver(), np.zeros((3, 0)), SEEDS).measures
    laps_s = [papers.SAMPLE_DRIVER_LAPS_S[track] for track in BUNDLED]
    np.testing.assert_allclose(measures["best_lap_s"], laps_s, rtol=0.003)
    np.testing.assert_allclose(measures["distance_m"], [6423, 5046, 4678], rtol=0.003)
    np.testing.assert_allclose(fitness(env, measures), [27629, 23799, 22774], rtol=0.003)
    assert measures["laps"].tolist() == [3, 2, 1]
    assert measures["finished"].all()


def test_how_races_end():
    standing, crashing, broken = [0, -1], [0.03, 1], [np.nan, 1]
    env = Circuit(track="a-speedway", ticks=3000)
    measures, ticks, finite = play(env, Fixed(), [standing, crashing, broken], SEEDS)[:3]
    assert finite.tolist() == [True, True, False]
    assert (ticks[0], measures["finished"][0]) == (3000, 1)
    assert fitness(env, measures)[0] == pytest.approx(3000, abs=20)
    assert np.isnan(measures["best_lap_s"][0])

    assert ticks[1] < 3000
    assert measures["damage"][1] > 1000
    assert measures["finished"][1] == 0
    assert measures["ticks_off_road"][1] > 3000 - ticks[1]  # it is left where it stopped


def test_retiring_a_car_that_stands_saves_time_and_leaves_its_score():
    env = Circuit(track="a-speedway", ticks=3000, stall_ticks=250)
    measures, ticks = play(env, Fixed(), [[0, -1]] * 3, SEEDS)[:2]
    assert (ticks[0], measures["finished"][0]) == (250, 0)
    assert fitness(env, measures)[0] == pytest.approx(3000, abs=20)


def test_randomised_races_follow_from_their_seeds():
    env = sample_circuit(ticks=1000, grip_spread=0.1, mass_spread=0.1, sensor_noise=0.01)
    seeds = np.int32([5, 6, 5])
    first, other, again = play(env, SampleDriver(), np.zeros((3, 0)), seeds).measures["distance_m"]
    assert first == again != other


def test_grip_and_mass_fill_their_spreads_independently():
    cars = jax.vmap(Circuit(grip_spread=0.2, mass_spread=0.1).car)(np.arange(2000))
    grip = cars.wheels.friction[:, 0] / stock_car().wheels.friction[0]
    mass = cars.chassis.mass_kg / stock_car().chassis.mass_kg
    np.testing.assert_allclose(np.quantile(grip, [0, 0.5, 1]), [0.8, 1, 1.2], atol=0.01)
    np.testing.assert_allclose(np.quantile(mass, [0, 0.5, 1]), [0.9, 1, 1.1], atol=0.01)
    assert abs(np.corrcoef(grip, mass)[0, 1]) < 0.1


def test_sensor_noise_has_the_stated_size_and_changes_with_seed_and_tick():
    env = Circuit(sensor_noise=0.02)
    world = jax.device_put(env.world(SEEDS))

    def observe(seed, tick):
        state = env.reset(world, Episode(seed, seed))
        return env.observe(world, state._replace(race=state.race._replace(tick=tick)))

    low, high = bounds(env.spaces.observations)
    counting, fixed = np.arange(2000), np.zeros(2000, int)
    for seeds, ticks in (counting, fixed), (fixed, counting):
        seen = np.asarray(jax.jit(jax.vmap(observe))(seeds, ticks))
        np.testing.assert_allclose(seen.std(axis=0) / (high - low), 0.02, rtol=0.1)


def test_the_papers_tracks_share_one_kernel():
    shapes = [jax.tree.map(np.shape, Circuit(track=track).world(SEEDS)) for track in BUNDLED]
    assert shapes[0] == shapes[1] == shapes[2]


def test_a_track_is_looked_for_only_when_it_is_raced(monkeypatch, tmp_path):
    misspelt = Circuit(track="stret-1")
    for race in (lambda: misspelt.world(SEEDS), misspelt.make_real):
        with pytest.raises(InputError, match="Did you mean 'street-1'"):
            race()
    monkeypatch.setenv("JAXEVO_TORCS_DATA", str(tmp_path))
    assert Circuit(track="wheel-2").spaces == Circuit().spaces


def test_a_track_file_survives_a_change_of_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert Circuit(track="mirrored:my.xml").track == f"mirrored:{tmp_path}/my.xml"


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("track", (), "env.track"),
        ("track", "~nobody-at-all/my.xml", "no track file"),
        ("ticks", 0, "env.ticks"),
        ("ticks", 10**12, "env.ticks"),
        ("sensors", ("sped",), "Did you mean 'speed'"),
        ("sensors", ("speed", "speed"), "none twice"),
        ("rays_deg", (), "env.rays_deg"),
        ("rays_deg", tuple(range(20)), "env.rays_deg"),
        ("rays_deg", (np.nan,), "env.rays_deg"),
        ("angle_range_rad", 0, "env.angle_range_rad"),
        ("ray_range_m", 201, "env.ray_range_m"),
        ("gearbox", "manual", "Unknown gearbox"),
        ("max_damage", -1, "env.max_damage"),
        ("stall_ticks", 0, "env.stall_ticks"),
        ("stall_ticks", 49, "countdown"),
        ("stall_m", np.inf, "env.stall_m"),
        ("grip_spread", 0.6, "env.grip_spread"),
        ("sensor_noise", np.nan, "env.sensor_noise"),
    ],
)
def test_bad_keys(key, value, message):
    with pytest.raises(InputError, match=message):
        Circuit(**{key: value}).world(SEEDS)


def test_a_range_of_generated_tracks_is_spelt_out():
    tracks = Circuit(track=("street-1", "mirrored:generated:9..10")).tracks
    assert tracks == ("street-1", "mirrored:generated:9", "mirrored:generated:10")
    for track, cause in ("generated:2..1", "empty"), (f"generated:0..{10**17}", "1 to 256"):
        with pytest.raises(InputError, match=cause):
            Circuit(track=track)
