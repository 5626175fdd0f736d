"""The section that sets runs of one arena beside each other, and beside the papers."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from jaxevo import papers, plots
from jaxevo.reporting import figures
from jaxevo.reporting.content import Panel, Section, Table, number
from jaxevo.reporting.laps import lap_panel_and_table
from jaxevo.reporting.subject import Subject

_MAX_ON_ONE_PLOT = 3  # the bands of more would hide each other
_PANEL_HEIGHT_IN = 1.6


def compare(subjects: list[Subject]) -> Section:
    """Learning curves, with lap times if the arena is one circuit and else with scores."""
    panels = [_by_generation(subjects), _by_time(subjects)]
    if track := subjects[0].track:
        laps, table = lap_panel_and_table(track, subjects)
        panels.append(laps)
    else:
        table = _scores(subjects)
    return Section(f"Results on {subjects[0].arena}", panels, [table])


def _by_generation(subjects: list[Subject]) -> Panel:
    caption = "The best of each generation."
    if any(subject.run.config.runs > 1 for subject in subjects):
        caption += " A line is the mean of the runs; its bands hold half of them, and all."
    if len({str(subject.run.summary["fitness_weights"]) for subject in subjects}) > 1:
        caption += " These runs weigh the terms of fitness differently."
    if any(subject.run.config.stages for subject in subjects):
        caption += " A curve can jump where a stage changes the task."
    metrics = {subject: subject.run.metrics for subject in subjects}
    is_crowded = len(subjects) > _MAX_ON_ONE_PLOT
    if is_crowded and _published_fitness(subjects):
        caption += " A dashed box is where the paper's curves end."
    panel, axes = _curves(
        ("fitness", "Fitness by generation", caption), metrics, "best", "generation"
    )
    for ax, drawn in axes.items():
        for label, (low, high, colour) in _published_fitness(drawn).items():
            plots.plot_published(ax, low, high, label, colour)
        if is_crowded and (legend := ax.get_legend()):
            legend.remove()
    return panel


def _by_time(subjects: list[Subject]) -> Panel:
    caption = "The best so far, on validation seeds if there are any. Compilation is left out."
    x = "seconds of training"
    metrics = {
        s: s.run.metrics.merge(s.run.timing.rename(columns={"train_s": x})) for s in subjects
    }
    return _curves(("champions", "Champions by time", caption), metrics, "champion", x)[0]


def _curves(
    texts: tuple[str, str, str], metrics: dict[Subject, pd.DataFrame], column: str, x: str
) -> tuple[Panel, dict[Axes, list[Subject]]]:
    """A few curves on one plot, or many on one each, with the subjects that each plot shows."""
    if len(metrics) <= _MAX_ON_ONE_PLOT:
        panel = figures.blank(*texts)
        ax = panel.figure.gca()
        for each, table in metrics.items():
            plots.plot_fitness(ax, table, column=column, x=x, label=each.label, colour=each.colour)
        return panel, {ax: list(metrics)}
    stem, title, caption = texts
    columns = 2 if len(metrics) == 4 else 3
    height_in = 0.6 + _PANEL_HEIGHT_IN * math.ceil(len(metrics) / columns)
    panel = figures.blank(stem, title, f"{caption} The grey lines are the others.", height_in)
    tables = {each.label: table for each, table in metrics.items()}
    colours = {each.label: each.colour for each in metrics}
    axes = plots.plot_curves(
        panel.figure, tables, column=column, x=x, colours=colours, columns=columns
    )
    return panel, {axes[each.label]: [each] for each in metrics}


def _published_fitness(subjects: list[Subject]) -> dict[str, tuple[float, float, str]]:
    """Where the papers' curves end, for the runs whose task and fitness are the papers'."""
    found: dict[str, tuple[float, float, str]] = {}
    for subject in subjects:
        controller, key = subject.run.config.controller["name"], subject.benchmark
        if scores := papers.CARRACING_SCORES.get(key):
            found.setdefault(f"Li, {key.upper()}, at the end", (*scores[-1][:2], subject.colour))
        if ends := papers.FINAL_FITNESS.get(controller, {}).get(key):
            found.setdefault(f"Yee and Teo, {controller}, at the end", (*ends, subject.colour))
    return found


def _scores(subjects: list[Subject]) -> Table:
    rows = []
    for subject in subjects:
        for simulator, results in subject.results.items():
            fitness = np.array([row["fitness"] for row in results.values()], float)
            name = f"{subject.label}, {subject.where(simulator)}"
            spread = map(number, (fitness.mean(), fitness.min(), fitness.max()))
            rows.append([name, str(len(fitness)), *spread])
    for method in dict.fromkeys(subject.benchmark for subject in subjects):
        for low, high, after in papers.CARRACING_SCORES.get(method, ()):
            rows.append([f"Li, {method.upper()}, {after}", "", "", number(low), number(high)])
    caption = "Where a run trained, these are the scores that chose its champions, so they flatter."
    return Table("Champions' fitness", caption, ["", "runs", "mean", "lowest", "highest"], rows, [])
