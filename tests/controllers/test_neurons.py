"""Spike times against SciPy's solver, on the equations as their papers print them."""

import dataclasses
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from jaxevo import InputError, Neuron
from jaxevo.controllers import neurons

MS, FINER = 100, 200


def adex(v, w, current):
    rise = 30 * 2 * np.exp(min((v + 50.4) / 2, 20))
    return (-30 * (v + 70.6) + rise + 60 * current - w) / 281, (4 * (v + 70.6) - w) / 144


# The state at rest, its rates of change, what crosses zero at a spike, and the state after one.
EQUATIONS = {
    "lif": ([0], lambda v, i: [(i - v) / 20], lambda v: v - 8, lambda v: [0]),
    "alif": (
        [0, 0],
        lambda v, a, i: [(i - v) / 20, -a / 200],
        lambda v, a: v - 7 - a,
        lambda v, a: [v - 7 - a, a + 1],
    ),
    "cuba_lif": (
        [0, 0],
        lambda v, j, i: [(j - v) / 20, (i - j) / 5],
        lambda v, j: v - 6,
        lambda v, j: [0, j],
    ),
    "adex": ([-70.6, 0], adex, lambda v, w: v + 20, lambda v, w: [-70.6, w + 80.5]),
}


def solved_spike_times(name, current):
    state, rates, crossing, reset = EQUATIONS[name]

    def spike(t, y):
        return crossing(*y)

    spike.terminal, times = True, [0.0]
    while True:
        span = times[-1], MS
        end = solve_ivp(lambda t, y: rates(*y, current), span, state, events=spike, rtol=1e-7)
        if not end.status:
            return np.array(times[1:])
        times.append(end.t[-1])
        state = reset(*end.y[:, -1])


def spike_times(neuron, currents, steps):
    trains = jax.vmap(lambda current: neuron.respond(jnp.full(steps, current))[1])(currents)
    return [np.flatnonzero(train) + 1 for train in trains]


@pytest.mark.parametrize("name", EQUATIONS)
def test_spike_times_match_an_independent_solver(name):
    neuron, currents = neurons.MODELS[name], np.float32([3, 15, 30, 60])
    times = {key: x for key, x in neurons.constants_of(neuron).items() if key.endswith("_ms")}
    slowed = dataclasses.replace(neuron, **{key: FINER * x for key, x in times.items()})
    trains = spike_times(neuron, currents, MS), spike_times(slowed, currents, FINER * MS)
    for current, coarse, fine in zip(currents, *trains, strict=True):
        expected = solved_spike_times(name, float(current))
        assert (len(expected) > 1) == (current > 3)
        # With finer steps it is the solver's train. Steps of 1 ms stretch or shrink each interval.
        both = min(len(fine), len(expected))
        assert len(expected) - both <= 1 and len(fine) - both <= 1
        np.testing.assert_allclose(fine[:both] / FINER, expected[:both], rtol=0.02)
        intervals = (np.diff(x[:2], prepend=0) for x in (coarse, expected))
        np.testing.assert_allclose(*intervals, atol=2.5 if name == "adex" else 1.5)


@pytest.mark.parametrize("name", EQUATIONS)
def test_extreme_genes_and_currents_stay_finite_and_inhibition_is_silent(name):
    model = neurons.MODELS[name]
    signs = np.random.default_rng(0).choice([-1e9, 1e9], (len(model.gene_ranges), 64))
    neuron, currents = model.vary(jnp.float32(signs)), jnp.tile(jnp.array([-1e5, 1e5]), 32)
    end, spikes = jax.lax.scan(lambda x, _: neuron.step(x, currents), neuron.rest(64), length=500)
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(end))
    assert not spikes[:, ::2].any() and spikes[:, 1::2].any(axis=0).all()


@dataclass(frozen=True)
class Counting(Neuron):
    def rest(self, size):
        return jnp.zeros(size)

    def step(self, v, current):
        return v + current, v


@pytest.mark.parametrize(
    ("name", "constants", "cause"),
    [
        ("lyf", {}, "Did you mean 'lif'"),
        ("lif", {"tau": 3}, "Did you mean 'tau_ms'"),
        ("lif", {"tau_ms": 0.5}, "controller.constants.tau_ms must be 1 or more"),
        ("no_such_module:Cell", {}, "Cannot import the neuron"),
        ("os:getcwd", {}, "extends jaxevo.Neuron"),
        ("tests.controllers.test_neurons:Counting", {}, r"step must return .*bool\[3\]"),
    ],
)
def test_refuses(name, constants, cause):
    with pytest.raises(InputError, match=cause):
        neurons.build(name, constants)
