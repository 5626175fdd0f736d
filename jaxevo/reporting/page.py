"""Puts a report together."""

import base64
import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from jaxevo._internal.errors import require
from jaxevo._internal.files import local_path
from jaxevo._internal.ranges import require_among
from jaxevo.reporting import figures
from jaxevo.reporting.comparison import compare
from jaxevo.reporting.content import Section
from jaxevo.reporting.files import FIGURES, PAGE, require_free, write_files
from jaxevo.reporting.portrait import portray
from jaxevo.reporting.subject import Subject, subjects
from jaxevo.runs.run import Run

MAX_RUNS = 24
_DPI = 150


def write_report(
    runs: Sequence[Run] | Mapping[str, Run], out: str | os.PathLike[str], real: str = "best"
) -> Path:
    """Writes `index.html` and `figures/` into a folder, and returns the page's path.

    Args:
        runs: One run, or several to compare. A dict gives each a label.
        out: The folder. An earlier report in it is replaced, and no other file.
        real: Which champions drive the real simulator: "best", "all" or "none". If it is
            not installed, the page says so.

    Example:
        >>> import tempfile, jaxevo
        >>> runs = [jaxevo.load("pretrained:carracing_ga")]
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     write_report(runs, folder, real="none").name
        'index.html'
    """
    require(1 <= len(runs) <= MAX_RUNS, f"A report takes 1 to {MAX_RUNS} runs, not {len(runs)}.")
    require_among("real", real, ("best", "all", "none"))
    out = local_path("out", out)
    require_free(out, [PAGE])
    everyone = subjects(runs, real)
    files: dict[str, bytes] = {}
    images: dict[tuple[int, str], str] = {}
    with figures.styled():
        sections = _sections(everyone)
        for index, section in enumerate(sections, 1):
            for panel in section.panels:
                stem = f"{FIGURES}/{index}-{panel.stem}"
                files[f"{stem}.svg"], files[f"{stem}.png"] = _svg_and_png(panel.figure)
                images[index, panel.stem] = base64.b64encode(files[f"{stem}.svg"]).decode()
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxevo.reporting", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html")
    html = page.render(subjects=everyone, sections=sections, images=images)
    write_files(out, files | {PAGE: html.encode(errors="replace")})
    return out / PAGE


def _sections(everyone: list[Subject]) -> list[Section]:
    arenas: dict[object, list[Subject]] = {}
    for subject in everyone:
        arenas.setdefault(subject.labels.tracks or subject.arena, []).append(subject)
    return [*map(compare, arenas.values()), *map(portray, everyone)]


def _svg_and_png(figure: Figure) -> tuple[bytes, bytes]:
    svg, png = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    figure.set_layout_engine("none")  # the layout is done, and is the slow part
    figure.savefig(png, format="png", dpi=_DPI)
    return svg.getvalue(), png.getvalue()
