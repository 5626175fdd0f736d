"""Evolution as a learner: ask, evaluate and tell, for all runs in one batch."""

import copy
import functools
import math
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal import turns
from jaxevo._internal.devices import (
    compile_for_one_core,
    compile_repeatably,
    host_device,
    on_cpu,
    sum_over_processes,
    workers,
)
from jaxevo._internal.errors import require, unknown
from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.trees import PyTree
from jaxevo.config.schema import Config
from jaxevo.evaluation.checks import check_algorithm, is_built_in
from jaxevo.evaluation.evaluator import Evaluator
from jaxevo.evaluation.limits import few_seeds
from jaxevo.evaluation.retests import Retests
from jaxevo.evaluation.task import Scores, Task, mean_of_finite
from jaxevo.evolution.base import Algorithm, Population
from jaxevo.runs.checkpoint import Candidates
from jaxevo.training import lowerings
from jaxevo.training.learner import Report
from jaxevo.training.limits import require_memory, require_population_fits, working_bytes
from jaxevo.training.seeds import training_seed
from jaxevo.training.settings import Settings

# Quick generations run in blocks, which share the cost of building a world and of reporting.
_EPISODES_PER_BLOCK, BLOCK_S = 2**16, 1.0
_NUMBERS_PER_BLOCK = 2**20  # in any one array of its `Played`
_GENES_BESIDE_GPU = 2**16  # so small a search would be all launches and transfers on a GPU
_GENES_ON_ONE_CORE = 2**18  # and on a CPU, waking other cores would cost more than they do
_STATE_ON_HOST = 2**26  # numbers: a small population may keep a large archive or covariance

State = tuple[PyTree, Population]
"""The algorithm's state and its survivors, each with a leading axis of runs."""

_GENOMES, _INIT, _ASK, _TELL = range(4)


class Played[Results](NamedTuple):
    """What a report needs of a generation, with a leading axis of runs."""

    best: Any  # the fittest genome
    results: Results  # of some individuals, among whom is the fittest
    ticks: Any  # of all individuals, or of all their episodes
    survivors: Any  # their fitness
    metrics: dict[str, Any]  # the algorithm's own


@in_32_bits
class EvolutionLearner:
    """The plain loop: one generation after another."""

    has_blocks = True

    def __init__(self, algorithm: Algorithm, task: Task, config: Config) -> None:
        if algorithm.evolves_topology:
            algorithm = algorithm.wired(task.policy.wiring())
        self.algorithm, self.task, self.config = algorithm, task, config
        self.shape = (config.runs, config.population, task.policy.evolved_genes)
        self.retests = Retests.of(algorithm)
        require_population_fits(task, self.retests, config)
        self._is_ours = is_built_in(algorithm) and is_built_in(task.policy.controller)
        if not is_built_in(algorithm):
            check_algorithm(algorithm, config.population, self.shape[2], len(task.weights))
        self._settings = Settings.of(algorithm, config.seed)
        terms = (len(task.weights),) if algorithm.multi_objective else ()
        self.fitness_shape = (config.runs, config.population, *terms)
        state = jax.eval_shape(self._init, jax.ShapeDtypeStruct(self.shape, np.float32))
        numbers = sum(leaf.size for leaf in jax.tree.leaves(state))
        few = _GENES_ON_ONE_CORE if on_cpu() else _GENES_BESIDE_GPU
        self._is_small = math.prod(self.shape) <= few and numbers <= _STATE_ON_HOST
        self._device = host_device() if self._is_small else jax.local_devices()[0]
        self._compiling: list[Future] = []
        self._seeds: dict[int, np.ndarray] = {}  # of the block that was last asked for
        self.prepare(state)
        self.engine = self.evaluate.engine

    @staticmethod
    def check(algorithm: Algorithm, task: Task, config: Config) -> None:
        require_population_fits(task, Retests.of(algorithm), config)
        check_algorithm(algorithm, config.population, task.policy.genes, len(task.weights))
        if algorithm.measure_names and "twin" in task.env.simulators:
            measures = task.trace().measures
            for name in set(algorithm.measure_names) - measures.keys():
                raise unknown("measure", name, measures)

    def prepare(self, state: State) -> None:
        """Chooses the length of a block, and compiles `evaluate` and all else for `advance`."""
        runs, population, genes = self.shape
        seeds = min(_EPISODES_PER_BLOCK // population, few_seeds(self.task.env))
        kept = max(runs * genes, state[1].fitness.size, 1)  # an archive has a fitness for each cell
        quick = min(seeds // (runs * self.task.episodes), _NUMBERS_PER_BLOCK // kept)
        self._length = max(1, quick) if self.has_blocks and self.task.simulator == "twin" else 1
        self.evaluate = self.evaluator(runs * population, self._length * runs)
        self.compile_search(state)

    def compile_search(self, state: State) -> None:
        """Compiles what `advance` needs of the algorithm."""
        evaluated = jax.eval_shape(self._unevaluated, jax.ShapeDtypeStruct(self.shape, np.float32))
        self._ask = self.compiled(self.ask, state, np.int32(0))
        self._tell = self.compiled(self.tell, state, np.int32(0), evaluated)

    def evaluator(self, genomes: int, seeds: int) -> Evaluator:
        """What scores so many genomes on so many first seeds."""
        return Evaluator(self.task, genomes, seeds, self.retests)

    def compiled(
        self, method: Callable, *examples: PyTree, once: bool = False
    ) -> Callable[..., Any]:
        """A method of this learner. A small search's is compiled while this thread goes on."""

        def search(settings: Settings, *arguments: PyTree) -> PyTree:
            return getattr(self.with_settings(settings), method.__name__)(*arguments)

        here = jax.sharding.make_single_device_sharding(self._device)
        settings = jax.device_put(self._settings, here)
        on_host = self._device.platform == "cpu"
        if on_host and self._is_ours:
            search = lowerings.remembered(search, settings, *examples)
        jitted = jax.jit(search, in_shardings=here, out_shardings=here)
        if self._is_small and on_host:
            job = workers().submit(compile_for_one_core, jitted.lower(settings, *examples), once)
            self._compiling.append(job)
            return lambda *arguments: job.result()(settings, *arguments)
        program = compile_repeatably(jitted, settings, *examples, once=once)
        _require_room_for(program)
        return functools.partial(program, settings)

    def _finish_compiling(self) -> None:
        """So that no generation's time includes it."""
        while self._compiling:
            _require_room_for(self._compiling.pop().result())

    def with_settings(self, settings: Settings) -> Self:
        """A copy of this learner that holds these settings, which may be tracers."""
        changed = copy.copy(self)
        changed.algorithm, changed._settings = settings.applied_to(self.algorithm), settings
        return changed

    def _keys(self, purpose: int, generation: jax.Array | int) -> jax.Array:
        """One key a run. Row i of an array drawn from it is individual i's, whatever the size."""
        key = jax.random.fold_in(jax.random.key(self._settings.seed), purpose)
        return jax.random.split(jax.random.fold_in(key, generation), self.config.runs)

    def _unevaluated(self, genomes: jax.Array) -> Population:
        none = jnp.full(self.shape[:2], jnp.nan, jnp.float32)
        fitness = jnp.full(self.fitness_shape, -jnp.inf, jnp.float32)
        return Population(genomes, fitness, dict.fromkeys(self.algorithm.measure_names, none))

    def _random_genomes(self) -> jax.Array:
        keys = jax.vmap(lambda key: jax.random.split(key, self.shape[1]))(self._keys(_GENOMES, 0))
        return jax.vmap(jax.vmap(self.task.policy.init))(keys)

    def _init(self, genomes: jax.Array) -> State:
        genomes = genomes[..., : self.shape[2]]  # without any statistics of the observations
        algorithm_state = jax.vmap(self.algorithm.init)(self._keys(_INIT, 0), genomes)
        unevaluated = self._unevaluated(genomes)
        state = algorithm_state, jax.vmap(self.algorithm.survivors)(algorithm_state, unevaluated)
        return jax.tree.map(lambda x: x.astype(x.dtype), state)  # no weak types: they would change

    def ask(self, state: State, generation: jax.Array) -> tuple[jax.Array, jax.Array]:
        """All runs' genomes for a generation, and the fitness above which each is retested."""
        genomes = jax.vmap(self.algorithm.ask)(state[0], self._keys(_ASK, generation))
        thresholds = self.retests.thresholds(self.algorithm, state[0], self.shape[:2])
        return genomes.astype(jnp.float32), thresholds

    def tell(
        self, state: State, generation: jax.Array, evaluated: Population
    ) -> tuple[State, jax.Array, dict[str, jax.Array]]:
        """The next state, the genome that each run recommends, and the algorithm's metrics."""
        keys = self._keys(_TELL, generation)
        algorithm_state = jax.vmap(self.algorithm.tell)(state[0], keys, evaluated)
        best = fittest(evaluated.genomes, total(evaluated.fitness))
        survivors = jax.vmap(self.algorithm.survivors)(algorithm_state, evaluated)
        recommended = jax.vmap(self.algorithm.recommend)(algorithm_state, best)
        metrics = jax.vmap(self.algorithm.metrics, axis_size=len(best))(algorithm_state)
        return (algorithm_state, survivors), recommended, metrics

    def _forget(self, states: PyTree) -> PyTree:
        return jax.vmap(self.algorithm.forget)(states)

    def seeds(self, start: int) -> np.ndarray:
        """The episode seeds [generations, runs] of a block, repeated past the last generation."""
        if start not in self._seeds:
            config = self.config
            ahead = start + np.arange(self._length) % max(config.generations - start, 1)
            self._seeds = {start: training_seed(config.seed, range(config.runs), ahead[:, None])}
        return self._seeds[start]

    def count(self, start: int, stop: int) -> int:
        """The most generations in a block. The first is alone, so that bad input shows at once."""
        return min(self._length, stop - start) if start else 1

    def expect(self, start: int) -> None:
        """Says where the next block will probably start."""
        if start < self.config.generations:
            self.evaluate.expect(self.seeds(start).ravel())

    def batch(self, genomes: PyTree, seeds: PyTree, i: PyTree) -> tuple[PyTree, PyTree, PyTree]:
        """What an `Evaluator` takes for the genomes of generation i of a block."""
        runs, population, genes = self.shape
        slots = i * runs + np.repeat(np.arange(runs), population)
        return genomes.reshape(len(slots), genes), seeds.ravel(), slots

    def evaluated(self, genomes: PyTree, scores: Scores) -> Population:
        """The genomes with their fitness and measures, in the form that the algorithm takes."""
        names = self.algorithm.measure_names
        for name in set(names) - scores.measures.keys():
            raise unknown("measure", name, scores.measures)
        fitness = scores.terms if self.algorithm.multi_objective else scores.fitness
        measures = {name: scores.measures[name].reshape(self.shape[:2]) for name in names}
        return Population(genomes, fitness.reshape(self.fitness_shape), measures)

    def by_run[Tree](self, results: Tree) -> Tree:
        """Arrays [runs, population, ...], from those of a generation's individuals in turn."""
        return jax.tree.map(lambda x: x.reshape(self.shape[:2] + x.shape[1:]), results)

    def init(self, genomes: np.ndarray | None) -> State:
        draw = self.compiled(self._random_genomes, once=True) if genomes is None else None
        like = jax.ShapeDtypeStruct((*self.shape[:2], self.task.policy.genes), np.float32)
        begin = self.compiled(self._init, like)
        self._finish_compiling()
        return begin(draw() if draw else genomes)

    def advance(self, state: State, start: int, stop: int) -> tuple[State, Report]:
        return self.advance_with(self.evaluate, state, start, stop)

    def advance_with(
        self, evaluate: Callable[..., Scores], state: State, start: int, stop: int
    ) -> tuple[State, Report]:
        """As `advance`, with something else in the place of its `Evaluator`."""
        seeds, count = self.seeds(start), self.count(start, stop)
        played, deadline = [], turns.clock() + BLOCK_S
        for i in range(count):
            genomes, thresholds = map(np.asarray, self._ask(state, np.int32(start + i)))
            scores = evaluate(*self.batch(genomes, seeds, i), thresholds.ravel())
            if i == 0:
                self.expect(start + count)
            evaluated = self.evaluated(genomes, scores)
            state, recommended, own = self._tell(state, np.int32(start + i), evaluated)
            scores = self.by_run(scores)
            best, survivors = fittest(genomes, scores.fitness), total(np.asarray(state[1].fitness))
            played.append(Played(best, scores, scores.ticks, survivors, own))
            if sum_over_processes(turns.clock() > deadline):  # all stop as one
                break
        return state, report(jax.tree.map(lambda *x: np.stack(x), *played), seeds, recommended)

    def population(self, state: State) -> Population:
        return jax.tree.map(np.asarray, state[1])

    def forget(self, state: State) -> State:
        state = jax.device_put(state, self._device)  # the stage before may have used another
        forget = self.compiled(self._forget, state[0])
        self._finish_compiling()
        return forget(state[0]), state[1]

    def close(self) -> None:
        self.evaluate.close()


class Stepwise(EvolutionLearner):
    """The plain loop without blocks, for a caller that acts after each generation."""

    has_blocks = False


def _require_room_for(program: jax.stages.Compiled) -> None:
    advice = "Lower runs or population, or choose another algorithm."
    require_memory(working_bytes(program), "The algorithm's arrays", advice)


def total(fitness: Any) -> Any:
    """Fitness [runs, size], from itself or from its terms [runs, size, terms]."""
    return fitness.sum(axis=2) if fitness.ndim == 3 else fitness


def fittest(values: Any, fitness: Any) -> Any:
    """Of values for each individual, the fittest one's. Individuals are fitness's last axis."""
    return values[*np.indices(fitness.shape[:-1]), fitness.argmax(axis=-1)]


def report(played: Played[Scores], seeds: np.ndarray, recommended: jax.Array) -> Report:
    """Sums up generations that are stacked on a leading axis, given all seeds of their block."""
    best, scores, ticks, survivors, own = played
    both = ", ".join(map(repr, sorted(own.keys() & scores.measures.keys())))
    require(not both, f"The algorithm's metric {both} clashes with a measure. Rename one of them.")
    measures = {name: fittest(x, scores.fitness) for name, x in scores.measures.items()}
    metrics = {
        "best": survivors.max(axis=2),
        "mean": mean_of_finite(survivors, otherwise=-np.inf),
        "ticks": ticks.sum(axis=2, dtype=np.int64),
    }
    winners = Candidates(best, scores.fitness.max(axis=2), seeds[: len(best)], measures)
    return Report(metrics | own, np.asarray(recommended), winners)
