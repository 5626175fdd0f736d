"""Plots of runs, drives and neurons. Each draws on the matplotlib axes that it is given."""

__lazy_modules__ = [
    "jaxevo.evaluation.recording.drive",
    "jaxevo.plots.archive",
    "jaxevo.plots.driving",
    "jaxevo.plots.networks",
    "jaxevo.plots.neurons",
    "jaxevo.plots.races",
    "jaxevo.plots.results",
    "jaxevo.plots.style",
    "jaxevo.plots.episodes",
]

from jaxevo.evaluation.recording.drive import Drive
from jaxevo.plots.archive import plot_archive
from jaxevo.plots.driving import plot_episode, plot_racing_line, plot_road, plot_telemetry
from jaxevo.plots.episodes import record_drive, record_video
from jaxevo.plots.networks import (
    WeightHistory,
    plot_network,
    plot_weight_changes,
    plot_weights,
    record_weights,
)
from jaxevo.plots.neurons import (
    Spikes,
    plot_firing_pattern,
    plot_membranes,
    plot_raster,
    record_spikes,
)
from jaxevo.plots.races import plot_places, plot_tournament
from jaxevo.plots.results import (
    plot_curves,
    plot_fitness,
    plot_lap_times,
    plot_pareto,
    plot_published,
)
from jaxevo.plots.style import STYLE

__all__ = [
    "STYLE",
    "Drive",
    "Spikes",
    "WeightHistory",
    "plot_archive",
    "plot_curves",
    "plot_episode",
    "plot_firing_pattern",
    "plot_fitness",
    "plot_lap_times",
    "plot_membranes",
    "plot_network",
    "plot_pareto",
    "plot_places",
    "plot_published",
    "plot_racing_line",
    "plot_raster",
    "plot_road",
    "plot_telemetry",
    "plot_tournament",
    "plot_weight_changes",
    "plot_weights",
    "record_drive",
    "record_spikes",
    "record_video",
    "record_weights",
]
