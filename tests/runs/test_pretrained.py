import dataclasses

import pytest

import jaxevo
from jaxevo.config.experiments import read_experiment
from jaxevo.runs import folder
from jaxevo.training.launch import resolve


@pytest.mark.parametrize("name", folder.pretrained())
def test_a_shipped_champion_comes_from_the_whole_experiment_of_its_name(name):
    run = jaxevo.load(f"pretrained:{name}")
    saved, _ = resolve(dataclasses.asdict(run.config), {}, trust=False)
    assert saved == resolve(read_experiment(name), {}, trust=False)[0]
    assert run.checkpoint.generation == saved.generations
    assert sum(path.stat().st_size for path in run.folder.rglob("*")) < 5e6
