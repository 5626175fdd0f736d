"""Our robot in real TORCS, against recordings of the championship's own server."""

import select
import shutil
import time

import numpy as np
import pandas as pd
import pytest

from jaxevo._internal.errors import InputError
from jaxevo.envs.circuit.real import build, protocol
from jaxevo.envs.circuit.real.grid import Entrant, Grid
from jaxevo.envs.circuit.real.process import Torcs
from jaxevo.envs.circuit.real.protocol import Signal
from tests.torcs.scr import (
    DATA,
    DIALOGUE,
    FULL_BRAKE,
    FULL_THROTTLE,
    RAYS_DEG,
    STATES,
    hold,
    udp_socket,
)

RECORDINGS = sorted(file.name for file in DATA.glob("*.csv.gz"))
COMMANDS = ["cmd_accel", "cmd_brake", "cmd_clutch", "cmd_steer", "cmd_gear"]


@pytest.fixture
def torcs():
    with Torcs(Grid("g-track-1")) as torcs:
        yield torcs


@pytest.fixture
def wire(torcs):
    """A bare socket, as somebody else's client has."""
    with udp_socket() as wire:
        wire.connect(("127.0.0.1", torcs.ports[0]))
        yield wire


def exchange(wire, datagram):
    wire.send(datagram)
    return wire.recv(2000)


def assert_same_state(ours, theirs):
    ours, theirs = protocol.parse(ours), protocol.parse(theirs)
    for name in protocol.STATE.names:
        assert ours[name] == pytest.approx(theirs[name], rel=1e-4, abs=1e-6), name


@pytest.mark.parametrize("name", RECORDINGS)
def test_recorded_actions_give_the_recorded_sensors(name):
    recording = pd.read_csv(DATA / name)
    with Torcs(Grid(name.partition("_")[0])) as torcs, torcs.client(0, RAYS_DEG) as client:
        client.join()
        states = np.stack([hold(client, action, 1) for action in recording[COMMANDS].values])
    kept = recording.dropna()
    assert len(kept) > 20
    for sensor in set(protocol.STATE.names) - {"opponents", "others", "focus"}:
        recorded = kept.filter(regex=rf"^{sensor}\d*$").to_numpy().squeeze()
        tolerance = 0.03 if sensor == "track" else 0.001
        np.testing.assert_allclose(
            states[sensor][kept.index], recorded, 0, tolerance, err_msg=sensor
        )


def test_the_recorded_dialogue_is_answered_alike(wire):
    handshake, identified, first, reply, second = (datagram for _, datagram in DIALOGUE[:5])
    assert exchange(wire, handshake) == identified
    ours = wire.recv(2000)
    assert ours.partition(b"(track ")[0] == first.partition(b"(track ")[0]
    assert ours.endswith(b")\0")
    assert_same_state(ours, first)
    assert_same_state(exchange(wire, reply), second)
    assert exchange(wire, b"(meta 1)") == b"***restart***\0"
    assert exchange(wire, b"SCR") == identified
    assert_same_state(wire.recv(2000), STATES[-3])  # with the default fan of rays


def test_surplus_handshakes_and_strangers_do_not_advance_the_race(torcs, wire):
    exchange(wire, b"SCR")
    wire.recv(2000)
    wire.send(b"SCR")
    with udp_socket() as stranger:
        for datagram in (b"(meta 1)", b"SCR", b"(accel 0)"):
            stranger.sendto(datagram, ("127.0.0.1", torcs.ports[0]))
        state = protocol.parse(exchange(wire, b"(accel 1)"))
    assert (state["curLapTime"], state["rpm"]) == pytest.approx((-0.962, 1100.33))


def test_senseless_actions_count_as_defaults(wire):
    exchange(wire, b"SCR")
    wire.recv(2000)
    nonsense = [b"", b"(accel nan)(steer inf)(gear 1e99)", b"(accel (brake x)", b"\xff" * 5000]
    for datagram in nonsense * 25:
        state = protocol.parse(exchange(wire, datagram))
    assert state["gear"] == 1
    assert state["rpm"] < 1000


def test_a_race_that_was_abandoned_restarts_for_the_next_client(torcs):
    for _ in range(2):
        with torcs.client() as client:
            client.join()
            assert hold(client, FULL_THROTTLE, 100)["curLapTime"] == pytest.approx(1.02, abs=0.01)


def test_a_slow_client_drives_the_same_race_as_a_fast_one(torcs):
    last_states = []
    with torcs.client() as client:
        for pause_s in (0, 0.015):
            client.join()
            for tick in range(200):
                state = client.receive()
                time.sleep(pause_s * (tick % 10 == 0))
                client.send((1, 0, 0, float(state["angle"] - state["trackPos"]), 1))
            last_states.append(client.receive())
            client.ask_to_restart()
    assert last_states[0] == last_states[1]
    assert last_states[0]["distRaced"] > 10


def test_a_last_lap_that_ends_after_the_last_tick_is_reported():
    states, waiting_ticks = [], 99  # so that the car crosses the line as TORCS is about to stop
    with Torcs(Grid("a-speedway", laps=1)) as torcs, torcs.client() as client:
        client.join()
        while (state := client.receive()) is not Signal.SHUTDOWN:
            states.append(state)
            steer = float(state["angle"] - 0.3 * state["trackPos"])
            client.send((0.4 * (len(states) > waiting_ticks), 0, 0, steer, 2))
    before, last = states[-2:]
    assert before["lastLapTime"] == 0
    assert 0 < last["lastLapTime"] - before["curLapTime"] < 0.02


def test_focus_gives_five_rays_at_most_once_a_second(torcs):
    with torcs.client(0, (28, 29, 30, 31, 32)) as client:
        client.join()
        answered_at_s = []
        for _ in range(160):
            state = client.receive()
            client.send(FULL_THROTTLE, focus_deg=30)
            if state["focus"][0] != -1:
                assert state["focus"].tolist() == state["track"][:5].tolist()
                answered_at_s.append(float(state["curLapTime"]))
    assert answered_at_s[0] == pytest.approx(-0.962)
    assert np.diff(answered_at_s) == pytest.approx([1.01] * 3, abs=0.03)


def test_each_client_drives_and_senses_its_own_car():
    grid = Grid("street-1", (Entrant("left"), Entrant("right", number=1)))
    with Torcs(grid) as torcs, torcs.client(0) as left, torcs.client(1) as right:
        states = {}
        for client in (left, right):
            client.ask_to_join()
        while states.get(right, {"curLapTime": 0})["curLapTime"] < 4:
            for client in select.select([left, right], [], [], 20)[0]:
                if (message := client.receive()) is not Signal.IDENTIFIED:
                    states[client] = message
                    client.send(FULL_THROTTLE if client is right else FULL_BRAKE)
    slow, fast = states[left], states[right]
    assert abs(slow["speedX"]) < 1 < 50 < fast["speedX"]
    assert (fast["racePos"], slow["racePos"]) == (1, 2)
    # Sectors run clockwise from straight behind: 18 is ahead and to the right, 0 behind and left.
    gap_m = np.hypot(fast["x"] - slow["x"], fast["y"] - slow["y"])
    for state, sector in ((slow, 18), (fast, 0)):
        assert np.flatnonzero(state["opponents"] < 200).tolist() == [sector]
        assert state["opponents"][sector] == pytest.approx(gap_m, abs=1)


@pytest.mark.parametrize(
    ("field", "moved", "part"),
    [("AT(1348,", "AT(1500,", "car's engine"), ("AT(544,", "AT(560,", "car's place")],
)
def test_another_memory_layout_is_refused(tmp_path, monkeypatch, field, moved, part):
    sources = shutil.copytree(build.SOURCES, tmp_path / "robot")
    header = sources / "layout.h"
    header.write_text(header.read_text().replace(field, moved))
    monkeypatch.setattr(build, "SOURCES", sources)
    monkeypatch.setenv("JAXEVO_CACHE", str(tmp_path / "a cache"))
    refusal = pytest.raises(InputError, match=f"not laid out.*{part}")
    with Torcs(Grid("a-speedway")) as torcs, torcs.client() as client, refusal:
        client.join()
