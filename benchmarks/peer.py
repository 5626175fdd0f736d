"""What a user of evosax would write: one jitted `scan` over generations of `vmap`ped episodes.

It is tuned beyond the usual: every device (a core, under JAX_NUM_CPU_DEVICES) gets a share, lanes
are stepped in groups that fit the cache, a group stops once all its episodes have ended, and XLA
gets jaxevo's own options if they help.
"""

import dataclasses
import itertools
import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax
from evosax.algorithms import Open_ES
from jax.sharding import PartitionSpec

from jaxevo import cli
from jaxevo._internal.devices import compile_for_one_core, on_cpu
from jaxevo._internal.trees import PyTree
from jaxevo.config.experiments import read_experiment
from jaxevo.config.schema import Config
from jaxevo.evaluation.task import Task
from jaxevo.evolution.strategies import OpenES
from jaxevo.rollout import Trial, rollout
from jaxevo.training.launch import resolve

BLOCK = 8  # generations in one call
_GROUPS = (32, 128, 512, 2048)


@dataclasses.dataclass
class Options:
    """Trains with evosax's OpenES, and prints the result as JSON.

    Attributes:
        experiment: Gives the environment, the controller, the population and the generations.
        group: How many episodes one `vmap` steps together.
        in_series: XLA keeps each device's work on one core.
        tune: Prints the fastest keys instead. A GPU always takes one group.
    """

    experiment: str
    group: int = 2**22
    in_series: bool = False
    tune: bool = False


def evaluator(task: Task, group: int, names: Sequence[str] = ()) -> Callable:
    """From a world, a slot in it and genomes, to their fitness, ticks and named measures."""
    loop = rollout(task.env, task.policy)

    def play(world: PyTree, slot: jax.Array, genome: jax.Array) -> tuple[jax.Array, ...]:
        trial = Trial.of(genome, slot, slot)
        end = jax.lax.while_loop(
            lambda play: ~loop.done(play),
            lambda play: loop.step(world, trial, play),
            loop.start(world, trial),
        )
        measures = loop.finish(end).measures
        fitness = sum(weight * measures[name] for name, weight in task.weights.items())
        return fitness, end.ticks, *(measures[name] for name in names)

    def share(world: PyTree, slot: jax.Array, genomes: jax.Array) -> tuple[jax.Array, ...]:
        size = min(group, len(genomes))
        return jax.lax.map(lambda genome: play(world, slot, genome), genomes, batch_size=size)

    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("devices",))
    whole, split = PartitionSpec(), PartitionSpec("devices")
    return jax.shard_map(
        share, mesh=mesh, in_specs=(whole, whole, split), out_specs=split, check_vma=False
    )


def _trainer(task: Task, config: Config, group: int) -> tuple[Callable, PyTree]:
    """A function that runs a block of generations, and the first state."""
    first = task.policy.init(jax.random.key(0))
    ours = OpenES()
    optimizer = optax.adam(ours.learning_rate)
    search = Open_ES(
        config.population, first, optimizer=optimizer, std_schedule=lambda _: ours.sigma
    )
    params, evaluate = search.default_params, evaluator(task, group)

    @jax.jit
    def block(state: PyTree, world: PyTree) -> tuple[PyTree, jax.Array]:
        def generation(state: PyTree, slot: jax.Array) -> tuple[PyTree, jax.Array]:
            key = jax.random.fold_in(jax.random.key(config.seed), state.generation_counter)
            genomes, state = search.ask(key, state, params)
            fitness, ticks = evaluate(world, slot, genomes)
            return search.tell(key, genomes, -fitness, state, params)[0], ticks.sum()

        return jax.lax.scan(generation, state, jnp.arange(BLOCK))

    state = jax.jit(lambda: search.init(jax.random.key(config.seed), first, params))()
    return block, everywhere(state)


def everywhere(tree: PyTree) -> PyTree:
    """A copy on each device."""
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("devices",))
    return jax.device_put(jax.tree.map(np.asarray, tree), jax.NamedSharding(mesh, PartitionSpec()))


def compiled(lowered: jax.stages.Lowered, in_series: bool) -> Callable:
    """With jaxevo's options for one core, or with XLA's defaults."""
    return compile_for_one_core(lowered) if in_series else lowered.compile()


def fastest_keys(task: Task, config: Config) -> dict[str, int | bool]:
    """The `group` and `in_series` with which a first generation is played soonest."""
    world = task.env.world(np.arange(BLOCK))
    genomes = jax.vmap(task.policy.init)(jax.random.split(jax.random.key(0), config.population))
    each = config.population // jax.device_count()

    def seconds(keys: tuple[int, bool]) -> float:
        evaluate = compiled(jax.jit(evaluator(task, keys[0])).lower(world, 0, genomes), keys[1])
        times_s = []
        while sum(times_s) < 1:
            began = time.perf_counter()
            jax.block_until_ready(evaluate(world, 0, genomes))
            times_s.append(time.perf_counter() - began)
        return statistics.median(times_s)

    layouts = itertools.product(sorted({min(size, each) for size in _GROUPS}), (False, True))
    group, in_series = min(layouts, key=seconds) if on_cpu() else (each, False)
    return {"group": group, "in_series": in_series}


@cli.command()
def main(words: Sequence[str]) -> None:
    """Trains or tunes."""
    options = cli.parse(Options, words, "python -m benchmarks.peer experiment=FILE [key=value ...]")
    cli.configure_jax()
    config, parts = resolve(read_experiment(options.experiment), {}, trust=True)
    task = Task.at(0, config, parts["env"], parts["controller"])
    if options.tune:
        keys = fastest_keys(task, config)
        block, state = _trainer(task, config, keys["group"])
        world = task.env.world(np.arange(BLOCK))
        compiled(block.lower(state, world), bool(keys["in_series"]))  # into the cache
        print(json.dumps(keys))
        return
    block, state = _trainer(task, config, options.group)
    block = compiled(block.lower(state, task.env.world(np.arange(BLOCK))), options.in_series)
    ticks = []
    for start in range(0, config.generations, BLOCK):
        state, counts = block(state, task.env.world(start + np.arange(BLOCK)))
        ticks.append(counts)
    print(json.dumps({"best": -float(state.best_fitness), "ticks": int(np.sum(ticks, dtype=int))}))


if __name__ == "__main__":
    main(sys.argv[1:])
