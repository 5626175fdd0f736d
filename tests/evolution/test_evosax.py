"""A sample of evosax's algorithms. `python -m benchmarks.algorithms` trains them all."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxevo
from benchmarks.algorithms import Bowl, Constant
from jaxevo import InputError, Population
from jaxevo.config import components
from jaxevo.evolution import evosax
from tests.commands import ROOT

pytestmark = pytest.mark.usefixtures("unoptimised")

SIZE, GENES = 32, 6


def test_a_run_improves_resumes_exactly_and_needs_no_trust(tmp_path):
    parts = {"env": Bowl(GENES), "controller": Constant(), "quiet": True}
    keys = parts | {"algorithm": {"name": "evosax:simplega", "crossover_rate": 0.5}, "runs": 2}
    whole = jaxevo.evolve(out=tmp_path / "whole", generations=20, population=SIZE, **keys)
    jaxevo.evolve(out=tmp_path / "halves", generations=10, population=SIZE, **keys)
    resumed = jaxevo.resume(tmp_path / "halves", generations=20, **parts)
    assert resumed.metrics.equals(whole.metrics)
    np.testing.assert_equal(resumed.checkpoint.learner, whole.checkpoint.learner)
    first, last = whole.checkpoint.metrics["champion"][[0, -1]]
    assert (last > first / 2).all()
    saved = resumed.config.algorithm
    assert (saved.name, saved.crossover_rate) == ("evosax:SimpleGA", 0.5)


@pytest.mark.parametrize("name", ["PSO", "Rm_ES"])
def test_it_moves_to_the_top_and_outlasts_plateaus_and_broken_generations(name):
    search, target = evosax.algorithm_class(name)(), np.linspace(-0.5, 1.5, GENES)

    @jax.jit
    def generation(state, key, slope):
        genomes = search.ask(state, key)
        fitness = -slope * jnp.square(genomes - target[None, :]).sum(axis=1)
        return search.tell(state, key, Population(genomes, fitness)), genomes

    def last_genomes(slope):
        keys = np.random.default_rng(0).integers(2**32, size=(60, 2), dtype=np.uint32)
        state = jax.jit(search.init)(keys[0], np.random.default_rng(1).random((SIZE, GENES)))
        for key in keys:
            state, genomes = generation(state, key, slope)
        return np.asarray(genomes)

    np.testing.assert_allclose(last_genomes(1.0).mean(axis=0), target, atol=0.15)
    for slope in 0.0, np.nan:
        assert 0.01 < last_genomes(slope).std(axis=0).mean() < 10


def test_every_algorithm_has_a_name_that_a_config_keeps():
    assert len(evosax.names()) >= 37
    manual = (ROOT / "docs/evosax.md").read_text(encoding="utf-8")
    for name in evosax.names():
        assert f"`{name}`" in manual
        algorithm = components.build("algorithm", {"name": f"evosax:{name.lower()}"}, trust=False)
        section = components.describe("algorithm", algorithm)
        assert section["name"] == f"evosax:{name}"
        assert components.build("algorithm", section, trust=False) == algorithm


def test_keys_reach_the_constructor_and_the_parameters():
    search, params = evosax._build(evosax.Rm_ES(m=3, q_star=0.2, sigma=0.5), SIZE, GENES)
    assert (search.m, params.q_star, params.std_init) == (3, np.float32(0.2), 0.5)


@pytest.mark.parametrize(
    ("section", "size", "genes", "message"),
    [
        ({"name": "evosax:PS0"}, 8, 2, "Unknown evosax algorithm"),
        ({"name": "evosax:os.system"}, 8, 2, "Unknown evosax algorithm"),
        ({"name": "evosax:PSO", "inertia": 1}, 8, 2, "inertia_coeff"),
        ({"name": "evosax:PSO", "social_coeff": -1}, 8, 2, "social_coeff must be 0 or more"),
        ({"name": "evosax:LES", "params_path": "a.pkl"}, 8, 2, "Unknown key"),
        ({"name": "evosax:ARS"}, 7, 2, "must be even"),
        ({"name": "evosax:SV_CMA_ES", "num_populations": 3}, 8, 2, "that 3 divides"),
        ({"name": "evosax:ASEBO"}, 8, 5000, "limit"),
    ],
)
def test_bad_input_is_refused(section, size, genes, message):
    with pytest.raises(InputError, match=message):
        algorithm = components.build("algorithm", section, trust=False)
        jax.eval_shape(
            functools.partial(algorithm.init, jax.random.key(0)), jnp.zeros((size, genes))
        )
