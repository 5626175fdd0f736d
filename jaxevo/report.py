"""Writes a report on one run, or a comparison of several."""

__lazy_modules__ = ["jaxevo.reporting", "jaxevo.runs.run"]

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path

from jaxevo import cli
from jaxevo._internal.errors import require
from jaxevo.reporting import write_report
from jaxevo.runs.run import load


@dataclasses.dataclass
class Options:
    """Writes one self-contained HTML page, with each of its figures also as PNG and SVG.

    Attributes:
        run: Run folders or pretrained:NAME, up to 8, with commas between them.
        out: The folder for the report; by default `report`. It replaces only an earlier report.
        real: Which champions drive the real simulator, if it is installed: best, all or none.
        trust: Allows importing the classes that the runs name.
    """

    run: str
    out: str = "report"
    real: str = "best"
    trust: bool = False


@cli.command()
def main(words: Sequence[str]) -> None:
    """Parses, writes the report and says where it is."""
    options = cli.parse(Options, words, "python -m jaxevo.report run=RUN[,RUN...] [key=value ...]")
    names = [options.run] if Path(options.run).is_dir() else options.run.split(",")
    require(all(names), f"run={options.run} has an empty name.")

    cli.configure_jax()
    runs = [load(name, trust=options.trust) for name in names]
    print(f"Wrote {write_report(runs, options.out, options.real)}")


if __name__ == "__main__":
    main(sys.argv[1:])
