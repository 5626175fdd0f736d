"""What the loop tells an algorithm, and what it hears from it."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxevo
from jaxevo import InputError, Population
from jaxevo.evolution.ranking import best_first
from tests import toy

pytestmark = pytest.mark.usefixtures("unoptimised")


@dataclass(frozen=True)
class Watcher(jaxevo.Algorithm):
    """Asks for the same genomes each time, and reports how far right any of them ends."""

    measure: str = "position"
    metric: str = "rightmost"

    @property
    def measure_names(self):
        return (self.measure,)

    def init(self, key, genomes):
        return genomes, jnp.float32(0)

    def ask(self, state, key):
        return state[0]

    def tell(self, state, key, evaluated):
        genomes, _ = evaluated
        return genomes, evaluated.measures[self.measure].max()

    def metrics(self, state):
        return {self.metric: state[1]}


def test_a_population_is_a_pair_that_keeps_its_measures():
    evaluated = Population(np.eye(2), np.zeros(2), {"damage": np.arange(2.0)})
    assert len(evaluated) == 2
    doubled = jax.tree.map(lambda x: 2 * x, evaluated._replace(fitness=np.ones(2)))
    assert (doubled.fitness.tolist(), doubled.measures["damage"].tolist()) == ([2, 2], [0, 2])


def test_an_algorithm_sees_measures_and_reports_metrics(tmp_path):
    run = toy.evolve(tmp_path, algorithm=Watcher(), generations=2)
    positions = run.checkpoint.population_measures["position"]
    assert positions.shape == (3, 5)
    np.testing.assert_array_equal(run.checkpoint.metrics["rightmost"][-1], positions.max(axis=1))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"measure": "positon"}, "positon"),
        ({"metric": "position"}, "clashes with a measure"),
        ({"metric": "best"}, "clashes"),
    ],
)
def test_a_wrong_name_is_refused_before_anything_is_written(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        toy.evolve(tmp_path / "run", algorithm=Watcher(**keys))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("size", [1, 40, 200, 4096, 70_000])
def test_ordering_is_numpys_whether_it_counts_or_sorts(size):
    key, values = jax.random.key(0), np.float32([-np.inf, -1, -0.0, 0, 2, np.inf, np.nan])
    first, second = np.random.default_rng(size).choice(values, (2, size))
    costs = [np.where(np.isnan(x), np.inf, -x) for x in (second, first)]
    expected = np.lexsort([jax.random.bits(key, (size,)), *costs])
    np.testing.assert_array_equal(jax.jit(best_first)(key, first, second), expected)
