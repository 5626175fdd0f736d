"""Writes a layout as a self-contained TORCS track file, so that TORCS can race it headless."""

from pathlib import Path

from jaxevo.envs.circuit.formats.params import Fields, write_params
from jaxevo.envs.circuit.formats.track_import import STYLES
from jaxevo.envs.circuit.layout import Layout, Segment, Side, Surface

_STYLE_NAMES = {style: name for name, style in STYLES.items()}


def export_track(layout: Layout, file: Path) -> None:
    """Writes format version 4, in SI units, with every value of every segment spelled out."""
    first, grid = layout.segments[0], layout.grid
    fields: Fields = {
        "Header": {"name": layout.name, "category": "road", "version": 4, "author": layout.credit},
        "Surfaces": {name: _surface(surface) for name, surface in layout.surfaces.items()},
        "Starting Grid": {
            "rows": round(2 / (1 - abs(grid.track_pos)) - 1),
            "pole position side": "left" if grid.track_pos > 0 else "right",
            "distance to start": grid.distance_m,
        },
        "Main Track": {
            "width": layout.width_m,
            "Left Side": {"banking type": "tangent" if first.left.banked else "level"},
            "Right Side": {"banking type": "tangent" if first.right.banked else "level"},
            "Track Segments": {
                f"segment {index}": _segment(segment)
                for index, segment in enumerate(layout.segments)
            },
        },
    }
    write_params(file, fields)


def _surface(surface: Surface) -> Fields:
    return {
        "friction": surface.friction,
        "rolling resistance": surface.rolling_resistance,
        "roughness": 2 * surface.bump_height_m,
        "roughness wavelength": surface.bump_wavelength_m,
        "rebound": surface.rebound,
        "dammage": surface.damage,
    }


def _segment(segment: Segment) -> Fields:
    fields: dict[str, float | str | Fields] = {"type": "str", "lg": segment.length_m}
    if segment.turn:
        fields = {
            "type": "lft" if segment.turn > 0 else "rgt",
            "arc": abs(segment.turn),
            "radius": abs(segment.start_radius_m),
            "end radius": abs(segment.end_radius_m),
        }
    fields |= {"profil steps": segment.pieces, "surface": segment.surface}
    for hand, edge in ("left", segment.left_edge), ("right", segment.right_edge):
        fields |= {
            f"z start {hand}": edge.start_z_m,
            f"z end {hand}": edge.end_z_m,
            f"profil start tangent {hand}": edge.start_slope,
            f"profil end tangent {hand}": edge.end_slope,
        }
    return {**fields, **_side("Left", segment.left), **_side("Right", segment.right)}


def _side(hand: str, side: Side) -> Fields:
    return {
        f"{hand} Border": {
            "width": side.border_width_m,
            "height": side.border_height_m,
            "style": _STYLE_NAMES[side.border_style],
            "surface": side.border_surface,
        },
        f"{hand} Side": {
            "start width": side.verge_start_width_m,
            "end width": side.verge_end_width_m,
            "surface": side.verge_surface,
        },
        f"{hand} Barrier": {"surface": side.barrier_surface},
    }
