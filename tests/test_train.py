import dataclasses
import json
import subprocess
import sys

import pytest

from jaxevo import evaluate, train
from jaxevo.config.experiments import experiments, read_experiment
from jaxevo.config.parsing import parse_words, typed
from jaxevo.config.schema import Config
from jaxevo.training.launch import resolve
from tests.toy import EXPERIMENT

PAPER = "experiment=snn_track3"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(command, words, capsys):
    with pytest.raises(SystemExit) as exit_:
        command.main(words)
    message = capsys.readouterr().err
    assert exit_.value.code == 2
    assert message.count("\n") == 1
    return message


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "experiment=NAME"),
        ("snn_track3", "key=value"),
        ("experiment=snn_trak3", "Did you mean 'snn_track3'"),
        ("experiment=missing.yaml", "no file missing.yaml"),
        (f"{PAPER} populaton=5", "Did you mean 'population'"),
        (f"{PAPER} env.trak=x", "Did you mean 'env.track'"),
        (f"{PAPER} env.track=stret-1", "Did you mean 'street-1'"),
        (f"{PAPER} validation.evry=3", "Did you mean 'validation.every'"),
        (f"{PAPER} stages=[{{generation:\t3,evn:\t{{}}}}]", "Did you mean 'stages.env'"),
        (f"{PAPER} algorithm=cmaes", "Did you mean 'cma_es'"),
        (f"{PAPER} controller.name=nowhere:Thing", "Cannot import"),
        (f"{PAPER} engine=fusd", "Did you mean 'fused'"),
        (f"{PAPER} fitness.damge=-1", "Did you mean 'damage'"),
        (f"{PAPER} population=ten", "population should be of type integer"),
        (f"{PAPER} population=2.5", "population should be of type integer"),
        (f"{PAPER} population=true", "population should be of type integer"),
        (f"{PAPER} algorithm.sigma=nan", "algorithm.sigma should be of type number"),
        (f"{PAPER} controller.hidden=8", "controller.hidden should be a list"),
        (f"{PAPER} controller.hidden=[8", "Broken YAML"),
        (f"{PAPER} population=0", "population must be from 1"),
        (f"{PAPER} population=1000000000000", "population must be from 1"),
        (f"{PAPER} population=4e6 runs=1e4", "must be at most"),
        (f"{PAPER} seed=-1", "seed must be from 0"),
        (f"{PAPER} start_from=nowhere", "no run at nowhere"),
        (f"{PAPER} processes=2", "needs coordinator"),
        (f"{PAPER} out=", "out= is empty"),
        (f"{PAPER} resume=x", "either"),
        ("resume=nowhere", "no run at nowhere"),
        ("resume=pretrained:nothing", "Unknown pretrained model"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(words, cause, tmp_path, capsys):
    assert cause in refusal(train, [word for word in words.split(" ") if word], capsys)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"runs: [1", "Broken YAML in mine.yaml, line 1"),
        (b"runs: 1\nruns: 2", "duplicate key"),
        (b"runs: !!python/object/apply:os.getpid []", "Broken YAML"),
        (b"name: caf\xe9", "Broken YAML"),
        (b"- runs", "key: value"),
        (b"", "key: value"),
        (b"extends: mine.yaml", "extends itself"),
        (b"env: &loop {name: circuit, track: *loop}", "nested too deeply"),
        (b"algorithm: {sigma: .nan}", "must not be NaN"),
    ],
)
def test_a_broken_file_names_its_cause(text, cause, tmp_path, capsys):
    (tmp_path / "mine.yaml").write_bytes(text)
    assert cause in refusal(train, ["experiment=mine.yaml"], capsys)


@pytest.mark.parametrize("out", ["notes", "notes/keep.txt"])
def test_an_occupied_out_is_left_alone(out, tmp_path, capsys):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/keep.txt").write_text("mine")
    assert "not empty" in refusal(train, [PAPER, f"out={out}"], capsys)
    assert [path.read_text() for path in (tmp_path / "notes").iterdir()] == ["mine"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(encoding, tmp_path):
    text = "extends: snn_track3\r\nname: Übung ${x}\r\n"
    text += "generations: 1e3\r\nalgorithm: {sigma: 1e-3}\r\n"
    (path := tmp_path / "mein Versuch ü.yaml").write_bytes(text.encode(encoding))
    config, parts = resolve(read_experiment(path), {}, trust=False)
    assert (config.name, config.generations, config.runs) == ("Übung ${x}", 1000, 10)
    assert parts["algorithm"].sigma == 0.001


@pytest.mark.parametrize("text", ["007", "1e3", "[a]", "true", "a: b # c", "${HOME}", "<b>x</b>"])
def test_text_stays_text(text):
    assert typed(Config, parse_words([f"name={text}"], Config)).name == text


def test_a_new_component_drops_the_old_ones_keys_in_any_order():
    base = {"algorithm": {"name": "ep", "rate": 0.5}}
    for words in (
        ["algorithm=cem", "algorithm.sigma=2"],
        ["algorithm.sigma=2", "algorithm.name=cem"],
    ):
        config, _ = resolve(base, parse_words(words, Config), trust=False)
        assert (config.algorithm.name, config.algorithm.sigma) == ("cem", 2)


@pytest.mark.parametrize("name", experiments())
def test_every_experiment_resolves_to_a_config_that_resolves_to_itself(name):
    config, _ = resolve(read_experiment(name), {}, trust=False)
    assert resolve(dataclasses.asdict(config), {}, trust=False)[0] == config


def test_help_lists_keys_and_experiments_without_importing_jax():
    code = (
        "import sys; from jaxevo import train; train.main(['-h']); assert 'jax' not in sys.modules"
    )
    text = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert all(word in text.stdout for word in ["population", "env.track", *experiments()])


def test_train_then_evaluate(tmp_path, capsys):
    (tmp_path / "toy.yaml").write_text(EXPERIMENT)
    train.main(["experiment=toy.yaml"])
    assert "generation 30/30" in capsys.readouterr().out
    (run,) = (tmp_path / "runs").iterdir()
    assert "trust=true" in refusal(evaluate, [f"run={run}"], capsys)
    assert "is a folder" in refusal(evaluate, [f"run={run}", "json=runs"], capsys)
    evaluate.main([f"run={run}", "trust=true", "episodes=4", "seed=7", "json=new/scores.json"])
    found = json.loads((tmp_path / "new/scores.json").read_text())
    assert found["simulator"] == "twin"
    for result in found["results"]:
        assert result["mean"] == pytest.approx(sum(result["scores"]) / 4)
