"""Trains an experiment, or resumes a run."""

__lazy_modules__ = [
    "jaxevo.engines",
    "jaxevo.runs.run",
    "jaxevo.training",
    "jaxevo.training.launch",
]

import dataclasses
import shlex
import sys
from collections.abc import Sequence

from jaxevo import cli
from jaxevo._internal.errors import require, unknown
from jaxevo.config.experiments import experiments, read_experiment
from jaxevo.config.parsing import Keys, parse_words, to_yaml, typed
from jaxevo.config.schema import Config
from jaxevo.engines import cluster
from jaxevo.runs.run import Run
from jaxevo.training import launch, loop
from jaxevo.training.launch import resolve

USAGE = """\
usage: python -m jaxevo.train experiment=NAME_OR_YAML [key=value ...]
       python -m jaxevo.train env=NAME [key=value ...]           (on top of the defaults)
       python -m jaxevo.train resume=RUN [generations=N]
       python -m jaxevo.train experiment=NAME_OR_YAML --help    (all its keys, with values)"""


@dataclasses.dataclass
class Options:
    """How to train, as against what.

    Attributes:
        experiment: One of the names below, or a YAML file. Without it, keys change the defaults.
        resume: A run folder to continue.
        out: A new or empty folder for the run; by default a new one under runs/.
        trust: Lets resume= import the classes that the run names.
        tensorboard: Also logs the metrics for TensorBoard.
        coordinator: HOST:PORT of process 0, for a run that spans processes.
        processes, process: Their number and this one's, unless Slurm or MPI says.
    """

    experiment: str | None = None
    resume: str | None = None
    out: str | None = None
    trust: bool = False
    tensorboard: bool = False
    coordinator: str | None = None
    processes: int | None = None
    process: int | None = None


def _parse(words: Sequence[str]) -> tuple[Options, Keys]:
    keys = parse_words(words, Options, Config)
    own, others = ({field.name for field in dataclasses.fields(s)} for s in (Options, Config))
    for name in keys.keys() - own - others:
        raise unknown("key", name, own | others)
    return typed(Options, {name: keys.pop(name) for name in own & keys.keys()}), keys


def _help(experiment: str | None, keys: Keys) -> str:
    if experiment is None and not keys:
        listed = "\n".join(f"  {name:20}{about}" for name, about in experiments().items())
        keys_text = f"{cli.key_help(Options)}\n{cli.key_help(Config)}"
        return f"{USAGE}\n\nkeys:\n{keys_text}\n\nexperiments:\n{listed}"
    config, parts = resolve({} if experiment is None else read_experiment(experiment), keys, True)
    about = (f"{kind}.*\n{cli.key_help(type(part))}" for kind, part in parts.items())
    return "\n".join([to_yaml(dataclasses.asdict(config)), *about])


def _closing_words(run: "Run") -> str:
    summary, fitness = run.summary, run.checkpoint.champions.fitness
    return (
        f"{cli.table(summary['runs'], run.task.weights)}\n"
        f"{cli.endings(summary['runs'], run.env.endings)}"
        f"Mean fitness {fitness.mean():,.1f}. {summary['ticks']:,} ticks in "
        f"{summary['train_s']:.1f} s, after {summary['compile_s']:.1f} s of compilation "
        f"({summary['engine']}, {summary['device']}).\n"
        f"Next: python -m jaxevo.report run={shlex.quote(str(run.folder))}"
    )


@cli.command()
def main(words: Sequence[str]) -> None:
    """Parses, trains and prints the champions."""
    given = [word for word in words if not cli.wants_help([word])]
    options, keys = _parse(given) if given else (Options(), {})  # parsing is slow to import
    if cli.wants_help(words):
        print(_help(options.experiment, {} if options.resume else keys))
        return
    require(
        None in (options.experiment, options.resume),
        "Give either experiment= or resume=, not both.",
    )
    require(
        keys or options.experiment is not None or options.resume is not None,
        "Give either experiment=NAME, keys such as env=NAME, or resume=RUN. --help lists them.",
    )
    require(None in (options.resume, options.out), "A resumed run stays in its folder: drop out=.")
    require(options.out != "", "out= is empty. Name a folder, or leave it out.")

    cli.configure_jax()
    with cluster.joined(options.coordinator, options.processes, options.process):
        try:
            if options.resume is None:
                keys["out"] = options.out
                run = launch.evolve(options.experiment, tensorboard=options.tensorboard, **keys)
            else:
                keys["trust"] = options.trust
                run = launch.resume(options.resume, tensorboard=options.tensorboard, **keys)
        except loop.Stopped as stopped:
            print(stopped, file=sys.stderr)
            raise SystemExit(128 + stopped.signal_number) from None
        if cluster.is_leader():
            print(_closing_words(run))


if __name__ == "__main__":
    main(sys.argv[1:])
