"""Runs that released versions saved open whole, and go on."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import jaxevo
from jaxevo.runs.checkpoint import FORMAT
from tests.commands import ROOT

SAVED = sorted(ROOT.glob("tests/data/runs/format*/*/"))


def test_every_format_has_its_runs():
    assert {path.parent.name for path in SAVED} == {f"format{n + 1}" for n in range(FORMAT)}


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_saved_run_opens_and_resumes(path, tmp_path):
    run = jaxevo.load(path)
    pd.testing.assert_frame_equal(run.metrics, pd.read_csv(path / "metrics.csv"), check_dtype=False)
    champions = json.loads((path / "summary.json").read_text())["runs"]
    assert run.summary["runs"] == champions
    spaces = run.env.spaces
    assert np.isfinite(run.champion().act(np.zeros(spaces.image or len(spaces.observations)))).all()

    copy = shutil.copytree(path, tmp_path / "run")
    longer = jaxevo.resume(copy, generations=run.config.generations + 1, quiet=True)
    pd.testing.assert_frame_equal(longer.metrics[: len(run.metrics)], run.metrics)
    assert len(longer.metrics) == len(run.metrics) + run.config.runs
