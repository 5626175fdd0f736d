import json

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import rosen

import jaxevo
from benchmarks.minimize import rosenbrock
from jaxevo import InputError

pytestmark = pytest.mark.usefixtures("unoptimised")


def test_cma_es_solves_rosenbrock():
    found = jaxevo.minimize(rosenbrock, np.zeros(10))
    assert found.fun < 1e-6 and rosen(found.x.astype(float)) < 1e-6
    assert (found.nit, found.nfev, found.history.shape) == (300, 300 * 64, (300,))


def test_restarts_with_growing_populations_solve_rastrigin():
    def rastrigin(x):
        return jnp.sum(x**2 + 10 * (1 - jnp.cos(2 * jnp.pi * x)))

    keys = {
        "doublings": 3,
        "generations": 1500,
        "population": 8,
        "runs": 8,
        "sigma": 2,
        "min_sigma": 1e-4,
    }
    found = jaxevo.minimize(rastrigin, np.full(3, 3), "ipop_cma_es", **keys)
    assert (found.history[:, 60] > 0.9).sum() >= 6  # the first search ends in a local minimum
    assert (found.fun < 1e-3).sum() >= 6


def test_pytrees_seeds_broken_points_and_changed_globals(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world = {"target": np.array([[1.0, 2.0]]), "floor": 0.0}

    def f(x):
        return jnp.sum((x["w"] - world["target"]) ** 2) + jnp.sqrt(x["b"]) + world["floor"]

    def minimize(**keys):
        x0 = {"w": np.zeros((1, 2), int), "b": 1.0}
        return jaxevo.minimize(f, x0, "ep", 100, 32, runs=3, sigma=0.1, **keys)

    found = minimize()
    assert not any(tmp_path.iterdir()) and (found.x["b"] >= 0).all()
    np.testing.assert_allclose(found.x["w"], [world["target"]] * 3, atol=0.4)
    np.testing.assert_array_equal(minimize(seed=1).fun[:2], found.fun[1:])
    world["target"] = -world["target"]
    assert (minimize().x["w"] < 0).all()
    world["floor"] = 5.0
    found = minimize(out="kept")
    assert found.fun.min() >= 5
    assert json.loads((tmp_path / "kept/result.json").read_text())["runs"][2]["seed"] == 2
    assert len(pd.read_csv("kept/metrics.csv")) == 300
    with pytest.raises(InputError, match="not empty"):
        minimize(out="kept")


def test_a_changed_array_that_an_inner_jit_reads_is_noticed():
    def f(x):
        return jax.jit(lambda y: jnp.abs(y - target).sum())(x)

    for side in (1, -1):
        target = np.zeros(200, np.float32)
        target[100] = 50 * side
        assert jaxevo.minimize(f, target, "ep", generations=1, population=2).fun == 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"f": lambda x: x}, "one real number"),
        ({"x0": [np.nan, 0]}, "finite"),
        ({"x0": "text"}, "real numbers"),
        ({"x0": []}, "must have numbers"),
        ({"algorithm": "nsga2"}, "one fitness"),
        ({"algorithm": "map_elites"}, "needs measures"),
        ({"algorithm": "ddqn"}, "one fitness"),
        ({"sigmaa": 1}, "Did you mean 'algorithm.sigma'"),
        ({"generations": 0}, "generations must be"),
        ({"seed": -1}, "seed must be"),
        ({"runs": 10_000, "population": 2**20}, "at most"),
    ],
)
def test_bad_input_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        jaxevo.minimize(**{"f": jnp.sum, "x0": [0, 0]} | keys)
