"""Minimises a plain JAX function with any of the algorithms, in one compiled loop."""

__lazy_modules__ = ["jaxevo.runs", "jaxevo.runs.folder"]

import dataclasses
import functools
import hashlib
import math
import numbers
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from threadpoolctl import threadpool_limits

from jaxevo._internal.errors import require
from jaxevo._internal.files import local_path, write_atomic
from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.ranges import MAX_SEED, Checked, Positive, Seed
from jaxevo._internal.trees import PyTree
from jaxevo.config import components
from jaxevo.config.parsing import typed
from jaxevo.config.schema import Config
from jaxevo.evaluation.checks import check_algorithm, is_built_in
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.evolution.draws import normal
from jaxevo.evolution.sampling import Stepping
from jaxevo.runs import folder
from jaxevo.training.limits import MAX_GENES_IN_ALL, MAX_METRIC_ROWS, require_memory, working_bytes

# Controllers' weights are near 1 and their scores are noisy. A function may have any scale.
_FREE_STEPS = {"min_sigma": 1e-12, "max_sigma": 1e12}


class Minimum(NamedTuple):
    """What `minimize` found. With `runs`, each array has a leading axis of runs.

    Attributes:
        x: The best point that was evaluated, shaped like `x0`.
        fun: The function's value there; infinity if no value was finite.
        history: [generations] the lowest value so far.
        nit: The number of generations.
        nfev: The number of evaluations in each run.
    """

    x: Any
    fun: np.ndarray
    history: np.ndarray
    nit: int
    nfev: int


@dataclasses.dataclass(frozen=True)
class _Start(Checked):
    seed: Seed
    spread: Positive


@dataclasses.dataclass(frozen=True)
class _Problem:
    """All that a compiled loop depends on. Equal problems share one.

    The function is traced anew for each call, so that no loop outlives a global that it reads.
    The arrays that it closes over are arguments of the loop, and the rest shows in its `_identity`.
    """

    generations: int
    population: int
    runs: int
    text: str  # the function's identity and trace, and the algorithm's class and keys
    function: Callable = dataclasses.field(compare=False)  # so its identity is not reused
    jaxpr: Any = dataclasses.field(compare=False)
    algorithm: Algorithm = dataclasses.field(compare=False)


@in_32_bits
def minimize(
    f: Callable[[Any], jax.Array],
    x0: PyTree,
    algorithm: str | Mapping[str, Any] | Algorithm = "cma_es",
    generations: int = 300,
    population: int = 64,
    seed: int = 0,
    *,
    runs: int | None = None,
    spread: float = 1.0,
    out: str | os.PathLike[str] | None = None,
    **keys: Any,
) -> Minimum:
    """Finds the lowest value of a JAX function, without its gradient, in float32.

    Args:
        f: Takes one point, shaped like `x0`, and returns a scalar. NaN and infinities rank last.
        x0: The starting point: an array, a list of numbers or any pytree of arrays.
        algorithm: A name such as "cma_es" or "evosax:PSO", a dict of keys, or an instance.
        generations: How many there are, the first included.
        population: The points in each generation.
        seed: All random numbers follow from it.
        runs: Makes so many independent searches in one batch, with the seeds from `seed` on.
        spread: The first generation is `x0` and points round it, with this standard deviation.
        out: A new or empty folder for result.json and metrics.csv. By default nothing is written.
        **keys: The algorithm's, such as `sigma=2`. `min_sigma` and `max_sigma` are wide open
            unless they are given.

    Returns:
        A `Minimum`, with `x` and `fun` as in SciPy.

    Example:
        >>> found = minimize(lambda x: jnp.sum((x - 3) ** 2), [0, 0], generations=40, population=16)
        >>> found.x.round(2).tolist()
        [3.0, 3.0]
    """
    count = 1 if runs is None else runs
    config = typed(Config, {"generations": generations, "population": population, "runs": count})
    generations, population, count = config.generations, config.population, config.runs
    start = typed(_Start, {"seed": seed, "spread": spread})
    require(start.seed + count - 1 <= MAX_SEED, f"Seeds can be up to {MAX_SEED:,}.")
    search = _algorithm(algorithm, keys)
    flat, unravel = _ravel(x0)
    require(
        count * population * flat.size <= MAX_GENES_IN_ALL
        and count * generations <= MAX_METRIC_ROWS,
        f"runs x population x the size of x0 must be at most {MAX_GENES_IN_ALL:,}, and "
        f"runs x generations at most {MAX_METRIC_ROWS:,}.",
    )
    if not is_built_in(search):
        check_algorithm(search, population, flat.size)
    traced = jax.make_jaxpr(lambda x: _scalar(f(unravel(x))))(flat)
    if out is not None:
        folder.require_vacant(out := local_path("out", out))
        out.mkdir(parents=True, exist_ok=True)

    section = components.describe("algorithm", search)
    text = f"{id(f)} {_identity(traced)} {id(type(search))} {section}"
    loop = _loop(_Problem(generations, population, count, text, f, traced.jaxpr, search))
    seeds = start.seed + np.arange(count, dtype=np.int32)
    with threadpool_limits(1, "blas"):  # LAPACK's threads would spin, and round by their number
        best, history = jax.device_get(
            loop(list(traced.consts), flat, np.float32(start.spread), seeds)
        )

    x = jax.device_get(jax.vmap(unravel)(best))
    found = Minimum(x, history[:, -1], history, generations, generations * population)
    if out is not None:
        _write(out, found, seeds, {"algorithm": section, "spread": start.spread})
    if runs is None:
        x, fun, history = jax.tree.map(lambda each: each[0], found[:3])
        return found._replace(x=x, fun=fun, history=history)
    return found


def _algorithm(given: str | Mapping[str, Any] | Algorithm, keys: Mapping[str, Any]) -> Algorithm:
    if isinstance(given, str | Mapping):
        section = {"name": given} if isinstance(given, str) else {"name": "cma_es", **given}
        given = components.build("algorithm", {"name": section.pop("name")}, trust=True)
        keys = {**(_FREE_STEPS if isinstance(given, Stepping) else {}), **section, **keys}
    require(
        isinstance(given, Algorithm) and not (given.multi_objective or given.measure_names),
        f"minimize needs an algorithm that searches for one fitness, not {type(given).__name__}.",
    )
    return components.change("algorithm", given, keys)


def _ravel(x0: PyTree) -> tuple[jax.Array, Callable[[jax.Array], PyTree]]:
    if type(x0) in (list, tuple) and all(isinstance(x, numbers.Real) for x in x0):
        x0 = np.array(x0)
    require(
        all(np.can_cast(np.asarray(x).dtype, np.float32, "same_kind") for x in jax.tree.leaves(x0)),
        "x0 must be an array of real numbers, or a pytree of them.",
    )
    flat, unravel = ravel_pytree(jax.tree.map(lambda x: np.asarray(x, np.float32), x0))
    is_finite = np.isfinite(np.asarray(flat)).all()
    require(flat.size and is_finite, "x0 must have numbers, all of them finite.")
    return flat, unravel


def _scalar(value: Any) -> jax.Array:
    require(
        isinstance(value, jax.Array | np.ndarray | numbers.Real)
        and math.prod(getattr(value, "shape", ())) == 1
        and not jnp.iscomplexobj(value),
        f"f must return one real number for one point, not {value}.",
    )
    return jnp.asarray(value, jnp.float32).reshape(())


def _identity(traced: Any) -> str:
    """A trace as text. Arrays that an inner `jit` closes over show only once it is lowered."""
    call = functools.partial(jax.core.eval_jaxpr, traced.jaxpr)
    lowered = jax.jit(call).lower(list(traced.consts), *traced.in_avals)
    return f"{traced.jaxpr} {hashlib.sha256(lowered.as_text().encode()).hexdigest()}"


@functools.lru_cache(maxsize=16)
def _loop(problem: _Problem) -> Callable[..., tuple[jax.Array, jax.Array]]:
    """`_search` for a batch of seeds, compiled."""
    jaxpr = problem.jaxpr
    constants, (x0,) = (
        [jax.ShapeDtypeStruct(x.aval.shape, x.aval.dtype) for x in each]
        for each in (jaxpr.constvars, jaxpr.invars)
    )
    batch = jax.jit(jax.vmap(functools.partial(_search, problem), (None, None, None, 0)))
    program = batch.lower(constants, x0, np.float32(1), np.zeros(problem.runs, np.int32)).compile()
    require_memory(working_bytes(program), "The search's arrays", "Lower runs or population.")
    return program


def _search(
    problem: _Problem, constants: list[jax.Array], x0: jax.Array, spread: jax.Array, seed: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """One run: its best point, and the lowest value after each generation."""
    algorithm = problem.algorithm

    def generation(carry: PyTree, keys: jax.Array) -> tuple[PyTree, jax.Array]:
        state, best, lowest = carry
        ask_key, tell_key = keys
        points = algorithm.ask(state, ask_key)
        values = jax.vmap(lambda x: jax.core.eval_jaxpr(problem.jaxpr, constants, x)[0])(points)
        values = jnp.where(jnp.isfinite(values) & jnp.isfinite(points).all(axis=1), values, jnp.inf)
        state = algorithm.tell(state, tell_key, Population(points, -values))
        best = jnp.where(values.min() < lowest, points[values.argmin()], best)
        lowest = jnp.minimum(values.min(), lowest)
        return (state, best, lowest), lowest

    # One split for all, since each further one would add to the compilation.
    keys = jax.random.split(jax.random.key(seed), 2 * (1 + problem.generations))
    keys = jax.lax.optimization_barrier(keys).reshape(-1, 2)
    first_key, init_key = keys[0]
    steps = normal(first_key, (problem.population, x0.size)).at[0].set(0)
    first = algorithm.init(init_key, x0[None, :] + spread * steps), x0, jnp.float32(jnp.inf)
    (_, best, _), history = jax.lax.scan(generation, first, keys[1:])
    return best, history


def _write(out: Path, found: Minimum, seeds: np.ndarray, settings: dict[str, Any]) -> None:
    columns = folder.metric_columns({"best": found.history.T})
    write_atomic(out / "metrics.csv", folder.csv_text(columns))
    leaves = jax.tree.leaves_with_path(found.x)
    runs = [
        {"seed": seed, "fun": found.fun[run]}
        | {f"x{jax.tree_util.keystr(path)}": x[run] for path, x in leaves}
        for run, seed in enumerate(seeds)
    ]
    result = settings | {"nit": found.nit, "nfev": found.nfev, "runs": runs}
    folder.write_json(out / "result.json", result)
