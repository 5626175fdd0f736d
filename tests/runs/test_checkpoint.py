import resource
import shutil
import signal

import jax
import numpy as np
import pandas as pd
import pytest

import jaxevo
from jaxevo.runs import checkpoint, folder, share
from jaxevo.training import lookahead, loop
from tests import commands
from tests.toy import EXPERIMENT, Homing, Linear, evolve

pytestmark = pytest.mark.usefixtures("unoptimised")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
        patch.setattr(loop, "_TRAINING_PER_SAVING", 0)
        patch.setattr(lookahead, "_WINDOW_GENES", 0)  # so that each generation is saved
        return evolve(tmp_path_factory.mktemp("a run #1 100% <é>"), env=Homing(scatter=0.1))


@pytest.fixture
def copy(whole, tmp_path):
    return shutil.copytree(whole.folder, tmp_path / "copy")


def metrics_text(run_folder):
    return (run_folder / "metrics.csv").read_text()


def test_only_the_newest_few_are_kept(whole):
    assert len(checkpoint.generations(whole.folder)) == checkpoint.KEEP
    assert checkpoint.generations(whole.folder)[0] == 30


def test_no_file_gives_away_where_the_run_was_saved(whole):
    files = (path for path in whole.folder.rglob("*") if path.is_file())
    assert not any(whole.folder.parent.name.encode() in file.read_bytes() for file in files)


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:-9] + bytes(9)])
def test_no_damage_to_any_file_gives_wrong_numbers(whole, copy, damage):
    for file in [path for path in (copy / "checkpoints/30").rglob("*") if path.is_file()]:
        intact = file.read_bytes()
        file.write_bytes(damage(intact))
        metrics = jaxevo.load(copy).metrics
        pd.testing.assert_frame_equal(metrics, whole.metrics[: len(metrics)])
        file.write_bytes(intact)


def test_a_damaged_newest_checkpoint_is_passed_over(whole, copy, caplog):
    (copy / "checkpoints/30/_METADATA").write_text("{")
    assert jaxevo.load(copy).checkpoint.generation == checkpoint.generations(copy)[1]
    assert "damaged checkpoint" in caplog.text
    assert jaxevo.resume(copy, trust=True, quiet=True).checkpoint.generation == 30
    assert metrics_text(copy) == metrics_text(whole.folder)


def test_a_full_disk_loses_nothing(whole, copy):
    saved, before = checkpoint.newest(copy), checkpoint.generations(copy)
    saved.generation = 31
    saved.learner["big"] = np.random.default_rng(0).random(100_000)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, limits[1]))
    try:
        with pytest.raises(OSError, match="earlier checkpoints are intact"):
            checkpoint.save(copy, saved)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert checkpoint.generations(copy) == before
    pd.testing.assert_frame_equal(jaxevo.load(copy).metrics, whole.metrics)
    checkpoint.save(copy, saved)  # which also clears what orbax's threads wrote after the failure
    assert sorted(path.name for path in (copy / "checkpoints").iterdir()) == ["29", "30", "31"]


def test_a_run_resumes_from_its_config_alone(whole, copy):
    shutil.rmtree(copy / "checkpoints")
    for name in ("metrics.csv", "timing.csv", "summary.json"):
        (copy / name).unlink()
    with pytest.raises(jaxevo.InputError, match="no whole checkpoint"):
        jaxevo.load(copy)
    jaxevo.resume(copy, env=Homing(scatter=0.1), controller=Linear(), quiet=True)
    assert metrics_text(copy) == metrics_text(whole.folder)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_stopped_run_resumes_to_the_unbroken_metrics(tmp_path, number):
    (experiment := tmp_path / "toy.yaml").write_text(EXPERIMENT)
    out = tmp_path / "run"
    process = commands.start(f"experiment={experiment}", f"out={out}", "generations=1e6")
    commands.wait_for(lambda: out.exists() and len(list(out.iterdir())) > 2, process)
    commands.wait_for(lambda: (out / "metrics.csv").exists() and "\n0,9," in metrics_text(out))
    process.send_signal(number)
    if number == signal.SIGKILL:
        commands.finish(process, -number)
    else:
        assert f"resume={out} trust=true" in commands.finish(process, 128 + number)
        assert checkpoint.generations(out) == [metrics_text(out).count("\n0,")]
    generations = metrics_text(out).count("\n0,") + 5
    jaxevo.resume(out, generations=generations, trust=True, quiet=True)
    unbroken = jaxevo.evolve(
        experiment, out=tmp_path / "whole", generations=generations, quiet=True
    )
    assert metrics_text(out) == metrics_text(unbroken.folder)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"generations": 5}, "has done 30 generations"),
        ({"seed": 1}, "not seed"),
        ({"env": Homing(goal=2.0)}, "not env"),
        ({"trust": False}, "importing it would run that code"),
    ],
)
def test_a_refused_resume_changes_nothing(whole, copy, keys, cause):
    with pytest.raises(jaxevo.InputError, match=cause):
        jaxevo.resume(copy, **{"trust": True} | keys)
    assert (copy / "config.yaml").read_text() == (whole.folder / "config.yaml").read_text()


def test_two_trainings_cannot_share_a_folder(copy):
    with folder.locked(copy), pytest.raises(jaxevo.InputError, match="Another process"):
        jaxevo.resume(copy, trust=True)


def test_loading_imports_nothing_that_the_run_names(whole):
    run = jaxevo.load(whole.folder)
    assert len(run.metrics) == 90
    with pytest.raises(jaxevo.InputError, match="trust=true"):
        run.champion()
    given = jaxevo.load(whole.folder, env=Homing(scatter=0.1), controller=Linear())
    assert given.champion(1).weights["gain"] == whole.checkpoint.champions.genome[1, 1]


@pytest.mark.parametrize("file", ["config.yaml", "checkpoints/30/checksums.json"])
def test_a_newer_format_is_refused(copy, file):
    text = (copy / file).read_text()
    (copy / file).write_text(text.replace('format": 2', 'format": 99').replace("t: 2\n", "t: 99\n"))
    with pytest.raises(jaxevo.InputError, match=r"format 99.*Upgrade"):
        jaxevo.load(copy)


def test_a_published_copy_keeps_champions_and_metrics(whole, tmp_path):
    share.publish(whole, tmp_path)
    copy = jaxevo.load(tmp_path, trust=True)
    assert copy.summary == whole.summary
    assert copy.evaluate() == whole.evaluate()
    with pytest.raises(jaxevo.InputError, match="start_from"):
        jaxevo.resume(tmp_path, trust=True)


def test_an_exported_champion_acts_like_the_agent(tmp_path):
    controller = {"name": "spiking", "coding": "probability", "keep_state": True, "init_scale": 3}
    agent = evolve(tmp_path, controller=controller, generations=3, engine="xla").champion()
    exported = jax.export.deserialize(agent.export(seed=4).serialize())
    agent.reset(seed=4)
    memory, actions = np.zeros(exported.in_avals[0].shape, np.uint8), []
    for observation in np.linspace(-1, 1, 30, dtype=np.float32)[:, None]:
        memory, action = exported.call(memory, observation)
        np.testing.assert_allclose(action, agent.act(observation), atol=1e-6)
        actions.append(float(action[0]))
    assert len(set(actions)) > 1


def test_one_slow_save_does_not_put_off_the_next_for_long(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    monkeypatch.setattr(loop, "_TRAINING_PER_SAVING", 1e9)
    monkeypatch.setattr(loop, "_LONGEST_WAIT_S", 0)
    monkeypatch.setattr(lookahead, "_WINDOW_GENES", 0)
    saved = []
    evolve(tmp_path, callbacks=[lambda _: saved.append(checkpoint.generations(tmp_path)[0])])
    assert saved[-1] > saved[0]
