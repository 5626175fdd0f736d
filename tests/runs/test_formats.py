"""Runs that released versions saved open whole, and go on."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import jaxevo
from jaxevo.runs import folder
from jaxevo.runs.checkpoint import FORMAT
from tests.commands import ROOT

pytestmark = pytest.mark.usefixtures("unoptimised")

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
    assert folder.saved_format(copy) == FORMAT


@pytest.mark.parametrize("name", ["format1/brackets", "format2/validated"])
def test_the_champions_from_before_an_extra_validation_are_kept_apart(name):
    saved = jaxevo.load(ROOT / "tests/data/runs" / name).checkpoint
    np.testing.assert_array_equal(saved.scheduled_champions.fitness, saved.metrics["champion"][-1])
    assert saved.scheduled_champions.measures.keys() == saved.champions.measures.keys()
    assert len(saved.learner) == 8


def test_arrays_that_format_1_put_beside_a_path_with_a_backslash_are_found(tmp_path):
    source = ROOT / "tests/data/runs/format1/brackets"
    run = shutil.copytree(source, tmp_path / "a\\b")
    astray = tmp_path / "a/b/checkpoints/partial/new.orbax-checkpoint-tmp"
    astray.mkdir(parents=True)
    shutil.move(run / "checkpoints/3/ocdbt.process_0", astray)
    seal = json.loads((run / "checkpoints/3/seal.json").read_text())
    seal["crc32"] = {name: crc for name, crc in seal["crc32"].items() if "/" not in name}
    (run / "checkpoints/3/seal.json").write_text(json.dumps(seal))
    assert jaxevo.load(run).summary == jaxevo.load(source).summary


def test_a_run_of_format_1_that_was_killed_before_its_first_checkpoint_starts_again(tmp_path):
    for name in ("config.yaml", "metrics.csv"):
        shutil.copy(ROOT / "tests/data/runs/format1/ep" / name, tmp_path)
    assert jaxevo.resume(tmp_path, quiet=True).checkpoint.generation == 3
