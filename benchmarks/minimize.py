"""`jaxevo.minimize` on Rosenbrock's function, against evosax's own `vmap` of `scan`."""

import dataclasses
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from evosax.algorithms import CMA_ES
from threadpoolctl import threadpool_limits

import jaxevo
from benchmarks import common
from jaxevo import cli
from jaxevo.evolution.strategies import CMAES

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_SOLVED = 1e-6


@dataclasses.dataclass
class Options:
    """Both sides run CMA-ES from the origin, for a batch of seeds, and take turns.

    The first call of each traces and compiles, with no cache on disk. evosax is imported before.

    Attributes:
        dimensions: Of the function (10).
        runs: The seeds in the batch (100).
        generations: Of each (300).
        population: Of each (64).
        repeats: The later calls, whose median time counts (3).
        out: The folder for the JSON and the plot (results).
    """

    dimensions: int = 10
    runs: int = 100
    generations: int = 300
    population: int = 64
    repeats: int = 3
    out: str = common.OUT


def rosenbrock(x: jax.Array) -> jax.Array:
    """A curved valley, whose lowest value is 0 where every x is 1."""
    return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def _evosax(x0: np.ndarray, options: Options) -> Callable[[], np.ndarray]:
    @jax.jit
    @jax.vmap
    def run(key: jax.Array) -> jax.Array:
        search = CMA_ES(options.population, x0)
        params = search.default_params.replace(std_init=CMAES.sigma)

        def generation(state: object, key: jax.Array) -> tuple[object, None]:
            points, state = search.ask(key, state, params)
            return search.tell(key, points, jax.vmap(rosenbrock)(points), state, params)[0], None

        keys = jax.random.split(key, options.generations)
        return jax.lax.scan(generation, search.init(key, x0, params), keys)[0].best_fitness

    def call() -> np.ndarray:
        with threadpool_limits(1, "blas"):  # as ours does
            return np.asarray(run(jax.random.split(jax.random.key(0), options.runs)))

    return call


def _draw(figure: "Figure", table: "pd.DataFrame") -> None:
    table.plot.barh("side", ["first_call_s", "later_call_s"], ax=figure.add_subplot(xlabel="s"))


@cli.command()
def main(words: Sequence[str]) -> None:
    """Measures, prints and saves."""
    options = cli.parse(Options, words, "python -m benchmarks.minimize [key=value ...]")
    common.check_out(options.out)
    x0, minimize = np.zeros(options.dimensions, np.float32), jaxevo.minimize
    sizes = {key: getattr(options, key) for key in ("generations", "population", "runs")}
    sides = {
        "jaxevo": lambda: minimize(rosenbrock, x0, **sizes).fun,
        "evosax": _evosax(x0, options),
    }
    jnp.linalg.eigh(np.eye(2))  # neither side pays for starting JAX and LAPACK
    times_s: dict[str, list[float]] = {side: [] for side in sides}
    lowest = {}
    for _ in range(1 + options.repeats):
        for side, call in sides.items():
            began = time.perf_counter()
            lowest[side] = call()
            times_s[side].append(time.perf_counter() - began)
    rows = [
        {
            "side": side,
            "first_call_s": first_s,
            "later_call_s": statistics.median(later_s or [first_s]),
            "solved": int((lowest[side] <= _SOLVED).sum()),
            "median": float(np.median(lowest[side])),
        }
        for side, (first_s, *later_s) in times_s.items()
    ]
    common.finish(options.out, "minimize", rows, _draw)


if __name__ == "__main__":
    main(sys.argv[1:])
