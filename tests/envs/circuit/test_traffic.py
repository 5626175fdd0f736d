"""Several cars in the twin. The expected figures were measured in TORCS."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxevo
from jaxevo import Episode, InputError, fused
from jaxevo.controllers.sigmoid import Sigmoid
from jaxevo.controllers.spiking import Spiking
from jaxevo.engines.select import compile_engine
from jaxevo.envs.circuit import hints, lines, traffic
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.circuit.scr import Sensors
from jaxevo.envs.circuit.tracks import BUNDLED, load_track
from jaxevo.fused.loop import Loop
from jaxevo.rollout import Policy
from jaxevo.training.widening import widen
from tests.envs.circuit.recordings import FLAT_PAD

FIELD = Circuit(
    track=BUNDLED, opponents=7, gearbox="late", clutch=True, unstuck=True, max_damage=10_000
)


@functools.cache
def scripted_races():
    """Scripts in all seats, for as many ticks as each item says."""

    def step(world, item, state):
        script = functools.partial(FIELD.script, world, state[0])
        return FIELD.step(world, state[0], jax.lax.map(script, jnp.arange(8))), state[1]

    loop = Loop(
        lambda world, item: (FIELD.reset(world, Episode(item[0], item[0])), item[1]),
        step,
        lambda state: state[0].totals.ticks.max() >= state[1],
        lambda state: state[0],
    )
    world = FIELD.world(np.zeros(1))
    engine = compile_engine("fused", loop, world, np.zeros((24, 2), np.int32))
    return lambda seeds, ticks: engine(world, np.int32([[seed, ticks] for seed in seeds]))


def test_the_grid_is_torcss_and_the_seeds_give_our_car_every_place_on_it():
    state = scripted_races()(range(24), 1)
    places = state.totals.place
    np.testing.assert_array_equal(places[:, 0], 1 + np.arange(24) // 3)
    np.testing.assert_array_equal(np.sort(places), np.tile(np.arange(1, 9), (24, 1)))
    course, on_road = state.race.course, state.race.vehicle.place
    np.testing.assert_allclose(course.length_m - on_road.from_start_m, 15 + 10 * places, atol=0.1)
    sides = np.where(places % 2, 1 / 3, -1 / 3)
    np.testing.assert_allclose(on_road.left_m / course.half_width_m, sides, atol=0.01)


def test_scripted_opponents_lap_about_as_fast_as_torcss_robots():
    totals = scripted_races()(range(3), 5500).totals
    assert (totals.laps >= 1).all()
    np.testing.assert_allclose(totals.best_lap_s.min(axis=1), [28.74, 41.01, 86.0], rtol=0.08)


def scripted_change(ticks=900, **keys):
    """How steering and pedal [races, cars] of the scripts change with these keys."""
    world = FIELD.world(np.zeros(1))
    states = scripted_races()(range(24), ticks)

    def actions(env):
        cars = jax.vmap(functools.partial(env.script, world), (None, 0))
        return jax.jit(jax.vmap(cars, (0, None)))(states, jnp.arange(8))

    return np.moveaxis(actions(dataclasses.replace(FIELD, **keys)) - actions(FIELD), -1, 0)


def test_a_spread_makes_scripted_opponents_slower_and_takes_them_off_their_line():
    steer, pedal = scripted_change(opponent_spread=1.0)
    assert steer.min() < -0.05 < 0.05 < steer.max()
    assert pedal.mean() < -0.1


def test_some_opponents_start_late_with_a_wide_spread():
    _, pedal = scripted_change(ticks=75, opponent_spread=1.0)
    assert 0.2 < np.mean(pedal < -1) < 0.6


def test_harsh_opponents_brake_sooner_and_leave_a_car_alongside_no_room():
    steer, pedal = scripted_change(opponent_harshness=1.0)
    assert pedal.min() < -0.5
    assert pedal.max() <= 0
    assert 0 < np.mean(np.abs(steer) > 0.01) < 0.5


def test_opponents_with_whims_leave_their_line_and_now_and_then_brake():
    steer, pedal = scripted_change(opponent_whims=1.0)
    assert steer.min() < -0.05 < 0.05 < steer.max()
    assert 0 < np.mean(pedal < -0.5) < 0.1


def test_an_expert_clips_the_apex_and_is_slower_there():
    track = load_track("street-1")
    _, line, tight = (lines.Path(*x.T) for x in lines.plan([track]).swapaxes(0, 1))
    hairpin = np.abs(np.linspace(0, track.length_m, lines.STATIONS) - 2845) < 40
    # Recorded in TORCS, the best robots pass it at a track position of -0.95 and at 60 km/h.
    assert tight.left_m[hairpin].min() / (track.width_m / 2) == pytest.approx(-0.95, abs=0.06)
    assert 3.6 * tight.speed_m_s[hairpin].min() == pytest.approx(60, abs=10)
    assert line.left_m[hairpin].min() > tight.left_m[hairpin].min() + 1


def test_experts_are_the_given_share_of_opponents():
    steer, _ = scripted_change(opponent_experts=0.5)
    assert 0.3 < np.mean(np.abs(steer) > 1e-5) < 0.6


def test_hints_tell_of_the_two_cars_ahead_and_the_one_behind():
    races = placed([0] * 5, [0] * 5, speed_m_s=50.0)
    place = races.vehicle.place._replace(
        from_start_m=np.float32([100, 130, 106, 94, 103]), left_m=np.float32([0, 3, -3, 6, 0])
    )
    races = races._replace(vehicle=races.vehicle._replace(place=place))
    told = jax.jit(hints.of_traffic)(races, np.arange(5) < 4)
    assert told.shape == hints.ALONE.shape
    expected = [[0.985, 0.9, 0.5, -0.9, 0], [0.925, 0.5, 0, 0.5, 0], [0.985, 0.9, 0.5, 1.8, 0]]
    np.testing.assert_allclose(told[1:].reshape(3, 5), expected, atol=1e-5)


def test_ticks_to_come_are_not_paid_for_and_a_race_begins_in_its_grid_place():
    state = jax.tree.map(lambda x: x[0], scripted_races()([9], 0))
    measures = FIELD.measures_so_far(state)
    assert [measures[x] for x in ("place", "ticks_on_road", "ticks_off_road")] == [4, 0, 0]


def test_closing_follows_each_cars_own_view():
    env = Circuit(track=FLAT_PAD, opponents=1, grid_place=2, sensors=("opponents", "closing"))
    world = env.world(np.zeros(1))
    actions = jnp.float32([[0, 0.5], [0, -1]])  # ours drives towards the other, which stands

    def tick(state, _):
        seen = jnp.stack([env.observe(world, state, player) for player in (0, 1)])
        return env.step(world, state, actions), seen

    def race(seed):
        return jax.lax.scan(tick, env.reset(world, Episode(seed, seed)), length=300)[1]

    seen = fused.vmap(race, strict=True)(np.zeros(1, np.int32))[0]
    nearest = seen[..., :36].argmin(-1)
    np.testing.assert_array_equal(seen[..., 36:].argmax(-1)[120:150], nearest[120:150])
    assert (seen[120:150, :, 36:].max(-1) > 0).all()
    assert not seen[:45, :, 36:].round(2).any()  # in the countdown


def placed(x_m, y_m, yaw_deg=0.0, speed_m_s=50.0):
    """The races of cars at these places. The first is ours."""
    race = jax.tree.map(lambda x: x[0, : len(x_m)], scripted_races()([0], 0).race)
    yaw = np.radians(np.broadcast_to(yaw_deg, len(x_m)))
    figures = {"x_m": x_m, "y_m": y_m, "cos": np.cos(yaw), "sin": np.sin(yaw)}
    figures |= {"vx_m_s": speed_m_s * np.cos(yaw), "vy_m_s": speed_m_s * np.sin(yaw)}
    figures["forward_m_s"] = np.full(len(x_m), speed_m_s)
    motion = race.vehicle.motion
    body = motion.body._replace(**{name: np.float32(x) for name, x in figures.items()})
    return race._replace(vehicle=race.vehicle._replace(motion=motion._replace(body=body)))


@pytest.mark.parametrize(
    ("x_m", "y_m", "yaw_deg", "share"),
    [
        (5, 0, 0, 0.07),
        (10, 0, 0, 0.22),
        (30, 0, 0, 0.72),
        (-5, 0, 0, 0.92),
        (10, 2, 0, 1),
        (10, 0, 9, 1),
    ],
)
def test_slipstream(x_m, y_m, yaw_deg, share):
    races = placed([0, x_m], [0, y_m], [0, yaw_deg])
    assert jax.jit(traffic.drag_share)(races, np.ones(2, bool), 0) == pytest.approx(share, abs=0.01)


def test_the_sensor_gives_the_nearest_car_of_each_sector_clockwise_from_behind():
    races = placed([0, 0.1, 0.1, -3, 0.5, 1, 300], [0, 10, 20, 0.1, -8, 5, 0], yaw_deg=90)
    present = np.array([True] * 5 + [False, True])
    expected = np.full(36, 200.0)
    expected[[18, 9, 35]] = 10, 3, 8.02
    np.testing.assert_allclose(jax.jit(traffic.sectors_m)(races, present, 0), expected, atol=0.01)


def test_noise_is_a_share_of_each_reading_and_new_in_each_draw():
    env = Circuit(sensors=("speed", "rays", "opponents"), rays_deg=(0, 10), noisy=True)
    empty = Sensors(*np.full(16, 100, np.float32))
    sensors = empty._replace(rays_m=jnp.array([50.0, -1.0]), opponents_m=jnp.full(36, 200.0))
    sense = jax.jit(jax.vmap(lambda draw: env.sense(None, sensors, 3, draw)[1]))
    seen = np.asarray(sense(np.arange(4000)))
    np.testing.assert_allclose(seen.mean(axis=0), [100, 50, -1, *[200] * 36], rtol=0.005)
    np.testing.assert_allclose(seen.std(axis=0), [0, 5, 0, *[4] * 36], rtol=0.05)
    assert np.abs(np.corrcoef(seen[:-1, 1], [seen[1:, 1], seen[:-1, 3]])[0, 1:]).max() < 0.05


def test_a_controller_that_gains_sensors_acts_as_before():
    sensors = ("angle", "nearness", "track_position", "speed", "rays")
    old, new = (
        Policy(Sigmoid(hidden=(3,), skip=True), x.spaces)
        for x in (Circuit(), Circuit(sensors=sensors))
    )
    rng = np.random.default_rng(0)
    genome, seen = np.float32(rng.normal(size=old.genes)), np.float32(rng.uniform(0, 1, 44))
    widened, known = widen(genome, old, new), np.delete(seen, range(1, 37))
    before = jaxevo.Agent(old, genome).act(known)
    np.testing.assert_allclose(jaxevo.Agent(new, widened).act(seen), before, atol=1e-6)
    assert widen(genome, old, Policy(Spiking(hidden=(3,), skip=True), new.spaces)) is genome


@pytest.mark.parametrize(
    "keys",
    [
        {"opponents": 8},
        {"grid_place": 0},
        {"opponent_spread": 1.5},
        {"opponents_deg": (0,)},
        {"opponents_deg": (10, 0)},
        {"opponents_deg": (0, 15)},
    ],
)
def test_bad_keys_are_refused(keys):
    with pytest.raises(InputError, match=f"env.{next(iter(keys))}"):
        Circuit(**keys)


def test_a_track_file_is_watched_and_read_anew(tmp_path):
    file = tmp_path / "pad.xml"
    file.write_text(FLAT_PAD.read_text())
    before = Circuit(track=str(file))
    content, width_m = before.external_content, before.world(np.zeros(1)).road.courses[0, 2]
    file.write_text(FLAT_PAD.read_text().replace('"width" unit="m" val="200"', '"width" val="100"'))
    after = Circuit(track=str(file))
    assert content.keys() == after.external_content.keys() == {f"track {file}"}
    assert content != after.external_content
    assert after.world(np.zeros(1)).road.courses[0, 2] == width_m / 2
    assert before.world(np.zeros(1)).road.courses[0, 2] == width_m


def test_a_run_among_opponents_can_be_evaluated_alone():
    run = jaxevo.load("pretrained:snn_racer_track1")
    assert run.task.weights.keys() - run.task_with(None, {"opponents": 0}).weights.keys() == {
        "place"
    }
