"""The lines and speeds that scripted opponents plan round a track."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxevo.envs.circuit.car import GRAVITY_M_S2
from jaxevo.envs.circuit.tables import Column
from jaxevo.envs.circuit.track import Track

STATIONS = 2048  # at which a lap is planned
TOP_M_S, BRAKING_M_S2 = 90.0, 10.0
EDGE_M = 1.8  # from a car's centre

_GRIP = 1.35  # that a plan counts on, for each unit of the road's friction
_DOWNFORCE_PER_M = 0.002  # in m/s2 for each (m/s)^2
_SMOOTHING_M, _SMOOTHINGS = 25.0, 150  # of the racing line
# With these, an expert's line and speeds are close to those recorded of TORCS's best robots.
_EXPERT_GRIP, _EXPERT_DOWNFORCE_PER_M = 0.95, 0.005
_APEX_M, _WIDEST_BEND_M = 0.4, 200  # from the inner edge, in bends of up to this radius


class Path(NamedTuple):
    """A line at one station, or at all."""

    left_m: Column  # of the centre line
    slope: Column
    curvature: Column
    speed_m_s: Column


def plan(tracks: Sequence[Track]) -> np.ndarray:
    """The centre, racing and experts' lines at each station of each track: [stations, 3, 4]."""
    return np.concatenate([_plan(track) for track in tracks]).astype(np.float32)


def _plan(track: Track) -> np.ndarray:
    step_m = track.length_m / STATIONS
    from_start_m = np.arange(STATIONS) * step_m
    heading = np.unwrap(track.pose_at(from_start_m[:, None] + np.array([-5, 5])).heading)
    bend = (heading[:, 1] - heading[:, 0]) / 10
    piece = np.searchsorted(track.piece_start_m, from_start_m, "right") - 1
    friction, banking = track.surface.friction[piece], np.tan(track.banking[piece, 0])

    def path(
        left_m: np.ndarray, traction: float = _GRIP, per_m: float = _DOWNFORCE_PER_M
    ) -> np.ndarray:
        stretch = np.maximum(1 - bend * left_m, 0.2)
        slope = (np.roll(left_m, -1) - np.roll(left_m, 1)) / (2 * step_m * stretch)
        curvature = (bend + (np.roll(slope, -1) - np.roll(slope, 1)) / (2 * step_m)) / stretch
        grip = traction * friction
        bank = np.clip(-np.sign(curvature) * banking, -0.5, 0.5)
        sharpness = np.maximum(np.abs(curvature) - grip * per_m, 1e-6)
        squared = np.clip((grip + bank) * GRAVITY_M_S2 / sharpness, 25, TOP_M_S**2)
        # No faster than it can brake from, for any station of this lap or the next.
        braking = 2 * BRAKING_M_S2 * step_m * np.cumsum(np.tile(friction * stretch, 2))
        allowed = np.minimum.accumulate((np.tile(squared, 2) + braking)[::-1])[::-1] - braking
        return np.column_stack(Path(left_m, slope, curvature, np.sqrt(allowed[:STATIONS])))

    room_m = np.full((2, STATIONS), max(track.width_m / 2 - EDGE_M, 0))
    line_m = _least_curvature(bend, step_m, room_m)
    is_inside = np.stack([-bend, bend]) > 1 / _WIDEST_BEND_M
    tight_m = _least_curvature(bend, step_m, room_m + is_inside * (EDGE_M - _APEX_M))
    tight = path(tight_m, _EXPERT_GRIP, _EXPERT_DOWNFORCE_PER_M)
    return np.stack([path(np.zeros(STATIONS)), path(line_m), tight], axis=1)


def _least_curvature(bend: np.ndarray, step_m: float, room_m: np.ndarray) -> np.ndarray:
    """The offsets x in the room [right, left] that minimise the squares of bend + x'', by ADMM."""
    second = -np.square(2 * np.pi * np.fft.rfftfreq(len(bend), step_m))
    pull, penalty = -second * np.fft.rfft(bend), _SMOOTHING_M**-4
    free_m = inside_m = excess_m = np.zeros_like(bend)
    for _ in range(_SMOOTHINGS):
        spectrum = (pull + penalty * np.fft.rfft(inside_m - excess_m)) / (second**2 + penalty)
        free_m = np.fft.irfft(spectrum)
        inside_m = np.clip(free_m + excess_m, -room_m[0], room_m[1])
        excess_m = excess_m + free_m - inside_m
    return free_m
