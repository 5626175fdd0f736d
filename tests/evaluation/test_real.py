from dataclasses import dataclass

import numpy as np
import pytest

import jaxevo
from tests.toy import Homing, evolve


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    return evolve(tmp_path_factory.mktemp("twin"), env=Homing(scatter=0.2), generations=2)


@pytest.mark.parametrize("kills", [False, True])
def test_a_crash_repeats_the_episode_and_changes_no_score(twin, tmp_path, monkeypatch, kills):
    monkeypatch.setattr("jaxevo._internal.devices.cores", lambda: 2)
    (marker := tmp_path / "crash").touch()
    env = Homing(scatter=0.2, crash_marker=str(marker), crash_kills=kills)
    real = evolve(tmp_path / "real", env=env, generations=2, simulator="real")
    assert not marker.exists()
    np.testing.assert_allclose(real.metrics, twin.metrics, atol=1e-4)


def test_a_class_that_workers_cannot_import_plays_in_this_process(twin):
    @dataclass(frozen=True)
    class Local(Homing):
        pass

    run = jaxevo.load(twin.folder, env=Local(scatter=0.2), trust=True)
    fitness = [result["fitness"] for result in run.evaluate("real", seed="winning")["results"]]
    np.testing.assert_allclose(fitness, twin.checkpoint.champions.fitness, atol=1e-4)
