import subprocess
from typing import NamedTuple

import pytest

from jaxevo._internal.errors import InputError
from jaxevo.envs.circuit.real.grid import Entrant, Grid, built_in_robot
from jaxevo.envs.circuit.real.process import Torcs
from jaxevo.torcs.__main__ import main
from jaxevo.torcs.drivers import drive, load_driver
from jaxevo.torcs.races import race, time_trial


@pytest.fixture(scope="module")
def sample():
    return load_driver("sample")


@pytest.fixture
def display(monkeypatch):
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "640x480x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as xvfb:
        monkeypatch.setenv("DISPLAY", f":{xvfb.stdout.readline().strip()}")
        yield
        xvfb.terminate()


# Measured under the championship's own server.
@pytest.mark.parametrize(
    ("stock_setup", "first_s", "best_s", "fitness"),
    [(False, 35.17, 28.74, 45973), (True, 35.57, 29.07, 45609)],
)
def test_a_robot_drives_as_it_does_unwatched(stock_setup, first_s, best_s, fitness):
    result = time_trial("berniw:3", "a-speedway", stock_setup=stock_setup)
    assert (result.laps_s[0], result.best_lap_s) == pytest.approx((first_s, best_s), abs=0.006)
    assert result.fitness == pytest.approx(fitness, abs=5)


def test_results_are_in_the_order_of_finishing(sample):
    results = race([sample._replace(name="<b>ä/&</b>"), "bt:2", "berniw:3"], "a-speedway")
    assert [result.driver for result in results] == ["berniw:3", "bt:2", "<b>ä/&</b>"]
    assert [len(result.laps_s) for result in results] == [3, 3, 2]
    lapped = results[-1]
    assert lapped.laps_s == pytest.approx((64.34, 60.12), abs=1)
    assert lapped.distance_m == pytest.approx(25 + 2 * 1908.3, abs=2)  # and not where it stopped
    assert not any(result.retired for result in results)


def test_a_car_that_torcs_takes_off_is_out(capsys):
    main(["race", "drivers=pretrained:snn_track1", "track=mixed-1", "laps=9"])  # all hairpins
    assert "1 (out)  pretrained:snn_track1" in capsys.readouterr().out


def test_a_race_that_is_cut_short_ranks_by_place_on_the_road(sample):
    results = race(["bt:2", sample, "berniw:3"], "a-speedway", ticks=100)
    assert [result.driver for result in results] == ["bt:2", "sample", "berniw:3"]
    assert {result.ticks for result in results} == {100}


def test_a_window_shows_the_same_race_with_a_human_in_it(sample, display):
    shown, human = race([sample, "human"], "a-speedway", ticks=130, window=True)
    (unseen,) = race([sample], "a-speedway", ticks=130)
    assert shown.distance_m == pytest.approx(unseen.distance_m, abs=0.1)
    assert shown.distance_m > 3
    assert (human.driver, human.ticks) == ("human", 130)


@pytest.mark.parametrize(
    ("drivers", "track", "message"),
    [
        ([], "street-1", "1 to 20 cars"),
        (["berniw:33"], "street-1", "Did you mean 'berniw:3'"),
        (["bt:2", "bt:2"], "street-1", "only once"),
        (["human"], "street-1", "window=true"),
        (["sample", "bt:2"], None, "Name the track"),
        (["bt:2"], "stret-1", "Did you mean 'street-1'"),
    ],
)
def test_a_race_that_cannot_be_is_refused(drivers, track, message):
    with pytest.raises(InputError, match=message):
        race(drivers, track)


class Fixed(NamedTuple):
    action: tuple[float, ...] = (0, -1, 0)  # parked

    def reset(self):
        pass

    def act(self, observation):
        return self.action


def test_a_wreck_is_out_and_the_rest_finish(sample, monkeypatch):
    monkeypatch.setattr("jaxevo.torcs.drivers.MAX_DAMAGE", 10)  # so that one crash does it
    winner, wreck = race(["berniw:3", sample._replace(agent=Fixed((0, 1, 0)))], "g-track-1", laps=1)
    assert (winner.driver, winner.retired, len(winner.laps_s)) == ("berniw:3", False, 1)
    assert (wreck.retired, wreck.laps_s) == (True, ())
    assert wreck.damage > 10
    assert wreck.ticks < winner.ticks


def test_several_cars_that_are_stuck_are_out_and_the_rest_finish(sample):
    parked = [sample._replace(name=name, agent=Fixed()) for name in ("one", "two")]
    winner, *stuck = race(["berniw:3", *parked], "a-speedway", laps=10)
    assert (winner.driver, winner.retired, len(winner.laps_s)) == ("berniw:3", False, 10)
    assert [result.retired for result in stuck] == [True, True]


def test_a_server_tells_a_client_that_is_out_while_the_rest_race_on(sample):
    robot = built_in_robot("berniw:3")._replace(port=None)
    with Torcs(Grid("mixed-1", (Entrant("parked"), robot))) as torcs:
        (result,) = drive(sample._replace(agent=Fixed()), port=torcs.ports[0], ticks=100_000)
        assert 8500 < result.ticks < 10_000
        assert torcs.wait(0.5) is None
