import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxevo
from jaxevo.envs.base import as_jax
from jaxevo.envs.circuit.car import stock_car
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.circuit.faults import Faults

SIZES = {"grip": 0.25, "sensor": 1.0, "steering": 0.5}


def test_each_race_meets_exactly_one_fault_from_its_tick_on():
    faults, car = Faults(SIZES, tick=10), as_jax(stock_car())

    def effects(seed, tick):
        grip = (faults.car(car, seed, tick).wheels.friction / car.wheels.friction).mean()
        lost = 1 - faults.observation(jnp.ones(4), seed, tick)
        return jnp.array([1 - grip, *lost, *faults.action(jnp.zeros(2), seed, tick)])

    races = jax.jit(jax.vmap(effects, (0, None)))
    assert not np.round(races(jnp.arange(300), 9), 5).any()
    later = np.round(races(jnp.arange(300), 10), 5)
    assert (np.count_nonzero(later, axis=1) == 1).all()
    assert later.max(axis=0).tolist() == [0.25, 1, 1, 1, 1, 0.5, 0] and later.min() == -0.5


def test_a_fault_costs_a_champion_that_never_met_one():
    run, env = jaxevo.load("pretrained:snn_track2"), {"ticks": 1500, "fault_tick": 200}
    (result, *_) = run.evaluate(episodes=12, env=env | {"faults": SIZES})["results"]
    assert 0 < result["finished"] < 1


@pytest.mark.parametrize("faults", [{"brakes": 0.1}, {"grip": 1.5}])
def test_refuses(faults):
    with pytest.raises(jaxevo.InputError, match="fault"):
        Circuit(faults=faults)
