import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from jaxevo._internal.errors import InputError
from jaxevo.envs.circuit.real.grid import Entrant, Grid
from jaxevo.envs.circuit.real.process import Torcs
from tests.torcs.scr import FULL_THROTTLE, eventually, family, hold, is_alive, udp_socket

GRID = Grid("a-speedway")

OWNER = """
from jaxevo.envs.circuit.real.process import Grid, Torcs
torcs = Torcs(Grid("a-speedway"))
torcs.client().join()
print(torcs.pid, flush=True)
input()
"""


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where private folders go."""
    folder = tmp_path / "two wörds & more"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_instances_leave_each_other_alone_and_nothing_behind(scratch):
    with Torcs(GRID) as kept, kept.client() as client:
        client.join()
        with Torcs(GRID) as other, other.client() as other_client:
            other_client.join()
            assert other.ports != kept.ports
            assert len(list(scratch.iterdir())) == 2
            processes = family(other.pid) + family(kept.pid)
        assert hold(client, FULL_THROTTLE, 200)["speedX"] > 30
    eventually(lambda: not any(map(is_alive, processes)))
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("hung", [False, True])
def test_nothing_outlives_an_owner_that_is_killed(scratch, hung):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OWNER], **pipes) as owner:
        torcs = family(int(owner.stdout.readline()))
        processes = family(owner.pid)
        for process in torcs * hung:
            process.send_signal(signal.SIGSTOP)
        assert list(scratch.iterdir())
        owner.kill()
    eventually(lambda: not any(map(is_alive, processes)))
    assert not list(scratch.iterdir())


def test_torcs_outlives_the_thread_that_started_it():
    with ThreadPoolExecutor(1) as thread:
        torcs = thread.submit(Torcs, GRID).result()
    with torcs, torcs.client() as client:
        client.join()
        assert hold(client, FULL_THROTTLE, 200)["speedX"] > 30


def test_it_listens_on_loopback_alone():
    with Torcs(GRID) as torcs:
        (listening,) = psutil.Process(torcs.pid).net_connections()
    assert listening.laddr == ("127.0.0.1", torcs.ports[0])


def test_a_port_in_use_is_refused(scratch):
    with udp_socket() as taken, pytest.raises(InputError, match="Cannot listen on UDP port"):
        Torcs(Grid("a-speedway", (Entrant("late", port=taken.getsockname()[1]),)))
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        (["JAXEVO_TORCS_LIB"], "apt install torcs"),
        (["JAXEVO_TORCS_DATA"], "apt install torcs"),
        (["PATH", "JAXEVO_CACHE"], "apt install gcc"),
    ],
)
def test_what_is_missing_gets_its_command(scratch, tmp_path, monkeypatch, variables, advice):
    for variable in variables:
        monkeypatch.setenv(variable, str(tmp_path))
    with pytest.raises(InputError, match=advice):
        Torcs(GRID)
    assert not list(scratch.iterdir())
