"""The plan of a track: a short list of segments, from which the pieces of a `Track` are built.

A layout is what gets imported, generated, mirrored, bundled and exported. Unlike TORCS's files it
leaves nothing implicit: no segment depends on the one before.
"""

import json
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxevo.envs.circuit.track import Grid, Pose, Roadside, Style, Surfaces, Track, chain


class Surface(NamedTuple):
    """A material. The defaults are TORCS's."""

    friction: float = 0.8
    rolling_resistance: float = 0.001
    bump_height_m: float = 0.0
    bump_wavelength_m: float = 1.0
    rebound: float = 0.5  # this and `damage` matter only in barriers
    damage: float = 10.0


class Profile(NamedTuple):
    """The height of one edge of a segment: a cubic Hermite curve."""

    start_z_m: float
    end_z_m: float
    start_slope: float = 0.0  # per metre of the segment's nominal length
    end_slope: float = 0.0


class Side(NamedTuple):
    """What lies beside a segment. Surfaces are keys of `Layout.surfaces`."""

    border_width_m: float
    border_height_m: float
    border_style: Style
    border_surface: str
    verge_start_width_m: float
    verge_end_width_m: float
    verge_surface: str
    banked: bool
    barrier_surface: str


class Segment(NamedTuple):
    """A straight, an arc or a spiral."""

    length_m: float  # nominal: in a turn, the mean radius times the angle turned
    start_radius_m: float  # positive turns left, negative right; 0 on a straight
    end_radius_m: float
    pieces: int
    surface: str
    left_edge: Profile
    right_edge: Profile
    left: Side
    right: Side

    @property
    def turn(self) -> float:
        """The change of heading, in rad."""
        mean_radius_m = (self.start_radius_m + self.end_radius_m) / 2
        return self.length_m / mean_radius_m if mean_radius_m else 0.0


class Layout(NamedTuple):
    """A whole track."""

    name: str
    credit: str
    width_m: float
    grid: Grid
    surfaces: dict[str, Surface]
    segments: tuple[Segment, ...]


def mirror(layout: Layout) -> Layout:
    """The same track with left and right exchanged."""
    segments = tuple(
        segment._replace(
            start_radius_m=-segment.start_radius_m,
            end_radius_m=-segment.end_radius_m,
            left_edge=segment.right_edge,
            right_edge=segment.left_edge,
            left=segment.right,
            right=segment.left,
        )
        for segment in layout.segments
    )
    grid = layout.grid._replace(track_pos=-layout.grid.track_pos)
    return layout._replace(name=f"mirrored-{layout.name}", grid=grid, segments=segments)


def to_json(layout: Layout) -> str:
    """The bundled format: JSON with a line for each surface and segment, fields in their order."""
    head = {key: getattr(layout, key) for key in ("name", "credit", "width_m", "grid")}
    lines = [f"{json.dumps(key)}: {_compact(value)}" for key, value in head.items()]
    surfaces = (f"{json.dumps(key)}: {_compact(value)}" for key, value in layout.surfaces.items())
    lines.append('"surfaces": {\n' + ",\n".join(surfaces) + "\n}")
    lines.append('"segments": [\n' + ",\n".join(map(_compact, layout.segments)) + "\n]")
    return "{\n" + ",\n".join(lines) + "\n}\n"


def from_json(text: str) -> Layout:
    """The inverse of `to_json`."""
    fields = json.loads(text)
    fields["grid"] = Grid(*fields["grid"])
    fields["surfaces"] = {name: Surface(*row) for name, row in fields["surfaces"].items()}
    fields["segments"] = tuple(
        Segment._make([*plan, Profile(*left_edge), Profile(*right_edge), Side(*left), Side(*right)])
        for *plan, left_edge, right_edge, left, right in fields["segments"]
    )
    return Layout(**fields)


def _compact(value: object) -> str:
    """JSON without spaces or the noise in the last digits of floats."""
    rounded = json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.10g}"))
    return json.dumps(rounded, separators=(",", ":"))


def build(layout: Layout) -> Track:
    """Cuts the segments into the pieces that TORCS makes of them."""
    segments, cut = layout.segments, _Cut(layout)
    curvature, length_m = plan_pieces(segments)
    return Track(
        name=layout.name,
        width_m=layout.width_m,
        piece_length_m=length_m,
        curvature=curvature,
        start=Pose(*(field[:-1] for field in chain(curvature, length_m))),
        left_z_m=cut.heights(segment.left_edge for segment in segments),
        right_z_m=cut.heights(segment.right_edge for segment in segments),
        surface=cut.paving(segment.surface for segment in segments),
        left=cut.roadside(segment.left for segment in segments),
        right=cut.roadside(segment.right for segment in segments),
        grid=layout.grid,
    )


def plan_pieces(segments: Iterable[Segment]) -> tuple[np.ndarray, np.ndarray]:
    """The curvature and the length of each piece."""
    curvature, length_m = np.concatenate([_pieces_of(segment) for segment in segments], axis=1)
    return curvature, length_m


def _pieces_of(segment: Segment) -> tuple[np.ndarray, np.ndarray]:
    """A spiral is a row of equally long arcs whose radii are evenly spaced."""
    count = segment.pieces
    if not segment.start_radius_m:
        return np.zeros(count), np.full(count, segment.length_m / count)
    curvature = 1 / np.linspace(segment.start_radius_m, segment.end_radius_m, count)
    return curvature, np.full(count, segment.turn / curvature.sum())


class _Cut:
    """Spreads values that are given for each segment over its pieces."""

    def __init__(self, layout: Layout) -> None:
        self._surfaces = layout.surfaces
        self._counts = np.array([segment.pieces for segment in layout.segments])
        self._length_m = self._repeat(segment.length_m for segment in layout.segments)[:, None]
        index = np.concatenate([np.arange(count) for count in self._counts])
        # How far through its segment each piece starts and ends.
        self._share = np.stack([index, index + 1], axis=1) / self._repeat(self._counts)[:, None]

    def _repeat(self, values: Iterable[object]) -> np.ndarray:
        return np.repeat(np.array(list(values)), self._counts, axis=0)

    def _materials(self, names: Iterable[str]) -> np.ndarray:
        return self._repeat(self._surfaces[name] for name in names).T

    def paving(self, names: Iterable[str]) -> Surfaces:
        return Surfaces(*self._materials(names)[: len(Surfaces._fields)])

    def heights(self, profiles: Iterable[Profile]) -> np.ndarray:
        start_m, end_m, start_slope, end_slope = self._repeat(profiles).T[:, :, None]
        t = self._share
        bulge_m = self._length_m * t * (1 - t) * (start_slope * (1 - t) - end_slope * t)
        return start_m + (end_m - start_m) * t * t * (3 - 2 * t) + bulge_m

    def roadside(self, sides: Iterable[Side]) -> Roadside:
        column = dict(zip(Side._fields, zip(*sides, strict=True), strict=True))
        start_m = self._repeat(column["verge_start_width_m"])[:, None]
        end_m = self._repeat(column["verge_end_width_m"])[:, None]
        friction, *_, rebound, damage = self._materials(column["barrier_surface"])
        return Roadside(
            border_width_m=self._repeat(column["border_width_m"]),
            border_height_m=self._repeat(column["border_height_m"]),
            border_style=self._repeat(column["border_style"]),
            border_surface=self.paving(column["border_surface"]),
            verge_width_m=start_m + (end_m - start_m) * self._share,
            verge_surface=self.paving(column["verge_surface"]),
            banked=self._repeat(column["banked"]),
            barrier_friction=friction,
            barrier_rebound=rebound,
            barrier_damage=damage,
        )
