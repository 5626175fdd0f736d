import numpy as np
import pytest

from jaxevo import papers
from jaxevo.envs.circuit.tracks import load_track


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
