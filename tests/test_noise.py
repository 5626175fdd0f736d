import jax
import jax.numpy as jnp
import numpy as np
import scipy.stats

from jaxevo import noise


def test_neighbouring_seeds_and_draws_are_uniform_and_unrelated():
    def draw(seed):
        state, first = noise.uniform(noise.stream(seed, 0), (2,))
        return jnp.stack([*first, noise.uniform(state)[1], noise.uniform(noise.stream(seed, 1))[1]])

    draws = np.asarray(jax.vmap(draw)(jnp.arange(20_000)))
    assert scipy.stats.kstest(draws.ravel(), "uniform").pvalue > 0.01
    columns = np.column_stack([draws[1:], draws[:-1]])
    assert np.abs(np.corrcoef(columns.T) - np.eye(8)).max() < 0.03


def test_normal_draws_have_unit_variance():
    _, draws = noise.normal(noise.stream(3, 0), (50_000,))
    np.testing.assert_allclose([draws.mean(), draws.std()], [0, 1], atol=0.02)
