import signal

import pytest

import jaxevo
from jaxevo.runs import checkpoint, folder
from tests import commands
from tests.commands import two_processes
from tests.toy import EXPERIMENT

pytestmark = pytest.mark.usefixtures("unoptimised")

THREE_DEVICES = {"XLA_FLAGS": "--xla_force_host_platform_device_count=3", "JAX_PLATFORMS": "cpu"}


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    (path := tmp_path_factory.mktemp("cluster") / "toy.yaml").write_text(EXPERIMENT)
    return path


@pytest.fixture(scope="module")
def expected(experiment):
    run = jaxevo.evolve(experiment, out=experiment.with_name("one"), quiet=True)
    return (run.folder / "metrics.csv").read_text()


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


@pytest.mark.parametrize("algorithm", ["ep", "ga"])
def test_unequal_hosts_stay_in_step(experiment, tmp_path, algorithm):
    words = f"experiment={experiment}", f"algorithm={algorithm}", "population=12"
    for process in two_processes(
        *words, f"out={tmp_path / 'two'}", module="tests.training.unequal"
    ):
        commands.finish(process)
    one = jaxevo.evolve(
        experiment, algorithm=algorithm, population=12, out=tmp_path / "one", quiet=True
    )
    assert (tmp_path / "two/metrics.csv").read_text() == (one.folder / "metrics.csv").read_text()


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
    last_words = commands.output_of(processes[1 - victim], timeout_s=60)
    if victim == 0 and processes[1].returncode == -signal.SIGABRT:  # JAX's watchdog was first
        assert "another task died" in last_words
    else:
        assert (processes[1 - victim].returncode, "Lost another process" in last_words) == (1, True)
    jaxevo.resume(tmp_path, generations=30, trust=True, quiet=True)
    assert (tmp_path / "metrics.csv").read_text() == expected


def test_when_one_process_fails_neither_waits_for_the_other(experiment, tmp_path):
    leader, other = two_processes(f"experiment={experiment}", f"out={tmp_path}", "generations=1e6")
    commands.wait_for((tmp_path / "metrics.csv").exists, leader, other)
    tmp_path.rename(tmp_path.with_name(f"{tmp_path.name}-moved"))
    assert "No such file" in commands.finish(leader, 1)
    commands.output_of(other, timeout_s=60)
    assert other.returncode != 0


def test_bad_input_that_only_the_leader_sees_ends_it_at_once(experiment, expected):
    with folder.locked(run := experiment.with_name("one")):
        leader, other = two_processes(f"resume={run}", "trust=true", "generations=40")
        try:
            assert "Another process is training" in commands.finish(leader, 2)
        finally:
            other.kill()  # it would give up within a minute
            other.communicate()


@pytest.mark.parametrize("words", [[], ["processes=2", "process=5"]])
def test_a_process_that_does_not_know_its_place_is_bad_input(words):
    process = commands.start("experiment=snn_track3", "coordinator=127.0.0.1:1", *words)
    assert "error: Give processes=N" in commands.finish(process, status=2)
