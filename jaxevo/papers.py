"""Published results, and the laps of TORCS's own drivers, to set ours against.

Elias E. Yee and Jason Teo, "Evolutionary Spiking Neural Networks as Racing Car Controllers".
Changmao Li, "Challenging On Car Racing Problem from OpenAI gym".

Example:
    >>> min(BEST_LAPS_S["spiking"]["street-1"])
    124.42
"""

from typing import NamedTuple

TRACKS = {1: "a-speedway", 2: "g-track-1", 3: "street-1"}
"""Yee and Teo give their tracks only numbers and lengths. These have the same lengths."""

# As printed: a row for each run, and a column for each track.
_TABLE_1 = [
    (25.98, 48.65, 128.47),
    (25.77, 48.27, 126.58),
    (25.74, 44.87, 127.46),
    (25.79, 46.73, 129.47),
    (25.49, 47.21, 128.55),
    (25.82, 44.71, 125.78),
    (25.89, 46.67, 124.99),
    (25.82, 45.89, 124.42),
    (25.92, 46.73, 125.74),
    (25.72, 51.48, 125.76),
]
_TABLE_2 = [
    (25.74, 45.85, 163.78),
    (25.68, 51.56, 157.24),
    (25.89, 50.27, 171.68),
    (25.88, 48.29, 145.52),
    (26.03, 47.59, 164.35),
    (25.81, 52.78, 152.51),
    (25.65, 45.08, 157.65),
    (26.03, 50.75, 126.18),
    (25.79, 52.24, 162.47),
    (25.48, 49.91, 158.02),
]

BEST_LAPS_S = {
    controller: dict(zip(TRACKS.values(), zip(*table, strict=True), strict=True))
    for controller, table in (("spiking", _TABLE_1), ("sigmoid", _TABLE_2))
}
"""Yee and Teo's Tables 1 and 2: the best lap of each of ten runs, by controller and track."""

FINAL_FITNESS = {
    "spiking": {
        "a-speedway": (50_000, 50_000),
        "g-track-1": (30_000, 35_000),
        "street-1": (25_000, 30_000),
    },
    "sigmoid": {
        "a-speedway": (50_000, 50_000),
        "g-track-1": (30_000, 35_000),
        "street-1": (20_000, 25_000),
    },
}
"""Where Yee and Teo's text says that Figures 6 to 8 and 10 to 12 end. Equal ends mean "about"."""

ROBOT_LAPS_S = {
    "a-speedway": {
        "berniw": 28.74,
        "bt": 30.49,
        "inferno": 28.80,
        "olethros": 31.51,
    },
    "g-track-1": {
        "berniw": 41.05,
        "bt": 41.24,
        "inferno": 41.01,
        "olethros": 41.33,
    },
    "street-1": {
        "berniw": 80.41,
        "bt": 86.23,
        "inferno": 80.39,
        "olethros": 85.30,
    },
}
"""The best laps of TORCS 1.3.7's robots, alone for 10,000 ticks with their own setups and fuel.

They are the robots that drive our car, car1-trb1: berniw 3, bt 2, inferno 3 and olethros 2. The
other two, tita 3 and lliaw 3, drive exactly as inferno 3 does. Robots in other cars can be faster.
"""

SAMPLE_DRIVER_LAPS_S = {"a-speedway": 60.12, "g-track-1": 85.08, "street-1": 174.09}
"""The best laps in TORCS 1.3.7 of the championship's sample client, the paper's rule-based one."""


class Score(NamedTuple):
    """A range of CarRacing scores, and how much training it took.

    Attributes:
        low: The lowest mean score that the paper gives.
        high: The highest.
        after: The training, in the paper's own unit.

    Example:
        >>> CARRACING_SCORES["ga"][-1]
        Score(low=892, high=906, after='1000 generations')
    """

    low: float
    high: float
    after: str


CARRACING_SCORES = {
    "ga": (Score(856, 872, "100 generations"), Score(892, 906, "1000 generations")),
    "ddqn": (Score(900, 910, "about 3000 episodes"),),
}
"""Li's results on CarRacing-v0, as the text gives them for Figures 7 and 8. The last is final."""

CARRACING_SOLVED = 900
"""The mean score over 100 tracks that counts as solving CarRacing."""
