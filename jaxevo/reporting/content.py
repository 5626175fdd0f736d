"""The parts that a page is made of."""

import math
import re
from typing import NamedTuple

from matplotlib.figure import Figure

MAX_ROWS = 30
"""Of a table that has a row for each run."""


class Panel(NamedTuple):
    """A figure, and the name of its files."""

    stem: str
    title: str
    caption: str
    figure: Figure


class Table(NamedTuple):
    """Rows of text, each with its heading first, and rows that sum them up."""

    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    totals: list[list[str]]


class Section(NamedTuple):
    """A heading and what stands under it."""

    title: str
    panels: list[Panel]
    tables: list[Table]
    about: str = ""
    colour: str = ""
    facts: tuple[tuple[str, str], ...] = ()  # (what, value)
    notes: tuple[str, ...] = ()
    replays: tuple[dict[str, object], ...] = ()
    config: str = ""


def number(value: float | None) -> str:
    """A figure as the page shows it, or a dash for none."""
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    digits = 2 if value == 0 else max(2, 1 - math.floor(math.log10(abs(value))))
    return f"{value:,.0f}" if abs(value) >= 1000 or value == round(value) else f"{value:.{digits}f}"


def magnitude(count: int) -> str:
    """Such as "950" or "226 million"."""
    for size, word in (1e9, "billion"), (1e6, "million"):
        if count >= size:
            return f"{count / size:.{1 if count < 10 * size else 0}f} {word}"
    return f"{count:,}"


def heading(measure: str) -> str:
    """Such as "mean speed (km/h)" for `mean_speed_kmh`."""
    return re.sub("_(m|s|kmh)$", r" (\1)", measure).replace("(kmh)", "(km/h)").replace("_", " ")


def counted(count: int, noun: str) -> str:
    """Such as "1 run" or "1,000 generations"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
