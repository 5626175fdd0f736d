import subprocess
import sys
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder

from jaxevo.config.experiments import experiments
from jaxevo.runs.folder import pretrained
from tests.commands import ROOT

LOAD_EVERYTHING = """
import sys
sys.path.insert(0, sys.argv[1])
import jaxevo
from jaxevo.config.experiments import experiments, read_experiment
from jaxevo.runs import folder
from jaxevo.training import launch

assert jaxevo.__file__.startswith(sys.argv[1])
for name in experiments():
    print(launch.resolve(read_experiment(name), {}, trust=False)[0].name)
for name in folder.pretrained():
    run = jaxevo.load(f"pretrained:{name}")
    assert run.checkpoint.champions.genome.shape[1] == run.task.policy.genes
    print(run.config.name)
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site packages")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


def files(root):
    paths = (path for path in root.glob("jaxevo/**/*") if "__pycache__" not in path.parts)
    return {path.relative_to(root) for path in paths if path.is_file()}


def test_the_wheel_holds_every_file_of_the_package(installed):
    shipped = {"jaxevo" / file.relative_to(ROOT) for file in ROOT.glob("experiments/*")}
    assert files(installed) == files(ROOT) | shipped


def test_every_experiment_and_champion_loads_in_an_empty_folder(installed, tmp_path):
    command = [sys.executable, "-c", LOAD_EVERYTHING, installed]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert output.stdout.split() == [*experiments(), *pretrained()], output.stderr
