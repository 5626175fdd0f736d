"""What sets each algorithm apart."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxevo._internal.errors import InputError
from jaxevo.evolution import nsga2
from jaxevo.evolution.base import Population
from jaxevo.evolution.de import DE
from jaxevo.evolution.ep import EP
from jaxevo.evolution.ga import GA
from jaxevo.evolution.ranking import best_first
from jaxevo.evolution.strategies import CMAES, PGPE, OpenES
from jaxevo.evolution.variation import cross

pytestmark = pytest.mark.usefixtures("unoptimised")

KEY = jax.random.key(0)
GENOMES = np.random.default_rng(0).normal(size=(6, 2000)).astype(np.float32)


def told(algorithm, genomes, fitness, state=None):
    state = algorithm.init(KEY, genomes) if state is None else state
    evaluated = Population(genomes, np.float32(fitness))
    return jax.jit(algorithm.tell)(state, KEY, evaluated)


def test_ep_evaluates_its_parents_and_then_mutates_them_as_the_paper_says():
    np.testing.assert_array_equal(EP().ask(EP().init(KEY, GENOMES), KEY), GENOMES)
    steps = np.asarray(EP().ask(told(EP(), GENOMES, np.zeros(6)), KEY)) - GENOMES
    assert np.mean(steps != 0) == pytest.approx(0.7, abs=0.02)
    assert steps[steps != 0].std() == pytest.approx(1, abs=0.03)


def test_in_ep_each_child_meets_its_own_parent_only():
    state = told(EP(), GENOMES, [0, 10, 20, 30, 40, -np.inf])
    state = told(EP(), GENOMES + 1, [1, 9, 20, np.nan, 41, -5], state)
    survivors = EP().survivors(state, None)
    assert survivors.fitness.tolist() == [1, 10, 20, 30, 41, -5]
    np.testing.assert_allclose(
        survivors.genomes[:, 0] - GENOMES[:, 0], [1, 0, 0, 0, 1, 1], atol=1e-6
    )


def test_ep_children_do_not_depend_on_the_population_size():
    few, many = (EP().ask(told(EP(), GENOMES[:n], np.zeros(n)), KEY) for n in (2, 6))
    np.testing.assert_array_equal(few, many[:2])


def test_only_the_papers_ep_looks_ahead():
    others = EP(selection="tournament"), EP(self_adaptive=True), EP(hall_of_fame=2)
    assert EP().looks_ahead and not any(other.looks_ahead for other in others)


def test_ep_breeds_from_its_hall_of_fame():
    algorithm = EP(hall_of_fame=1, hall_rate=1.0, rate=0.0)
    children = algorithm.ask(told(algorithm, GENOMES, [0, 0, 0, 7, 0, 0]), KEY)
    assert (children == GENOMES[None, 3]).all()


@pytest.mark.parametrize("algorithm", [EP(), EP(selection="round_robin"), DE(), nsga2.NSGA2()])
def test_after_forget_the_parents_get_their_new_and_lower_fitness(algorithm):
    shape = (6, 2) if algorithm.multi_objective else (6,)
    ask = jax.jit(algorithm.ask)
    state = algorithm.init(KEY, jnp.array(GENOMES[:, :3]))
    parents = ask(state, KEY)
    state = algorithm.forget(told(algorithm, parents, np.full(shape, 100), state))
    again = ask(state, KEY)
    np.testing.assert_array_equal(np.sort(again, axis=0), np.sort(parents, axis=0))
    evaluated = Population(again, np.ones(shape))
    assert (algorithm.survivors(told(algorithm, *evaluated, state), evaluated).fitness == 1).all()


def test_the_ga_keeps_its_top_n_unchanged():
    population = told(GA(parents=2), GENOMES, [0, 5, np.nan, 9, 1, 2])
    np.testing.assert_array_equal(population[:2], GENOMES[[3, 1]])


def test_crossover_swaps_one_segment():
    children = np.asarray(cross(KEY, jnp.zeros((200, 30)), jnp.ones((200, 30)), 1.0))
    assert (np.abs(np.diff(children, prepend=0, append=0)).sum(axis=1) <= 2).all()
    assert children.any(axis=0).all()


def test_ties_are_broken_evenly_and_nan_is_last():
    fitness = jnp.array([jnp.nan, 1, 1, 1, -5])
    orders = jax.vmap(best_first, (0, None))(jax.random.split(KEY, 900), fitness)
    np.testing.assert_allclose(np.bincount(orders[:, 0]), [0, 300, 300, 300], atol=50)
    assert (orders[:, 3] == 4).all() and (orders[:, 4] == 0).all()


def test_fronts_match_their_definition():
    terms = np.random.default_rng(0).integers(0, 5, (60, 3)).astype(np.float32)
    front = np.asarray(nsga2.fronts(terms))
    for row, number in zip(terms, front, strict=True):
        dominating = (terms >= row).all(axis=1) & (terms > row).any(axis=1)
        assert number == front[dominating].max(initial=-1) + 1


def test_nsga2_keeps_the_ends_of_a_front_and_thins_its_crowd():
    pace = np.float32([[0, 1, 2, 5], [1.1, 1.2, 9, 10]])
    state = None
    for values in pace:
        state = told(nsga2.NSGA2(), values[:, None], np.stack([values, -values], axis=1), state)
    assert sorted(state.genomes[:, 0].tolist()) == [0, 5, 9, 10]


@pytest.mark.parametrize(
    ("build", "shape", "cause"),
    [
        (OpenES, (7, 3), "must be even"),
        (CMAES, (8, 5000), "sep_cma_es"),
        (CMAES, (8, 0), "weights"),
        (lambda: GA(parents=8), (8, 3), "no children"),
        (lambda: PGPE(optimizer="adan"), (8, 3), "Did you mean 'adam'"),
        (lambda: EP(selection="tornament"), (8, 3), "Did you mean 'tournament'"),
        (lambda: EP(rate=1.5), (8, 3), "algorithm.rate"),
        (lambda: CMAES(sigma=-1.0), (8, 3), "algorithm.sigma"),
    ],
)
def test_refuses(build, shape, cause):
    with pytest.raises(InputError, match=cause):
        build().init(KEY, np.zeros(shape, np.float32))


def test_a_child_from_the_hall_of_fame_is_retested_if_it_beats_the_parent_that_it_would_replace():
    ep, key, genomes = EP(hall_of_fame=1, hall_rate=1.0, retests=1), jax.random.key(0), jnp.eye(2)
    state = ep.tell(ep.init(key, genomes), key, Population(genomes, jnp.array([1.0, 10.0])))
    assert ep.threshold(state).tolist() == [1, 10]
