"""The section that sets runs of one arena beside each other, and beside the papers."""

import numpy as np

from jaxevo import papers, plots
from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.circuit.scoring import FITNESS_WEIGHTS
from jaxevo.reporting import figures
from jaxevo.reporting.content import Panel, Section, Table, number
from jaxevo.reporting.laps import lap_panel_and_table
from jaxevo.reporting.subject import Subject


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
    figure, ax = figures.blank()
    for subject in subjects:
        plots.plot_fitness(ax, subject.run.metrics, label=subject.label, colour=subject.colour)
    for label, (low, high, colour) in _published_fitness(subjects).items():
        plots.plot_published(ax, low, high, label, colour)
    caption = "The best of each generation."
    if any(subject.run.config.runs > 1 for subject in subjects):
        caption += " A line is the mean of the runs; its bands hold half of them, and all."
    if len({str(subject.run.summary["fitness_weights"]) for subject in subjects}) > 1:
        caption += " These runs weigh the terms of fitness differently."
    if any(subject.run.config.stages for subject in subjects):
        caption += " A curve can jump where a stage changes the task."
    return Panel("fitness", "Fitness by generation", caption, figure)


def _by_time(subjects: list[Subject]) -> Panel:
    (figure, ax), x = figures.blank(), "seconds of training"
    for subject in subjects:
        metrics = subject.run.metrics.merge(subject.run.timing.rename(columns={"train_s": x}))
        plots.plot_fitness(
            ax, metrics, column="champion", x=x, label=subject.label, colour=subject.colour
        )
    caption = "The best so far, on validation seeds if there are any. Compilation is left out."
    return Panel("champions", "Champions by time", caption, figure)


def _published_fitness(subjects: list[Subject]) -> dict[str, tuple[float, float, str]]:
    """Where the papers' curves end, for the runs whose fitness is the papers'."""
    found: dict[str, tuple[float, float, str]] = {}
    for subject in subjects:
        controller, task = subject.run.config.controller["name"], subject.task
        if method := _method_of_li(subject):
            low, high, _ = papers.CARRACING_SCORES[method][-1]
            found.setdefault(f"Li, {method.upper()}, at the end", (low, high, subject.colour))
        elif task and isinstance(task.env, Circuit) and task.env.ticks == Circuit.ticks:
            ends = papers.FINAL_FITNESS.get(controller, {}).get(subject.track or "")
            if ends and task.weights == FITNESS_WEIGHTS:
                found.setdefault(f"Yee and Teo, {controller}, at the end", (*ends, subject.colour))
    return found


def _method_of_li(subject: Subject) -> str | None:
    """Which of Li's two methods sees what this run does, if its fitness is CarRacing's score."""
    env = subject.run.config.env
    if env["name"] != "carracing" or subject.run.summary["fitness_weights"] != {"score": 1}:
        return None
    return "ddqn" if env["observation"] == "pixels" else "ga"


def _scores(subjects: list[Subject]) -> Table:
    rows = []
    for subject in subjects:
        for simulator, results in subject.results.items():
            fitness = np.array([row["fitness"] for row in results.values()], float)
            name = f"{subject.label}, {subject.where(simulator)}"
            spread = map(number, (fitness.mean(), fitness.min(), fitness.max()))
            rows.append([name, str(len(fitness)), *spread])
    for method in dict.fromkeys(filter(None, map(_method_of_li, subjects))):
        for low, high, after in papers.CARRACING_SCORES[method]:
            rows.append([f"Li, {method.upper()}, {after}", "", "", number(low), number(high)])
    caption = "Where a run trained, these are the scores that chose its champions, so they flatter."
    return Table("Champions' fitness", caption, ["", "runs", "mean", "lowest", "highest"], rows, [])
