"""Trains a grid of settings."""

__lazy_modules__ = ["jaxevo.engines", "jaxevo.studies.sweeps", "jaxevo.training"]

import dataclasses
import shlex
import sys
from collections.abc import Sequence

from jaxevo import cli
from jaxevo._internal.errors import require, unknown
from jaxevo.config.schema import Config
from jaxevo.engines import cluster
from jaxevo.studies.grid import parse_grid
from jaxevo.studies.sweeps import sweep
from jaxevo.training import loop

USAGE = "python -m jaxevo.sweep experiment=NAME key=A,B,C [key=value ...] [out=FOLDER]"


@dataclasses.dataclass
class Options:
    """Trains an experiment with every combination of the values that have commas between them.

    Any key of jaxevo.train's experiments can be swept, and so can experiment=. A list such as
    controller.hidden=[8,8] is one value. To resume a sweep, repeat the command.

    Attributes:
        out: A new or empty folder, or a sweep to continue; by default a new one under runs/.
        together: The most settings in a cohort, which shares a kernel and its batches (8).
        parallel: How many cohorts train at a time, in threads that share the devices (1).
        tensorboard: Also logs the metrics for TensorBoard.
        coordinator: HOST:PORT of process 0, for a sweep that spans processes.
        processes, process: Their number and this one's, unless Slurm or MPI says.
    """

    out: str | None = None
    together: int = 8
    parallel: int = 1
    tensorboard: bool = False
    coordinator: str | None = None
    processes: int | None = None
    process: int | None = None


@cli.command()
def main(words: Sequence[str]) -> None:
    """Parses, trains and says where the results are. Exits with 1 if a setting failed."""
    own, others = ({field.name for field in dataclasses.fields(s)} for s in (Options, Config))
    own_words = [w for w in words if w.partition("=")[0] in own or cli.wants_help([w])]
    options = cli.parse(Options, own_words, USAGE)
    require(words, "Name an experiment and the keys to sweep. Try --help.")
    require(options.out != "", "out= is empty. Name a folder, or leave it out.")
    grid, keys = parse_grid(word for word in words if word not in own_words)
    for name in {key.partition(".")[0] for key in grid | keys} - others - {"experiment"}:
        require(name != "resume", "To resume a sweep, repeat its command with the same out=.")
        raise unknown("key", name, own | others | {"experiment"})

    cli.configure_jax()
    with cluster.joined(options.coordinator, options.processes, options.process):
        keys |= {x: getattr(options, x) for x in ("out", "together", "parallel", "tensorboard")}
        try:
            swept = sweep(grid=grid, **keys)
        except loop.Stopped as stopped:
            print(stopped, file=sys.stderr)
            raise SystemExit(128 + stopped.signal_number) from None
        if cluster.is_leader():
            print(f"Wrote {swept.folder / 'results.csv'}")
            print(f"Next: python -m jaxevo.compare run={shlex.quote(str(swept.folder))}")
    for label, cause in swept.failed.items():
        print(f"error: {label} failed, and has no results. {cause}", file=sys.stderr)
    if swept.failed:
        raise SystemExit(1)


if __name__ == "__main__":
    main(sys.argv[1:])
