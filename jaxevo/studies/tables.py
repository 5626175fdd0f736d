"""Tables as CSV, Markdown and LaTeX, in which whatever a user has named stays text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

Rows = Sequence[Sequence[str]]
"""Cells of text, the header first. The first column is set flush left and the others right."""

_LATEX = str.maketrans(
    {letter: rf"\{letter}" for letter in "&%$#_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*"}  # at a row's start, they would extend `\\`
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)


def one_line(text: str) -> str:
    """The text with a space for each line end and each code that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def csv(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> str:
    """CSV with an empty cell for None and NaN, and no text that a spreadsheet would run."""

    def inert(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell)
        return f"'{cell}" if is_formula else cell

    cells = [[inert(row.get(name)) for name in columns] for row in rows]
    table = pd.DataFrame(cells, columns=[inert(name) for name in columns], dtype=object)
    return table.to_csv(index=False, lineterminator="\n")


def markdown(rows: Rows, notes: Sequence[str]) -> str:
    """A table in GitHub's Markdown, and a paragraph for each note."""

    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#]|:(?=\S)|^[-+](?= )", r"\\\g<0>", one_line(text))

    header, *body = (f"| {' | '.join(map(escaped, row))} |" for row in rows)
    rule = "|:--|" + "--:|" * (len(rows[0]) - 1)
    return "\n\n".join(["\n".join([header, rule, *body]), *map(escaped, notes)]) + "\n"


def latex(rows: Rows, notes: Sequence[str]) -> str:
    """A `tabular` for the package booktabs, and a comment for each note."""

    def escaped(text: str) -> str:
        text = re.sub(r"([-',])(?=\1)", r"\1{}", one_line(text).translate(_LATEX))  # ligatures
        return re.sub(r"(?<![^ (])-(?=\d|inf\b)", "$-$", text)

    header, *body = (rf"{' & '.join(map(escaped, row))} \\" for row in rows)
    begin = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    table = [begin, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    comments = (f"% {one_line(note)}" for note in [r"Needs \usepackage{booktabs}.", *notes])
    return "\n".join([*comments, *table]) + "\n"
