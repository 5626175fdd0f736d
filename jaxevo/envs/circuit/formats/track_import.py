"""Reads TORCS's track files, versions 3 and 4, into layouts.

In these files most values carry over from one segment to the next, so reading is a fold over the
segments. The rules were found by comparing with the tracks that TORCS builds.
"""

import math
from pathlib import Path

import numpy as np

from jaxevo._internal.errors import InputError, require
from jaxevo.envs.circuit.formats.params import Numbers, Section, read_params
from jaxevo.envs.circuit.layout import Layout, Profile, Segment, Side, Surface, plan_pieces
from jaxevo.envs.circuit.track import Grid, Style, chain

MAX_PIECES = 20_000
MAX_LENGTH_M = 100_000
MAX_WIDTH_M = 1000
MAX_GAP_M, MAX_KINK_DEG = 15.0, 5.0
"""How far from its start a track may end. TORCS never checks; its own end within 0.3 m."""

STYLES = {"plan": Style.FLAT, "curb": Style.KERB, "wall": Style.WALL}
_STRIPS = ("border", "side", "barrier")
_TURNS = {"str": 0, "lft": 1, "rgt": -1}
_NO_SIDE = Side(0.0, 0.0, Style.FLAT, "grass", 0.0, 0.0, "grass", False, "barrier")


def import_track(file: Path) -> Layout:
    """The layout in a track file, or an `InputError` that says what is wrong with it."""
    params = read_params(file)
    try:
        return _read_layout(file.stem, params)
    except InputError as error:
        raise InputError(f"Cannot import the track {file.stem!r} from {file}: {error}") from None


def _read_layout(name: str, params: Section) -> Layout:
    header, main = params.at("Header"), params.at("Main Track")
    require(main.sections, "it has no `Main Track`.")
    version = header.numbers.get("version", 0)
    require(version in (3, 4), f"it has format version {version:g}; 3 and 4 are supported.")
    old = version == 3
    width_m = main.numbers.get("width", 15.0)
    require(2 <= width_m <= MAX_WIDTH_M, f"its width must be 2 to {MAX_WIDTH_M} m.")

    reader = _SegmentReader(main, width_m, old)
    segments = []
    for label, section in main.at("segments" if old else "Track Segments").sections.items():
        try:
            segments.append(reader.read(section))
        except InputError as error:
            raise InputError(f"segment {label!r} {error}") from None
    _check_circuit(segments)

    defined = params.at("Surfaces", "List") if old else params.at("Surfaces")
    used = {segment.surface for segment in segments}
    for segment in segments:
        for side in segment.left, segment.right:
            used |= {side.border_surface, side.verge_surface, side.barrier_surface}
    return Layout(
        name=name,
        credit=f"{header.strings.get('name', name)}, by {header.strings.get('author', 'unknown')}",
        width_m=width_m,
        grid=_read_grid(params.at("Starting Grid"), segments),
        surfaces={name: _read_surface(name, defined.at(name), old) for name in sorted(used)},
        segments=tuple(segments),
    )


def _check_circuit(segments: list[Segment]) -> None:
    require(segments, "it has no segments.")
    require(
        sum(segment.pieces for segment in segments) <= MAX_PIECES,
        f"it has more than {MAX_PIECES:,} pieces.",
    )
    curvature, length_m = plan_pieces(segments)
    require(length_m.sum() <= MAX_LENGTH_M, f"it is longer than {MAX_LENGTH_M:,} m.")
    x_m, y_m, heading = (field[-1] for field in chain(curvature, length_m))
    gap_m, kink = math.hypot(x_m, y_m), abs(math.remainder(heading, math.tau))
    require(
        gap_m <= MAX_GAP_M and kink < math.radians(MAX_KINK_DEG),
        f"it is not a circuit: it ends {gap_m:.1f} m and {math.degrees(kink):.1f} degrees "
        f"from its start, and the limits are {MAX_GAP_M:g} m and {MAX_KINK_DEG:g} degrees.",
    )


def _read_surface(name: str, section: Section, old: bool) -> Surface:
    number, default = section.numbers.get, Surface()
    surface = Surface(
        friction=number("friction", default.friction),
        rolling_resistance=number("rolling resistance", default.rolling_resistance),
        bump_height_m=number("roughness", 0.0) / 2,
        bump_wavelength_m=number("roughness wavelength", default.bump_wavelength_m),
        rebound=number("rebound", 1.0 if old else default.rebound),
        damage=number("dammage", default.damage),
    )
    require(
        min(surface) >= 0 and surface.bump_wavelength_m > 0,
        f"surface {name!r} has a negative value, or bumps of no wavelength.",
    )
    return surface


def _read_grid(section: Section, segments: list[Segment]) -> Grid:
    """Pole position is on the inside of the first turn, unless the track says otherwise."""
    first_turn = next(segment.turn for segment in segments if segment.turn)
    side = section.strings.get("pole position side", "left" if first_turn > 0 else "right")
    rows = max(section.numbers.get("rows", 2), 1)
    track_pos = (1 - 2 / (rows + 1)) * (1 if side == "left" else -1)
    return Grid(section.numbers.get("distance to start", 25.0), track_pos)


class _SegmentReader:
    """Reads segments in driving order, and remembers what carries over."""

    def __init__(self, main: Section, width_m: float, old: bool) -> None:
        self._width_m = width_m
        self._old = old
        self._step_m = main.numbers.get("profil steps length", 0.0)
        self._surface = main.strings.get("surface", "asphalt")
        self._grade: float | None = None
        self._edges = {"left": Profile(0.0, 0.0), "right": Profile(0.0, 0.0)}
        self._sides = {hand: self._first_side(main, hand) for hand in self._edges}

    def read(self, section: Section) -> Segment:
        length_m, start_radius_m, end_radius_m = self._plan(section)
        spline = section.strings.get("profil", "spline") == "spline"
        pieces = self._count_pieces(section, length_m) if spline else 1
        self._surface = section.strings.get("surface", self._surface)
        self._edges = self._read_edges(section, length_m, spline)
        self._sides = {
            hand: self._read_side(section, hand, side) for hand, side in self._sides.items()
        }
        plan = length_m, start_radius_m, end_radius_m, pieces, self._surface
        edges, sides = self._edges, self._sides
        return Segment(*plan, edges["left"], edges["right"], sides["left"], sides["right"])

    def _plan(self, section: Section) -> tuple[float, float, float]:
        kind, number = section.strings.get("type"), section.numbers.get
        if kind not in _TURNS:
            raise InputError(f"has the type {kind!r}, not one of {', '.join(_TURNS)}.")
        if kind == "str":
            length_m, start_m, end_m = number("lg", 0.0), 0.0, 0.0
        else:
            start_m = number("radius", 0.0)
            end_m = number("end radius", start_m)
            require(min(start_m, end_m) >= self._width_m / 2, "has a radius under half the width.")
            length_m = (start_m + end_m) / 2 * number("arc", 0.0)
        require(0 < length_m <= MAX_LENGTH_M, f"needs a length above 0, up to {MAX_LENGTH_M:,} m.")
        return length_m, _TURNS[kind] * start_m, _TURNS[kind] * end_m

    def _count_pieces(self, section: Section, length_m: float) -> int:
        pieces = section.numbers.get("profil steps", 1)
        step_m = section.numbers.get("profil steps length", self._step_m)
        if int(pieces) == 1 and step_m:
            steps = np.clip(length_m / step_m, -1, MAX_PIECES)
            pieces = int(np.float32(steps)) + 1  # TORCS rounds to float32 first
        require(1 <= pieces <= MAX_PIECES, f"must have 1 to {MAX_PIECES:,} pieces.")
        return int(pieces)

    def _read_edges(self, section: Section, length_m: float, spline: bool) -> dict[str, Profile]:
        number = section.numbers.get
        self._grade = number("grade", self._grade)
        here = {hand: edge.end_z_m for hand, edge in self._edges.items()}
        start_m, start_banking = self._cross_section(section, "start", here)
        end_m, end_banking = self._cross_section(section, "end", here)
        if self._grade is not None and "z end" not in section.numbers:
            end_m = start_m + length_m * self._grade

        edges = {}
        for hand, sign in ("left", 1), ("right", -1):
            start_z_m = start_m + sign * math.tan(start_banking) * self._width_m / 2
            end_z_m = end_m + sign * math.tan(end_banking) * self._width_m / 2
            slopes = [(end_z_m - start_z_m) / length_m] * 2
            if spline:
                carried = self._edges[hand].end_slope
                slopes = [
                    number(f"profil {at} tangent", number(f"profil {at} tangent {hand}", carried))
                    for at in ("start", "end")
                ]
            rises_m = end_z_m - start_z_m, start_z_m - here[hand], *np.multiply(slopes, length_m)
            require(max(map(abs, rises_m)) <= max(length_m, 1000), "is steeper than any road.")
            edges[hand] = Profile(start_z_m, end_z_m, *slopes)
        return edges

    def _cross_section(
        self, section: Section, at: str, here: dict[str, float]
    ) -> tuple[float, float]:
        """The height of the centre and the banking, at the "start" or the "end" of a segment."""
        number = section.numbers.get
        left_m, right_m = (number(f"z {at}", number(f"z {at} {hand}", here[hand])) for hand in here)
        banking = number(f"banking {at}", math.atan2(left_m - right_m, self._width_m))
        return (left_m + right_m) / 2, banking

    def _strip(self, section: Section, hand: str, strip: str) -> Section:
        """The border, side or barrier: a subsection in version 4, a prefix of keys in 3."""
        if self._old:
            return _with_prefix(section, f"{hand[0]}{strip} ")
        return section.at(f"{hand} {strip}".title())

    def _first_side(self, main: Section, hand: str) -> Side:
        verge = self._strip(main, hand, "side")
        banking = verge.strings.get("type" if self._old else "banking type", "level")
        side = self._read_side(main, hand, _NO_SIDE._replace(banked=banking != "level"))
        return side._replace(verge_end_width_m=verge.numbers.get("width", 0.0))

    def _read_side(self, section: Section, hand: str, before: Side) -> Side:
        border, verge, barrier = (self._strip(section, hand, strip) for strip in _STRIPS)
        start_m = verge.numbers.get("start width", before.verge_end_width_m)
        style = border.strings.get("style")
        side = Side(
            border_width_m=border.numbers.get("width", before.border_width_m),
            border_height_m=border.numbers.get("height", before.border_height_m),
            border_style=before.border_style if style is None else STYLES.get(style, Style.WALL),
            border_surface=border.strings.get("surface", before.border_surface),
            verge_start_width_m=start_m,
            verge_end_width_m=verge.numbers.get("end width", verge.numbers.get("width", start_m)),
            verge_surface=verge.strings.get("surface", before.verge_surface),
            banked=before.banked,
            barrier_surface=barrier.strings.get("surface", before.barrier_surface),
        )
        widths = side.border_width_m, side.verge_start_width_m, side.verge_end_width_m
        require(
            all(0 <= width_m <= MAX_WIDTH_M for width_m in widths),
            f"has a {hand} border or side that is not 0 to {MAX_WIDTH_M} m wide.",
        )
        return side


def _with_prefix(section: Section, prefix: str) -> Section:
    numbers, strings = section.numbers.items(), section.strings.items()
    return Section(
        numbers=Numbers((k.removeprefix(prefix), n) for k, n in numbers if k.startswith(prefix)),
        strings={key.removeprefix(prefix): s for key, s in strings if key.startswith(prefix)},
    )
