import os
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest

import jaxevo
from jaxevo.fused import llvm
from jaxevo.sweep import main
from jaxevo.training import loop
from tests import commands, toy

SHORT = {"env": toy.Homing(scatter=0.1), "runs": 3, "population": 5, "generations": 6}
GRID = {"algorithm.sigma": [0.3, 1], "controller": [toy.Linear(), {"name": "sigmoid"}]}
SIGMAS = {"algorithm.sigma": [0.3, 1]}


def sweep(out, grid=SIGMAS, **keys):
    linear = {} if "controller" in grid else {"controller": toy.Linear()}
    return jaxevo.sweep(None, grid, out=out, quiet=True, **SHORT | linear | keys)


def results_of(out):
    return (out / "results.csv").read_text()


def contents(out):
    return {file: file.read_bytes() for file in out.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    return sweep(tmp_path_factory.mktemp("sweep"))


@pytest.fixture
def copy(swept, tmp_path):
    return shutil.copytree(swept.folder, tmp_path / "copy")


@pytest.fixture
def words(tmp_path):
    (path := tmp_path / "toy.yaml").write_text(toy.EXPERIMENT)
    return [f"experiment={path}", "generations=6", f"out={tmp_path / 'out'}"]


@pytest.mark.usefixtures("swept")  # so the compiler has built its own check already
def test_each_setting_has_its_metrics_alone_and_numbers_share_a_kernel(tmp_path, monkeypatch):
    kernels, build = set(), llvm.build
    monkeypatch.setattr(llvm, "build", lambda text, chip: kernels.add(text) or build(text, chip))
    env = toy.Homing(scatter=0.125)  # which no other test has compiled
    found = sweep(tmp_path / "sweep", GRID, env=env)
    assert len(kernels) == 2
    table = pd.read_csv(found.folder / "results.csv")
    assert list(table)[:4] == ["algorithm.sigma", "controller", "run", "fitness"]
    assert list(table)[4:] == ["position", "score", "synops"]
    pd.testing.assert_frame_equal(table, found.results)

    keys = SHORT | {"env": env, "controller": "sigmoid", "algorithm": {"sigma": 1}}
    alone, (*_, last) = toy.evolve(tmp_path / "alone", **keys), found.runs.values()
    assert last.config == alone.config
    assert (last.folder / "metrics.csv").read_text() == (alone.folder / "metrics.csv").read_text()
    assert list(table.fitness[9:]) == [run["fitness"] for run in alone.summary["runs"]]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"algorithm.sigma": [1, -1]}, "With algorithm.sigma=-1: algorithm.sigma must be above 0"),
        ({"algorithm.sigam": [1]}, "Did you mean 'algorithm.sigma'"),
        ({"controller": ["sigmoid", "cnn"]}, "needs images"),
        ({"algorithm": ["ep", {"name": "ga", "parents": 9}]}, "parents"),
        ({"algorithm": ["ep", "ddqn"]}, "ddqn needs"),
        ({"controller": [{"name": "sigmoid", "normalise": True}]}, "remembers fitness"),
        ({"fitness.scroe": [0, 1]}, "scroe"),
        ({"start_from": [None, "nowhere"]}, "no run at nowhere"),
        ({"controller": ["sigmoid"], "env.track": ["street-1", "nowhere"]}, "track 'nowhere'"),
    ],
)
def test_every_setting_is_checked_before_anything_is_written(grid, message, tmp_path):
    with pytest.raises(jaxevo.InputError, match=message):
        sweep(tmp_path / "out", grid, **{"env": "circuit"} if "env.track" in grid else {})
    assert not (tmp_path / "out").exists()


def test_a_setting_that_fails_does_not_end_the_sweep_and_is_tried_again(swept, tmp_path):
    failures = [RuntimeError("out of luck")]

    def fail_once(update):
        if failures:
            raise failures.pop()

    found = sweep(tmp_path, callbacks=[fail_once])
    assert found.failed == {"algorithm.sigma=0.3": "RuntimeError: out of luck"}
    assert list(found.runs) == ["algorithm.sigma=1"]
    assert not sweep(tmp_path).failed
    assert results_of(tmp_path) == results_of(swept.folder)


@pytest.mark.parametrize("kept", ["nothing", "empty config", "config", "checkpoints"])
def test_whatever_a_kill_leaves_the_results_are_the_same(swept, copy, kept):
    run, other = copy / "algorithm.sigma=1", contents(copy / "algorithm.sigma=0.3")
    (copy / "results.csv").unlink()
    for file in [*run.glob("*.csv"), run / "summary.json", run / ".lock"]:
        file.unlink(missing_ok=True)
    if kept != "checkpoints":
        shutil.rmtree(run / "checkpoints")
        (run / ".draft-x").mkdir()
    if kept == "empty config":
        (run / "config.yaml").write_text("")
    if kept == "nothing":
        (run / "config.yaml").unlink()
    sweep(copy)
    assert results_of(copy) == results_of(swept.folder)
    assert contents(copy / "algorithm.sigma=0.3") == other


@pytest.mark.parametrize(("together", "parallel"), [(1, 1), (1, 2), (2, 1)])
def test_a_signal_saves_and_stops_the_whole_sweep(swept, tmp_path, together, parallel):
    told = []

    def interrupt_at_the_end(update):
        if update.generation == (5 if together == parallel else 0) and not told:
            told.append(os.kill(os.getpid(), signal.SIGTERM))

    with pytest.raises(loop.Stopped, match="repeat the sweep with out=") as stopped:
        sweep(tmp_path, callbacks=[interrupt_at_the_end], together=together, parallel=parallel)
    assert stopped.value.signal_number == signal.SIGTERM
    sweep(tmp_path, parallel=parallel)
    assert results_of(tmp_path) == results_of(swept.folder)


def test_a_sweep_takes_more_values_and_generations(copy):
    found = sweep(copy, {"algorithm.sigma": [1, 0.3, 2]}, generations=7)
    assert list(found.results["algorithm.sigma"][::3]) == [1, 0.3, 2]
    assert [run.checkpoint.generation for run in found.runs.values()] == [7, 7, 7]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seed": 1}, "seed is 1 and was 0"),
        ({"generations": 5}, "generations is 5 and was 6"),
        ({"env": toy.Homing()}, "env.scatter is 0.0 and was 0.1"),
        ({"grid": {"algorithm.sigma": [1]}}, "algorithm.sigma=0.3, which this grid lacks"),
    ],
)
def test_a_folder_of_another_sweep_is_left_alone(copy, keys, message):
    before = contents(copy)
    with pytest.raises(jaxevo.InputError, match=message):
        sweep(copy, **keys)
    with pytest.raises(jaxevo.InputError, match="is not a sweep"):
        sweep(copy / "algorithm.sigma=1")
    assert contents(copy) == before


def test_the_command_keeps_text_as_text_and_reports_a_failure(words, tmp_path, capsys, monkeypatch):
    train = loop.train
    monkeypatch.setattr(
        loop, "train", lambda t, *x: 1 / 0 if t.config.name == "x" else train(t, *x)
    )
    with pytest.raises(SystemExit, match="1"):
        main([*words, "name=x,=1+../a"])
    assert list(pd.read_csv(tmp_path / "out/results.csv").name) == ["'=1+../a"] * 3
    printed = capsys.readouterr()
    assert "[2/2] name==1+../a: mean fitness" in printed.out
    assert "error: name=x failed, and has no results. ZeroDivisionError" in printed.err


def test_two_processes_share_a_sweep(swept, words, tmp_path):
    for process in commands.two_processes(*words, "algorithm.sigma=0.3,1", module="jaxevo.sweep"):
        commands.finish(process)
    assert results_of(tmp_path / "out") == results_of(swept.folder)


IMPORTS = """
import runpy, sys
import jaxevo.sweep
for name in "sweep", "compare":
    sys.argv = ["jaxevo", name, "--help"]
    try:
        runpy.run_module("jaxevo", run_name="__main__")
    except SystemExit as end:
        assert end.code == 0
assert not {"jax", "pandas", "scipy"} & sys.modules.keys()
from jaxevo import compare, sweep
from jaxevo.compare import main
assert sweep is jaxevo.sweep is jaxevo.studies.sweep and compare is jaxevo.compare
assert sweep.__name__ == "sweep" and compare.__name__ == "compare"
"""


def test_the_names_are_both_commands_and_functions():
    ended = subprocess.run([sys.executable, "-c", IMPORTS], cwd=commands.ROOT, capture_output=True)
    assert ended.returncode == 0, ended.stderr.decode()
    assert ended.stdout.count(b"usage: python -m jaxevo.") == 2
