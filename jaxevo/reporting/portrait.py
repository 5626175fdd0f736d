"""The section on one run and its best champion."""

import dataclasses

import numpy as np

from jaxevo.config.parsing import to_yaml
from jaxevo.evaluation.recording.drive import Drive
from jaxevo.plots.style import SIMULATOR_COLOURS
from jaxevo.reporting.content import MAX_ROWS, Section, Table, counted, heading, magnitude, number
from jaxevo.reporting.panels import champion_panels
from jaxevo.reporting.subject import Subject

_REPLAY_POINTS = 3000


def portray(subject: Subject) -> Section:
    """The run's cost and champions, and what its best champion does."""
    run, config = subject.run, subject.run.config
    about = (
        f"The {config.controller['name']} controller on {subject.arena}, trained with "
        f"{config.algorithm['name']}: {counted(config.runs, 'run')} of "
        f"{counted(run.checkpoint.generation, 'generation')}, population {config.population:,}."
    )
    return Section(
        title=subject.label,
        panels=list(champion_panels(subject)),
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
    drives = [drive for drive in subject.drives.values() if drive.scene.road]
    if not drives:
        return None
    road, _ = drives[0].road_and_lap()
    return {
        "centre": road.edge(0).round(2).tolist(),
        "width": road.width,
        "carLength": road.car_length,
        "speedUnit": road.speed_unit,
        "cars": [_car(drive, subject.where(drive.simulator)) for drive in drives],
    }


def _car(drive: Drive, name: str) -> dict[str, object]:
    lap = drive.road_and_lap()[1].thin(_REPLAY_POINTS)
    rows = np.column_stack([lap.time_s - lap.time_s[0], lap.x, lap.y, lap.heading, lap.speed])
    colour = SIMULATOR_COLOURS[drive.simulator]
    return {"name": name, "colour": colour, "rows": rows.round(2).tolist()}
