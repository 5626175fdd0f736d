import math
import random

import numpy as np
import pytest

from jaxevo._internal.errors import InputError, SimulatorError
from jaxevo.envs.circuit.real import protocol
from tests.torcs.scr import DIALOGUE, RAYS_DEG, STATES

STATE = STATES[0]


def test_a_state_is_read_by_name():
    state = protocol.parse(STATE)
    assert state["curLapTime"] == np.float32(-0.982)
    assert state["yaw"] == np.float32(-0.361054)
    assert state["track"][[0, 5, 18]] == pytest.approx([4.9986, 200, 10.0015])
    assert state["wheelSpinVel"] == pytest.approx([0, 0, 2.39885, -2.32175])


def test_we_speak_as_the_recorded_client_did():
    handshake, reply = DIALOGUE[0][1], DIALOGUE[3][1]
    assert protocol.handshake(RAYS_DEG) == handshake
    assert protocol.action((1, 0, 0, -0.444191, 1)) == reply


def test_spare_rays_look_ahead_and_surplus_ones_are_refused():
    assert protocol.handshake([-7.5]) == b"SCR(init -7.5" + b" 0" * 18 + b")"
    with pytest.raises(InputError, match="19"):
        protocol.handshake(range(20))


def test_unknown_groups_and_their_order_do_not_matter():
    groups = STATE.rstrip(b"\0")[1:-1].split(b")(")
    shuffled = [*groups, b"weather light rain", b"empty"]
    random.Random(0).shuffle(shuffled)
    datagram = b"(" + b")(".join(shuffled) + b")"
    assert protocol.parse(datagram) == protocol.parse(STATE)


def test_the_pose_is_optional():
    state = protocol.parse(STATE.partition(b"(x ")[0])
    assert np.isnan(state["x"])
    assert state["fuel"] == 94


def test_every_cut_short_of_the_last_sensor_is_an_error():
    for length in range(STATE.index(b"(x ")):
        with pytest.raises(SimulatorError, match="garbled"):
            protocol.parse(STATE[:length])


@pytest.mark.parametrize("fuel", [b"", b"9 4", b"full", b"nan", b"inf", b"1e99", b"\xff\xfe"])
def test_a_senseless_value_is_an_error(fuel):
    with pytest.raises(SimulatorError, match="garbled"):
        protocol.parse(STATE.replace(b"(fuel 94)", b"(fuel " + fuel + b")"))


def test_damage_to_a_datagram_gives_a_state_or_a_clear_error():
    generator, refused = random.Random(0), 0
    for _ in range(3000):
        datagram = bytearray(generator.choice(STATES))
        datagram[generator.randrange(len(datagram))] = generator.choice(b"() .-e9\0\xffn")
        try:
            assert np.isfinite(protocol.parse(bytes(datagram))["track"]).all()
        except SimulatorError:
            refused += 1
    assert 0 < refused < 3000


def test_nan_is_never_sent():
    sent = protocol.action((math.nan, math.inf, -math.inf, math.nan, math.nan), math.nan)
    assert sent == b"(accel 0)(brake 0)(gear 0)(steer 0)(clutch 0)(focus 0)(meta 0)"
