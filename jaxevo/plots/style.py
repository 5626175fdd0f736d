"""The look that all figures share."""

from typing import Any

from cycler import cycler

INK, MUTED, RULE, ROAD = "#1d2430", "#667085", "#e4e7ec", "#dfe2e8"
COLOURS = ("#2563c9", "#e0682b", "#12917a", "#9352c7", "#c9366f", "#8a7b12", "#3aa3d1", "#6b4a32")
SIMULATOR_COLOURS = {"twin": COLOURS[0], "real": COLOURS[1]}

STYLE: dict[Any, Any] = {
    "axes.edgecolor": MUTED,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "font.size": 10,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "jaxevo",
    "text.color": INK,
    "xtick.color": MUTED,
    "xtick.labelsize": 9,
    "ytick.color": MUTED,
    "ytick.labelsize": 9,
}
"""Matplotlib settings for `plt.style.use` or `plt.rc_context`. The plots work without them."""

_MAX_LABEL = 40


def as_text(name: str) -> str:
    """A label that matplotlib shows as it is: not as mathematics, and not hidden from legends."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    if len(name) > _MAX_LABEL:
        name = "…" + name[1 - _MAX_LABEL :]
    return (" " if name.startswith("_") else "") + name.replace("$", r"\$")
