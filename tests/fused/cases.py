"""Small uses of every rule, in groups that share a kernel, and their inputs."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.ad_checkpoint import checkpoint_name

from jaxevo._internal import devices

COUNT = 2000
FLOATS = [0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 2.5, 3, -3, np.nan, np.inf, -np.inf, 1e-20, 88.5, -87]
INTEGERS = [0, 1, -1, 2, 31, 32, 33, -7, 2**31 - 1, -(2**31)]
CONSTANTS = np.linspace(-3, 3, 200, dtype=np.float32)
KEYS = jax.random.split(jax.random.key(0), 20)


def draw(rng, ordinary, awkward, share=0.3):
    special = rng.choice(np.array(awkward, ordinary.dtype), ordinary.shape)
    return np.where(rng.random(ordinary.shape) < share, special, ordinary)


@functools.cache
def inputs():
    rng = np.random.default_rng(0)

    def floats(*shape, share=0.3):
        size = (COUNT, *shape)
        spread = rng.normal(size=size) * 10 ** rng.uniform(-2, 2, size)
        return draw(rng, spread.astype(np.float32), FLOATS, share)

    def integers(limit, *shape):
        return draw(rng, rng.integers(-limit, limit, (COUNT, *shape), np.int32), INTEGERS)

    def grid(*shape):  # sums of these are exact, in any order
        whole = rng.integers(-8, 8, (COUNT, *shape)).astype(np.float32)
        return draw(rng, whole, [np.nan, np.inf, -np.inf], share=0.02)

    shared = {
        "table": rng.normal(size=(3, 50, 7)).astype(np.float32),
        "short": rng.normal(size=5).astype(np.float32),
        "flags": rng.random(41) < 0.5,
        "count": np.int32(4),
    }
    item = {"x": floats(), "y": floats(), "z": floats(), "huge": floats() * np.float32(1e8)}
    item |= {"i": integers(2**31), "j": integers(40), "k": integers(6), "ks": integers(7, 3)}
    item |= {"u": integers(2**31).view(np.uint32), "v": integers(40).view(np.uint32)}
    item |= {"p": rng.random(COUNT) < 0.5, "q": rng.random(COUNT) < 0.5}
    item |= {"a": grid(5), "m": grid(3, 5), "long": grid(70)}
    return shared, item


def of(function, *names, **keywords):
    return lambda s, t: function(*((s | t)[name] for name in names), **keywords)


def named(functions, *operands):
    return {
        f"{name}({','.join(names)})": of(getattr(lax, name), *names)
        for name in functions.split()
        for names in operands
    }


def key(t):
    return jax.random.key(t["i"])


def collatz(n):
    def step(carry):
        n, steps = carry
        return lax.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), steps + 1

    return lax.while_loop(lambda carry: carry[0] != 1, step, (n, 0))[1]


def running_sum(t, **options):
    return lax.scan(lambda c, x: (c + x[0], (c * x, x > 0)), t["a"][0], t["m"] * 2, **options)


@jax.custom_vjp
def doubled(x):
    return 2 * x


doubled.defvjp(lambda x: (2 * x, None), lambda _, g: (2 * g,))

ARITHMETIC = {
    **named("add sub mul div max min eq ne lt le gt ge", "xy", "ij", "ji", "uv"),
    **named("rem", "xy", "ij", "ji", "uv"),
    **named("bitwise_and bitwise_or bitwise_xor max min lt", "pq"),
    **named("shift_left shift_right_logical shift_right_arithmetic bitwise_xor", "ij", "uv"),
    **named("neg abs sign square", "x", "i"),
    **named("floor ceil round is_finite sqrt", "x"),
    **named("bitwise_not population_count", "i", "u"),
    **named("clamp", "xyz", "ijk"),
    **named("select", "pxy", "pij"),
    **{
        f"{name} as {dtype}": of(lax.convert_element_type, name, new_dtype=dtype)
        for name in ("x", "huge", "i", "u", "p")
        for dtype in ("float32", "int32", "uint32", "bool")
    },
    **{f"power {y}": of(lax.integer_pow, "x", y=y) for y in (-2, 0, 1, 3, 6)},
    "not": of(jnp.logical_not, "p"),
    "round to even": of(jnp.round, "x"),
    "bitcast": lambda s, t: lax.bitcast_convert_type(t["x"], jnp.int32),
    "by constants": lambda s, t: (t["i"] // 7, t["i"] % -3, t["u"] % 10, t["x"] / 3, t["x"] * 0),
    "select_n": lambda s, t: lax.select_n(t["u"].astype(int) % 3, t["x"], t["y"], t["z"]),
    "gradient": lambda s, t: jax.grad(lambda x: x * x + x)(t["x"]),
    "folded": lambda s, t: (
        (jnp.arange(-4, 4) * 3 - 1) // 2 % 5 << 2,
        lax.div(jnp.arange(-4, 4), jnp.arange(-1, 7)),
        (jnp.array([np.nan, 1e20, -2.5]) / 2).astype(int),
    ),
}

UNARY = "acos asin atan atanh cos cosh erf_inv exp exp2 expm1 log log1p logistic rsqrt sin sinh"
FUNCTIONS = {
    **named(UNARY + " tan tanh", "x"),
    **named("atan2 pow", "xy"),
    "log2": of(jnp.log2, "x"),
    "wide angles": lambda s, t: (jnp.sin(t["x"] * 100), jnp.cos(t["x"] * 100)),
    "atan2 of 1": lambda s, t: jnp.arctan2(t["x"], 1.0),
}

ARRAYS = {
    **{
        f"{name} {axis}": of(getattr(jnp, name), "m", axis=axis)
        for name in ("sum", "prod", "max", "min", "any", "all", "argmax", "argmin")
        for axis in (0, None)
    },
    **{name: of(getattr(lax, name), "m", axis=1) for name in ("cumsum", "cumprod", "cummax")},
    "cummin": of(lax.cummin, "ks", reverse=True),
    "xor": of(lax.reduce_xor, "ks", axes=(0,)),
    "empty": lambda s, t: (t["a"][:0].sum(), t["a"][:0].prod(), (t["a"][:0] > 0).all()),
    "sort": lambda s, t: (jnp.sort(t["m"], axis=0), jnp.argsort(t["a"])),
    "sort by two": lambda s, t: lax.sort((t["ks"] % 2, t["ks"] % 3, t["a"][:3]), num_keys=2),
    "top_k": lambda s, t: (lax.top_k(t["m"], 2), lax.top_k(t["long"], 9), lax.top_k(t["ks"], 3)),
    "top_k of zeros": lambda s, t: lax.top_k(jnp.stack([t["x"], t["y"], -t["z"]]), 2)[1],
    "empty array": lambda s, t: (
        lax.empty(2, jnp.float32).at[:].set(t["x"]) + lax.empty((), jnp.int32) * 0
    ),
    "matmul": lambda s, t: (t["m"] @ t["a"], t["m"] @ t["m"].T, t["ks"] @ t["ks"]),
    "batched dot": lambda s, t: jnp.einsum("ab,acb->ca", t["m"], t["long"][:30].reshape(3, 2, 5)),
    "reshape": lambda s, t: (t["m"].T.reshape(-1)[1::2], lax.reshape(t["m"], (5, 3), (1, 0))),
    "join": lambda s, t: (jnp.concatenate([t["a"], s["short"]]), jnp.stack([t["a"]] * 2, 1)),
    "split": lambda s, t: (jnp.split(t["m"], [2], axis=1), jnp.unstack(t["m"], axis=1)),
    "tile": lambda s, t: (jnp.tile(t["m"], (2, 1)), jnp.flip(t["m"], 1), jnp.eye(3)),
    "pad": lambda s, t: lax.pad(t["m"], t["x"], [(1, -1, 1), (-2, 2, 0)]),
    "identities": lambda s, t: lax.optimization_barrier(
        jax.device_put(checkpoint_name(lax.stop_gradient(jnp.copy(t["a"])), "a"))
    ),
    "barriers": lambda s, t: lax.with_sharding_constraint(
        lax.reduce_precision(t["a"], 8, 23), jax.sharding.SingleDeviceSharding(devices.first())
    ),
    "unrounded": lambda s, t: checkpoint_name(t["a"] * 3, "unrounded") - 1,
}

INDEXING = {
    "row": lambda s, t: s["table"][t["k"], t["j"]],
    "row of a slice": lambda s, t: s["table"][t["k"]][t["j"]][t["ks"][0]],
    "column": lambda s, t: s["table"].T[t["k"], t["j"]],
    "uneven": lambda s, t: s["table"][:, :4, :3].reshape(-1)[t["j"]],
    "backwards": lambda s, t: s["table"][1, ::-1][t["j"]],
    "rows": lambda s, t: s["table"][1][t["ks"]],
    "last word": lambda s, t: s["table"].reshape(-1)[t["i"]],
    "unsigned": lambda s, t: s["table"][0, t["v"], 2],
    "short": lambda s, t: (s["short"][t["k"]], s["flags"][t["j"]], s["flags"][s["count"]]),
    "constant": lambda s, t: jnp.asarray(CONSTANTS)[t["j"]],
    "own": lambda s, t: (t["a"][t["k"]], t["long"][t["j"]], t["long"][s["count"]]),
    "computed": lambda s, t: ((t["m"] + 1)[t["k"], t["ks"][0]], (t["long"] > 0)[t["j"]]),
    "window": lambda s, t: lax.dynamic_slice(t["m"] * 2, (t["k"], t["j"]), (2, 3)),
    "fill": lambda s, t: jnp.take(t["m"], t["ks"], axis=1),
    "along": lambda s, t: jnp.take_along_axis(t["m"], t["ks"][:, None], axis=1),
    "update": lambda s, t: lax.dynamic_update_slice(t["m"], t["a"][None, :2], (t["k"], t["j"])),
    "set": lambda s, t: (t["m"].at[t["k"]].set(t["a"]), t["m"].at[1, 2:4].set(t["x"])),
    "clip": lambda s, t: t["m"].at[:, t["k"]].set(7.0, mode="clip"),
    **{
        name: lambda s, t, name=name: getattr(t["a"].at[t["ks"]], name)(t["m"][0, :3])
        for name in ("add", "subtract", "multiply", "min", "max")
    },
    "batched": lambda s, t: jax.vmap(lambda row, k: row.at[k].add(1.0))(t["m"], t["ks"]),
    "search": lambda s, t: [
        jnp.searchsorted(CONSTANTS, t["x"], side) for side in ("left", "right")
    ],
    "interp": lambda s, t: jnp.interp(t["x"], jnp.arange(5.0), jnp.arange(5.0) ** 2),
}

CONTROL = {
    "cond": lambda s, t: lax.cond(t["p"], lambda a: a + 1, lambda a: a, t["a"]),
    "shared cond": lambda s, t: lax.cond(s["count"] > 2, lambda: t["x"], lambda: -t["y"]),
    "switch": lambda s, t: lax.switch(t["k"], [jnp.abs, jnp.negative, jnp.square], t["x"]),
    "while": lambda s, t: collatz(t["j"] % 30 + 1),
    "endless if unwanted": lambda s, t: lax.cond(
        t["p"], lambda: collatz(jnp.where(t["p"], 6, 0)), lambda: -1
    ),
    "shared bound": lambda s, t: lax.fori_loop(0, s["count"], lambda i, c: c + t["a"][i], 0.0),
    "own bound": lambda s, t: lax.fori_loop(0, t["k"] % 5, lambda i, c: c + t["a"][i], 0.0),
    "swap": lambda s, t: lax.fori_loop(0, 3, lambda i, c: (c[1], c[0] + i), (0, t["k"])),
    "nested": lambda s, t: lax.fori_loop(
        0, 3, lambda i, c: lax.fori_loop(0, i, lambda j, c: c + t["m"][i, j], c), 0.0
    ),
    "scan": lambda s, t: running_sum(t),
    "scan backwards": lambda s, t: running_sum(t, reverse=True),
    "scan unrolled": lambda s, t: running_sum(t, reverse=True, unroll=True),
    "calls": lambda s, t: (jax.nn.relu(t["x"]), doubled(t["x"])),
    "composite": lambda s, t: lax.composite(jnp.abs, name="jaxevo.abs")(t["x"]),
    "remat": lambda s, t: jax.grad(jax.checkpoint(lambda x: x * x * x))(t["a"][0]),
    "platform": lambda s, t: lax.platform_dependent(t["x"], tpu=jnp.abs, default=jnp.negative),
    "table of keys": lambda s, t: jax.random.bits(jax.random.clone(KEYS[t["j"]])),
    "uniform": lambda s, t: jax.random.uniform(key(t), (2, 2)),
    "normal": lambda s, t: jax.random.normal(jax.random.fold_in(key(t), t["u"])),
    "raw keys": lambda s, t: jax.random.split(jax.random.PRNGKey(t["j"])),
    "randint": lambda s, t: jax.random.randint(key(t), (), 0, 10),
    "take keys": lambda s, t: jax.random.key_data(jnp.take(jax.random.split(key(t), 3), t["ks"])),
    "vmap of while": lambda s, t: jax.vmap(collatz)(t["ks"] % 30 + 1),
    "vmap of while, rows": lambda s, t: jax.vmap(
        lambda n, row: lax.fori_loop(0, n, lambda i, row: row[::-1] + i, row)
    )(t["ks"] % 4, t["m"]),
    "keys in loops": lambda s, t: lax.scan(
        lambda old, new: (new, jax.random.bits(old)), key(t), jax.random.split(key(t), 3)
    )[1],
}


def square(t):
    """A matrix far from singular, whose rows are in any order."""
    noise = jax.random.uniform(key(t), (4, 4), minval=-1)
    return jnp.roll(4 * jnp.eye(4), t["k"] % 4, axis=0) + noise


def definite(t):
    return square(t) @ square(t).T


def triangular(t, *flags):
    names = "left_side", "lower", "transpose_a", "unit_diagonal"
    b = square(t)[:, :3] if flags[0] else square(t)[:3]
    return lax.linalg.triangular_solve(definite(t) / 16, b, **dict(zip(names, flags, strict=True)))


ALGEBRA = {
    "cholesky": lambda s, t: jnp.linalg.cholesky(jnp.stack([definite(t), definite(t) + 2])),
    "indefinite": lambda s, t: lax.linalg.cholesky(definite(t).at[2, 2].set(-1)),
    **{
        f"triangular {flags}": lambda s, t, flags=flags: triangular(t, *flags)
        for flags in itertools.product([False, True], repeat=4)
    },
    "lu": lambda s, t: [lax.linalg.lu(x) for x in (square(t), square(t)[:, :3], jnp.ones((2, 3)))],
    "pivots": lambda s, t: lax.linalg.lu_pivots_to_permutation(lax.linalg.lu(square(t))[1], 5),
    "qr": lambda s, t: [jnp.linalg.qr(x) for x in (definite(t)[:, :3] / 16, jnp.eye(2, 3))],
    "solve": lambda s, t: (jnp.linalg.inv(square(t)), jnp.linalg.slogdet(square(t))),
    "gradient of a solve": lambda s, t: jax.grad(
        lambda a: jnp.linalg.solve(a, s["short"][:4]).sum()
    )(square(t)),
}


def image(t, *shape):
    """Small whole numbers, with many ties."""
    return jnp.resize(jnp.nan_to_num(t["long"], posinf=9, neginf=-9), shape)


def convolution(t, features, *args, **options):
    x, kernel = image(t, 2, 5, 4, 4), image(t, 3, 2, features, 4)[::-1]
    layout = "NHWC", "HWIO", "NCHW"
    return lax.conv_general_dilated(x, kernel, *args, dimension_numbers=layout, **options)


def pool(x, *how):
    return lax.reduce_window(x, -np.inf, lax.max, *how)


def positive(t, name="x"):
    return jnp.nan_to_num(abs(t[name]) % 20, nan=1) + 0.1


SPECIAL = {
    **named("erf erfc asinh acosh cbrt bessel_i0e bessel_i1e", "x"),
    "lgamma": of(lax.lgamma, "x"),
    "digamma": lambda s, t: (lax.digamma(positive(t)), lax.digamma(jnp.nan_to_num(t["a"]) / 4)),
    "nextafter": lambda s, t: lax.nextafter(t["x"], t["y"]).view(int),
    "half turns": lambda s, t: [getattr(lax, name, jnp.sin)(t["x"]) for name in ("sinpi", "cospi")],
    "cumlogsumexp": lambda s, t: lax.cumlogsumexp(abs(t["a"]), reverse=True),
    "polynomial": lambda s, t: jnp.polyval(abs(s["short"]), positive(t)),
    "fma": lambda s, t: getattr(lax, "fma", lax.clamp)(t["x"], t["y"], t["z"]),
    "igamma": lambda s, t: jax.scipy.special.gammainc(positive(t), positive(t, "y")),
    "samplers": lambda s, t: (
        jax.random.gamma(key(t), positive(t)),
        jax.random.poisson(key(t), positive(t)),
    ),
    "bytes": lambda s, t: (
        lax.clz(t["i"]),
        t["ks"].view("i1"),
        t["ks"].astype("i2")[:2].view("f4"),
    ),
    "reduce": lambda s, t: lax.reduce(image(t, 2, 3, 4), 0.0, lambda a, b: abs(a) + abs(b), (2, 0)),
    "convolution": lambda s, t: (
        convolution(t, 4, (2, 1), "SAME"),
        convolution(t, 2, (1, 1), [(1, -1), (2, 0)], (2, 1), (1, 2), feature_group_count=2),
        convolution(t, 4, (1, 2), "VALID", batch_group_count=2),
    ),
    "pooling": lambda s, t: (
        pool(image(t, 5, 6), (2, 3), (2, 1), "SAME"),
        lax.reduce_window(t["m"], 0.0, lax.add, (2, 2), (1, 1), "VALID", (1, 2), (2, 1)),
        lax.reduce_window(t["m"], np.inf, lax.min, (2, 2), (1, 2), "VALID"),
        jax.grad(lambda x: (pool(x, (2, 3), (1, 2), "SAME") ** 2).sum())(image(t, 5, 6)),
    ),
}


def wide(t, rows):
    """As `square`, but so large that its algebra takes loops."""
    noise = jax.random.uniform(key(t), (rows, rows), minval=-1) / rows
    return jnp.roll(jnp.eye(rows), t["k"] % rows, axis=0) + noise


LARGE = {
    "cholesky": lambda s, t: jnp.linalg.cholesky(wide(t, 23) @ wide(t, 23).T - (t["k"] == 2)),
    "inverse": lambda s, t: jnp.linalg.inv(wide(t, 19)),
    "qr": lambda s, t: jnp.linalg.qr((wide(t, 19) + jnp.eye(19) / 3)[:, :18]),
    "sort": lambda s, t: jnp.argsort(t["long"]),
}

GROUPS = {
    "large": LARGE,
    "special": SPECIAL,
    "algebra": ALGEBRA,
    "arithmetic": ARITHMETIC,
    "functions": FUNCTIONS,
    "arrays": ARRAYS,
    "indexing": INDEXING,
    "control": CONTROL,
}


def all_cases(group):
    return lambda shared, item: {name: case(shared, item) for name, case in GROUPS[group].items()}
