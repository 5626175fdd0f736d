"""Starts and resumes trainings: from keys to components, to a folder, to a finished run."""

__lazy_modules__ = ["jaxevo.controllers.conversion", "jaxevo.training.widening"]

import contextlib
import dataclasses
import os
import secrets
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxevo._internal.errors import require
from jaxevo._internal.files import local_path
from jaxevo.config import components
from jaxevo.config.experiments import read_experiment
from jaxevo.config.parsing import Keys, merge, typed
from jaxevo.config.registry import REGISTRY
from jaxevo.config.schema import Config
from jaxevo.controllers.conversion import converter
from jaxevo.controllers.spiking import Spiking
from jaxevo.engines import cluster
from jaxevo.rollout import Policy
from jaxevo.runs import checkpoint, folder, results
from jaxevo.runs.run import Run, load
from jaxevo.training import loop, progress
from jaxevo.training.evolution import total
from jaxevo.training.trainer import Training
from jaxevo.training.widening import widen

_RESUME_KEYS = ("generations", "engine")


def keys_of(experiment: str | os.PathLike[str] | Config | None) -> Keys:
    """The keys of a built-in experiment, a YAML file or a run's config."""
    if isinstance(experiment, Config):
        return dataclasses.asdict(experiment)
    is_named = isinstance(experiment, str | os.PathLike | None)
    require(is_named, f"experiment must be a name or a YAML file, not {experiment!r}.")
    return {} if experiment is None else read_experiment(os.fspath(experiment))


def out_folder(out: str | os.PathLike[str] | None, name: str) -> Path:
    """The folder that was asked for, or else a new name under runs/ that all processes share."""
    if out is None:
        stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        out = cluster.exchange(f"runs/{name.replace(os.sep, '_')}-{stamp}")[0]
    return local_path("out", out)


def resolve(base: Keys, changes: Mapping[str, Any], trust: bool) -> tuple[Config, dict[str, Any]]:
    """The config with all its components' keys, and the components by kind.

    A change to `env`, `controller` or `algorithm` may be a name, some keys, or the thing itself.
    """
    parts = {
        kind: changes[kind]
        for kind in REGISTRY.keys() & changes.keys()
        if not isinstance(changes[kind], str | Mapping)
    }
    defaults = {kind: getattr(Config(), kind) for kind in REGISTRY}
    keys = merge(merge(defaults, base), {k: v for k, v in changes.items() if k not in parts})
    config = typed(Config, keys)
    for kind in REGISTRY:
        if kind not in parts:
            parts[kind] = components.build(kind, getattr(config, kind), trust)
    if getattr(parts["algorithm"], "evolves_topology", False):
        parts["controller"] = parts["controller"].with_evolved_topology()
    sections: Keys = {kind: components.describe(kind, part) for kind, part in parts.items()}
    return dataclasses.replace(config, **sections), parts


def first_genomes(config: Config, parts: Mapping[str, Any]) -> np.ndarray | None:
    """The population of `start_from`, champion first, repeated or cut to size."""
    if config.start_from is None:
        return None
    source, policy = load(config.start_from), Policy(parts["controller"], parts["env"].spaces)
    saved = source.checkpoint
    fitness = total(saved.population_fitness)
    ranked = np.take_along_axis(saved.population, np.argsort(-fitness)[..., None], axis=1)
    champion = saved.champions.genome[:, None]
    if not np.array_equal(champion, ranked[:, :1]):
        ranked = np.concatenate([champion, ranked], axis=1)
    runs, size, genes = ranked.shape
    is_ours = all(getattr(source.config, kind)["name"] in REGISTRY[kind] for kind in parts)
    if source.config.controller["name"] == "sigmoid" and isinstance(policy.controller, Spiking):
        sigmoid = components.build("controller", source.config.controller, trust=False)
        ranked = _converted(ranked, Policy(sigmoid, policy.spaces), policy)
    elif genes < policy.genes and is_ours:
        ranked = widen(ranked, source.task.policy, policy)
    require(
        ranked.shape[2] == policy.genes,
        f"start_from={config.start_from} has genomes of {genes} genes, and this controller has "
        f"{policy.genes}. Use the same controller, and the same sensors or more.",
    )
    empty = (fitness == -np.inf).sum(axis=1) * bool(results.archive(saved))  # cells; they rank last
    rows = np.arange(config.runs)[:, None] % runs
    return ranked[rows, np.arange(config.population) % np.maximum(size - empty[rows], 1)]


def _converted(genomes: np.ndarray, sigmoid: Policy, spiking: Policy) -> np.ndarray:
    require(genomes.shape[2] == sigmoid.genes, "start_from's sigmoid network has other sensors.")
    convert = converter(sigmoid.controller, spiking.controller, spiking.spaces)  # type: ignore[arg-type]

    def one(genome: np.ndarray) -> np.ndarray:
        arrays = jax.tree.leaves((convert(sigmoid.weights(genome)), sigmoid.statistics(genome)))
        return np.concatenate([np.ravel(x) for x in arrays], dtype=np.float32)

    return np.apply_along_axis(one, 2, genomes)


def _finish(
    training: Training,
    out: Path,
    announced: int,
    callbacks: Sequence[progress.Callback],
    tensorboard: bool,
    quiet: bool,
) -> None:
    with contextlib.ExitStack() as stack:
        watchers = list(callbacks) if cluster.is_leader() else []
        if cluster.is_leader() and not quiet:
            print(f"Training {training.config.name} in {out}", flush=True)
            train_s = training.train_s if announced else 0.0
            bar = progress.display(announced, training.config.generations, train_s)
            watchers.append(stack.enter_context(bar))
        if cluster.is_leader() and tensorboard:
            watchers.append(stack.enter_context(progress.tensorboard(out, announced)))
        loop.train(training, out, announced, watchers)


def evolve(
    experiment: str | os.PathLike[str] | Config | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    callbacks: Sequence[progress.Callback] = (),
    tensorboard: bool = False,
    quiet: bool = False,
    **keys: Any,
) -> Run:
    """Trains an experiment, saves it and returns it.

    Args:
        experiment: A built-in name, a YAML file, or the `config` of a run. Without one, `keys`
            describe the experiment.
        out: A new or empty folder; by default a new one under runs/.
        callbacks: Each is called with an `Update` after every generation.
        tensorboard: Also logs the metrics under the run folder, for TensorBoard.
        quiet: Shows no progress.
        **keys: Those of `Config`. For `env`, `controller` and `algorithm`, give a name, a dict
            of keys, or an instance of your own.

    Returns:
        The finished run, which is also saved in `out`.

    Raises:
        InputError: If a key or a component is wrong. Nothing has been written then.

    Example:
        >>> run = evolve("snn_track2", runs=1, generations=2, env={"ticks": 100}, quiet=True)
        >>> run.metrics.generation.tolist()
        [0, 1]
    """
    config, parts = resolve(keys_of(experiment), keys, trust=True)
    out = out_folder(out, config.name)
    folder.require_vacant(out)
    if tensorboard:
        progress.tensorboard_writer()

    with contextlib.ExitStack() as stack:
        training = stack.enter_context(contextlib.closing(Training(config, **parts)))
        training.start(first_genomes(config, parts))
        training.advance()  # whatever is wrong with the input shows before anything is written
        if cluster.is_leader():
            folder.create(out, config)
            stack.enter_context(folder.locked(out))
        _finish(training, out, 0, callbacks, tensorboard, quiet)
    return Run(out, True, parts)


def resume(
    run: str | os.PathLike[str],
    *,
    trust: bool = False,
    callbacks: Sequence[progress.Callback] = (),
    tensorboard: bool = False,
    quiet: bool = False,
    **keys: Any,
) -> Run:
    """Continues a run from its newest whole checkpoint, exactly as if it had never stopped.

    Args:
        run: The run's folder.
        trust: Allows importing the classes that the run names, as in `load`.
        callbacks: As in `evolve`.
        tensorboard: As in `evolve`.
        quiet: As in `evolve`.
        **keys: A new total of `generations`, another `engine`, or the run's own `env`,
            `controller` or `algorithm`, given instead of imported.

    Returns:
        The finished run, in the same folder.

    Example:
        >>> run = evolve("snn_track2", runs=1, generations=2, env={"ticks": 100}, quiet=True)
        >>> resume(run.folder, generations=3, quiet=True).metrics.generation.tolist()
        [0, 1, 2]
    """
    out = folder.locate(run)
    require(out.parent != folder.PRETRAINED, f"{run} cannot be resumed. Use start_from={run}.")
    saved_keys = folder.read_config(out)
    for key, value in keys.items():
        is_own = key in REGISTRY and not isinstance(value, str | Mapping)
        differences = components.differences(key, value, saved_keys[key]) if is_own else []
        require(
            key in _RESUME_KEYS or (is_own and not differences),
            f"A resumed run can change only {' and '.join(_RESUME_KEYS)}, not {key}"
            f"{''.join(f'; {difference}' for difference in differences)}. "
            f"To change more, begin a new one with start_from={run}.",
        )
    config, parts = resolve(saved_keys, keys, trust)

    with contextlib.ExitStack() as stack:
        if cluster.is_leader():
            stack.enter_context(folder.locked(out))
        saved = checkpoint.newest(out)
        require(
            saved or not folder.has_history(out),
            f"{out} has results but no usable checkpoint, and resuming would overwrite them. To "
            f"train it again in a new folder, give experiment={out / 'config.yaml'}.",
        )
        training = stack.enter_context(contextlib.closing(Training(config, **parts)))
        if saved:
            training.restore(saved)
        else:
            training.start(first_genomes(config, parts))
            training.advance()
        announced = saved.generation if saved else 0
        del saved  # it may hold a replay buffer
        require(
            len(set(cluster.exchange(training.generation))) == 1,
            f"The processes see different checkpoints. Put {out} on a shared file system.",
        )
        if cluster.is_leader() and keys.keys() & _RESUME_KEYS:
            folder.write_config(out, config)
        elif cluster.is_leader() and folder.saved_format(out) < checkpoint.FORMAT:
            folder.copy_config(out, out)  # an older release must not take it for its own
        _finish(training, out, announced, callbacks, tensorboard, quiet)
    return Run(out, True, parts)
