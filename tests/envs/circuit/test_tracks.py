import numpy as np
import pytest

from jaxevo._internal.errors import InputError
from jaxevo.envs.circuit.layout import from_json, to_json
from jaxevo.envs.circuit.tracks import (
    BUNDLE_FOLDER,
    BUNDLED,
    check_track,
    load_layout,
    load_track,
    track_file,
)
from jaxevo.torcs.bundle import bundled_texts


def test_the_bundle_is_what_the_importer_makes():
    for name, text in bundled_texts().items():
        assert (BUNDLE_FOLDER / name).read_text(encoding="utf-8") == text


@pytest.mark.parametrize("name", BUNDLED)
def test_the_format_loses_nothing(name):
    layout = load_layout(name)
    assert from_json(to_json(layout)) == layout


def test_without_torcs(monkeypatch, tmp_path):
    monkeypatch.setenv("JAXEVO_TORCS_DATA", str(tmp_path))
    for name in *BUNDLED, "mirrored:street-1", "generated:5":
        assert load_layout(name).segments
    with pytest.raises(InputError, match=r"Unknown track 'forza'.*apt install torcs"):
        check_track("forza")
    with pytest.raises(InputError, match="apt install torcs"):
        track_file("street-1", tmp_path)


def test_a_mirror_exchanges_left_and_right():
    track, mirrored = load_track("street-1"), load_track("mirrored:street-1")
    np.testing.assert_allclose(mirrored.start.x_m, track.start.x_m)
    np.testing.assert_allclose(mirrored.start.y_m, -track.start.y_m)
    np.testing.assert_equal(mirrored.left, track.right)
    np.testing.assert_equal(mirrored.left_z_m, track.right_z_m)
    assert mirrored.grid.track_pos == -track.grid.track_pos


def test_pose_at():
    track = load_track("a-speedway")  # 250 m of straight, then a quarter circle of radius 100 m
    distance_m = np.array([10, 250 + 50 * np.pi, track.length_m + 10])
    pose = track.pose_at(distance_m, track_pos=1)
    expected = [[10, 350 - 12.5, 10], [12.5, 100, 12.5], [0, np.pi / 2, 0]]
    np.testing.assert_allclose(pose, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("stret-1", "Did you mean 'street-1'"),
        ("mirrored:forsa", "Did you mean 'forza'"),
        ("mirrored:mirrored:forza", "mirrored twice"),
        ("generated:-1", "needs a seed"),
        ("generated", "needs a seed"),
        ("no/such.xml", "no track file"),
        ("x" * 5000 + ".xml", "no track file"),
        ("", "Unknown track"),
    ],
    ids=lambda text: text[:24],
)
def test_bad_names(name, message):
    with pytest.raises(InputError, match=message):
        check_track(name)
