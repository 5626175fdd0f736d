import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

import jaxevo
from jaxevo import evaluate, plots


@pytest.fixture(scope="module")
def run():
    return jaxevo.load("pretrained:snn_track1")


@pytest.fixture(scope="module")
def drive(run):
    return plots.record_drive(run, env={"ticks": 4000})


def test_the_fitness_curve_is_the_mean_of_the_runs():
    metrics = pd.DataFrame({"run": [0, 1, 0, 1], "generation": [0, 0, 1, 1], "best": [1, 3, 5, 9]})
    plots.plot_fitness(ax := Figure().add_subplot(), metrics)
    assert ax.lines[0].get_xydata().tolist() == [[0, 2], [1, 7]]


def test_the_lap_that_is_drawn_is_the_fastest_and_goes_once_round(drive):
    road, lap = drive.road_and_lap()
    assert np.ptp(lap.time_s) == pytest.approx(drive.measures["best_lap_s"], abs=0.1)
    assert np.ptp(lap.distance) == pytest.approx(road.length, abs=5)
    assert np.hypot(lap.x[-1] - lap.x[0], lap.y[-1] - lap.y[0]) < road.width


def test_the_recorded_spikes_are_those_that_made_the_actions(run, drive):
    spikes = plots.record_spikes(run.champion(), drive, start=500, ticks=40)
    outputs = np.minimum(spikes.spiked.reshape(40, 20, 4).sum(axis=1) / 5, 1)
    np.testing.assert_allclose(
        outputs[:, ::2] - outputs[:, 1::2], drive.actions[500:540], atol=1e-6
    )


def test_a_circuit_is_filmed_as_a_gif(tmp_path):
    file = tmp_path / "a drive.gif"
    evaluate.main(["run=pretrained:snn_track1", "env.ticks=350", f"video={file}"])
    with Image.open(file) as gif:
        first = np.asarray(gif.convert("RGB"))
        gif.seek(gif.n_frames - 1)
        assert gif.n_frames > 50
        assert (np.asarray(gif.convert("RGB")) != first).mean() > 0.01


def test_carracing_is_filmed_as_an_mp4(tmp_path):
    file = tmp_path / "-drive.mp4"
    plots.record_video(jaxevo.load("pretrained:carracing_ga"), file)
    probe = ["ffprobe", "-v", "error", "-show_streams", "-of", "json", file]
    (stream,) = json.loads(subprocess.check_output(probe))["streams"]
    assert 10 < float(stream["duration"]) < 21


def test_another_kind_of_file_is_refused_at_once(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        evaluate.main(["run=pretrained:snn_track1", f"video={tmp_path / 'drive.avi'}"])
    assert ".gif or .mp4" in capsys.readouterr().err
