"""A program's text is written once, and never serves a program that differs in anything."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import mlir

from jaxevo.engines.fused import FusedEngine
from jaxevo.fused import kernel
from jaxevo.fused.loop import Loop

ITEMS = np.arange(12, dtype=np.float32).reshape(3, 4) - 5
TABLE = np.arange(5000, dtype=np.float32)


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("JAXEVO_CACHE", str(tmp_path))
    return tmp_path / "translations"


def check(function):
    found = FusedEngine(Loop.once(lambda _, x: function(x)), (), ITEMS)((), ITEMS)
    expected = jax.jit(jax.vmap(lambda x: function(x)))(ITEMS)  # traced anew
    assert found.tobytes() == np.asarray(expected).tobytes()


def looked_up(table):
    return lambda x: jnp.asarray(table)[x.astype(int) + 2500]


def drawn(key):
    return lambda x: x + jax.random.bits(key, dtype=jnp.uint8)


NEARLY_ALIKE = {
    "a last bit": (lambda x: x * 1.0000001, lambda x: x * 1.0000002),
    "the sign of a zero": (lambda x: jnp.where(x > 0, x, 0.0), lambda x: jnp.where(x > 0, x, -0.0)),
    "the order of operands": (lambda x: x - x[::-1], lambda x: x[::-1] - x),
    "a parameter": (lambda x: x[:2], lambda x: x[1:3]),
    "the middle of a table": (looked_up(TABLE), looked_up(np.where(TABLE == 2500, 0, TABLE))),
    "a key": (drawn(jax.random.key(1)), drawn(jax.random.key(2))),
    "a branch": (
        lambda x: lax.cond(x[0] > 0, jnp.abs, jnp.square, x),
        lambda x: lax.cond(x[0] > 0, jnp.abs, jnp.negative, x),
    ),
}


@pytest.mark.parametrize("difference", NEARLY_ALIKE)
def test_programs_that_are_nearly_alike_have_their_own_texts(difference, cache):
    for function in NEARLY_ALIKE[difference]:
        check(function)
    assert len(list(cache.iterdir())) == 2


def test_it_matters_which_operands_are_shared():
    pairs = FusedEngine(Loop.once(lambda _, x: x[0] * x[1]), (), (ITEMS, ITEMS))
    scaled = FusedEngine(Loop.once(lambda shared, x: shared * x), ITEMS[0], ITEMS)
    np.testing.assert_array_equal(pairs((), (ITEMS, ITEMS)), ITEMS * ITEMS)
    np.testing.assert_array_equal(scaled(ITEMS[0], ITEMS), ITEMS[0] * ITEMS)


def test_a_program_is_written_once_unless_its_text_is_damaged(cache, monkeypatch):
    check(jax.nn.relu)
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(whole[:100])
    check(jax.nn.relu)
    assert entry.read_bytes() == whole
    monkeypatch.delattr(kernel, "lower")
    check(jax.nn.relu)


def test_a_primitive_of_the_users_may_change_its_definition():
    for definition in (jnp.abs, jnp.square):
        own = Primitive("own")
        own.def_abstract_eval(lambda x: x)
        mlir.register_lowering(own, mlir.lower_fun(definition, multiple_results=False))
        engine = FusedEngine(Loop.once(lambda _, x, own=own: own.bind(x)), (), ITEMS)
        np.testing.assert_array_equal(engine((), ITEMS), definition(ITEMS))
