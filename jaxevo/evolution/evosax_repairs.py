"""Where an algorithm of evosax 0.3 does not work as it comes, and what we do about it."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxevo.evolution.strategies import Params, Strategy

DEFAULTS: dict[str, dict[str, float]] = {
    # These two cut an episode of T steps into pieces of K. Ours are played whole.
    "NoiseReuseES": {"T": 1, "K": 1},
    "PersistentES": {"T": 1, "K": 1},
    # Clerc and Kennedy's. evosax's own let the swarm fly apart when its best points stand still.
    "PSO": {"inertia_coeff": 0.7298, "cognitive_coeff": 1.49618, "social_coeff": 1.49618},
    # These two have no default.
    "SV_CMA_ES": {"num_populations": 2},
    "SV_Open_ES": {"num_populations": 2},
}

STEP_SIZES = {"CMAAnchoredLES": "sigma", "DiffusionEvolution": None}
"""The field of the state that holds the step size, where it is not `std`."""

NEED_COSTS = ("Rm_ES",)
"""They rank within a generation, and yet compare one generation with the next."""


def repair(search: Strategy, params: Params) -> Params:
    """Mends an algorithm in place, and returns the parameters to use with it."""
    match type(search).__name__:
        case "DifferentialEvolution":
            search.fitness_shaping_fn = _without_ties("fitness")
        case "PSO":
            search.fitness_shaping_fn = _without_ties("fitness_best")
        case "LM_MA_ES":  # its rate is population / genes, and above 2 gives NaN
            return params.replace(c_c=jnp.minimum(params.c_c, 1))
        case "xNES":  # it scales both its step size and its matrix by this
            return params.replace(std_init=jnp.sqrt(params.std_init))
        case "iAMaLGaM_Full" | "iAMaLGaM_Univariate":  # their variance starts at 1 in any case
            init, variance = search._init, search.std_schedule(0) ** 2
            search._init = lambda *x: (state := init(*x)).replace(C=variance * state.C)
        case "Rm_ES":
            _adapt_to_costs(search)
    return params


def _without_ties(field: str) -> Any:
    """A child that wins a tie would let the spread grow without end on a plateau."""

    def shape(_genomes: jax.Array, cost: jax.Array, state: Any, _params: Params) -> jax.Array:
        return jnp.where(cost == getattr(state, field), jnp.nextafter(cost, jnp.inf), cost)

    return shape


def _adapt_to_costs(search: Strategy) -> None:
    """Rm_ES compares weights where its paper compares costs, so its step size can only shrink."""
    weigh, update_mean = search.fitness_shaping_fn, search.update_mean

    def update_mean_from_costs(
        genomes: jax.Array, cost: jax.Array, mean: jax.Array, std: jax.Array, params: Params
    ) -> Any:
        ranks = cost.argsort().argsort().astype(jnp.float32)  # tied weights would not sum to 1
        return update_mean(genomes, weigh(genomes, ranks, None, params), mean, std, params)

    search.fitness_shaping_fn = lambda _genomes, cost, _state, _params: cost
    search.update_mean = update_mean_from_costs
