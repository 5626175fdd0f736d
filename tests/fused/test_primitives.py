"""Every rule of the fused engine against JAX itself, on ordinary and on awkward numbers."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxevo._internal import devices
from jaxevo.engines.fused import FusedEngine
from jaxevo.fused import cpu, quotients, scalars
from jaxevo.fused.code import Code, constant
from jaxevo.fused.loop import Loop
from jaxevo.fused.lowering import RULES
from tests.fused.cases import FLOATS, GROUPS, KEYS, all_cases, draw, inputs
from tests.fused.programs import once

# Relative and absolute tolerances, where terms cancel that are summed in another order.
LOOSER = dict.fromkeys(["algebra", "large"], (1e-6, 1e-5))
LOOSER |= dict.fromkeys(["lgamma", "digamma", "igamma", "samplers"], (1e-5, 1e-5))


@functools.cache
def results(group):
    shared, items = inputs()
    fused = FusedEngine(once(all_cases(group)), shared, items)(shared, items)
    one_by_one = jax.jit(lambda s, t: lax.map(functools.partial(all_cases(group), s), t))
    return fused, one_by_one(shared, items)


@pytest.mark.parametrize(("group", "name"), [(g, name) for g in GROUPS for name in GROUPS[g]])
def test_matches_jax(group, name):
    fused, expected = (jax.tree.leaves(result[name]) for result in results(group))
    for ours, theirs in zip(fused, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if ours.dtype != np.float32:
            np.testing.assert_array_equal(ours, theirs)
        else:
            rtol, atol = LOOSER.get(name) or LOOSER.get(group, (1e-6, 1e-37))
            np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=atol)


RIGHT_VALUES = {
    "multiples": (lambda x: [x % y for y in (41.0, 47.0, 55.0, 61.0)], 41 * 47 * 55 * 61, [0] * 4),
    "remainder": (lambda x: [x % 41.0, x // 41.0, 2 * x % 41.0, 2 * x // 41.0], 41, [0, 1, 0, 2]),
    "rounded-up quotient": (lambda x: lax.rem(3.0 - 2.0**-22, x), 1 - 2.0**-24, 1 - 2.0**-23),
    "saturated tanh": (lambda x: jnp.tanh(x * np.float32([1, -1, np.inf])), 9.1, [1, -1, 1]),
    "huge remainder": (lambda x: x % 7.0, 1.6710749e8, 2),
    "square": (lambda x: (x**2.0).astype(int), 7, 49),
    "root": (lambda x: x**0.5, 169, 13),
    "powers": (lambda x: [2.0**x, jnp.exp2(x), 3.0**x, x**5.0], 15, [2**15, 2**15, 3**15, 15**5]),
    "logarithms": (lambda x: [jnp.log2(x * 8.192), jnp.log10(x).astype(int)], 1000, [13, 3]),
    "huge angle": (jnp.sin, 1e7, np.float32(np.sin(1e7))),
    "constant angle": (lambda x: jnp.cos(360.0) - jnp.cos(x), 360, 0),
    "empty min": (lambda x: jnp.min(x[None][:0], initial=jnp.inf), 1, np.inf),
    "empty max": (lambda x: jnp.max(x[None][:0], initial=-jnp.inf), 1, -np.inf),
    "fraction of a product": (lambda x: x * 0.7 - jnp.floor(x * 0.7), 10, 0),
    "acos of a product": (lambda x: jnp.arccos(x / 3), 3, 0),
    "zeros": (lambda x: 1 / jnp.array([jax.nn.relu(x), jnp.sin(x)]), -0.0, [np.inf, -np.inf]),
    "tanh of zeros": (lambda x: 1 / jnp.tanh(jnp.array([x, -x])), 0, [np.inf, -np.inf]),
    "count": (lambda x: lax.fori_loop(1, 611, lambda t, n: n + (t * x % 61.0 == 0), 0), 1, 10),
}


@pytest.mark.parametrize(("function", "x", "right"), RIGHT_VALUES.values(), ids=RIGHT_VALUES)
def test_values_that_shortcuts_would_miss(function, x, right):
    items, loop = np.float32([x]), once(lambda _, x: function(x))
    np.testing.assert_array_equal(np.squeeze(FusedEngine(loop, (), items)((), items)), right)


def test_typed_keys_go_in_and_out():
    loop = once(lambda shared, key: jax.random.fold_in(key, jax.random.bits(shared[1])))
    ours = FusedEngine(loop, KEYS, KEYS)(KEYS, KEYS)
    assert (ours == jax.vmap(loop.start, (None, 0))(KEYS, KEYS)).all()


def test_state_that_nothing_reads_is_not_computed():
    def step(shared, n, state):
        count, _, relayed, unread = state
        return count + 1, relayed, count, jnp.fft.fft(unread).real

    start = lambda shared, n: (n, n, n, jnp.ones(10**6))  # noqa: E731
    loop, items = Loop(start, step, lambda x: x[0] > 9, lambda x: x[1]), np.int32([0, 10])
    assert FusedEngine(loop, (), items)((), items).tolist() == [8, 10]


def primitives(jaxpr):
    for equation in jaxpr.eqns:
        yield equation.primitive.name
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            yield from primitives(inner)


def test_every_rule_is_tested():
    shared, items = inputs()
    item = jax.tree.map(lambda x: x[0], items)
    traced = (jax.jit(all_cases(group)).trace(shared, item).lojax.jaxpr.jaxpr for group in GROUPS)
    tested = {name for jaxpr in traced for name in primitives(jaxpr)}
    only_in_some_versions = {"log2", "one_minus_square", "closed_call", "eval_jaxpr", "empty2"}
    only_in_some_versions |= {"fma", "fmuladd", "sinpi", "cospi", "stage", "eq_to"}
    tested |= {"geqrf", "householder_product"}  # of which JAX makes `qr`
    tested |= {"fused_vmap"}  # in test_vmap.py
    assert set(RULES) - tested <= only_in_some_versions


@pytest.fixture
def a_gpus_quotients(monkeypatch):
    """Makes a CPU divide as a GPU does, from its own instructions as the rough estimates."""

    class Substituting(Code):
        def __init__(self, lanes):
            super().__init__(lanes)
            self.substitutes = quotients.SUBSTITUTES

    def rough(name, code, x):
        with monkeypatch.context() as patch:
            patch.setattr(code, "substitutes", {})
            x = x if name == "rcp" else scalars.apply("sqrt", code, x)
            return x if name == "sqrt" else scalars.apply("div", code, constant(1, x.dtype), x)

    if devices.on_cpu():
        monkeypatch.setattr(cpu, "Code", Substituting)
        monkeypatch.setattr(quotients, "_rough", rough)


def test_a_gpu_rounds_quotients_and_roots_as_ieee_754_says(a_gpus_quotients):
    rng = np.random.default_rng(0)
    spread = rng.choice([-1, 1], (2, 10**6)) * 10 ** rng.uniform(-25, 38.5, (2, 10**6))
    awkward = [*FLOATS, np.nextafter(np.float32(1), 0), 2.0**126, 3.4e38]
    x, y = items = tuple(draw(rng, spread.astype(np.float32), awkward, share=0.01))
    loop = once(lambda _, item: (item[0] / item[1], 1 / item[1], jnp.sqrt(item[0])))
    with np.errstate(all="ignore"):
        expected = x / y, 1 / y, np.sqrt(x)
    for ours, theirs in zip(FusedEngine(loop, (), items)((), items), expected, strict=True):
        tiny = (np.abs(theirs) < 1e-30) & (theirs != 0)
        np.testing.assert_array_equal(ours[~tiny], theirs[~tiny])
        np.testing.assert_allclose(ours[tiny], theirs[tiny], rtol=1e-6, atol=2e-38)
        assert (np.signbit(ours) == np.signbit(theirs))[theirs == 0].all()
