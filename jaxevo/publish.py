"""Makes a small copy of a run, to share or to ship."""

__lazy_modules__ = ["jaxevo.runs", "jaxevo.runs.run"]

import dataclasses
import sys
from collections.abc import Sequence

from jaxevo import cli
from jaxevo._internal.errors import require
from jaxevo.runs import share
from jaxevo.runs.run import load


@dataclasses.dataclass
class Options:
    """Copies a run's config, metrics and champions, without the state that a resume needs.

    Attributes:
        run: The run folder.
        out: A new or empty folder for the copy.
        name: Instead of out: makes the copy pretrained:NAME, and replaces one of that name.
    """

    run: str
    out: str | None = None
    name: str | None = None


@cli.command()
def main(words: Sequence[str]) -> None:
    """Parses and copies."""
    options = cli.parse(Options, words, "python -m jaxevo.publish run=RUN out=DIR | name=NAME")
    require(bool(options.out) != bool(options.name), "Give either out=DIR or name=NAME.")

    run = load(options.run)
    if options.name:
        share.ship(run, options.name)
    else:
        share.publish(run, str(options.out))
    print(f"Published {options.out or f'pretrained:{options.name}'}")


if __name__ == "__main__":
    main(sys.argv[1:])
