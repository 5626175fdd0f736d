"""The section on one run and its best champion."""

import dataclasses

import numpy as np

from jaxevo.config.parsing import to_yaml
from jaxevo.envs.scene import Motion, Road
from jaxevo.plots.style import MUTED, SIMULATOR_COLOURS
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
        replays=_replays(subject),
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


def _replays(subject: Subject) -> tuple[dict[str, object], ...]:
    """A lone car's fastest laps together, or else each simulator's whole race."""
    laps, replays = [], []
    for simulator, drive in subject.drives.items():
        if not drive.scene.road:
            continue
        (road, lap), (ours, *others) = drive.road_and_lap(), drive.scene.cars
        name, colour = subject.where(simulator), SIMULATOR_COLOURS[simulator]
        if others:
            rivals = [_car(car, f"car {i}", MUTED) for i, car in enumerate(others, start=2)]
            cars = [_car(ours, f"ours, {name}", colour), *rivals]
            replays.append(_replay(f"the race, {name}", road, cars))
        else:
            laps.append(_car(lap, name, colour))
    return (_replay("the fastest lap", road, laps),) if laps else tuple(replays)


def _replay(what: str, road: Road, cars: list[dict[str, object]]) -> dict[str, object]:
    return {
        "of": what,
        "centre": road.edge(0).round(2).tolist(),
        "width": road.width,
        "carLength": road.car_length,
        "speedUnit": road.speed_unit,
        "cars": cars,
    }


def _car(motion: Motion, name: str, colour: str) -> dict[str, object]:
    car = motion.thin(_REPLAY_POINTS)
    rows = np.column_stack([car.time_s - car.time_s[0], car.x, car.y, car.heading, car.speed])
    return {"name": name, "colour": colour, "rows": rows.round(2).tolist()}
