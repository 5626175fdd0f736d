import csv
import math
from pathlib import Path

import numpy as np
import pytest

from jaxevo._internal.errors import InputError
from jaxevo.envs.circuit.formats.install import installed_tracks, require_data
from jaxevo.envs.circuit.formats.track_import import import_track
from jaxevo.envs.circuit.layout import build
from jaxevo.envs.circuit.track import sidestep
from jaxevo.envs.circuit.tracks import load_track, track_file
from tests.torcs.built_by_torcs import built_by_torcs

DATA = Path(__file__).parents[1] / "data/tracks"
LISTED = {
    row["name"]: row for row in csv.DictReader((DATA / "tracks.csv").read_text().splitlines())
}
PAPERCLIP = (DATA / "paperclip.xml").read_text(encoding="utf-8")
WRITTEN = [
    *("mirrored:a-speedway", "mirrored:street-1", "mirrored:corkscrew", "mirrored:generated:3"),
    *("generated:0", "generated:1", "generated:2", str(DATA / "paperclip.xml")),
]


@pytest.fixture(scope="module")
def torcs_pieces(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("tracks"), [*LISTED, *WRITTEN]
    return dict(zip(names, built_by_torcs(track_file(name, folder) for name in names), strict=True))


def test_every_installed_track_is_listed():
    categories = {name: track.category for name, track in installed_tracks().items()}
    assert categories == {name: row["category"] for name, row in LISTED.items()}


@pytest.mark.parametrize("name", LISTED)
def test_length_width_and_pieces(name):
    track, row = load_track(name), LISTED[name]
    assert track.length_m == pytest.approx(float(row["length_m"]), rel=1e-5)
    assert track.width_m == float(row["width_m"])
    assert len(track.curvature) == int(row["built_segments"])


@pytest.mark.parametrize("name", [*LISTED, *WRITTEN], ids=lambda name: Path(name).name)
def test_every_piece_is_as_torcs_builds_it(name, torcs_pieces):
    track, real = load_track(name), torcs_pieces[name]

    def same(columns, expected, present=True, tolerance=2e-3):
        ours = np.column_stack(columns) * np.reshape(present, (-1, 1))
        np.testing.assert_allclose(ours, expected, atol=tolerance)

    same([track.piece_length_m], real["length"][:, None])
    same(track.surface, real["surface"])
    # TORCS shifts the finished track, and gathers rounding errors along it in float32.
    corners, (x_m, y_m, _) = real["corners"], sidestep(track.start, track.width_m / 2)
    same([x_m - x_m[0], y_m - y_m[0]], corners[:, :2] - corners[:1, :2], tolerance=0.2)
    z_m = np.column_stack([track.left_z_m, track.right_z_m])
    same([z_m - z_m[0, 0]], corners[:, [2, 8, 5, 11]] - corners[0, 2])
    for hand, side in ("left", track.left), ("right", track.right):
        border = side.border_width_m, side.border_height_m, side.border_style
        same([*border, *side.border_surface], real[f"{hand} border"], side.border_width_m > 0)
        rise_m = np.tan(track.banking[:, 0]) * side.verge_width_m[:, 0] * side.banked
        verge = side.verge_width_m, rise_m, *side.verge_surface
        same(verge, real[f"{hand} verge"], side.verge_width_m.any(axis=1))
        barrier = side.barrier_friction, side.barrier_rebound, side.barrier_damage
        same(barrier, real[f"{hand} barrier"])


def test_the_grid():
    assert load_track("street-1").grid == pytest.approx((25, 1 / 3))
    assert load_track("aalborg").grid == pytest.approx((25, -1 / 3))  # turns right first
    assert load_track("wheel-2").grid == pytest.approx((4, 1 / 3))  # has a grid of its own


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_track_that_lives_elsewhere_gets_the_default_surfaces(tmp_path, encoding, newline):
    file = tmp_path / "my tracks" / "büroklammer.xml"
    file.parent.mkdir()
    file.write_text(PAPERCLIP, encoding=encoding, newline=newline)
    layout = import_track(file)
    assert layout.credit.startswith("Trombone à coulisse")
    assert layout.surfaces["asphalt"].friction == 1.2
    assert build(layout).length_m == pytest.approx(800 + 100 * math.pi)
    assert build(layout).left_z_m.max() == pytest.approx(6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version" val="4"', '"version" val="2"', "format version 2"),
        ("Main Track", "Mane Track", "no `Main Track`"),
        ("Track Segments", "Segments", "no segments"),
        ('val="400"', 'val="380"', "not a circuit: it ends 20.0 m"),
        ('val="400"', 'val="ABCD"', "'lg' is 'ABCD', not a number"),
        ('val="400"', 'val="-400"', "segment 'down' needs a length"),
        ('val="400"', 'val="1e12"', "segment 'down' needs a length"),
        ('val="50"', 'val="5"', "segment 'far turn' has a radius under half the width"),
        ('val="lft"', 'val="left"', "has the type 'left'"),
        ('val="12.5"', 'val="0"', "its width must be"),
        ('unit="m" val="8"', 'unit="mm" val="50"', "more than 20,000 pieces"),
        ('unit="m" val="8"', 'val="1e-320"', "must have 1 to 20,000 pieces"),
        ('unit="m" val="8"', 'val="-1e-320"', "must have 1 to 20,000 pieces"),
        ('"width" val="4"', '"width" val="-4"', "right border or side"),
        ('"grade" unit="%" val="2"', '"grade" val="1e300"', "segment 'up' is steeper"),
    ],
)
def test_what_cannot_be_handled_is_refused_by_name(tmp_path, old, new, message):
    file = tmp_path / "odd.xml"
    file.write_text(PAPERCLIP.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=f"track 'odd'.*{message}"):
        import_track(file)


SCENERY = """<section name="Radio"><attnum name="station" val="ABCD"/>
<attnum name="volume" min="low" val="1"/></section></params>"""


@pytest.mark.parametrize(
    ("old", "new"),
    [("</params>", SCENERY), *(('val="400"', f'val="{m}"') for m in (398.9, 401.1, 388, 412))],
    ids=["words for numbers", "398.9", "401.1", "388", "412"],
)
def test_blemishes_that_torcs_builds_are_built_alike(tmp_path, old, new):
    (tmp_path / "data").symlink_to(require_data() / "data")  # where TORCS looks for the surfaces
    file = tmp_path / "tracks/road/blemished/blemished.xml"
    file.parent.mkdir(parents=True)
    file.write_text(PAPERCLIP.replace(old, new), encoding="utf-8")
    (real,) = built_by_torcs([file])
    np.testing.assert_allclose(build(import_track(file)).piece_length_m, real["length"], atol=2e-3)
