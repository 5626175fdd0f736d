"""Writes a report on one run, or a comparison of several."""

__lazy_modules__ = ["jaxevo.reporting", "jaxevo.runs.run", "jaxevo.studies.contenders"]

import dataclasses
import sys
from collections.abc import Sequence

from jaxevo import cli
from jaxevo._internal.files import local_path
from jaxevo.reporting import write_report
from jaxevo.runs.run import Run, load
from jaxevo.studies.contenders import open_runs
from jaxevo.studies.manifest import is_sweep


@dataclasses.dataclass
class Options:
    """Writes one self-contained HTML page, with each of its figures also as PNG and SVG.

    Attributes:
        run: Run folders, sweep folders or pretrained:NAME, with commas between them; 24 at most.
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
    names = cli.run_names(options.run)

    cli.configure_jax()
    runs: list[Run] | dict[str, Run]
    if any(is_sweep(local_path("run", name)) for name in names):
        runs = open_runs(names, options.trust)[0]
    else:
        runs = [load(name, trust=options.trust) for name in names]
    print(f"Wrote {write_report(runs, options.out, options.real)}")


if __name__ == "__main__":
    main(sys.argv[1:])
