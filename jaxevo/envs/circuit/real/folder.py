"""The private folder from which an unmodified TORCS runs one race.

It serves TORCS as its local, library and data folder alike. What TORCS only reads is linked.
"""

import re
from pathlib import Path

from jaxevo._internal.errors import require
from jaxevo.envs.circuit.formats import install
from jaxevo.envs.circuit.formats.params import Fields, write_params
from jaxevo.envs.circuit.real import build
from jaxevo.envs.circuit.real.grid import HUMAN, SCR_MODULE, Entrant, Grid
from jaxevo.envs.circuit.tracks import track_file

_CAR = "car1-trb1"
_RACE = "jaxevo"  # robot/autostart.c looks for the button of this name
_NAME_LETTERS = 30  # what TORCS keeps of a driver's name


def fill_folder(folder: Path, grid: Grid) -> Path:
    """Fills an empty folder, and returns the race file in it."""
    data = install.require_data()
    for name in ("cars", "categories", "data", "menu", "wheels"):
        _link(folder / name, data / name)
    _link(folder / "modules", install.require_binary().with_name("modules"))
    for name in ("raceengine.xml", "screen.xml"):  # copies, since TORCS may write to them
        _write(folder / "config" / name, (data / "config" / name).read_bytes())
    if grid.window:
        _prepare_window(folder, HUMAN if HUMAN in grid.entrants else grid.entrants[0])
    for module in {car.module for car in grid.entrants}:
        _add_module(folder / "drivers" / module, grid)
    race_file = folder / "config" / "raceman" / f"{_RACE}.xml"
    write_params(race_file, _race_settings(grid, _add_track(folder, grid)))
    return race_file


def built_in_library(module: str) -> Path:
    """The code of one of TORCS's own drivers."""
    return install.require_binary().parent / "drivers" / module / f"{module}.so"


def _prepare_window(folder: Path, followed: Entrant) -> None:
    _link(folder / "autostart.so", build.autostart_library())
    silence = {"Sound Settings": {"state": "disabled"}, "Menu Music": {"enable": "disabled"}}
    write_params(folder / "config" / "sound.xml", silence)
    chase: Fields = {"current driver": _shown_name(followed), "camera head list": 0, "camera": 0}
    write_params(folder / "config" / "graph.xml", {"Display Mode": {"0": chase}})


def _add_track(folder: Path, grid: Grid) -> Fields:
    file = track_file(grid.track, folder / "written")
    installed = not file.is_relative_to(folder)
    require(installed or not grid.window, f"Track {grid.track!r} has no 3D model for a window.")
    category = file.parent.parent.name if installed else "road"
    _link(folder / "tracks" / category / file.stem, file.parent)
    return {"name": file.stem, "category": category}


def _add_module(home: Path, grid: Grid) -> None:
    module = home.name
    served = module == SCR_MODULE or module in grid.watched_modules
    _link(home / f"{module}.so", build.robot_module(module) if served else built_in_library(module))
    # File by file, so that robots that save what they learn do not write into TORCS's own data.
    source = install.require_data() / "drivers" / module
    for file in source.rglob("*"):
        if file.suffix == ".xml":
            _write(home / file.relative_to(source), file.read_bytes())
        elif file.is_file():
            _link(home / file.relative_to(source), file)
    if module in (SCR_MODULE, HUMAN.module):  # a person gets the same car as the champions
        listing = {str(car.number): _driver(car) for car in grid.entrants if car.module == module}
        write_params(home / f"{module}.xml", {"Robots": {"index": listing}})


def _driver(car: Entrant) -> Fields:
    kind = "human" if car == HUMAN else "robot"
    return {"name": _shown_name(car), "type": kind, "car name": _CAR, "skill level": "semi-pro"}


def _shown_name(car: Entrant) -> str:
    """TORCS uses a name as a path within its settings, and draws only ASCII."""
    return re.sub(r"[^\w.#-]", " ", car.name, flags=re.ASCII)[-_NAME_LETTERS:]


def _race_settings(grid: Grid, track: Fields) -> Fields:
    return {
        "Header": {"name": _RACE, "description": _RACE},
        "Tracks": {"1": track},
        "Races": {"1": {"name": _RACE}},
        _RACE: {
            "type": "race",
            "laps": grid.laps,
            "starting order": "drivers list",
            "Starting Grid": {
                "rows": 2,
                "distance to start": 25,
                "distance between columns": 20,
                "offset within a column": 10,
                "initial height": 0.2,
            },
        },
        "Drivers": {
            str(place): {"module": car.module, "idx": car.number}
            for place, car in enumerate(grid.entrants, start=1)
        },
    }


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def _link(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(target)
