"""The figures of the SCR championship's car for the twin, from TORCS's XML.

The car has rear drive, a limited-slip differential, no toe and no anti-roll bars, and races at
TORCS's default skill level. The twin models no more than that.
"""

import json
import math

import numpy as np

from jaxevo.envs.circuit.car import CAR_FILE, GRAVITY_M_S2
from jaxevo.envs.circuit.formats.install import require_data
from jaxevo.envs.circuit.formats.params import read_params

_CORNERS = ("Front Right", "Front Left", "Rear Right", "Rear Left")
_SKID_FACTOR, _DAMAGE_FACTOR = 0.3, 0.8  # of the skill level semi-pro
_DAMPER_KNEE_M_S = 0.5
_ENGINE_BRAKING = 0.33


class _Sheet:
    """A car's file over its category's, within the category's limits."""

    def __init__(self, name: str) -> None:
        data = require_data()
        self.car = read_params(data / "cars" / name / f"{name}.xml")
        category = self.car.at("Car").strings["category"]
        self._category = read_params(data / "categories" / f"{category}.xml")

    def get(self, path: str, key: str) -> float:
        own, general = self.car.at(*path.split("/")), self._category.at(*path.split("/"))
        value = own.numbers[key] if key in own.numbers else general.numbers[key]
        low, high = general.limits.get(key, (value, value))
        return min(max(value, low), high) if low < high else value

    def wheels(self, part: str, key: str) -> np.ndarray:
        return np.array([self.get(f"{corner} {part}", key) for corner in _CORNERS])

    def ends(self, part: str, key: str) -> np.ndarray:
        return np.array([self.get(f"{end} {part}", key) for end in ("Front", "Rear")])

    @property
    def centre_x_m(self) -> float:
        """Where the centre of gravity is in the file's own frame."""
        return float(self.weight_shares @ self.ends("Axle", "xpos"))

    @property
    def weight_shares(self) -> np.ndarray:
        front = self.get("Car", "front-rear weight repartition")
        return np.array([front, 1 - front])


def import_car() -> dict[str, dict]:
    """The figures that `jaxevo.envs.circuit.car.from_figures` takes, as plain lists and floats."""
    sheet = _Sheet(CAR_FILE.stem)
    wheels = _wheels(sheet)
    parts = {
        "chassis": _chassis(sheet),
        "aero": _aero(sheet),
        "suspension": _suspension(sheet),
        "wheels": wheels,
        "tyres": {
            "stiffness": sheet.get("Front Right Wheel", "stiffness"),
            "sliding_grip": sheet.get("Front Right Wheel", "dynamic friction"),
            "skid_factor": _SKID_FACTOR,
        },
        "drivetrain": _drivetrain(sheet, wheels["inertia_kg_m2"][2]),
    }
    rounded = np.vectorize(lambda value: float(f"{value:.7g}"))
    return {
        name: {key: rounded(value).tolist() for key, value in part.items()}
        for name, part in parts.items()
    }


def car_json() -> str:
    """What the bundled file holds: JSON with a line for each figure."""
    parts = []
    for name, part in import_car().items():
        lines = ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in part.items())
        parts.append(f'"{name}": {{\n{lines}\n}}')
    return "{\n" + ",\n".join(parts) + "\n}\n"


def _chassis(sheet: _Sheet) -> dict:
    mass_kg = sheet.get("Car", "mass")
    length, width, height = (
        sheet.get("Car", f"body {key}") for key in ("length", "width", "height")
    )
    yaw_length = length * sheet.get("Car", "mass repartition coefficient")
    spans = np.array([[width, height], [length, height], [width, yaw_length]])
    return {
        "mass_kg": mass_kg,
        "fuel_l": sheet.get("Car", "initial fuel"),
        "inertia_kg_m2": mass_kg / 12 * np.square(spans).sum(axis=1),
        "centre_height_m": sheet.get("Car", "GC height"),
        "wheel_x_m": np.repeat(sheet.ends("Axle", "xpos"), 2) - sheet.centre_x_m,
        "wheel_y_m": sheet.wheels("Wheel", "ypos"),
        "corner_x_m": length / 2 * np.array([1, 1, -1, -1]) - sheet.centre_x_m,
        "corner_y_m": sheet.get("Car", "overall width") / 2 * np.array([-1, 1, -1, 1]),
        "steer_lock_rad": sheet.get("Steer", "steer lock"),
        "steer_rate_rad_s": sheet.get("Steer", "max steer speed"),
        "damage_factor": _DAMAGE_FACTOR,
    }


def _aero(sheet: _Sheet) -> dict:
    lifts = np.array([sheet.get("Aerodynamics", f"{end} Clift") for end in ("front", "rear")])
    drag_coefficient = sheet.get("Aerodynamics", "Cx")
    wing_drag, angle = 1.23 * sheet.ends("Wing", "area"), sheet.ends("Wing", "angle")
    return {
        "body_drag": 0.645 * drag_coefficient * sheet.get("Aerodynamics", "front area"),
        "floor_downforce": 2 * lifts,
        "wing_drag": wing_drag,
        "wing_downforce": 4 * wing_drag,
        "wing_sin": np.sin(angle),
        "wing_cos": np.cos(angle),
        "wing_x_m": sheet.ends("Wing", "xpos") - sheet.centre_x_m,
        "wing_z_m": sheet.ends("Wing", "zpos"),
    }


def _suspension(sheet: _Sheet) -> dict:
    weight_n = sheet.get("Car", "mass") * GRAVITY_M_S2
    lever = sheet.wheels("Suspension", "bellcrank")
    return {
        "static_load_n": np.repeat(sheet.weight_shares, 2) * weight_n / 2,
        "ride_height_m": sheet.wheels("Wheel", "ride height"),
        "travel_m": sheet.wheels("Suspension", "suspension course") / lever,
        "roll_centre_m": np.repeat(sheet.ends("Axle", "roll center height"), 2),
        "spring_n_m": lever**2 * sheet.wheels("Suspension", "spring"),
        "slow_bump_n_s_m": lever**2 * sheet.wheels("Suspension", "slow bump"),
        "slow_rebound_n_s_m": lever**2 * sheet.wheels("Suspension", "slow rebound"),
        "fast_n_s_m": lever**2 * sheet.wheels("Suspension", "fast bump"),
        "knee_m_s": _DAMPER_KNEE_M_S / lever,
    }


def _wheels(sheet: _Sheet) -> dict:
    tyre_width_m = sheet.wheels("Wheel", "tire width")
    sidewall_m = tyre_width_m * sheet.wheels("Wheel", "tire height-width ratio")
    front = sheet.get("Brake System", "front-rear brake repartition")
    pressure_pa = sheet.get("Brake System", "max pressure") * np.repeat([front, 1 - front], 2)
    grip_m3 = math.prod(
        sheet.wheels("Brake", key) for key in ("disk diameter", "piston area", "mu")
    )
    camber_factor = 1 + 0.05 * np.sin(-18 * sheet.wheels("Wheel", "camber"))
    axle_inertia = np.repeat(sheet.ends("Axle", "inertia"), 2)
    return {
        "radius_m": sheet.wheels("Wheel", "rim diameter") / 2 + sidewall_m,
        "inertia_kg_m2": sheet.wheels("Wheel", "inertia") + axle_inertia / 2,
        "brake_n_m": pressure_pa * grip_m3 / 2,
        "friction": sheet.wheels("Wheel", "mu") * camber_factor,
    }


def _drivetrain(sheet: _Sheet, wheel_inertia: float) -> dict:
    points = [
        f"Engine/data points/{name}" for name in sheet.car.at("Engine", "data points").sections
    ]
    gears = []
    for name in sheet.car.at("Gearbox", "gears").sections:
        ratio, inertia, efficiency = (
            sheet.get(f"Gearbox/gears/{name}", key) for key in ("ratio", "inertia", "efficiency")
        )
        ratio *= sheet.get("Rear Differential", "ratio")
        gears.append([ratio, inertia * ratio**2 / 2 + wheel_inertia / efficiency])
    reverse, *forward = gears
    return {
        "torque_speeds_rad_s": [sheet.get(point, "rpm") for point in points],
        "torques_n_m": [sheet.get(point, "Tq") for point in points],
        "idle_rad_s": sheet.get("Engine", "tickover"),
        "limiter_rad_s": sheet.get("Engine", "revs limiter"),
        "top_rad_s": sheet.get("Engine", "revs maxi"),
        "engine_braking": _ENGINE_BRAKING,
        "engine_inertia_kg_m2": sheet.get("Engine", "inertia"),
        "fuel_l_j": 1e-7 * sheet.get("Engine", "fuel cons factor"),
        "gears": [reverse, [0.0, wheel_inertia], *forward],
        "shift_s": sheet.get("Gearbox", "shift time"),
        "slip_limit": sheet.get("Rear Differential", "max slip bias"),
        "lock_driving_n_m": sheet.get("Rear Differential", "locking input torque"),
        "lock_braking_n_m": sheet.get("Rear Differential", "locking brake input torque"),
    }
