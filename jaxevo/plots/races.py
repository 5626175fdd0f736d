"""Plots of several players: the places in a race, and a tournament between generations."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import MaxNLocator

from jaxevo.evaluation.recording.drive import Drive
from jaxevo.plots.style import MUTED, SIMULATOR_COLOURS

_MAX_POINTS, _MAX_LABELS = 400, 8


def plot_places(ax: Axes, drive: Drive) -> None:
    """Each car's place against the laps that the leader has done. Ours is the bold line.

    Args:
        ax: Where to draw.
        drive: From `record_drive`, in an environment whose scene has a road and several cars.

    Example:
        >>> from matplotlib.figure import Figure
        >>> run = jaxevo.load("pretrained:snn_track2")
        >>> drive = jaxevo.plots.record_drive(run, env={"ticks": 100, "opponents": 2})
        >>> plot_places(Figure().add_subplot(), drive)
    """
    road, _ = drive.road_and_lap()
    distance = np.array([car.thin(_MAX_POINTS).distance for car in drive.scene.cars])
    ours, *others = 1 + (-distance).argsort(axis=0).argsort(axis=0)
    laps = np.maximum.accumulate(distance.max(axis=0)) / road.length
    for places in others:
        ax.plot(laps, places, color=MUTED, linewidth=0.9, alpha=0.6)
    ax.plot(laps, ours, color=SIMULATOR_COLOURS[drive.simulator], linewidth=2.5)
    ax.set(xlabel="the leader's laps", ylabel="place", ylim=(len(distance) + 0.5, 0.5))
    ax.set_yticks(range(1, len(distance) + 1))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.margins(x=0)


def plot_tournament(ax: Axes, table: pd.DataFrame) -> None:
    """By how much each row's generation beats each column's. Progress is blue below the diagonal.

    Args:
        ax: Where to draw.
        table: From `Run.tournament`.

    Example:
        >>> from matplotlib.figure import Figure
        >>> table = pd.DataFrame([[0, -3], [2, 0]], index=[1, 10], columns=[1, 10])
        >>> plot_tournament(Figure().add_subplot(), table)
    """
    fitness = np.ma.masked_invalid(table.to_numpy(float))
    image = ax.imshow(fitness - fitness.T, cmap="RdBu", norm=CenteredNorm())
    shown = np.unique(np.linspace(0, len(table) - 1, _MAX_LABELS).round().astype(int))
    ax.set_xticks(shown, table.columns[shown])
    ax.set_yticks(shown, table.index[shown])
    ax.set(xlabel="against generation", ylabel="generation")
    ax.grid(False)
    ax.figure.colorbar(image, ax=ax, label="lead in fitness", aspect=30)
