import jax
import numpy as np
import pytest

from jaxevo.evolution import draws


@pytest.mark.parametrize("shape", [(), (0,), (7,), (3, 50)])
@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_the_numbers_are_jaxs(shape, make_key):
    key = make_key(5)
    np.testing.assert_array_equal(draws.normal(key, shape), jax.random.normal(key, shape))
    coins = jax.random.bernoulli(draws.quick(key), 0.7, shape)
    np.testing.assert_array_equal(coins, jax.random.bernoulli(key, 0.7, shape))


def test_other_generators_keep_their_own_numbers():
    other = jax.random.key(5, impl="rbg")
    np.testing.assert_array_equal(draws.normal(other, (9,)), jax.random.normal(other, (9,)))
    with jax.threefry_partitionable(False):
        key = jax.random.key(5)
        np.testing.assert_array_equal(draws.normal(key, (9,)), jax.random.normal(key, (9,)))


def test_each_run_gets_its_own_keys_numbers():
    keys = jax.random.split(jax.random.key(1), 3)
    found = jax.jit(jax.vmap(lambda key: draws.normal(key, (4, 5))))(keys)
    np.testing.assert_array_equal(found, [jax.random.normal(key, (4, 5)) for key in keys])
