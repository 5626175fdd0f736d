"""A term that is NaN, as a lap time is without a lap, leaves the other terms their front."""

from dataclasses import dataclass

import jax.numpy as jnp

from tests import toy


@dataclass(frozen=True)
class Lapping(toy.Homing):
    """Going further costs fuel, and only those who get past 2 have a lap time."""

    def measures(self, state):
        lap_s = jnp.where(state.position > 2, 1 / state.position, jnp.nan)
        return {"score": state.position, "fuel": jnp.square(state.position), "best_lap_s": lap_s}


def test_nsga2_keeps_a_front_with_and_without_laps(tmp_path):
    keys = {"algorithm": "nsga2", "fitness": {"fuel": -1, "best_lap_s": -1}}
    front = toy.evolve(tmp_path, env=Lapping(), runs=1, population=24, **keys).front
    lapped = front.best_lap_s.notna()
    assert lapped.sum() >= 3 and (~lapped).sum() >= 5
    assert lapped.equals(front.score > 2)
