"""Whatever goes wrong, no work is lost and no two tasks are mixed."""

import dataclasses
import errno
import fcntl
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile

import numpy as np
import pytest

import jaxevo
from jaxevo import evaluate, export, publish, report
from jaxevo.runs import checkpoint, folder, share
from jaxevo.training import loop
from jaxevo.training.champions import ChampionSelector
from tests import commands
from tests.toy import EXPERIMENT, Homing, Linear, evolve

pytestmark = pytest.mark.usefixtures("unoptimised")

ENV = Homing(scatter=0.1)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return evolve(tmp_path_factory.mktemp("whole"), env=ENV)


@pytest.fixture
def copy(whole, tmp_path):
    return shutil.copytree(whole.folder, tmp_path / "copy")


def files(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_any_path_works(whole, tmp_path, monkeypatch):
    odd = tmp_path / "hidden[8]" / "a\\..\\b *?{é}\udcff" / "gs:" / "x.__lock"
    odd.mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(odd))
    evolve(odd / "run[0]", env=ENV, generations=10)
    run = jaxevo.resume(odd / "run[0]", generations=30, trust=True, quiet=True)
    assert run.metrics.equals(whole.metrics)
    share.publish(run, copy := odd.parents[2] / "[c]\\é")
    child = evolve(odd / "child", env=ENV, generations=1, start_from=copy)
    assert (child.checkpoint.population[:, 0] == run.checkpoint.champions.genome).all()
    assert [path.name for path in tmp_path.iterdir()] == ["hidden[8]"]


def test_a_checkpoint_that_passes_its_checksums_but_cannot_be_read_is_passed_over(copy):
    saved = checkpoint.newest(copy)
    saved.generation = 31
    checkpoint.save(copy, saved)
    for name in ("_METADATA", "checksums.json", "manifest.ocdbt"):
        (copy / "checkpoints/31" / name).unlink()
    checkpoint._write_checksums(copy / "checkpoints/31")
    assert jaxevo.load(copy).checkpoint.generation == 30


@pytest.mark.parametrize("lost", ["checkpoints/30/_METADATA", "checkpoints/*/* summary.json"])
def test_a_history_without_a_checkpoint_is_left_alone(copy, lost):
    for path in [path for pattern in lost.split() for path in copy.glob(pattern)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    if "summary" in lost:
        shutil.rmtree(copy / "checkpoints")
    before = files(copy)
    with pytest.raises(jaxevo.InputError, match="no usable checkpoint"):
        jaxevo.resume(copy, trust=True, generations=40)
    assert files(copy) == before


@pytest.mark.parametrize("error", [ZeroDivisionError, SystemExit, KeyboardInterrupt])
def test_a_raising_callback_saves_first(whole, tmp_path, error):
    def fail(update):
        if update.generation == 15:
            raise error

    with pytest.raises(error, match="Saved after"):
        evolve(tmp_path, env=ENV, callbacks=[fail])
    assert jaxevo.load(tmp_path).checkpoint.generation > 15
    assert jaxevo.resume(tmp_path, trust=True, quiet=True).metrics.equals(whole.metrics)


def test_an_error_as_a_stage_begins_saves_the_stage_before(tmp_path, monkeypatch):
    keys = {"env": ENV, "generations": 8, "stages": [{"generation": 4, "fitness": {"score": 2}}]}
    unbroken, select = evolve(tmp_path / "whole", **keys), ChampionSelector.select
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            ChampionSelector, "select", lambda *args: 1 / 0 if args[-1] == 4 else select(*args)
        )
        evolve(tmp_path / "run", **keys)
    summary = jaxevo.load(tmp_path / "run").summary
    assert (summary["generations"], summary["fitness_weights"]) == (4, {"score": 1})
    assert jaxevo.resume(tmp_path / "run", trust=True).metrics.equals(unbroken.metrics)


def test_a_full_disk_gives_one_message(tmp_path):
    (experiment := tmp_path / "toy.yaml").write_text(EXPERIMENT)
    train = [sys.executable, "-m", "jaxevo.train", f"experiment={experiment}", "population=20000"]
    train += [f"out={tmp_path / 'run'}", "engine=xla"]
    command = f"ulimit -f 200; JAX_ENABLE_COMPILATION_CACHE=0 exec {shlex.join(train)}"
    done = subprocess.run(["sh", "-c", command], cwd=commands.ROOT, capture_output=True, text=True)
    assert done.returncode == 1
    (message,) = done.stderr.splitlines()
    assert message.startswith("error: Cannot write")


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_folder_is_locked_without_flock_and_freed_by_a_kill(copy, monkeypatch, number):
    def flock(*_):
        raise OSError(number, "no flock")

    holder = """
import filelock, os, sys
with filelock.SoftFileLock(sys.argv[1] + "/.lock.pid"): os.kill(os.getpid(), 9)
"""
    monkeypatch.setattr(fcntl, "flock", flock)
    for _ in ("after a lock by flock", "after a kill"):
        with (
            folder.locked(copy),
            pytest.raises(jaxevo.InputError, match="Another process"),
            folder.locked(copy),
        ):
            pass
        assert subprocess.run([sys.executable, "-c", holder, copy]).returncode == -9


def test_a_run_loads_without_fcntl(whole):
    code = "import sys; sys.modules['fcntl'] = None; import jaxevo; jaxevo.load(sys.argv[1])"
    subprocess.run([sys.executable, "-c", code, whole.folder], cwd=commands.ROOT, check=True)


def test_the_suggested_resume_trusts_the_users_own_classes(tmp_path):
    def interrupt(update):
        if update.generation == 0:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(loop.Stopped) as stopped:
        evolve(tmp_path / "a run", callbacks=[interrupt])
    words = shlex.split(str(stopped.value).partition("jaxevo.train")[2])
    assert words == [f"resume={tmp_path / 'a run'}", "trust=true"]


def test_classes_of_a_script_are_resumed_from_python(whole):
    names = {"env": {"name": "__main__:Maze"}, "controller": {"name": "m:f.<locals>.Mine"}}
    how = loop._how_to_resume(dataclasses.replace(whole.config, **names), "run")
    assert how.startswith("jaxevo.resume('run', trust=True, controller=...)")


@pytest.mark.parametrize("given", [{"controller": Linear(fragile=True)}, {"env": Homing()}])
def test_load_refuses_other_keys_than_trained(whole, given):
    with pytest.raises(jaxevo.InputError, match=r"fragile is True and was False|scatter is 0"):
        jaxevo.load(whole.folder, **given)


@dataclasses.dataclass(frozen=True)
class Later(Homing):
    """`Homing` after it has gained a key and a measure."""

    unit: float = 1.0

    def measures(self, state):
        return super().measures(state) | {"age": self.unit * state.ticks}


@pytest.mark.parametrize("validation", [None, {"episodes": 2, "every": 4}])
def test_a_run_resumes_after_its_environment_has_grown(tmp_path, validation):
    unbroken = evolve(tmp_path / "whole", validation=validation, generations=16)
    evolve(out := tmp_path / "run", validation=validation, generations=5)
    with pytest.raises(jaxevo.InputError, match=r"env\.unit is 2"):
        jaxevo.resume(out, env=Later(unit=2), trust=True)
    run = jaxevo.resume(out, env=Later(), generations=16, trust=True)
    assert run.metrics.equals(unbroken.metrics)  # it keeps the columns that it began with
    assert {result["age"] for result in run.evaluate()["results"]} == {12}
    assert len({line.count(",") for line in (out / "metrics.csv").read_text().splitlines()}) == 1


def test_evaluate_plays_fresh_seeds_unless_asked_for_the_winning_ones(whole):
    fresh, lucky = whole.evaluate(), whole.evaluate(seed="winning")
    assert {result["seed"] for result in fresh["results"]} == {0}
    recorded = whole.checkpoint.champions.fitness
    assert (np.float32([result["fitness"] for result in lucky["results"]]) == recorded).all()
    assert (np.float32([result["fitness"] for result in fresh["results"]]) != recorded).all()


def test_a_runs_config_is_an_experiment(whole, tmp_path):
    assert jaxevo.evolve(whole.config, out=tmp_path).metrics.equals(whole.metrics)


def test_evaluate_films(tmp_path):
    run = jaxevo.load(commands.ROOT / "tests/data/runs/format2/validated")
    assert run.evaluate(env={"ticks": 70}, video=str(tmp_path / "lap.gif"))["results"]
    assert (tmp_path / "lap.gif").read_bytes().startswith(b"GIF")


@pytest.mark.parametrize(
    ("command", "word", "cause"),
    [
        (export, "out=driver.pt", "does not write .pt"),
        (export, "out=driver.ONNX", "does not write .ONNX"),
        (publish, "out=s3://bucket/x", "is a URL"),
        (evaluate, "json=gs://bucket/x.json", "is a URL"),
        (report, "out=gs://bucket/x", "is a URL"),
        (evaluate, "seed=best", "seed"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused(
    whole, tmp_path, monkeypatch, capsys, command, word, cause
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        command.main([f"run={whole.folder}", word])
    assert cause in capsys.readouterr().err
    with pytest.raises(jaxevo.InputError, match="is a URL"):
        evolve("gs://bucket/x")
    assert not list(tmp_path.iterdir())
