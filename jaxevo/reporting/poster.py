"""Draws a champion's lap as one picture."""

__lazy_modules__ = [
    "jaxevo.plots.neurons",
    "jaxevo.plots.style",
    "jaxevo.reporting.figures",
    "jaxevo.runs.run",
    "matplotlib.figure",
]

import dataclasses
import sys
from collections.abc import Sequence

from matplotlib.figure import Figure

from jaxevo import cli, plots
from jaxevo._internal.errors import require
from jaxevo._internal.files import atomic
from jaxevo.config.parsing import Keys
from jaxevo.plots.neurons import has_spikes
from jaxevo.plots.style import as_text
from jaxevo.reporting.figures import styled
from jaxevo.runs.run import Run, load

_DPI = 120


@dataclasses.dataclass
class Options:
    """Draws the fastest lap of a run's best champion: its line, its speed and its spikes.

    Attributes:
        run: A run folder, or pretrained:NAME.
        out: A .png, .svg or .pdf file.
        simulator: twin or real; by default the one that it trained in.
        env.*: Keys to change, as in env.track=g-track-1.
        trust: Allows importing the classes that the run names.
    """

    run: str
    out: str
    simulator: str | None = None
    env: Keys = dataclasses.field(default_factory=dict)
    trust: bool = False


def poster(run: "Run", drive: "plots.Drive") -> "Figure":
    """A wide picture of the best champion's drive."""
    road, _ = drive.road_and_lap()
    figure = Figure((11, 4.4))
    halves = figure.add_gridspec(1, 2, width_ratios=[1.15, 1])
    left, right = (figure.add_subfigure(halves[i]) for i in range(2))
    speed, inside = right.subplots(2, height_ratios=[1, 1.7])
    plots.plot_racing_line(left.add_subplot(), drive)
    plots.plot_telemetry(speed, drive)
    if has_spikes(agent := run.champion()):
        plots.plot_raster(inside, plots.record_spikes(agent, drive))
        inside.set_title("Its spikes, where its actions change most")
    else:
        plots.plot_telemetry(inside, drive, "pedal")
    lap_s = drive.measures.get("best_lap_s", 0)
    result = f"a lap of {lap_s:.2f} s" if lap_s > 0 else f"fitness {drive.fitness:,.0f}"
    title = f"{as_text(run.config.name)} on {as_text(road.name)}: {result}"
    where = run.env.report_labels().real_simulator if drive.simulator == "real" else "twin"
    figure.suptitle(f"{title} ({where})", x=0.01, ha="left", weight="bold")
    return figure


@cli.command()
def main(words: Sequence[str]) -> None:
    """Parses, drives and draws."""
    usage = "python -m jaxevo.reporting.poster run=RUN out=FILE [key=value ...]"
    options = cli.parse(Options, words, usage)
    out = cli.output_file("out", options.out)
    require(out.suffix in (".png", ".svg", ".pdf"), f"out={out} must be a .png, .svg or .pdf.")

    cli.configure_jax()
    run = load(options.run, trust=options.trust)
    with styled(), atomic(out) as draft:
        figure = poster(run, plots.record_drive(run, options.simulator, env=options.env))
        figure.savefig(draft, dpi=_DPI)
    print(f"Wrote {out}")


if __name__ == "__main__":
    main(sys.argv[1:])
