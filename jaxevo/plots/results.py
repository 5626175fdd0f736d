"""Plots of what training achieved."""

import math
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxevo.plots.style import COLOURS, INK, MUTED, as_text

_MAX_POINTS = 500
_LETTERS_PER_INCH, _MAX_TITLE_LINES = 15, 4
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
    _draw_curve(ax, _curve(metrics, column, x), colour, label and as_text(label))
    ax.set(xlabel=as_text(x), ylabel=_axis_label(column))
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=x == "generation"))
    if label:
        ax.legend(loc="lower right")


def plot_curves(
    figure: Figure,
    metrics: Mapping[str, pd.DataFrame],
    *,
    column: str = "best",
    x: str = "generation",
    baseline: str | None = None,
    colours: Mapping[str, str] | None = None,
    columns: int = 3,
) -> dict[str, Axes]:
    """Many settings' curves, each in a panel of its own as in `plot_fitness`, on the same scales.

    Behind each curve, the means of all other settings are drawn in grey.

    Args:
        figure: An empty figure, with some 2.5 by 2 inches for each panel.
        metrics: The `run.metrics` of each setting, by its name.
        column: Such as "best", "mean" or "champion".
        x: The column along the horizontal axis.
        baseline: The name of a setting whose mean is dashed in the other panels.
        colours: By the same names; blue otherwise.
        columns: How many panels stand side by side.

    Returns:
        Each setting's axes.

    Example:
        >>> table = pd.DataFrame({"run": [0, 0], "generation": [0, 1], "best": [1, 5]})
        >>> list(plot_curves(Figure(), {"once": table, "twice": table * 2}, baseline="once"))
        ['once', 'twice']
    """
    curves = {name: _curve(table, column, x) for name, table in metrics.items()}
    means = {name: np.column_stack([c.index, c.mean(axis=1)]) for name, c in curves.items()}
    letters = int(_LETTERS_PER_INCH * (figure.get_figwidth() - 0.8) / columns)
    figure.set_layout_engine("constrained")
    axes: dict[str, Axes] = {}
    for i, (name, curve) in enumerate(curves.items()):
        first = next(iter(axes.values()), None)
        place = math.ceil(len(curves) / columns), columns, i + 1
        ax = axes[name] = figure.add_subplot(*place, sharex=first, sharey=first)
        others = [line for other, line in means.items() if other != name]
        ax.add_collection(LineCollection(others, colors=MUTED, alpha=0.3, linewidths=0.5))
        if baseline is not None and baseline != name:
            ax.plot(*means[baseline].T, color=INK, linewidth=0.9, linestyle=(0, (3, 2)))
        _draw_curve(ax, curve, INK if name == baseline else (colours or {}).get(name, COLOURS[0]))
        ax.set_title(_wrapped(name + " (baseline)" * (name == baseline), letters), size=8)
        ax.xaxis.set_major_locator(MaxNLocator(3, integer=x == "generation"))
        ax.yaxis.set_major_locator(MaxNLocator(4))
        has_one_below = i + columns < len(curves)
        ax.tick_params(labelleft=i % columns == 0, labelbottom=not has_one_below, labelsize=8)
    figure.supxlabel(as_text(x), size=10)
    figure.supylabel(_axis_label(column), size=10)
    return axes


def _curve(metrics: pd.DataFrame, column: str, x: str) -> pd.DataFrame:
    """A column for each run, and a row for each of some hundred values of `x`."""
    table = metrics.pivot(index="generation", columns="run", values=column)
    table = table.replace([np.inf, -np.inf], np.nan).dropna(how="all")
    table = table.iloc[np.linspace(0, len(table) - 1, min(len(table), _MAX_POINTS), dtype=int)]
    return table.set_axis(metrics[x].groupby(metrics["generation"]).mean()[table.index].to_numpy())


def _draw_curve(
    ax: Axes, curve: pd.DataFrame, colour: str | None, label: str | None = None
) -> None:
    at, marker = curve.index.to_numpy(), "o" if len(curve) < 20 else ""
    (line,) = ax.plot(at, curve.mean(axis=1), color=colour, marker=marker, ms=3, label=label)
    if len(curve) and curve.shape[1] > 1:
        for share in 0, 25:
            low, high = np.nanpercentile(curve, [share, 100 - share], axis=1)
            ax.fill_between(at, low, high, color=line.get_color(), alpha=0.14, linewidth=0)
    ax.margins(x=0.01)


def _axis_label(column: str) -> str:
    return _FITNESS_LABELS.get(column) or as_text(column)


def _wrapped(title: str, letters: int) -> str:
    """Its last lines, since the names of settings that begin alike end differently."""
    lines = textwrap.wrap(title, min(max(letters, 8), 39), break_on_hyphens=False)
    if len(lines) > _MAX_TITLE_LINES:
        lines = ["…" + lines[-_MAX_TITLE_LINES], *lines[1 - _MAX_TITLE_LINES :]]
    return "\n".join(map(as_text, lines))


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
