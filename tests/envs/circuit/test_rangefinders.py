import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial import KDTree

from jaxevo import fused
from jaxevo.envs.circuit import rangefinders
from jaxevo.envs.circuit.body import Body
from jaxevo.envs.circuit.road import locate
from jaxevo.envs.circuit.tables import Course, pack
from jaxevo.envs.circuit.tracks import load_track
from tests.envs.circuit.recordings import ON_ROADS, recording, sensors_of
from tests.torcs.scr import RAYS_DEG

POSES = 400


@jax.jit
def _measure(road, pieces, poses):
    def one(piece, x_m, y_m, yaw_rad):
        course = Course(*road.courses[0])
        body = Body._make([0.0] * len(Body._fields))
        body = body._replace(x_m=x_m, y_m=y_m, cos=jnp.cos(yaw_rad), sin=jnp.sin(yaw_rad))
        place = locate(road, course, piece, x_m, y_m)
        return rangefinders.measure(road, course, body, place, RAYS_DEG)

    return jax.vmap(one)(pieces, *poses)


def measure(track, from_start_m, *pose):
    pieces = np.searchsorted(track.piece_start_m, from_start_m, "right") - 1
    poses = [np.resize(np.float32(x), POSES) for x in pose]
    return np.asarray(_measure(pack([track]), np.resize(pieces, POSES), poses))[: len(pieces)]


@pytest.mark.parametrize("name", ON_ROADS)
def test_at_the_poses_of_torcs(name):
    track, rows = load_track(name.partition("_")[0]), recording(name).dropna()
    x_m, y_m, _ = track.pose_at(rows.distFromStart.to_numpy(), rows.trackPos.to_numpy())
    twin_m = measure(track, rows.distFromStart, x_m, y_m, rows.yaw)
    real_m = sensors_of(rows).rays_m
    assert np.mean(np.abs(twin_m - real_m) <= np.maximum(0.1, 0.005 * real_m)) >= 0.99
    np.testing.assert_array_equal(twin_m < 0, real_m < 0)


@pytest.mark.parametrize("name", ["street-1", "generated:3", "mirrored:generated:4"])
def test_rays_in_any_direction_stay_on_the_road_and_end_at_its_edge(name):
    track, random = load_track(name), np.random.default_rng(0)
    from_start_m = random.uniform(0, track.length_m, 40)
    x_m, y_m, _ = track.pose_at(from_start_m, random.uniform(-0.95, 0.95, 40))
    yaw_rad = random.uniform(-np.pi, np.pi, 40)
    reach_m = measure(track, from_start_m, x_m, y_m, yaw_rad)

    centre = KDTree(np.column_stack(track.pose_at(np.arange(0, track.length_m, 0.1))[:2]))
    rays = reach_m * np.exp(1j * (yaw_rad[:, None] - np.radians(RAYS_DEG)))
    points = (x_m + 1j * y_m)[:, None, None] + rays[..., None] * np.linspace(0, 1, 20)
    beyond_m = centre.query(np.stack([points.real, points.imag], -1))[0] - track.width_m / 2
    assert beyond_m.max() < 0.1
    assert beyond_m[reach_m < 200, -1].min() > -0.1


@pytest.mark.parametrize("vmap", [jax.vmap, fused.vmap])
def test_a_ray_that_grazes_the_inner_edge_has_a_length(vmap):
    radius_m = np.random.default_rng(0).uniform(20, 300, 4096)
    cos = (radius_m - 5) / radius_m  # from the centre line, along a tangent to the edge
    rays = np.float32([1 / radius_m, cos, np.sqrt(1 - cos**2)])

    def to_edge(curvature, along, across):
        return rangefinders._to_edge(curvature, 5.0, 0.0, 0.0, along, across)

    assert (np.asarray(jax.jit(vmap(to_edge))(*rays)) > 0).all()
