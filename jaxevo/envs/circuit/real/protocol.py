"""The datagrams of the Simulated Car Racing (SCR) championship, from the client's side."""

import enum
import math
import re
from collections.abc import Sequence

import numpy as np

from jaxevo._internal.errors import SimulatorError, require

RAYS = 19
DEFAULT_RAYS_DEG = tuple(range(-90, 91, 10))
NO_FOCUS = 360.0

SENSOR_SIZES = {
    "angle": 1, "curLapTime": 1, "damage": 1, "distFromStart": 1, "distRaced": 1, "fuel": 1,
    "gear": 1, "lastLapTime": 1, "opponents": 36, "racePos": 1, "rpm": 1,
    "speedX": 1, "speedY": 1, "speedZ": 1, "track": RAYS, "trackPos": 1, "wheelSpinVel": 4,
    "z": 1, "focus": 5,
}  # fmt: skip
"""How many numbers each of SCR's sensors has."""

POSE = ("x", "y", "roll", "pitch", "yaw", "speedGlobalX", "speedGlobalY")
"""What our server, and some others, send besides."""

OTHERS = (7, 4)
"""The most that our server tells of other cars, if it is asked to: their `scr.SHOWN`, or else 0."""

STATE = np.dtype(
    [(name, np.float32, size if size > 1 else ()) for name, size in SENSOR_SIZES.items()]
    + [(name, np.float32) for name in POSE]
    + [("others", np.float32, OTHERS)]
)
"""One tick's state as a record: `state["speedX"]`. A server that sends no pose leaves it NaN."""

_BEYOND_REASON = 1e30
_GROUP = re.compile(rb"\((\w+) ([^()]*)\)")


class Signal(enum.Enum):
    """The server's messages other than states."""

    IDENTIFIED = b"***identified***"
    RESTART = b"***restart***"
    SHUTDOWN = b"***shutdown***"


_SIGNALS = {signal.value: signal for signal in Signal}
_SIZES = {name.encode(): size for name, size in SENSOR_SIZES.items()}
_POSE = [name.encode() for name in POSE]


def handshake(rays_deg: Sequence[float]) -> bytes:
    """The request to join a race. SCR always has 19 rays: any that are spare look ahead."""
    require(len(rays_deg) <= RAYS, f"SCR has {RAYS} rangefinders, not {len(rays_deg)}.")
    angles = [*rays_deg, *[0] * (RAYS - len(rays_deg))]
    return f"SCR(init {' '.join(f'{angle:.9g}' for angle in angles)})".encode()


def action(
    controls: Sequence[float], focus_deg: float = NO_FOCUS, *, restart: bool = False
) -> bytes:
    """The reply to a state: throttle, brake, clutch, steer and gear. NaN is sent as 0."""
    throttle, brake, clutch, steer, gear, focus_deg = (
        value if math.isfinite(value) else 0 for value in (*controls, focus_deg)
    )
    return b"(accel %.9g)(brake %.9g)(gear %d)(steer %.9g)(clutch %.9g)(focus %g)(meta %d)" % (
        throttle, brake, round(gear), steer, clutch, focus_deg, restart
    )  # fmt: skip


def parse(datagram: bytes) -> np.ndarray | Signal:
    """A signal, or a state as a scalar array of type `STATE`. Unknown groups are ignored.

    Raises:
        SimulatorError: If the datagram is cut short or garbled.
    """
    text = datagram.rstrip(b"\0 \r\n")
    if text in _SIGNALS:
        return _SIGNALS[text]
    if not text.endswith(b")"):
        raise _garbled(datagram, "it does not end with a whole group")
    groups = dict(_GROUP.findall(text))
    words = []
    for name, size in _SIZES.items():
        group = groups.get(name, b"").split()
        if len(group) != size:
            raise _garbled(datagram, f"{name.decode()} has {len(group)} values and not {size}")
        words += group
    try:
        numbers = list(map(float, words))
        pose = [float(groups.get(name, math.nan)) for name in _POSE]
        pose += map(float, groups.get(b"others", b"").split()[: math.prod(OTHERS)])
    except ValueError as error:
        raise _garbled(datagram, str(error)) from None
    if not math.hypot(*numbers) < _BEYOND_REASON or any(abs(x) > _BEYOND_REASON for x in pose):
        raise _garbled(datagram, "a value is NaN or beyond all bounds")
    state = np.zeros(STATE.itemsize // 4, np.float32)
    state[: len(numbers) + len(pose)] = numbers + pose
    return state.view(STATE).reshape(())


def _garbled(datagram: bytes, why: str) -> SimulatorError:
    return SimulatorError(f"The SCR server sent a garbled datagram ({why}): {datagram[:60]!r}")
