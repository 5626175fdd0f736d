"""What a user of QDax would write: its MAP-Elites in a jitted `scan`, over `vmap`ped episodes.

The episodes are those of benchmarks/peer.py, with all of its tuning.
"""

import dataclasses
import functools
import json
import sys
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import peer
from benchmarks.peer import BLOCK
from jaxevo import cli
from jaxevo._internal.trees import PyTree
from jaxevo.config.experiments import read_experiment
from jaxevo.evaluation.task import Task
from jaxevo.evolution.map_elites import MAPElites
from jaxevo.training.launch import resolve


@dataclasses.dataclass
class Options:
    """Trains with QDax's MAP-Elites, and prints the result as JSON.

    Attributes:
        experiment: One of map_elites, with bounds, a number of cells for each and min_fitness.
        group: How many episodes one `vmap` steps together.
        in_series: XLA keeps each device's work on one core.
        tune: Prints the fastest keys instead.
        compile_only: Only fills the cache.
    """

    experiment: str
    group: int = 2**22
    in_series: bool = False
    tune: bool = False
    compile_only: bool = False


def search(
    ours: MAPElites, genomes: jax.Array, limits: tuple[float, float] | None = None
) -> tuple[PyTree, Callable]:
    """QDax's empty repertoire with the cells and the operator of `ours`, and one generation.

    A generation takes the repertoire, a key and a function from genomes to their fitness,
    descriptors and anything else. It returns the next repertoire, and its metrics with the rest.
    The first generation plays `genomes`, and `limits` clip the genes of later ones.
    """
    from qdax.core.containers import mapelites_repertoire as repertoires
    from qdax.core.emitters.mutation_operators import isoline_variation
    from qdax.core.emitters.standard_emitters import MixingEmitter
    from qdax.utils.metrics import default_qd_metrics

    low, high = limits or (None, None)
    vary = functools.partial(
        isoline_variation, iso_sigma=ours.sigma, line_sigma=ours.line_sigma, minval=low, maxval=high
    )
    emitter = MixingEmitter(None, vary, variation_percentage=1.0, batch_size=len(genomes))

    def generation(repertoire: PyTree, key: jax.Array, score: Callable) -> tuple[PyTree, PyTree]:
        is_first = (repertoire.fitnesses == -jnp.inf).all()
        children = jnp.where(is_first, genomes, emitter.emit(repertoire, None, key)[0])
        fitness, descriptors, rest = score(children)
        repertoire = repertoire.add(children, descriptors, fitness)
        return repertoire, (default_qd_metrics(repertoire, -ours.min_fitness), rest)

    centroids = repertoires.compute_euclidean_centroids(ours.cells, *np.transpose(ours.bounds))
    return repertoires.MapElitesRepertoire.init_default(genomes[0], centroids), generation


@cli.command()
def main(words: Sequence[str]) -> None:
    """Trains or tunes."""
    usage = "python -m benchmarks.qdax_peer experiment=FILE [key=value ...]"
    options = cli.parse(Options, words, usage)
    cli.configure_jax()
    config, parts = resolve(read_experiment(options.experiment), {}, trust=True)
    task, ours = Task.at(0, config, parts["env"], parts["controller"]), parts["algorithm"]
    if options.tune:
        print(json.dumps(peer.fastest_keys(task, config)))
        return

    evaluate, key = peer.evaluator(task, options.group, ours.descriptors), jax.random.key(0)

    def start() -> tuple[PyTree, Callable]:
        return search(ours, jax.vmap(task.policy.init)(jax.random.split(key, config.population)))

    def block(repertoire: PyTree, world: PyTree, first: jax.Array) -> tuple[PyTree, PyTree]:
        generation = start()[1]

        def step(repertoire: PyTree, slot: jax.Array) -> tuple[PyTree, PyTree]:
            def score(genomes: jax.Array) -> tuple[jax.Array, ...]:
                fitness, ticks, *descriptors = evaluate(world, slot, genomes)
                return fitness, jnp.stack(descriptors, axis=1), ticks.sum()

            return generation(repertoire, jax.random.fold_in(key, first + slot), score)

        return jax.lax.scan(step, repertoire, jnp.arange(BLOCK))

    repertoire = peer.everywhere(jax.jit(lambda: start()[0])())
    lowered = jax.jit(block).lower(repertoire, task.env.world(np.arange(BLOCK)), 0)
    compiled, ticks = peer.compiled(lowered, options.in_series), []
    if options.compile_only:
        return
    for first in range(0, config.generations, BLOCK):
        world = task.env.world(first + np.arange(BLOCK))
        repertoire, (metrics, counts) = compiled(repertoire, world, first)
        ticks.append(counts)
    found = {"qd_score": float(metrics["qd_score"][-1]), "ticks": int(np.sum(ticks, dtype=int))}
    print(json.dumps(found | {"coverage": float(metrics["coverage"][-1]) / 100}))


if __name__ == "__main__":
    main(sys.argv[1:])
