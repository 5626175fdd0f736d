"""A client for any SCR server, which never waits for ever."""

import contextlib
import select
import socket
import time
from collections.abc import Callable, Sequence

import numpy as np

from jaxevo._internal.errors import InputError, SimulatorError
from jaxevo.envs.circuit.real import protocol
from jaxevo.envs.circuit.real.protocol import Signal

LOOPBACK = "127.0.0.1"
_DATAGRAM_BYTES = 65536
_PATIENCE_S = 0.05  # between looks at the deadline and at the server's health
_REPEAT_HANDSHAKE_S = 1.0  # seldom, since other servers take a surplus request for an action


class Client(contextlib.AbstractContextManager["Client"]):
    """One car's connection: `join`, then `receive` a state and `send` an action in turns.

    Args:
        host: The server's name or IPv4 address.
        port: Its UDP port.
        rays_deg: The rangefinders' angles, at most 19. Negative ones look left.
        timeout_s: How long the server may stay silent before that is a `SimulatorError`.
        check_server: Called now and then during a silence; raises if the server has died.
    """

    def __init__(
        self,
        host: str = LOOPBACK,
        port: int = 3001,
        rays_deg: Sequence[float] = protocol.DEFAULT_RAYS_DEG,
        timeout_s: float = 10.0,
        check_server: Callable[[], None] = lambda: None,
    ) -> None:
        self.timeout_s = timeout_s
        self._handshake = protocol.handshake(rays_deg)
        self._check_server = check_server
        self._server = f"SCR server at {host}:{port}"
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.settimeout(_PATIENCE_S)
        try:
            self._socket.connect((host, port))  # so that nobody else's datagrams reach us
        except (OSError, OverflowError, TypeError) as error:
            self.close()
            raise InputError(f"Cannot reach an {self._server}: {error}") from None

    def ask_to_join(self) -> None:
        """Sends the handshake once, without waiting for `Signal.IDENTIFIED`."""
        self._send(self._handshake)

    def join(self) -> None:
        """Repeats the handshake until the server accepts it."""
        deadline = time.monotonic() + self.timeout_s
        while (now := time.monotonic()) < deadline:
            self.ask_to_join()
            repeat_at = min(now + _REPEAT_HANDSHAKE_S, deadline)
            while (datagram := self._wait(repeat_at)) is not None:
                if datagram.startswith(Signal.IDENTIFIED.value):
                    return
        raise SimulatorError(f"No {self._server} answered within {self.timeout_s:g} s.")

    def receive(self) -> np.ndarray | Signal:
        """The server's next message: a `protocol.STATE` record or a signal."""
        datagram = self._wait(time.monotonic() + self.timeout_s)
        if datagram is None:
            raise SimulatorError(f"The {self._server} has been silent for {self.timeout_s:g} s.")
        return protocol.parse(datagram)

    def has_news(self) -> bool:
        """Whether a message is waiting already."""
        return bool(select.select([self._socket], [], [], 0)[0])

    def send(self, controls: Sequence[float], focus_deg: float = protocol.NO_FOCUS) -> None:
        """Answers a state with throttle, brake, clutch, steer and gear."""
        self._send(protocol.action(controls, focus_deg))

    def ask_to_restart(self) -> None:
        """Answers a state with the wish for a new race, which needs a new `join`."""
        self._send(protocol.action((0, 0, 0, 0, 0), restart=True))

    def fileno(self) -> int:
        """The socket's descriptor, for `select`."""
        return self._socket.fileno()

    def close(self) -> None:
        """Closes the socket."""
        self._socket.close()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _send(self, datagram: bytes) -> None:
        # A refusal only says that an earlier datagram found no server. The deadline deals with it.
        with contextlib.suppress(ConnectionRefusedError):
            self._socket.send(datagram)

    def _wait(self, deadline: float) -> bytes | None:
        while time.monotonic() < deadline:
            try:
                return self._socket.recv(_DATAGRAM_BYTES)
            except ConnectionRefusedError:
                pass  # a server that has just ended may have left its last words in the queue
            except TimeoutError:
                self._check_server()
        return None
