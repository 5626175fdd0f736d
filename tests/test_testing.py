"""A user's component that returns the wrong thing is named, before anything is written."""

import pkgutil
import re
import subprocess
import sys
from dataclasses import dataclass

import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest

import jaxevo
from jaxevo import Channel, InputError, Population, Spaces, testing
from jaxevo.config.registry import REGISTRY
from jaxevo.evolution.ga import GA
from jaxevo.rollout import RESERVED_NAMES
from tests import toy
from tests.evolution.algorithms import ALGORITHMS

pytestmark = pytest.mark.usefixtures("unoptimised")

BASES = {"controller": toy.Linear, "env": toy.Homing, "algorithm": GA}
CHECKS = {
    "controller": lambda controller: testing.check_controller(controller, toy.Homing.spaces),
    "env": testing.check_environment,
    "algorithm": lambda algorithm: testing.check_algorithm(algorithm, population=5, genes=2),
}
PUSH = np.zeros(1, np.float32)


def mine(kind, **methods):
    """A finite component, with some methods replaced by functions that take no self."""
    members = {name: staticmethod(f) if callable(f) else f for name, f in methods.items()}
    return dataclass(frozen=True)(type("Mine", (BASES[kind],), members))()


def returns(value):
    return lambda *_: value


@pytest.mark.parametrize(
    ("kind", "method", "function", "cause"),
    [
        ("controller", "init", returns({"gain": 1, "bias": 0.0}), "weights['gain'] as int32[]"),
        ("controller", "reset", returns({"mode": "fast"}), "result['mode'] = 'fast', not an"),
        ("controller", "act", returns(PUSH), "must return (memory, action)"),
        ("controller", "act", returns(((), 0.0)), "action as float32[], but"),
        ("controller", "act", returns(((), np.zeros(3))), "float32[3], but the environment's"),
        ("controller", "act", returns(((), PUSH > 0)), "action as bool[1]"),
        ("controller", "act", returns(({"v": 0.0}, PUSH)), "Only one of them has memory['v']"),
        ("controller", "act", lambda s, w, m, x: (m, x if x[0] > 0 else -x), "test_testing.py:"),
        ("controller", "measures", returns({"spikes": PUSH}), "measures['spikes'] as float32[1]"),
        ("controller", "measures", returns(0.0), "must return a dict"),
        ("env", "spaces", Spaces(3, ()), "observations must be a tuple of Channels"),
        ("env", "spaces", returns(None), "must be a Spaces"),
        ("env", "world", lambda seeds: {"x": np.zeros(seeds[0])}, "world['x'] as float32[1]"),
        ("env", "reset", lambda world: 0, "TypeError"),
        ("env", "observe", returns(np.zeros(2)), "observation as float32[2], but its spaces"),
        ("env", "observe", returns(np.zeros(1, int)), "observation as int32[1]"),
        ("env", "observe", returns(None), "observation as None"),
        ("env", "step", lambda w, s, a: s._replace(position=a), "state.position as float32[1]"),
        ("env", "step", lambda w, s, a: s._replace(ticks=s.ticks + 1.0), "state.ticks as float32"),
        ("env", "step", lambda w, s, a: (s, 0.0), "but reset made it"),
        ("env", "done", lambda s: s.ticks, "as int32[], but that must be bool[]"),
        ("env", "done", lambda s: s.ticks[None] > 0, "as bool[1]"),
        ("env", "done", lambda s: jaxevo.Environment().done(s), "is not defined"),
        ("env", "measures", returns({"score": {"a": 0.0}}), "measures['score']"),
        ("env", "measures", returns({"score": 1j}), "measures['score'] as complex64"),
        ("env", "measures", returns({"score": 0.0, "fitness": 0.0}), "'fitness', which clashes"),
        ("algorithm", "init", lambda key, genomes: genomes @ genomes, "TypeError"),
        ("algorithm", "ask", lambda state, key: state[1:], "genomes as float32[4, 2]"),
        ("algorithm", "ask", lambda state, key: state > 0, "genomes as bool[5, 2]"),
        ("algorithm", "tell", lambda state, *_: state[0], "state as float32[2], but init made"),
        ("algorithm", "tell", returns(None), "state as None"),
        ("algorithm", "forget", lambda state: [state], "state[0]"),
        ("algorithm", "recommend", lambda state, best: state, "genome as float32[5, 2]"),
        ("algorithm", "survivors", lambda s, e: Population(s[1:], e[1]), "survivors.fitness"),
        ("algorithm", "survivors", lambda s, e: s, "a Population needs"),
    ],
)
def test_a_fault_is_named_by_method_and_leaf(kind, method, function, cause, tmp_path):
    component, message = mine(kind, **{method: function}), rf"^Mine\.{method}.*{re.escape(cause)}"
    with pytest.raises(InputError, match=message):
        CHECKS[kind](component)
    with pytest.raises(InputError, match=message):
        toy.evolve(tmp_path / "run", **{kind: component})
    assert not any(tmp_path.iterdir())


def test_an_algorithm_that_retests_needs_a_threshold_for_each_genome():
    with pytest.raises(InputError, match=r"Mine\.threshold returns fitness as float32\[\]"):
        testing.check_algorithm(mine("algorithm", retests=1, threshold=returns(0.0)))


def test_a_discrete_action_is_one_whole_number():
    spaces = Spaces((Channel("x"),), (Channel("left"), Channel("right")), discrete=True)
    testing.check_controller(mine("controller", act=lambda s, w, m, x: (m, x.argmax())), spaces)
    with pytest.raises(InputError, match=r"spaces ask for int32\[\]"):
        testing.check_controller(toy.Linear(), spaces)


def test_the_environment_of_a_later_stage_is_checked_at_the_start(tmp_path):
    class Staged(toy.Homing):
        def observe(self, world, state):
            return jnp.zeros(int(self.goal))

    with pytest.raises(InputError, match=r"Staged\.observe"):
        toy.evolve(tmp_path, env=Staged(), stages=[{"generation": 9, "env": {"goal": 2}}])
    assert not any(tmp_path.iterdir())


def test_the_built_in_components_pass():
    def built(kind, name, **keys):
        return pkgutil.resolve_name(REGISTRY[kind][name])(**keys)

    envs = {name: built("env", name) for name in REGISTRY["env"]}
    envs["pixels"] = built("env", "carracing", observation="pixels", actions="keys")
    for env in envs.values():
        testing.check_environment(env)
    for name in REGISTRY["controller"]:
        spaces = envs["pixels" if name == "cnn" else "circuit"].spaces
        testing.check_controller(built("controller", name), spaces)
    for algorithm in ALGORITHMS.values():
        testing.check_algorithm(algorithm)


def test_only_a_check_imports_chex():
    code = "import sys, jaxevo.training.launch, jaxevo.testing; sys.exit('chex' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", code]) == 0


class Brief(gymnasium.Env):
    """A real simulator whose episodes last one step."""

    def __init__(self, info, observation=PUSH):
        self.info, self.observation = info, observation

    def reset(self, *, seed=None, options=None):
        self.seed = seed
        return self.observation, {}

    def step(self, action):
        return self.observation, 0.0, True, False, self.info(self.seed)


def evolve_briefly(out, simulator, of_env, of_controller):
    real = Brief(returns({"measures": of_env}))
    env = mine("env", simulators=(simulator,), measures=returns(of_env), make_real=returns(real))
    controller = mine("controller", measures=returns(of_controller))
    return toy.evolve(out, env=env, controller=controller, generations=1)


@pytest.fixture
def one_core(monkeypatch):
    monkeypatch.setattr("jaxevo._internal.devices.cores", lambda: 1)  # no worker could import Mine


@pytest.mark.parametrize("simulator", ["twin", "real"])
def test_a_measure_may_hide_no_other_result(simulator, tmp_path, one_core):
    score = {"score": 0.0}
    clashes = [(name, score | {name: 1.0}, {}) for name in ("fitness", "run", "seed")]
    for name, *measures in [*clashes, ("score", score, score), ("best", score, {"best": 1.0})]:
        with pytest.raises(InputError, match=f"'{name}'.* clashes"):
            evolve_briefly(tmp_path, simulator, *measures)
    assert not any(tmp_path.iterdir())


def test_the_reserved_names_are_those_that_results_use(tmp_path):
    run = toy.evolve(tmp_path, algorithm="nsga2", generations=2)
    used = {*run.metrics, *run.front, *run.summary["runs"][0], *run.evaluate()["results"][0]}
    assert used - {"score", "position"} == set(RESERVED_NAMES)


@pytest.mark.parametrize(
    ("real", "cause"),
    [
        (Brief(returns({})), r"Mine\.make_real must put .*info\['measures'\]"),
        (Brief(returns({"measures": {"score": [1, 2]}})), r"Mine\.make_real.*measures\['score'\]"),
        (Brief(returns({}), np.zeros(3)), r"Mine\.make_real.*shape \(3,\)"),
        (Brief(lambda seed: {"measures": {"score": 0, f"m{seed}": 0}}), "Only some episodes"),
    ],
)
def test_a_real_simulators_fault_is_named(real, cause, tmp_path, one_core):
    with pytest.raises(InputError, match=cause):
        toy.evolve(tmp_path, env=mine("env", make_real=returns(real)), simulator="real")
    assert not any(tmp_path.iterdir())
