"""`fused.vmap` beside `jax.vmap`."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxevo import fused
from jaxevo.fused import cpu, llvm

X = np.random.default_rng(0).normal(size=(37, 3)).astype(np.float32)
Y = np.float32([1, 2, 3])


def damped(x, y):
    return lax.fori_loop(0, 4, lambda _, x: x * y / 2 + x[::-1], x)


def strict(*args, **kwargs):
    return fused.vmap(*args, strict=True, **kwargs)


def assert_alike(ours, theirs):
    assert jax.tree.structure(ours) == jax.tree.structure(theirs)
    for x, y in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        x, y = jnp.asarray(x), jnp.asarray(y)
        assert jax.typeof(x) == jax.typeof(y)
        if jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key):
            x, y = jax.random.key_data(x), jax.random.key_data(y)
        np.testing.assert_allclose(x, y, rtol=1e-5)


def in_64_bits(vmap):
    def function(x, n):
        return (jax.nn.sigmoid(x) * jnp.sin(x) * 1e12).astype(int) % 1000, (n << 40) // 3**20

    with jax.enable_x64():
        return [np.int32(x) for x in vmap(function)(np.float64(X), np.arange(37))]


CALLS = {
    "pytrees and axes": lambda vmap: vmap(
        lambda a, b: {"sum": a["x"] + a["y"] * b, "pair": (jnp.outer(b, b), None)},
        in_axes=({"x": 0, "y": None}, -1),
        out_axes={"sum": 1, "pair": -1},
    )({"x": X, "y": Y}, X.T),
    "keywords": lambda vmap: vmap(damped)(X, y=X[::-1]),
    "unmapped result": lambda vmap: vmap(lambda x, y: (x * y, 2 * y, 1), (0, None), (0, None, 0))(
        X, Y
    ),
    "not arrays": lambda vmap: vmap(
        lambda x, n, name, f: f(x[:n]) * len(name), (0, None, None, None)
    )(X, 2, "word", jnp.abs),
    "closed-over tracers": lambda vmap: jax.jit(lambda y: vmap(lambda x: damped(x, y))(X) + 1)(Y),
    "large constant": lambda vmap: vmap(lambda i: jnp.asarray(np.arange(9000) ** 2)[i])(
        np.arange(0, 9000, 99)
    ),
    "types": lambda vmap: vmap(lambda k, a, b, p: (jax.random.split(k), a * a, b - 9, ~p))(
        jax.random.split(jax.random.key(0), 37), np.int8(X * 40), np.uint16(abs(X)), X > 0
    ),
    "high-level primitives": lambda vmap: vmap(lambda x: jnp.searchsorted(Y, jnp.frexp(x)[0] * 4))(
        X
    ),
    "64 bits": in_64_bits,
    "in a scan": lambda vmap: lax.scan(lambda x, y: (vmap(jnp.add, (0, None))(x, y), 0), X, Y)[0],
    "under vmap": lambda vmap: jax.vmap(vmap(damped, (0, None)), (None, 0))(X, X[:2]),
    "nested": lambda vmap: vmap(lambda y: vmap(lambda x: damped(x, y))(X[:4]))(X),
}

LEFT_TO_XLA = {
    "no items": lambda vmap: vmap(damped)(X[:0], X[:0]),
    "nothing mapped": lambda vmap: vmap(lambda: Y * 2, axis_size=4)(),
    "gradient": lambda vmap: jax.grad(lambda y: vmap(damped, (0, None))(X, y).sum())(Y),
    "tangent": lambda vmap: jax.jvp(vmap(lambda x: (x * x, x.argmax())), (X,), (X,))[1][0],
}


@pytest.fixture
def launches(monkeypatch):
    """The sizes of the batches that kernels have run."""
    sizes, run = [], cpu.CpuKernel.run
    monkeypatch.setattr(
        cpu.CpuKernel, "run", lambda self, *x: sizes.append(len(x[1])) or run(self, *x)
    )
    return sizes


@pytest.mark.parametrize("name", CALLS | LEFT_TO_XLA)
def test_a_call_gives_what_jax_vmap_gives(name, launches):
    call = (CALLS | LEFT_TO_XLA)[name]
    assert_alike(call(strict), call(jax.vmap))
    assert bool(launches) == (name in CALLS and jax.default_backend() == "cpu")


def test_it_is_traced_once_for_each_shape_and_python_value():
    traces = []
    scale = strict(lambda x, by: traces.append(by) or x / by, (0, None))
    results = [scale(Y, by)[0] for by in (0.0, 0.0, -0.0, jnp.float32(2), jnp.float32(4))]
    assert (results, len(traces)) == ([np.inf, np.inf, -np.inf, 0.5, 0.25], 3)


def spectrum(x):
    return jnp.fft.fft(x).real


REFUSED = {
    "primitive": (spectrum, f"test_vmap.py:{inspect.getsourcelines(spectrum)[1] + 1}:"),
    "type": (lambda x: x.astype(jnp.bfloat16).astype(int), "bfloat16"),
    "collective": (lambda x: x / lax.psum(abs(x), "items"), "axis by name"),
    "concrete": (lambda x: x[np.flatnonzero(jnp.asarray(Y) > 1)], "cannot be traced"),
}


@pytest.mark.parametrize(("function", "reason"), REFUSED.values(), ids=REFUSED)
def test_jax_takes_what_is_refused_unless_strict(function, reason, caplog):
    assert_alike(*(vmap(function, axis_name="items")(X) for vmap in (fused.vmap, jax.vmap)))
    assert reason in caplog.text
    with pytest.raises(fused.Unsupported, match=reason):
        strict(function, axis_name="items")(X)


def test_jax_takes_over_after_a_fault_of_the_compiler(monkeypatch, caplog):
    monkeypatch.setattr(llvm, "build", lambda *_: {}["broken"])
    assert_alike(fused.vmap(damped)(X, X), jax.vmap(damped)(X, X))
    assert "fault in the compiler (KeyError('broken'))" in caplog.text


def test_a_wrong_call_gets_the_error_of_jax():
    with pytest.raises(ValueError, match="inconsistent sizes"):
        fused.vmap(damped)(X, Y)


def test_products_with_zero_are_skipped_only_under_the_promise():
    def turn(x):
        return jnp.float32([[0, 1], [1, 0]]) @ x

    def both(x):
        return turn(x), fused.assume_finite(turn)(x), turn(x + 0 * x[0])

    exact, promised, after = strict(both)(np.float32([[1, 2], [3, np.inf]]))
    np.testing.assert_array_equal([exact, after], [[[2, 1], [np.inf, np.nan]]] * 2)
    np.testing.assert_array_equal(promised, [[2, 1], [np.inf, 3]])
