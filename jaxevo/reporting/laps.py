"""Best laps on one circuit, beside the paper's and those of TORCS's own drivers."""

import math

import numpy as np

from jaxevo import papers, plots
from jaxevo.reporting import figures
from jaxevo.reporting.content import MAX_ROWS, Panel, Table, number
from jaxevo.reporting.subject import Subject

Laps = dict[int, float]  # in seconds, by run, of the champions that drove; NaN is no lap


def lap_panel_and_table(track: str, subjects: list[Subject]) -> tuple[Panel, Table]:
    """The same laps as dots and as figures."""
    laps: dict[str, Laps] = {}
    colours = {}
    for subject in subjects:
        for simulator, results in subject.results.items():
            name = f"{subject.label}, {subject.where(simulator)}"
            laps[name] = {run: row["best_lap_s"] or math.nan for run, row in results.items()}
            colours[name] = subject.colour
    ours = {subject.run.config.controller["name"] for subject in subjects} & set(papers.BEST_LAPS_S)
    for controller, published in papers.BEST_LAPS_S.items():
        if track in published and (controller in ours or not ours):
            laps[f"Yee and Teo, {controller}"] = dict(enumerate(published[track]))
    return _panel(track, laps, colours), _table(laps)


def _panel(track: str, laps: dict[str, Laps], colours: dict[str, str]) -> Panel:
    rows = {name: list(times_s.values()) for name, times_s in laps.items()}
    caption = "A dot for each champion that drove, and a bar at their mean."
    if track in papers.ROBOT_LAPS_S:
        rows["TORCS's robots in our car"] = list(papers.ROBOT_LAPS_S[track].values())
        rows["SCR's sample driver"] = [papers.SAMPLE_DRIVER_LAPS_S[track]]
        caption += " The grey laps were driven in TORCS."
    panel = figures.blank("laps", "Best laps", caption, max(3.8, 0.4 * len(rows)))
    plots.plot_lap_times(panel.figure.gca(), rows, colours)
    return panel


def _table(laps: dict[str, Laps]) -> Table:
    def cell(time_s: float | None) -> str:
        return "" if time_s is None else "no lap" if math.isnan(time_s) else f"{time_s:.2f}"

    count = min(max(map(len, laps.values())), MAX_ROWS)
    rows = [[str(run), *(cell(each.get(run)) for each in laps.values())] for run in range(count)]
    done = [[time_s for time_s in each.values() if time_s > 0] for each in laps.values()]
    drove = map(len, laps.values())
    totals = [
        ["mean", *(cell(float(np.mean(each)) if each else None) for each in done)],
        ["deviation", *(number(float(np.std(each, ddof=1))) if each[1:] else "" for each in done)],
        ["best", *(cell(min(each, default=None)) for each in done)],
        ["with a lap", *(f"{len(each)} of {n}" for each, n in zip(done, drove, strict=True))],
    ]
    caption = "In seconds. A champion that was not raced leaves a gap; real=all races them all."
    return Table("Best lap of each run", caption, ["run", *laps], rows, totals)
