"""The section on one run and its best champion."""

import dataclasses

import numpy as np

from jaxevo import plots
from jaxevo.controllers.network import Network
from jaxevo.controllers.spiking import Spiking
from jaxevo.keys import to_yaml
from jaxevo.plots.drive import Drive
from jaxevo.plots.style import SIMULATOR_COLOURS
from jaxevo.reporting import figures
from jaxevo.reporting.content import (
    MAX_ROWS,
    Panel,
    Section,
    Table,
    counted,
    heading,
    magnitude,
    number,
)
from jaxevo.reporting.subject import Subject

_REPLAY_POINTS = 3000


def portray(subject: Subject) -> Section:
    """The run's cost and champions, and what its best champion does."""
    run, config = subject.run, subject.run.config
    panels = _driving(subject) + _network(subject)
    if run.front is not None:
        caption = "Individuals that no other of their run beats in every term of the fitness."
        panels.append(Panel("pareto", "Pareto front", caption, figures.pareto(run.front)))
    about = (
        f"The {config.controller['name']} controller on {subject.arena}, trained with "
        f"{config.algorithm['name']}: {counted(config.runs, 'run')} of "
        f"{counted(run.checkpoint.generation, 'generation')}, population {config.population:,}."
    )
    return Section(
        title=subject.label,
        panels=panels,
        tables=[_champions(subject)],
        about=about,
        colour=subject.colour,
        facts=_facts(subject),
        notes=tuple(subject.notes),
        replay=_replay(subject),
        config=to_yaml(dataclasses.asdict(config)),
    )


def _facts(subject: Subject) -> tuple[tuple[str, str], ...]:
    summary = subject.run.summary
    facts = [("best fitness", number(summary["runs"][subject.run.best_run]["fitness"]))]
    for simulator, drive in subject.drives.items():
        lap_s, where = drive.measures.get("best_lap_s"), subject.where(simulator)
        if lap_s is None:
            facts.append((f"one episode, {where}", number(drive.fitness)))
        else:
            facts.append((f"its best lap, {where}", f"{lap_s:.2f} s" if lap_s > 0 else "no lap"))
    facts.append((f"training, on {summary['device']}", f"{summary['train_s']:,.1f} s"))
    facts.append((f"ticks, {summary['engine']} engine", magnitude(summary["ticks"])))
    return tuple(facts)


def _driving(subject: Subject) -> list[Panel]:
    drives = list(subject.drives.values())
    if not drives:
        return []
    if not drives[0].road:
        caption = f"The best champion's episode of seed {drives[0].seed}."
        return [Panel("episode", "One episode", caption, figures.episode(drives[0]))]
    names = [subject.where(drive.simulator) for drive in drives]
    shown = "The fastest lap, or the whole drive if there is none"
    layers = f" The thin line is the twin's and the broad one {names[1]}'s." if names[1:] else ""
    road, _ = drives[0].road_and_lap()
    return [
        Panel(
            "racing-line",
            "Racing line",
            f"{shown}, on {road.name}.{layers}",
            figures.racing_line(drives, close_up=False),
        ),
        Panel(
            "slowest-turn",
            "The slowest turn",
            f"To scale: the road is {road.width:.3g} {road.length_unit} wide.",
            figures.racing_line(drives, close_up=True),
        ),
        Panel("telemetry", "Along the lap", f"{shown}.", figures.telemetry(drives, names)),
    ]


def _network(subject: Subject) -> list[Panel]:
    controller, panels = subject.task and subject.task.policy.controller, []
    if not isinstance(controller, Network):
        return []
    agent = subject.run.champion()
    if isinstance(controller, Spiking) and (drive := next(iter(subject.drives.values()), None)):
        recording = plots.record_spikes(agent, drive)
        caption = (
            f"From tick {recording.first_tick:,} on, where the actions change most; below, the "
            "output neurons' potentials in the shaded part. An action with two neurons is the "
            "difference of their counts."
        )
        panels.append(Panel("spikes", "Spikes", caption, figures.spikes(recording)))
    caption = "From each input to each neuron of the first layer."
    return [*panels, Panel("weights", "Weights", caption, figures.weights(agent))]


def _champions(subject: Subject) -> Table:
    summary = subject.run.summary
    results, names = summary["runs"], ["fitness", *summary["fitness_weights"]]
    rows = [
        [str(run), *(number(result.get(name)) for name in names)]
        for run, result in enumerate(results[:MAX_ROWS])
    ]
    chosen_on = "validation" if subject.run.config.validation else "training"
    caption = f"As scored in {chosen_on} ({subject.where(subject.trained_in)})."
    if len(results) > MAX_ROWS:
        caption += f" summary.json has all {len(results):,}."
    return Table("Champions", caption, ["run", *map(heading, names)], rows, [])


def _replay(subject: Subject) -> dict[str, object] | None:
    cars = [
        _car(drive, subject.where(drive.simulator))
        for drive in subject.drives.values()
        if drive.road
    ]
    if not cars:
        return None
    road, _ = next(iter(subject.drives.values())).road_and_lap()
    return {
        "centre": road.edge(0).round(2).tolist(),
        "width": road.width,
        "carLength": road.car_length,
        "speedUnit": road.speed_unit,
        "cars": cars,
    }


def _car(drive: Drive, name: str) -> dict[str, object]:
    lap = drive.road_and_lap()[1].thin(_REPLAY_POINTS)
    rows = np.column_stack([lap.time_s - lap.time_s[0], lap.x, lap.y, lap.heading, lap.speed])
    return {
        "name": name,
        "colour": SIMULATOR_COLOURS[drive.simulator],
        "rows": rows.round(2).tolist(),
    }
