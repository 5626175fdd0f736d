"""Plots of what training achieved."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from jaxevo.plots.style import COLOURS, INK, MUTED, as_text

_MAX_POINTS = 500
_FITNESS_LABELS = {"best": "fitness", "mean": "mean fitness", "champion": "champion's fitness"}


def plot_fitness(
    ax: Axes,
    metrics: pd.DataFrame,
    *,
    column: str = "best",
    x: str = "generation",
    label: str | None = None,
    colour: str | None = None,
) -> None:
    """The mean of a column of `run.metrics` over the runs, with its quartiles and its range.

    Args:
        ax: Where to draw.
        metrics: A row for each run and generation, as in `run.metrics`.
        column: Such as "best", "mean" or "champion".
        x: The column along the horizontal axis.
        label: The curve's name in a legend.
        colour: By default the axes' next.

    Example:
        >>> from matplotlib.figure import Figure
        >>> ax = Figure().add_subplot()
        >>> table = {"run": [0, 1, 0, 1], "generation": [0, 0, 1, 1], "best": [1, 3, 5, 9]}
        >>> plot_fitness(ax, pd.DataFrame(table))
        >>> ax.lines[0].get_ydata().tolist()
        [2.0, 7.0]
    """
    table = metrics.pivot(index="generation", columns="run", values=column)
    table = table.replace([np.inf, -np.inf], np.nan).dropna(how="all")
    table = table.iloc[np.linspace(0, len(table) - 1, min(len(table), _MAX_POINTS), dtype=int)]
    at = metrics[x].groupby(metrics["generation"]).mean()[table.index]
    (line,) = ax.plot(
        at,
        table.mean(axis=1),
        color=colour,
        marker="o" if len(table) < 20 else "",
        markersize=3,
        label=label and as_text(label),
    )
    if len(table) and table.shape[1] > 1:
        for share in 0, 25:
            low, high = np.nanpercentile(table, [share, 100 - share], axis=1)
            ax.fill_between(at, low, high, color=line.get_color(), alpha=0.14, linewidth=0)
    ax.set_xlabel(as_text(x))
    ax.set_ylabel(_FITNESS_LABELS.get(column) or as_text(column))
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=x == "generation"))
    ax.margins(x=0.01)
    if label:
        ax.legend(loc="lower right")


def plot_published(ax: Axes, low: float, high: float, label: str, colour: str = MUTED) -> None:
    """A published result across a plot of fitness: a band, or a line if its ends are equal.

    Args:
        ax: Where to draw.
        low: The band's lower end, in fitness.
        high: Its upper end.
        label: Its name in the legend.
        colour: Of the band.

    Example:
        >>> from matplotlib.figure import Figure
        >>> ax = Figure().add_subplot()
        >>> plot_published(ax, 850, 900, "the paper")
    """
    ax.axhspan(
        low,
        high,
        facecolor=(colour, 0.07),
        edgecolor=colour,
        linestyle=(0, (4, 3)),
        linewidth=0.8,
        label=as_text(label),
    )
    ax.use_sticky_edges = False
    ax.legend(loc="lower right")


def plot_lap_times(
    ax: Axes, laps_s: Mapping[str, Sequence[float]], colours: Mapping[str, str] | None = None
) -> None:
    """A row for each name, with a dot for each lap and a bar at their mean. NaN is no lap.

    Args:
        ax: Where to draw.
        laps_s: Lap times in seconds, by the name of their row.
        colours: By the same names; grey otherwise.

    Example:
        >>> from matplotlib.figure import Figure
        >>> ax = Figure().add_subplot()
        >>> plot_lap_times(ax, {"spiking": [41.2, 42.0], "sigmoid": [40.8, np.nan]})
    """
    for row, (name, times_s) in enumerate(laps_s.items()):
        done_s = np.array(times_s, float)[np.isfinite(times_s)]
        colour = (colours or {}).get(name, MUTED)
        ax.scatter(done_s, np.full(len(done_s), row), 36, colour, alpha=0.55, linewidths=0)
        if len(done_s) > 1:
            ax.plot(done_s.mean(), row, "|", color=INK, markersize=15, markeredgewidth=1.5)
        if not len(done_s):
            ax.text(
                0.02, row, "no lap", color=MUTED, va="center", transform=ax.get_yaxis_transform()
            )
    ax.set_yticks(range(len(laps_s)), map(as_text, laps_s), color=INK)
    ax.set(xlabel="best lap (s)", ylim=(len(laps_s) - 0.5, -0.5))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def plot_pareto(ax: Axes, front: pd.DataFrame, x: str, y: str, colour: str | None = None) -> None:
    """Two columns of a front, a dot for each individual, coloured by a third if one is named.

    Args:
        ax: Where to draw.
        front: A row for each individual, as in `run.front`.
        x: The column along the horizontal axis.
        y: The column along the vertical axis.
        colour: The column that colours the dots.

    Example:
        >>> from matplotlib.figure import Figure
        >>> ax = Figure().add_subplot()
        >>> front = pd.DataFrame({"spikes": [10, 40], "score": [700, 900]})
        >>> plot_pareto(ax, front, "spikes", "score")
    """
    if colour is None:
        ax.scatter(front[x], front[y], 30, COLOURS[0], alpha=0.7, linewidths=0)
    else:
        dots = ax.scatter(front[x], front[y], 30, front[colour], cmap="viridis", linewidths=0)
        ax.figure.colorbar(dots, ax=ax, label=as_text(colour), aspect=30)
    ax.set(xlabel=as_text(x), ylabel=as_text(y))
