"""The client and our drivers, against scripted servers."""

import contextlib
import re

import jax
import pytest

from jaxevo._internal.errors import InputError, SimulatorError
from jaxevo.envs.circuit.real.client import Client
from jaxevo.torcs.drivers import drive, load_driver
from tests.torcs.scr import DIALOGUE, STATES, eventually, scripted_server, udp_socket

HEAR = ("C", b"")
IDENTIFIED = b"***identified***\0"
WELCOME, GOODBYE = [HEAR, ("S", IDENTIFIED)], ("S", b"***shutdown***\0")


@pytest.fixture(scope="module")
def sample():
    return load_driver("sample")


def steering(datagram):
    return float(re.search(rb"steer ([^)]*)", datagram)[1])


def test_the_client_handles_every_recorded_exchange(sample):
    with scripted_server(DIALOGUE) as (port, heard):
        first, second = drive(sample, port=port)
    recorded = [datagram for who, datagram in DIALOGUE if who == "C"]
    assert [datagram[:3] for datagram in heard] == [datagram[:3] for datagram in recorded]
    assert steering(heard[1]) == pytest.approx(steering(recorded[1]), abs=1e-5)
    assert (first.damage, first.best_lap_s) == (746, None)
    assert (second.damage, second.best_lap_s) == (0, 83.566)


def test_at_its_last_tick_the_client_asks_for_a_restart(sample):
    with scripted_server([*WELCOME, *[("S", STATES[0]), HEAR] * 3]) as (port, heard):
        (result,) = drive(sample, port=port, ticks=2)
    assert [b"(meta 1)" in datagram for datagram in heard[1:]] == [False, False, True]
    assert result.ticks == 2


@pytest.mark.parametrize(
    "backlog", [(STATES[0], STATES[5]), (STATES[5], IDENTIFIED)], ids=["state", "greeting"]
)
def test_a_client_that_is_late_answers_only_the_newest_state(sample, monkeypatch, backlog):
    script = [*WELCOME, *[("S", datagram) for datagram in backlog], HEAR, GOODBYE]
    join, sent = Client.join, []

    def dawdle(client):
        join(client)
        eventually(lambda: len(sent) == 3)

    monkeypatch.setattr(Client, "join", dawdle)
    with scripted_server(script, sent) as (port, heard):
        list(drive(sample, port=port))
    assert abs(steering(heard[1])) < 0.01  # the first state calls for -0.44


def test_everything_is_compiled_before_the_handshake(monkeypatch):
    champion, join = load_driver("pretrained:snn_track2"), Client.join

    def join_and_forbid_tracing(client):
        connected.enter_context(jax.no_tracing(True))
        join(client)

    monkeypatch.setattr(Client, "join", join_and_forbid_tracing)
    with contextlib.ExitStack() as connected, scripted_server(DIALOGUE) as (port, _):
        assert len(list(drive(champion, port=port))) == 2


def test_a_lost_handshake_is_repeated():
    with scripted_server([HEAR, *WELCOME]) as (port, heard), Client(port=port) as client:
        client.join()
    assert heard[0] == heard[1]


def test_a_server_that_never_answers_is_an_error():
    with udp_socket() as mute, Client(*mute.getsockname(), timeout_s=0.2) as client:
        with pytest.raises(SimulatorError, match="No SCR server at"):
            client.join()
        mute.close()
        with pytest.raises(SimulatorError, match="No SCR server at"):
            client.join()


@pytest.mark.parametrize(
    ("last_words", "message"), [([], "silent for 0.5 s"), ([("S", STATES[0][:300])], "garbled")]
)
def test_a_server_that_dies_or_garbles_is_an_error(sample, last_words, message):
    script = [*WELCOME, ("S", STATES[0]), HEAR, *last_words]
    with scripted_server(script) as (port, _), pytest.raises(SimulatorError, match=message):
        list(drive(sample, port=port, timeout_s=0.5))


def test_an_impossible_port_is_bad_input():
    with pytest.raises(InputError, match="70000"):
        Client(port=70000)
