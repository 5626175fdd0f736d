"""A search is lowered once, and never serves one that differs."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxevo.evolution.base import Population
from jaxevo.evolution.draws import normal
from jaxevo.training import lowerings

X = np.float32([[2, 1], [1, 3]])


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("JAXEVO_CACHE", str(tmp_path))
    return tmp_path / "lowerings"


def check(function, *arguments):
    found = jax.jit(lowerings.remembered(function, *arguments))(*arguments)
    expected = jax.jit(lambda *x: function(*x))(*arguments)
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    jax.tree.map(np.testing.assert_array_equal, found, expected)


def test_searches_that_are_nearly_alike_have_their_own_lowerings(cache):
    functions = (
        lambda x: x * 1.0000001,
        lambda x: x * 1.0000002,
        lambda x: x + X,
        lambda x: x + X[::-1],
        jnp.log2,
        lambda x: jnp.linalg.eigh(x)[0],
        lambda x: normal(jax.random.key(1), x.shape),
        lambda x: normal(jax.random.key(2), x.shape),
    )
    for function in functions:
        check(function, X)
    check(functions[0], X[0])
    assert len(list(cache.iterdir())) == len(functions) + 1


def test_what_cannot_be_saved_is_lowered_each_time(cache, monkeypatch):
    def refuse(*_):
        raise ValueError("Cannot serialize")

    monkeypatch.setattr(jax.export.Exported, "serialize", refuse)
    check(jnp.exp2, X)
    assert not list(cache.iterdir())
    assert not jax.config.jax_export_ignore_forward_compatibility


def test_a_search_is_lowered_once_unless_that_is_damaged(cache, monkeypatch):
    def tell(evaluated, unused):
        return {"best": evaluated.genomes[evaluated.fitness.argmax()], "all": evaluated}

    arguments = Population(X, X[0]), np.int32(0)
    check(tell, *arguments)
    (entry,) = cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:100])
    check(tell, *arguments)
    monkeypatch.delattr(jax.export, "export")
    check(tell, *arguments)
