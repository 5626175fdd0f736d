"""The figures of a report: the public plots, arranged and sized."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping, Sequence

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxevo import plots
from jaxevo.plots.drive import Drive
from jaxevo.plots.style import STYLE
from jaxevo.runs.agent import Agent

_WIDTH_IN = 5.6  # text stays legible on a phone, and two figures fit side by side on a desktop


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """The settings under which figures are both made and saved."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # A name in a script that matplotlib's font lacks still shows in the SVG and the page.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def blank(height_in: float = 3.8) -> tuple[Figure, Axes]:
    """A figure with one pair of axes."""
    figure = Figure((_WIDTH_IN, height_in))
    return figure, figure.add_subplot()


def lap_times(laps_s: Mapping[str, Sequence[float]], colours: Mapping[str, str]) -> Figure:
    """Lap times, a row for each kind of driver."""
    figure, ax = blank(max(3.8, 0.4 * len(laps_s)))
    plots.plot_lap_times(ax, laps_s, colours)
    return figure


def racing_line(drives: Sequence[Drive], close_up: bool) -> Figure:
    """The first drive's line, over the second's."""
    figure, ax = blank(4.4)
    plots.plot_racing_line(ax, *drives, close_up=close_up)
    return figure


def telemetry(drives: Sequence[Drive], names: Sequence[str]) -> Figure:
    """Speed, position, steering and pedals along the lap."""
    figure = Figure((_WIDTH_IN, 5.0))
    axes = figure.subplots(4, sharex=True, height_ratios=[1.8, 1, 1, 1])
    for ax, channel in zip(axes, ("speed", "track_pos", "steer", "pedal"), strict=True):
        for drive in drives:
            plots.plot_telemetry(ax, drive, channel)
        ax.label_outer()
    axes[0].legend(axes[0].lines, names, loc="lower right", bbox_to_anchor=(1, 0.95), ncols=2)
    figure.align_ylabels()
    return figure


def episode(drive: Drive) -> Figure:
    """What a controller saw, above what it did."""
    figure = Figure((_WIDTH_IN, 5.0))
    kinds = ["actions"] if drive.spaces.image else ["observations", "actions"]
    axes = figure.subplots(len(kinds), sharex=True, squeeze=False)
    for ax, channels in zip(axes.flat, kinds, strict=True):
        plots.plot_episode(ax, drive, channels)
        ax.label_outer()
    return figure


def spikes(recording: plots.Spikes) -> Figure:
    """A raster above the membrane potentials of its middle part, which is shaded."""
    figure = Figure((_WIDTH_IN, 5.0))
    raster, membranes = figure.subplots(2)
    plots.plot_raster(raster, recording)
    plots.plot_membranes(membranes, recording)
    raster.axvspan(*membranes.get_xlim(), color="black", alpha=0.06, linewidth=0)
    return figure


def weights(agent: Agent) -> Figure:
    """The first layer's weights."""
    figure, ax = blank()
    plots.plot_weights(ax, agent)
    return figure


def pareto(front: pd.DataFrame) -> Figure:
    """The terms that vary most along a front."""
    terms = front.drop(columns=["run", "individual"])
    names = list(terms.nunique().sort_values(ascending=False, kind="stable").index)
    figure, ax = blank()
    plots.plot_pareto(ax, front, *(names if len(names) > 1 else [*names, "run"])[:3])
    return figure
