"""Scores the champions of several runs alike, and tests them against a baseline."""

__lazy_modules__ = ["jaxevo.studies.comparison"]

import dataclasses
import sys
from collections.abc import Sequence

from jaxevo import cli
from jaxevo._internal.errors import require
from jaxevo.config.parsing import Keys
from jaxevo.studies.comparison import compare, require_picture


@dataclasses.dataclass
class Options:
    """Scores every champion on the same fresh seeds, and tests each setting against a baseline.

    It gives the mean, the interquartile mean (IQM) and the probability of improvement with 95%
    intervals, and p-values that are corrected for the number of comparisons.

    Attributes:
        run: Run folders, sweep folders or pretrained:NAME, with commas between them.
        baseline: A run, or the label of a sweep's setting; by default the first.
        measure: What to compare, such as best_lap_s; by default fitness.
        better: higher or lower; by default as the baseline's fitness weighs the measure.
        simulator: twin or real; by default the one that they trained in.
        env.*: Keys to change for all, as in env.track=g-track-1.
        episodes: Of each champion; by default 30, and in TORCS one for each track.
        seed: Of the first episode (0).
        engine: auto, fused or xla.
        json, csv, markdown, latex: Files for the results.
        curves: A .png, .svg or .pdf file for the learning curves.
        trust: Allows importing the classes that the runs name.
    """

    run: str
    baseline: str | None = None
    measure: str = "fitness"
    better: str | None = None
    simulator: str | None = None
    env: Keys = dataclasses.field(default_factory=dict)
    episodes: int | None = None
    seed: int = 0
    engine: str | None = None
    json: str | None = None
    csv: str | None = None
    markdown: str | None = None
    latex: str | None = None
    curves: str | None = None
    trust: bool = False


@cli.command()
def main(words: Sequence[str]) -> None:
    """Parses, compares, prints a table and writes the files."""
    usage = "python -m jaxevo.compare run=RUN[,RUN...] [baseline=RUN] [key=value ...]"
    keys = dataclasses.asdict(cli.parse(Options, words, usage))
    texts = {kind: keys.pop(kind) for kind in ("json", "csv", "markdown", "latex", "curves")}
    files = {kind: cli.output_file(kind, text) for kind, text in texts.items() if text is not None}
    require(
        len({f.resolve() for f in files.values()}) == len(files), "Give each file its own name."
    )
    if "curves" in files:
        require_picture(files["curves"])

    cli.configure_jax()
    found = compare(cli.run_names(keys.pop("run")), **keys)
    print(found)
    found.save(**files)


if __name__ == "__main__":
    main(sys.argv[1:])
