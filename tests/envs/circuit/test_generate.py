import numpy as np
import pytest
from scipy.spatial import KDTree

from jaxevo.envs.circuit.generate import generate
from jaxevo.envs.circuit.layout import build
from jaxevo.envs.circuit.track import chain


@pytest.fixture(scope="module")
def tracks():
    return [build(generate(seed)) for seed in range(100)]


def test_a_seed_fixes_the_track():
    assert generate(7) == generate(7) != generate(8)


def test_the_road_closes_without_steps(tracks):
    for track in tracks:
        x_m, y_m, heading = (field[-1] for field in chain(track.curvature, track.piece_length_m))
        np.testing.assert_allclose([x_m, y_m, abs(heading)], [0, 0, 2 * np.pi], atol=1e-6)
        for z_m in track.left_z_m, track.right_z_m:
            np.testing.assert_allclose(z_m[:, 1], np.roll(z_m[:, 0], -1), atol=1e-6)


def test_no_barrier_stands_on_another_part_of_the_track(tracks):
    for track in tracks:
        distance_m = np.arange(0, track.length_m, 2.0)
        x_m, y_m, _ = track.pose_at(distance_m)
        roadside_m = track.left.border_width_m.max() + track.left.verge_width_m.max()
        reach_m = track.width_m / 2 + roadside_m
        near = KDTree(np.c_[x_m, y_m]).query_pairs(2 * reach_m, output_type="ndarray")
        apart_m = np.ptp(distance_m[near], axis=1)
        assert np.minimum(apart_m, track.length_m - apart_m).max() < 50
        assert reach_m < 1 / abs(track.curvature).max()


def test_the_grid_is_on_a_straight(tracks):
    for track in tracks:
        heading = track.pose_at(np.array([-125.0, -1, 125])).heading
        np.testing.assert_allclose(np.cos(heading), 1)


def test_the_tracks_vary_as_road_tracks_do(tracks):
    def share(condition):
        return np.mean([condition(track) for track in tracks])

    def grade(track):
        return abs(np.diff(track.left_z_m)[:, 0] / track.piece_length_m).max()

    assert {track.width_m for track in tracks} == set(range(10, 17))
    assert share(lambda track: 1000 < track.length_m < 7000 and grade(track) < 0.25) == 1
    assert share(lambda track: 1.0 <= track.surface.friction[0] <= 1.2) == 1
    assert 0.3 < share(lambda track: track.start.heading[-1] > 0) < 0.7
    assert share(lambda track: abs(track.curvature).max() > 1 / 20) > 0.7
    assert share(lambda track: grade(track) > 0.08) > 0.2
    assert share(lambda track: abs(track.banking).max() > np.radians(2)) > 0.3
