"""Input past a stated limit is refused, before it takes the memory or the time."""

import numpy as np
import pytest

import jaxevo
from jaxevo import InputError, noise
from jaxevo.config.experiments import read_experiment
from jaxevo.config.parsing import parse_words
from tests import toy

pytestmark = pytest.mark.usefixtures("unoptimised")

GA = "algorithm.parents=2 population=3"


@pytest.mark.parametrize(
    ("experiment", "words", "cause"),
    [
        ("snn_track3", "runs=10000 generations=10000000", "runs x generations must be at most"),
        ("carracing_ga", f"{GA} runs=100 episodes=10000", "at most 1 GiB"),
        ("carracing_ga", f"{GA} runs=100 stages=[{{generation:\t9,episodes:\t10000}}]", "1 GiB"),
        ("carracing_snn", "algorithm=ep algorithm.retests=1000 population=1 runs=100", "1 GiB"),
        ("snn_track3", "runs=10000 validation.episodes=10000", "runs x validation.episodes"),
        ("snn_track3", "controller.hidden=[1024,1024] population=1000", "x genes must be at most"),
        ("sigmoid_track3", "algorithm=cma_es controller.hidden=[300] population=4 runs=10000",
         "GB of memory"),
        ("snn_track3", "algorithm=map_elites algorithm.descriptors=[damage,spikes] "
         "algorithm.cells=512 population=4 runs=500", "GB of memory"),
    ],
)  # fmt: skip
def test_a_training_that_is_too_large_is_refused(experiment, words, cause, tmp_path, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"total": 2**35}))
    with pytest.raises(InputError, match=cause):
        jaxevo.evolve(experiment, out=tmp_path, **parse_words(words.split(" ")))
    assert not any(tmp_path.iterdir())


def test_a_search_with_few_genes_and_large_scratch_arrays_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"total": 2**27}))
    with pytest.raises(InputError, match="GB of memory"):
        toy.evolve(tmp_path, algorithm="nsga2", runs=2, population=4096, generations=1)


def laughs(first, line):
    """Twelve lines, each of which holds the one before nine times."""
    rest = (f"a{i + 1}: &a{i + 1} " + line % ", ".join([f"*a{i}"] * 9) for i in range(11))
    return "{" + ", ".join([f"a0: &a0 {first}", *rest]) + "}"


HOSTILE = {
    "lists": ("[" * 2000 + "]" * 2000, "nested too deeply"),
    "sections": ("{a: " * 2000 + "1" + "}" * 2000, "nested too deeply"),
    "itself": ("[&a [*a]]", "nested too deeply"),
    "aliases": (laughs("[x]", "[%s]"), "aliases"),
    "merges": (laughs("{x: 1}", "{<<: [%s]}"), "aliases"),
    "long_text": ("[&a " + "x" * 2000 + ", *a" * 600 + "]", "aliases"),
}


@pytest.mark.parametrize(("text", "cause"), HOSTILE.values(), ids=HOSTILE)
def test_yaml_that_would_blow_up_is_refused_in_files_and_words(text, cause, tmp_path):
    (path := tmp_path / "mine.yaml").write_text(f"env: {text}")
    for read in (lambda: read_experiment(path), lambda: parse_words([f"env={text}"])):
        with pytest.raises(InputError, match=cause) as refusal:
            read()
        assert len(str(refusal.value)) < 300


def test_other_ways_to_nest_are_refused(tmp_path):
    with pytest.raises(InputError, match="nested too deeply"):
        parse_words(["a." * 2000 + "b=1"] * 2)
    for i in range(40):
        (tmp_path / f"{i}.yaml").write_text(f"extends: {i + 1}.yaml")
    with pytest.raises(InputError, match="32 files deep"):
        read_experiment(tmp_path / "0.yaml")


def test_ordinary_aliases_and_merges_work():
    keys = parse_words(["stages=[&a {generation: 1, episodes: 2}, {<<: *a, generation: 3}]"])
    assert keys["stages"][1] == {"generation": 3, "episodes": 2}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return toy.evolve(tmp_path_factory.mktemp("run"), generations=1, seed=2**31 - 1)


@pytest.mark.parametrize("seed", [2**31, 2**32 + 5, 2**64, np.int64(2**31), -1])
def test_a_seed_that_an_episode_cannot_hold_is_refused(run, seed, tmp_path):
    agent = run.champion()
    for take in (
        agent.reset,
        agent.export,
        lambda seed: run.evaluate(seed=seed),
        lambda seed: toy.evolve(tmp_path, seed=seed),
    ):
        with pytest.raises(InputError, match="seed"):
            take(seed)


def test_noise_takes_any_whole_seed_and_any_shape():
    stream = noise.stream(2**31 + 5, 0)
    assert stream == noise.stream(np.uint32(2**31 + 5), 0) != noise.stream(5, 0)
    after, draws = noise.uniform(stream, (0,))
    assert after == stream and draws.shape == (0,)
