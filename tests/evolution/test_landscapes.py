"""Long runs of every algorithm's pure functions, on landscapes with and without a signal."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxevo._internal.devices import compile_repeatably
from jaxevo._internal.errors import InputError
from jaxevo.evolution.base import Population
from tests.evolution.algorithms import ALGORITHMS

SIZE, GENES, GENERATIONS = 40, 10, 300
TARGET = np.linspace(-2, 2, GENES, dtype=np.float32)
LANDSCAPES = ("bowl", "holes", "flat", "tied", "nan", "minus_infinity")

pytestmark = pytest.mark.parametrize("name", ALGORITHMS)


def bowl(genomes):
    return -jnp.square(genomes - TARGET[None, :]).sum(axis=1)


def landscapes(key, genomes):
    chance = jax.random.uniform(key, (SIZE,))
    broken = jnp.where(chance < 0.1, jnp.nan, -jnp.inf)
    return jnp.stack(
        [
            bowl(genomes),
            jnp.where(chance < 0.2, broken, bowl(genomes)),
            jnp.zeros(SIZE),
            jnp.where(chance < 0.05, chance - 0.025, 0.0),
            jnp.full(SIZE, jnp.nan),
            jnp.full(SIZE, -jnp.inf),
        ]
    )


@functools.cache
def search(name):
    """One run on each landscape, under vmap and scan."""
    algorithm = ALGORITHMS[name]

    def generation(landscape, state, key):
        ask_key, task_key, tell_key = jax.random.split(key, 3)
        genomes = algorithm.ask(state, ask_key)
        fitness = landscapes(task_key, genomes)[landscape]
        if algorithm.multi_objective:
            fitness = jnp.stack([fitness / 2, fitness / 2], axis=1)
        evaluated = Population(genomes, fitness)
        state = algorithm.tell(state, tell_key, evaluated)
        return state, (genomes, algorithm.survivors(state, evaluated))

    def run(landscape):
        genomes = jax.random.uniform(jax.random.key(0), (SIZE, GENES), minval=-1)
        state = algorithm.init(jax.random.key(1), genomes)
        keys = jax.random.split(jax.random.key(2), GENERATIONS)
        state, (asked, kept) = jax.lax.scan(functools.partial(generation, landscape), state, keys)
        last = jax.tree.map(lambda x: x[-1], kept)
        best = last.genomes[jnp.argmax(bowl(last.genomes))]
        return {
            "state": state,
            "asked": asked,
            "kept": last,
            "pick": algorithm.recommend(state, best),
        }

    numbers = jnp.arange(len(LANDSCAPES))
    program = compile_repeatably(jax.jit(jax.vmap(run)), numbers, once=True)
    results = jax.device_get(program(numbers))
    return {
        landscape: jax.tree.map(lambda x, index=index: x[index], results)
        for index, landscape in enumerate(LANDSCAPES)
    }


@pytest.mark.parametrize("landscape", ["bowl", "holes"])
def test_climbs_towards_higher_fitness_even_among_broken_individuals(name, landscape):
    result = search(name)[landscape]
    assert bowl(result["pick"][None, :])[0] > bowl(result["asked"][0]).max() / 4


def test_survivors_carry_their_own_fitness(name):
    kept = search(name)["bowl"]["kept"]
    total = kept.fitness.reshape(SIZE, -1).sum(axis=1)
    np.testing.assert_allclose(total, bowl(kept.genomes), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("landscape", ["flat", "tied", "nan", "minus_infinity"])
def test_keeps_a_usable_step_size_without_a_signal(name, landscape):
    result = search(name)[landscape]
    assert not any(np.isnan(leaf).any() for leaf in jax.tree.leaves(result["state"]))
    spread = np.sqrt(result["asked"].var(axis=1).mean(axis=1))
    assert spread.min() > spread[1] / 30 and spread.max() < spread[1] * 30


def test_a_population_of_one_works_or_is_refused(name):
    try:
        state = jax.eval_shape(ALGORITHMS[name].init, jax.random.key(0), jnp.zeros((1, GENES)))
    except InputError as error:
        assert "population" in str(error)
    else:
        assert jax.eval_shape(ALGORITHMS[name].ask, state, jax.random.key(0)).shape == (1, GENES)
