from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxevo.controllers.neurons import constants_of, izhikevich
from jaxevo.controllers.neurons.izhikevich import Izhikevich

MS = 1000
EXACT_MS = 100  # steps of 1 ms amplify rounding, so that later a spike may slip by one step
CURRENTS = np.array([0.0, 6.0, 10.0, 20.0, 45.0])


def reference_spike_times(a, b, c, d, current):
    """The paper's equations as it prints them, in Python's float64."""
    v, u, times = -65.0, b * -65.0, []
    for ms in range(MS):
        v, u = v + 0.04 * v**2 + 5 * v + 140 - u + current, u + a * (b * v - u)
        if v >= 30:
            v, u = c, u + d
            times.append(ms)
    return times


def spike_trains(neuron, currents):
    return _spike_trains(constants_of(neuron), currents)


@jax.jit
def _spike_trains(constants, currents):
    neuron = SimpleNamespace(**constants)  # so that one compilation serves all types

    def millisecond(membrane, _):
        return Izhikevich.step(neuron, membrane, currents)

    return jax.lax.scan(millisecond, Izhikevich.rest(neuron, len(currents)), length=MS)[1].T


@pytest.mark.parametrize("name", izhikevich.TYPES)
def test_spike_times_match_float64(name):
    neuron = izhikevich.TYPES[name]
    for current, train in zip(CURRENTS, spike_trains(neuron, CURRENTS), strict=True):
        expected = reference_spike_times(*constants_of(neuron).values(), float(current))
        assert np.flatnonzero(train[:EXACT_MS]).tolist() == [t for t in expected if t < EXACT_MS]
        assert train.sum() == pytest.approx(len(expected), rel=0.02, abs=1)


def test_inhibition_never_makes_a_spike():
    assert not spike_trains(izhikevich.TYPES["RS"], -np.logspace(0, 3, 5)).any()


def test_zero_genes_keep_each_type_and_huge_ones_stay_in_range():
    for neuron in izhikevich.TYPES.values():
        assert constants_of(neuron.vary(jnp.zeros((4, 1)))) == pytest.approx(constants_of(neuron))
    a, _, c, d = constants_of(neuron.vary(jnp.tile(jnp.array([[-1e9, 1e9]]), (4, 1)))).values()
    assert (a > 0).all() and (c < izhikevich.PEAK_MV).all() and (d > 0).all()
