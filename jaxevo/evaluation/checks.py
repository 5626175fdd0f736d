"""Traces each method of a component, without running it, and compares what it returns.

A fault is reported here by method and leaf. Left alone, it would show deep in an engine, or be
broadcast into a wrong result.
"""

import traceback
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np
from jax import ShapeDtypeStruct as Shaped

from jaxevo._internal.errors import InputError, SimulatorError, require
from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.trees import PyTree
from jaxevo.controllers.base import Controller
from jaxevo.envs.base import Environment, Episode
from jaxevo.envs.game import MAX_PLAYERS, has_script, players_of
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.rollout import require_free_names
from jaxevo.spaces import Channel, Spaces

_INDEX = Shaped((), np.int32)


def is_built_in(component: object) -> bool:
    """Whether the class is jaxevo's own, which its tests have checked already."""
    is_wrapper = getattr(component, "holds_code", False)
    return type(component).__module__.startswith("jaxevo.") and not is_wrapper


def _floats(*shape: int) -> Shaped:
    return Shaped(shape, np.float32)


def _key() -> Shaped:
    return jax.eval_shape(jax.random.key, 0)


def _observation(spaces: Spaces) -> Shaped:
    return Shaped(spaces.image, np.uint8) if spaces.image else _floats(len(spaces.observations))


def _action(spaces: Spaces) -> Shaped:
    return _INDEX if spaces.discrete else _floats(len(spaces.actions))


def _describe(tree: PyTree) -> str:
    if isinstance(tree, Shaped):
        return f"{tree.dtype}{list(tree.shape)}"
    return str(jax.tree.structure(tree)).removeprefix("PyTreeDef(").removesuffix(")")


def _leaves(tree: PyTree, name: str) -> dict[str, Any]:
    return {name + jax.tree_util.keystr(path): x for path, x in jax.tree.leaves_with_path(tree)}


class _Method:
    """One method of a component. Calling it gives the shapes of its result."""

    def __init__(self, component: object, name: str, *static: object) -> None:
        self._call = lambda *arguments: getattr(component, name)(*static, *arguments)
        self.name = f"{type(component).__name__}.{name}"

    def __call__(self, *arguments: PyTree) -> PyTree:
        return jax.eval_shape(self.run, *arguments)

    def run(self, *arguments: PyTree) -> PyTree:
        """The result itself, which must be a tree of arrays."""
        try:
            result = self._call(*arguments)
        except (InputError, SimulatorError, OSError):
            raise
        except Exception as error:
            raise InputError(f"{self.name} {_explain(error)}") from error
        for path, leaf in _leaves(result, "result").items():
            try:
                jax.typeof(leaf)
            except (TypeError, OverflowError):
                raise InputError(f"{self.name} returns {path} = {leaf!r}, not an array.") from None
        return result

    def expect(self, name: str, got: PyTree, expected: PyTree, reason: str) -> None:
        """Refuses a result that differs from what is expected in its tree, shapes or dtypes."""
        import chex  # here, so that only users' own components wait for it

        found, wanted = _leaves(got, name), _leaves(expected, name)
        path, one, other = name, got, expected
        try:
            chex.assert_trees_all_equal_structs(got, expected)
            for path in wanted:
                one, other = found[path], wanted[path]
                chex.assert_shape(one, other.shape)
                chex.assert_equal(one.dtype, other.dtype)
        except AssertionError:
            odd = ", ".join(sorted(found.keys() ^ wanted.keys()))
            raise InputError(
                f"{self.name} returns {path} as {_describe(one)}, but {reason} {_describe(other)}."
                + (f" Only one of them has {odd}." if odd else "")
            ) from None

    def expect_measures(self, *arguments: PyTree) -> None:
        """Refuses anything but a dict of real scalars, under names that are free."""
        measures = self(*arguments)
        require(
            isinstance(measures, Mapping),
            f"{self.name} must return a dict of scalars, not {_describe(measures)}.",
        )
        require_free_names(measures, self.name)
        for name, value in measures.items():
            is_real = isinstance(value, Shaped) and jax.numpy.isdtype(
                value.dtype, ("bool", "integral", "real floating")
            )
            scalar = Shaped((), value.dtype if is_real else np.float32)
            self.expect(f"measures[{name!r}]", value, scalar, "a measure is a scalar, such as")


def _explain(error: Exception) -> str:
    """What went wrong in a method, and on which of its lines."""
    if isinstance(error, NotImplementedError) and not error.args:
        return "is not defined."
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename != __file__]
    where = f" at {frames[0].filename}:{frames[0].lineno}" if frames else ""
    cause = str(error).partition("\n")[0]
    return f"fails{where} with {type(error).__name__}: {cause}"


@in_32_bits
def check_controller(controller: Controller, spaces: Spaces) -> None:
    """Checks the shapes, dtypes and trees that a controller's methods return.

    Args:
        controller: The controller.
        spaces: Those of the environment that it is to drive, as in `env.spaces`.

    Raises:
        InputError: Names the method and the leaf at fault.

    Example:
        >>> from jaxevo.controllers.sigmoid import Sigmoid
        >>> check_controller(Sigmoid(), Spaces((Channel("x_m"),), (Channel("push"),)))
    """
    init, reset, act = (_Method(controller, name, spaces) for name in ("init", "reset", "act"))
    weights = init(_key())
    floats = jax.tree.map(lambda x: _floats(*x.shape), weights)
    init.expect("weights", weights, floats, "a genome holds")
    memory = reset(weights, _INDEX)
    result = act(weights, memory, _observation(spaces))
    require(
        isinstance(result, tuple | list) and len(result) == 2,
        f"{act.name} must return (memory, action), not {_describe(result)}.",
    )
    act.expect("memory", result[0], memory, "reset made it")
    act.expect("action", result[1], _action(spaces), "the environment's spaces ask for")
    _Method(controller, "measures").expect_measures(memory)


@in_32_bits
def check_environment(env: Environment) -> None:
    """Checks an environment's spaces, and the shapes, dtypes and trees that its twin returns.

    Args:
        env: The environment. Its real simulator is not started.

    Raises:
        InputError: Names the method and the leaf at fault.

    Example:
        >>> from jaxevo.envs.carracing.env import CarRacing
        >>> check_environment(CarRacing())
    """
    spaces = _spaces_of(env)
    if "twin" not in env.simulators:
        return
    build, reset, observe, step, done = (
        _Method(env, name) for name in ("world", "reset", "observe", "step", "done")
    )
    worlds = [build.run(np.array([seed], np.int32)) for seed in range(2)]
    world, other = jax.eval_shape(lambda x: x, worlds)
    build.expect("world", other, world, "for another seed it is")
    state = reset(world, Episode(_INDEX, _INDEX))  # type: ignore[arg-type]
    action = actions = _action(spaces)
    who = [_INDEX] if _has_several_players(env) else []
    if who:
        actions = Shaped((players_of(env), *action.shape), action.dtype)
    if who and has_script(env):
        script = _Method(env, "script")
        script.expect("action", script(world, state, *who), action, "its spaces ask for")
    seen = observe(world, state, *who)
    observe.expect("observation", seen, _observation(spaces), "its spaces say")
    step.expect("state", step(world, state, actions), state, "reset made it")
    done.expect("its answer", done(state, *who), Shaped((), bool), "that must be")
    _Method(env, "measures").expect_measures(state, *who)


def _has_several_players(env: Environment) -> bool:
    name, players = type(env).__name__, players_of(env)
    require(
        isinstance(players, int) and 1 <= players <= MAX_PLAYERS,
        f"{name}.players must be a whole number from 1 to {MAX_PLAYERS}, not {players!r}.",
    )
    return players > 1


def _spaces_of(env: Environment) -> Spaces:
    name = f"{type(env).__name__}.spaces"
    try:
        spaces = env.spaces
    except (NotImplementedError, AttributeError) as error:
        raise InputError(f"{name} {_explain(error)}") from error
    require(isinstance(spaces, Spaces), f"{name} must be a Spaces or a property, not {spaces!r}.")
    for kind, channels in (("observations", spaces.observations), ("actions", spaces.actions)):
        require(
            isinstance(channels, tuple | list) and all(isinstance(c, Channel) for c in channels),
            f"{name}.{kind} must be a tuple of Channels, not {channels!r}.",
        )
    return spaces


@in_32_bits
def check_algorithm(
    algorithm: Algorithm, population: int = 16, genes: int = 5, terms: int = 2
) -> None:
    """Checks the shapes, dtypes and trees that an algorithm's methods return.

    Args:
        algorithm: The algorithm.
        population: How many genomes it is given.
        genes: The length of each.
        terms: How many terms the fitness has, if the algorithm is multi-objective.

    Raises:
        InputError: Names the method and the leaf at fault.

    Example:
        >>> from jaxevo.evolution.ga import GA
        >>> check_algorithm(GA(), population=32, genes=10)
    """
    init, ask, tell, threshold, survivors, recommend, forget = (
        _Method(algorithm, name)
        for name in ("init", "ask", "tell", "threshold", "survivors", "recommend", "forget")
    )
    aims = (terms,) if algorithm.multi_objective else ()

    def individuals(size: int, names: Iterable[str]) -> Population:
        measures = dict.fromkeys(names, _floats(size))
        return Population(_floats(size, genes), _floats(size, *aims), measures)

    key, genome = _key(), _floats(genes)
    evaluated = individuals(population, algorithm.measure_names)
    state = init(key, evaluated.genomes)
    ask.expect("genomes", ask(state, key), evaluated.genomes, "[population, genes] is")
    tell.expect("state", tell(state, key, evaluated), state, "init made it")
    forget.expect("state", forget(state), state, "init made it")
    recommend.expect("genome", recommend(state, genome), genome, "a genome is")
    if algorithm.retests:
        threshold.expect("fitness", threshold(state), _floats(population), "one for each genome is")
    kept = survivors(state, evaluated)
    rows = getattr(getattr(kept, "genomes", None), "shape", ())[:-1] or (population,)
    expected = individuals(rows[0], getattr(kept, "measures", ()))
    survivors.expect("survivors", kept, expected, "a Population needs")
    _Method(algorithm, "metrics").expect_measures(state)
