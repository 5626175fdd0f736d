"""Helpers for tests of the SCR bridge."""

import contextlib
import socket
import threading
import time
from pathlib import Path

import psutil

DATA = Path(__file__).parents[1] / "data" / "scr"
RAYS_DEG = (-90, -75, -60, -45, -30, -20, -15, -10, -5, 0, 5, 10, 15, 20, 30, 45, 60, 75, 90)
FULL_THROTTLE, FULL_BRAKE = (1, 0, 0, 0, 1), (0, 1, 0, 0, 1)

DIALOGUE = [
    (line[0], line[2:].replace("\\0", "\0").encode())
    for line in (DATA / "datagrams.txt").read_text().splitlines()
    if not line.startswith("#")
]
"""The championship's server (S) and a client (C), datagram by datagram."""

STATES = [datagram for who, datagram in DIALOGUE if who == "S" and datagram.startswith(b"(")]


def udp_socket():
    bound = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    bound.bind(("127.0.0.1", 0))
    bound.settimeout(20)
    return bound


@contextlib.contextmanager
def scripted_server(script, sent=None):
    """A server that sends each S line and awaits a datagram for each C. Gives (port, heard)."""
    heard = []

    def play():
        for who, datagram in script:
            if who == "C":
                datagram, client = server.recvfrom(2000)
                heard.append(datagram)
            else:
                server.sendto(datagram, client)
                if sent is not None:
                    sent.append(datagram)

    with udp_socket() as server:
        thread = threading.Thread(target=play)
        thread.start()
        try:
            yield server.getsockname()[1], heard
        finally:
            thread.join()


def hold(client, controls, ticks):
    """Answers this many states alike, and returns the last of them."""
    for _ in range(ticks):
        state = client.receive()
        client.send(controls)
    return state


def family(pid):
    """A process and its descendants."""
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def eventually(condition):
    """The condition's first true value, within half a minute."""
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value
