"""Any pytree of arrays is saved and restored, and one that does not fit is refused."""

import dataclasses
from collections import namedtuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxevo
from jaxevo.runs import arrays, state
from tests.toy import evolve


def fields(names, *values):
    return namedtuple("State", names)(*map(np.float32, values))


@dataclasses.dataclass(frozen=True)
class Odd(jaxevo.Algorithm):
    """A random walk that depends on each odd leaf of its state."""

    def init(self, key, genomes):
        odd = {
            "a.b": jnp.bfloat16(1),
            "a": {"b": jnp.float32(2)},
            "no": None,
            "": jnp.zeros((0, 2)),
        }
        return odd | {"key": key, "x/y": genomes}

    def ask(self, state, key):
        noise = jax.random.normal(state["key"], state["x/y"].shape)
        return state["x/y"] + noise * state["a.b"].astype(float) / state["a"]["b"]

    def tell(self, state, key, evaluated):
        changes = {"a.b": state["a.b"] * 0.9, "a": {"b": state["a"]["b"] + 1}}
        return (
            state | changes | {"key": jax.random.split(state["key"])[0], "x/y": evaluated.genomes}
        )


def test_an_odd_state_resumes_exactly(tmp_path):
    whole = evolve(tmp_path / "whole", algorithm=Odd(), generations=6)
    evolve(tmp_path / "half", algorithm=Odd(), generations=3)
    resumed = jaxevo.resume(tmp_path / "half", generations=6, trust=True, algorithm=Odd())
    assert resumed.metrics.equals(whole.metrics)


def test_arrays_of_any_type_shape_and_name_keep_their_bits(tmp_path):
    types = ["bool", "int8", "uint32", "int64", "float16", "float64", "complex64"]
    types += ["bfloat16", "float8_e5m2", "int4"]
    shapes = [(), (0, 2), (2, 3)]
    made = [np.arange(1, 1 + np.prod(s)).reshape(s).astype(t) for t in types for s in shapes]
    names = ["a", "a.b", "a/b", "a/0", "é [x]", "a\\b", "..", ""]
    groups = {
        "types": {str(i): x for i, x in enumerate(made)},
        "names": {name: np.full(2, i) for i, name in enumerate(names)},
        "none": {},
    }
    arrays.write(tmp_path / "saved", groups, {"note": 1})
    found, metadata = arrays.read(tmp_path / "saved")
    assert metadata == {"note": 1}
    for group, saved in groups.items():
        assert [(n, x.dtype, x.shape, x.tobytes()) for n, x in found[group].items()] == [
            (n, x.dtype, x.shape, x.tobytes()) for n, x in saved.items()
        ]


@pytest.mark.parametrize(
    ("names", "expected"), [("a b", (1, 2)), ("x y", (1, 2)), ("a y", (1, 2)), ("b a", (2, 1))]
)
def test_fields_may_be_renamed_or_reordered(names, expected):
    saved = state.flatten({"k.k": fields("a b", 1, 2)})
    assert state.unflatten({"k.k": fields(names, 0, 0)}, saved)["k.k"] == expected


@pytest.mark.parametrize(
    "like",
    [
        fields("b c", 0, 0),
        fields("c a", 0, 0),
        fields("a b c", 0, 0, 0),
        fields("a b", 0, [0, 0]),
        fields("a b", 0, 0)._replace(b=np.int32(0)),
        {"x": np.float32(0), "y": np.float32(0)},
        [fields("a", 0), fields("b", 0)],
    ],
)
def test_a_state_that_does_not_fit_is_refused(like):
    old, new = namedtuple("Old", "old"), namedtuple("New", "new")
    with pytest.raises(jaxevo.InputError, match="does not fit"):
        state.unflatten(new(like), state.flatten(old(fields("a b", 1, 2))))
