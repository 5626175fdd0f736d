"""A race's scene, from SCR's sensors alone, so that the twin and TORCS are treated alike."""

import numpy as np

from jaxevo.envs.circuit.scr import SHOWN
from jaxevo.envs.circuit.track import Track
from jaxevo.envs.scene import Motion, Recording, Road, Scene


def race_scene(track: Track, recording: Recording) -> Scene:
    """The track and the cars on it. The recording's snapshots are `Sensors`."""
    fields = recording.snapshots._asdict().items()
    read = {name: np.asarray(field, float) for name, field in fields if field is not None}
    lapped = np.diff(read["lap_time_s"], prepend=-np.inf) < 0
    time_s = read["lap_time_s"] + np.cumsum(lapped * read["last_lap_s"])
    ours = _motion(track, time_s, *(read[name] for name in SHOWN))._replace(
        distance=read["raced_m"] + read["from_start_m"][0] - track.length_m,
        steer=recording.actions[:, 0].clip(-1, 1),
        pedal=recording.actions[:, 1].clip(-1, 1),
    )
    others = read["others"].transpose(1, 2, 0) if "others" in read else ()
    distance_m = np.linspace(0, track.length_m, min(int(track.length_m / 3), 3000))
    centre = np.column_stack(track.pose_at(distance_m))
    road = Road(track.name, centre, track.width_m, track.length_m, car_length=4.52)
    return Scene(road, (ours, *(_motion(track, time_s, *shown) for shown in others)))


def _motion(
    track: Track,
    time_s: np.ndarray,
    from_start_m: np.ndarray,
    track_position: np.ndarray,
    angle_rad: np.ndarray,
    speed_kmh: np.ndarray,
) -> Motion:
    """A car's drive as others see it, so without its steering and pedal."""
    x_m, y_m, heading = track.pose_at(from_start_m, track_position)
    heading, unknown = np.unwrap(heading - angle_rad), np.zeros_like(time_s)
    distance_m = np.unwrap(from_start_m, period=track.length_m) - track.length_m
    return Motion(time_s, x_m, y_m, heading, speed_kmh, distance_m, track_position, *[unknown] * 2)
