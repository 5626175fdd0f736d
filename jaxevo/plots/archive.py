"""The heat map of an archive of elites."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from scipy.spatial import KDTree

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import require_among, require_within
from jaxevo.evolution.archive import CENTRE_SUFFIX
from jaxevo.plots.style import RULE, as_text
from jaxevo.runs.run import Run

_PIXELS = 600


def plot_archive(
    ax: Axes,
    run: Run,
    x: str | None = None,
    y: str | None = None,
    *,
    colour: str = "fitness",
    repeat: int | None = None,
) -> None:
    """The cells of `run.archive`, each in the colour of its elite, or grey if it is empty.

    Where further descriptors put cells behind each other, the fittest elite shows.

    Args:
        ax: Where to draw.
        run: A run of `map_elites`.
        x: The descriptor along the horizontal axis; by default the first.
        y: The one along the vertical axis; by default the next, if there is one.
        colour: The column of the archive that colours the cells.
        repeat: Which of the run's independent repeats; by default the one with the best champion.

    Example:
        >>> import jaxevo
        >>> from matplotlib.figure import Figure
        >>> plot_archive(Figure().add_subplot(), jaxevo.load("pretrained:snn_styles"))
    """
    repeat, archive = run.best_run if repeat is None else repeat, run.archive
    require_within("repeat", repeat, 0, run.config.runs - 1)
    require(archive is not None and (archive.run == repeat).any(), "This run has no elites.")
    assert archive is not None
    measures = run.checkpoint.population_measures
    saved = [name for name in measures if name + CENTRE_SUFFIX in measures]
    descriptors = run.config.algorithm.get("descriptors", saved)
    for name in x, y:
        require_among("descriptor", name, descriptors)
    require_among("column", colour, archive.columns)
    x = x or next((name for name in descriptors if name != y), y)
    y = y or next((name for name in descriptors if name != x), None)

    across, up = (measures[name + CENTRE_SUFFIX][repeat] if name else 0.0 for name in (x, y))
    elites = archive[archive.run == repeat].set_index("individual")
    cells = pd.DataFrame({"x": across, "y": up}).assign(rank=elites.fitness, value=elites[colour])
    cells = cells.sort_values("rank", ascending=False).drop_duplicates(["x", "y"])
    centres = cells[["x", "y"]].to_numpy(float)
    low, high = _extent(centres)
    steps = (np.arange(_PIXELS) + 0.5) / _PIXELS
    pixels = np.stack(np.meshgrid(steps, steps), axis=-1)
    nearest = KDTree((centres - low) / (high - low)).query(pixels)[1]
    image = ax.imshow(
        cells.value.to_numpy(float)[nearest],
        cmap=colormaps["viridis"].with_extremes(bad=RULE),
        extent=(low[0], high[0], low[1], high[1]),
        origin="lower",
        aspect="auto",
        interpolation="none",
    )
    ax.figure.colorbar(image, ax=ax, label=as_text(colour), aspect=30)
    ax.set(xlabel=as_text(x or ""), ylabel=as_text(y or ""))
    ax.grid(False)
    if y is None:
        ax.set_yticks([])


def _extent(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners of the map, half a cell beyond the outermost centres [cells, 2]."""
    counts = np.array([len(np.unique(axis)) for axis in centres.T], float)
    if counts.prod() > len(centres):  # they lie on no grid
        counts[:] = np.sqrt(len(centres))
    low, high = centres.min(axis=0), centres.max(axis=0)
    half = np.where(high > low, (high - low) / np.maximum(counts - 1, 1), 1) / 2
    return low - half, high + half
