"""The small version of `python -m benchmarks.gpu`, and what it does when a step goes wrong."""

import json
import time

import pytest

from benchmarks import gpu, gpu_steps, throughput
from benchmarks.gpu import Step
from jaxevo.config.experiments import read_experiment
from jaxevo.training.launch import resolve
from tests.dqn import beacon

pytestmark = pytest.mark.usefixtures("unoptimised")


def saved(folder):
    return json.loads((folder / "gpu.json").read_text("utf-8"))["results"]


def test_the_small_version_runs_every_part(tmp_path, monkeypatch):
    # CarRacing's pixels would take as long to compile as all the rest.
    cheap = {"env": {"name": "tests.dqn.beacon:Beacon"}, "controller": beacon.KEYS["controller"]}
    monkeypatch.setattr(gpu, "_SMALL_DQN", gpu._SMALL_DQN | cheap)
    gpu.main(["small=true", f"out={tmp_path}"])
    rows = saved(tmp_path)
    assert {row["part"] for row in rows} == {*gpu.SHARES, "compile"}
    assert not any("error" in row for row in rows)
    figures = {"check": "passed", "compile": "compile_s", "paper": "seconds"}
    figures |= {"dqn": "steps_per_s", "registers": "registers"}
    assert all(row[figures.get(row["part"], "ticks_per_s")] > 0 for row in rows)


def test_the_full_version_names_real_experiments_and_keys():
    for experiment, keys in gpu.FAMILIES.values():
        assert resolve(read_experiment(experiment), keys, trust=False)[0].name == experiment


def test_the_spiking_drivers_kernel_has_registers_to_spare():
    found = gpu_steps.registers(*gpu.FAMILIES["spiking, circuit"], capability=90)
    assert found["spilled_bytes"] == 0 and found["registers"] < 255


def test_a_step_that_fails_dies_or_hangs_loses_no_other_row(tmp_path):
    fine = Step({}, "dict", ({"figure": 1},), "builtins")
    work = [fine, Step({}, "sqrt", (-1,), "math"), Step({}, "_exit", (1,), "os"), fine]
    results, worker = gpu.Results(tmp_path / "gpu.json", {}), gpu.Worker()
    gpu._run_part("a", work, [worker], time.monotonic() + 600, results)
    hanging = Step({}, "sleep", (600,), "time")
    gpu._run_part("b", [hanging, fine], [worker], time.monotonic() + 0.1, results)
    found = [row.get("figure") or row["error"][:10] for row in saved(tmp_path)]
    assert found == [1, "ValueError", "the proces", 1, "out of tim", "out of tim"]


@pytest.mark.parametrize(("given", "two"), [(None, "0,1"), ("4,GPU-8f,7", "4,GPU-8f")])
def test_a_child_sees_some_of_the_gpus_that_its_parent_was_given(given, two, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if given:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", given)
    assert throughput.visible_devices(2)["CUDA_VISIBLE_DEVICES"] == two
