"""A race's scene, from SCR's sensors alone, so that the twin and TORCS are treated alike."""

import numpy as np

from jaxevo.envs.circuit.track import Track
from jaxevo.envs.scene import Motion, Recording, Road, Scene


def race_scene(track: Track, recording: Recording) -> Scene:
    """The track and the car on it. The recording's snapshots are `Sensors`."""
    read = {name: np.asarray(field, float) for name, field in recording.snapshots._asdict().items()}
    lapped = np.diff(read["lap_time_s"], prepend=-np.inf) < 0
    x_m, y_m, heading = track.pose_at(read["from_start_m"], read["track_position"])
    car = Motion(
        time_s=read["lap_time_s"] + np.cumsum(lapped * read["last_lap_s"]),
        x=x_m,
        y=y_m,
        heading=np.unwrap(heading - read["angle_rad"]),
        speed=read["speed_x_kmh"],
        distance=read["raced_m"] + read["from_start_m"][0] - track.length_m,
        track_pos=read["track_position"],
        steer=recording.actions[:, 0].clip(-1, 1),
        pedal=recording.actions[:, 1].clip(-1, 1),
    )
    distance_m = np.linspace(0, track.length_m, min(int(track.length_m / 3), 3000))
    centre = np.column_stack(track.pose_at(distance_m))
    return Scene(Road(track.name, centre, track.width_m, track.length_m, car_length=4.52), (car,))
