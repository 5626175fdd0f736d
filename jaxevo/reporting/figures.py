"""The look and the size of a report's figures."""

import contextlib
import warnings
from collections.abc import Iterator

import matplotlib
from matplotlib.figure import Figure

from jaxevo.plots.style import STYLE
from jaxevo.reporting.content import Panel

_WIDTH_IN = 5.6  # text stays legible on a phone, and two figures fit side by side on a desktop


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """The settings under which figures are both made and saved."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # A name in a script that matplotlib's font lacks still shows in the SVG and the page.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def blank(stem: str, title: str, caption: str, height_in: float = 3.8) -> Panel:
    """A panel whose figure is still empty."""
    return Panel(stem, title, caption, Figure((_WIDTH_IN, height_in)))
