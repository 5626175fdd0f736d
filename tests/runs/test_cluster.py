import socket

import pytest

import jaxevo
from jaxevo.runs import checkpoint
from tests import commands
from tests.toy import EXPERIMENT

THREE_DEVICES = {"XLA_FLAGS": "--xla_force_host_platform_device_count=3", "JAX_PLATFORMS": "cpu"}


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    (path := tmp_path_factory.mktemp("cluster") / "toy.yaml").write_text(EXPERIMENT)
    return path


@pytest.fixture(scope="module")
def expected(experiment):
    run = jaxevo.evolve(experiment, out=experiment.with_name("one"), quiet=True)
    return (run.folder / "metrics.csv").read_text()


def two_processes(*words):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        coordinator = f"coordinator=127.0.0.1:{probe.getsockname()[1]}"
    return [commands.start(*words, coordinator, "processes=2", f"process={i}") for i in range(2)]


def test_three_devices_then_two_processes_then_one_device_give_the_same_metrics(
    experiment, expected, tmp_path
):
    words = (f"experiment={experiment}", f"out={tmp_path}", "generations=10")
    commands.finish(commands.start(*words, **THREE_DEVICES))
    assert jaxevo.load(tmp_path).summary["devices"] == 3
    for process in two_processes(f"resume={tmp_path}", "generations=20", "trust=true"):
        commands.finish(process)
    assert jaxevo.load(tmp_path).summary["devices"] == 2
    jaxevo.resume(tmp_path, generations=30, trust=True, quiet=True)
    assert (tmp_path / "metrics.csv").read_text() == expected


def test_two_processes_share_the_real_simulators(experiment, tmp_path):
    words = (f"experiment={experiment}", f"out={tmp_path / 'two'}", "simulator=real")
    for process in two_processes(*words, "generations=1"):
        commands.finish(process)
    twin = jaxevo.evolve(experiment, out=tmp_path / "twin", generations=1, quiet=True)
    found = checkpoint.newest(tmp_path / "two").population_fitness
    assert found == pytest.approx(twin.checkpoint.population_fitness, abs=1e-4)


@pytest.mark.parametrize("victim", [0, 1])
def test_when_one_process_is_killed_the_other_says_so(experiment, expected, tmp_path, victim):
    processes = two_processes(f"experiment={experiment}", f"out={tmp_path}", "generations=1e6")
    commands.wait_for((tmp_path / "metrics.csv").exists, *processes)
    processes[victim].kill()
    commands.finish(processes[victim], -9)
    assert "Lost another process" in commands.finish(processes[1 - victim], 1)
    jaxevo.resume(tmp_path, generations=30, trust=True, quiet=True)
    assert (tmp_path / "metrics.csv").read_text() == expected


@pytest.mark.parametrize("words", [[], ["processes=2", "process=5"]])
def test_a_process_that_does_not_know_its_place_is_bad_input(words):
    process = commands.start("experiment=snn_track3", "coordinator=127.0.0.1:1", *words)
    assert "error: Give processes=N" in commands.finish(process, status=2)
