"""Each distribution learns its shape and size, and not only its mean.

The bounds lie far from what the same search reaches with its step size or covariance frozen.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxevo.evolution.base import Population
from jaxevo.evolution.cem import CEM
from jaxevo.evolution.ep import EP
from jaxevo.evolution.strategies import CMAES, PGPE, SNES, OpenES, SepCMAES

SIZE, GENES, GENERATIONS = 32, 4, 60
STIFFNESS = np.float32([1, 1, 1, 900])  # the last gene's valley is 30 times as narrow
TURN = np.float32([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]]) / 2
LANDSCAPES = {
    "bowl": lambda x: -jnp.square(x - 1).sum(),
    "valley": lambda x: -STIFFNESS @ jnp.square(x),
    "slanted_valley": lambda x: -STIFFNESS @ jnp.square(TURN @ x),
    "slope": lambda x: x[0],
    "hilltop": lambda x: jnp.square(x).sum(),
}
WIDE = {"sigma": 0.3, "min_sigma": 1e-6, "max_sigma": 1e3}
ALGORITHMS = {
    "cma_es": CMAES(**WIDE),
    "sep_cma_es": SepCMAES(**WIDE),
    "snes": SNES(**WIDE),
    "cem": CEM(**WIDE),
    "pgpe": PGPE(**WIDE),
    "open_es": OpenES(**WIDE),
    "ep": EP(sigma=0.3, self_adaptive=True, selection="tournament"),
}


@functools.cache
def history(name):
    """For each landscape, the genomes [generations, size, genes] and the states that drew them."""
    algorithm = ALGORITHMS[name]

    def generation(landscape, state, keys):
        genomes = algorithm.ask(state, keys[0])
        fitness = jnp.stack([jax.vmap(f)(genomes) for f in LANDSCAPES.values()])[landscape]
        return algorithm.tell(state, keys[1], Population(genomes, fitness)), (genomes, state)

    def run(landscape):
        state = algorithm.init(jax.random.key(0), jnp.zeros((SIZE, GENES)))
        keys = jax.random.split(jax.random.key(1), (GENERATIONS, 2))
        return jax.lax.scan(functools.partial(generation, landscape), state, keys)[1]

    runs = jax.device_get(jax.jit(jax.vmap(run))(jnp.arange(len(LANDSCAPES))))
    return {n: jax.tree.map(lambda x, i=i: x[i], runs) for i, n in enumerate(LANDSCAPES)}


def spread(name, landscape, generations=slice(-1, None), axes=None):
    """The deviation of the samples along each axis, as a geometric mean over generations."""
    genomes = history(name)[landscape][0][generations].astype(float)
    return np.exp(np.log((genomes if axes is None else genomes @ axes).std(axis=1)).mean(axis=0))


@pytest.mark.parametrize("name", ["cma_es", "sep_cma_es", "snes", "cem", "pgpe", "ep"])
def test_steps_shrink_at_an_optimum(name):
    assert spread(name, "bowl").mean() < 0.3 / (1.5 if name == "pgpe" else 10)


@pytest.mark.parametrize("name", ["cma_es", "sep_cma_es", "snes"])
def test_steps_grow_where_further_is_better(name):
    assert spread(name, "slope").max() > 0.3 * 1.5


def test_pgpe_widens_where_both_of_a_pair_gain_by_going_further():
    assert history("pgpe")["hilltop"][1].distribution.std[-1].mean() > 0.3 * 1.1


@pytest.mark.parametrize("name", ["cma_es", "sep_cma_es"])
def test_the_evolution_path_lengthens_steps_on_a_slope(name):
    """Selection favours no size of step across the slope, so only the path can raise those."""
    assert spread(name, "slope", slice(12, 16))[1:].min() > 0.3 * 10


@pytest.mark.parametrize("name", ["cma_es", "sep_cma_es", "snes", "cem", "pgpe"])
def test_each_gene_gets_a_step_of_its_own(name):
    *flat, steep = spread(name, "valley", slice(-10, None))
    assert min(flat) > (2 if name == "pgpe" else 8) * steep


def test_cma_es_turns_its_covariance_along_a_slanted_valley():
    *flat, steep = spread("cma_es", "slanted_valley", slice(-10, None), TURN)
    assert 15 < np.mean(flat) / steep < 60


def test_sep_cma_es_learns_its_diagonal_at_ros_and_hansens_faster_rates():
    full, diagonal = (cls().build(SIZE, 100)[1] for cls in (CMAES, SepCMAES))
    assert diagonal.c_1 / full.c_1 == pytest.approx((100 + 2) / 3)
    assert diagonal.c_mu / full.c_mu == pytest.approx((100 + 2) / 3)


def test_cem_mixes_its_elites_variance_into_the_old():
    genomes, states = history("cem")["bowl"]
    elite = genomes[3][np.argsort(np.square(genomes[3] - 1).sum(axis=1))[: SIZE // 8]]
    before, after = states.distribution.std[3:5]
    np.testing.assert_allclose(after**2, 0.7 * before**2 + 0.3 * elite.var(0, ddof=1), rtol=1e-4)
    np.testing.assert_allclose(states.distribution.mean[4], elite.mean(0), rtol=1e-5)


@pytest.mark.parametrize("name", ["open_es", "pgpe"])
def test_the_optimizer_climbs_a_slope_at_its_learning_rate(name):
    climbed = np.diff(history(name)["slope"][1].distribution.mean[1:, 0])
    assert climbed.mean() == pytest.approx(0.05, rel=0.15)


def test_open_es_keeps_its_sigma():
    assert spread("open_es", "bowl", slice(-20, None)) == pytest.approx(0.3, rel=0.15)


@pytest.mark.parametrize("cls", [CMAES, SNES, CEM])
def test_sigma_stays_within_its_limits(cls):
    algorithm = cls(sigma=0.3, min_sigma=0.299, max_sigma=0.301)

    @jax.jit
    def generation(state, key):
        genomes = algorithm.ask(state, key)
        return algorithm.tell(state, key, Population(genomes, genomes[:, 0]))

    state = algorithm.init(jax.random.key(0), jnp.zeros((SIZE, GENES)))
    for key in jax.random.split(jax.random.key(1), 5):
        state = generation(state, key)
    np.testing.assert_allclose(state.distribution.std, 0.3, atol=0.0011)
