import numpy as np
import pytest

from jaxevo import papers
from jaxevo.envs.circuit.formats.install import require_data
from jaxevo.envs.circuit.formats.params import read_params
from jaxevo.envs.circuit.real.grid import built_in_robots
from jaxevo.envs.circuit.tracks import load_track
from tests.commands import ROOT


@pytest.mark.parametrize(
    ("controller", "means", "deviations"),
    [
        ("spiking", (25.79, 47.12, 126.72), (0.1340, 1.9879, 1.6871)),
        ("sigmoid", (25.80, 49.43, 155.94), (0.1701, 2.6417, 12.6369)),
    ],
)
def test_the_laps_give_the_last_row_of_the_papers_tables(controller, means, deviations):
    laps_s = np.array([papers.BEST_LAPS_S[controller][name] for name in papers.TRACKS.values()])
    np.testing.assert_allclose(laps_s.mean(axis=1), means, atol=0.005)
    np.testing.assert_allclose(laps_s.std(axis=1, ddof=1), deviations, atol=0.002)


def test_the_tracks_have_the_papers_lengths():
    lengths_m = [load_track(name).length_m for name in papers.TRACKS.values()]
    assert lengths_m == pytest.approx([1908.32, 2057.56, 3823.05], abs=0.01)


def test_the_robots_that_we_compare_with_drive_our_car():
    in_our_car = set()
    for robot in built_in_robots().values():
        listing = read_params(require_data() / "drivers" / robot.module / f"{robot.module}.xml")
        if listing.at("Robots", "index", str(robot.number)).strings["car name"] == "car1-trb1":
            in_our_car.add(robot.module)
    assert all(laps_s.keys() <= in_our_car for laps_s in papers.ROBOT_LAPS_S.values())
    best = " | ".join(f"{min(laps_s.values()):.2f}" for laps_s in papers.ROBOT_LAPS_S.values())
    readme = (ROOT / "README.md").read_text()
    assert f"| TORCS's best built-in driver in our car | {best} |" in readme
