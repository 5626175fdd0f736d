"""Plots of a recorded drive. Those of a road show its fastest lap, or all if it has none."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from jaxevo._internal.ranges import require_among
from jaxevo.envs.scene import SPEED_COLOURS, Motion, Road
from jaxevo.evaluation.recording.drive import Drive
from jaxevo.plots.style import INK, MUTED, ROAD, SIMULATOR_COLOURS, as_text

_MAX_POINTS = 700
_MAX_CHANNELS = 8
_CLOSE_UP_WIDTHS = 5  # a close-up reaches this many road widths from its centre


def plot_road(ax: Axes, road: Road) -> None:
    """The road from above and to scale, with an arrow at the start line.

    Args:
        ax: Where to draw.
        road: Such as a drive's `scene.road`.

    Example:
        >>> from matplotlib.figure import Figure
        >>> ax = Figure().add_subplot()
        >>> import jaxevo
        >>> run = jaxevo.load("pretrained:snn_track2")
        >>> drive = jaxevo.plots.record_drive(run, env={"ticks": 100})
        >>> plot_road(ax, drive.scene.road)
    """
    left, right = road.edge(1), road.edge(-1)
    ax.fill(*np.concatenate([left, right[::-1]]).T, color=ROAD, linewidth=0)
    ax.plot(*road.edge(0).T, color=ROAD, linewidth=9, zorder=1)  # so it shows from afar too
    ax.plot(*np.transpose([left[0], right[0]]), color=INK, linewidth=1.5, zorder=5)
    headings = np.unwrap(road.centre[:, 2])
    along = np.array([np.cos(headings[0]), np.sin(headings[0])])
    # The arrow stands outside the loop, which is to the right of a road that mostly turns left.
    outside = along[::-1] * ([1, -1] if headings[-2] > headings[0] else [-1, 1])
    size = np.ptp(left, axis=0).max()
    tail = road.edge(0)[0] + outside * (road.width / 2 + 0.03 * size)
    arrow = {"arrowstyle": "-|>", "color": INK, "linewidth": 1, "shrinkA": 0, "shrinkB": 0}
    ax.annotate("", tail + along * 0.07 * size, tail, arrowprops=arrow)
    ax.update_datalim([tail, tail + along * 0.07 * size])
    ax.set_aspect("equal")
    ax.set_axis_off()


def plot_racing_line(
    ax: Axes, drive: Drive, under: Drive | None = None, *, close_up: bool = False
) -> None:
    """The path coloured by speed, over the broader one of another drive if that is given.

    Args:
        ax: Where to draw.
        drive: From `record_drive`, in an environment whose scene has a road.
        under: A second drive on the same road.
        close_up: Shows only the slowest turn.

    Example:
        >>> from matplotlib.figure import Figure
        >>> ax = Figure().add_subplot()
        >>> import jaxevo
        >>> run = jaxevo.load("pretrained:snn_track2")
        >>> drive = jaxevo.plots.record_drive(run, env={"ticks": 100})
        >>> plot_racing_line(ax, drive)
    """
    road, lap = drive.road_and_lap()
    plot_road(ax, road)
    laps = [lap] if under is None else [under.road_and_lap()[1], lap]
    speeds = np.concatenate([each.speed for each in laps])
    scale = Normalize(speeds.min(), speeds.max())
    if close_up:
        slowest = _slowest_turn(lap)
        x, y, reach = lap.x[slowest], lap.y[slowest], _CLOSE_UP_WIDTHS * road.width
        ax.set(xlim=(x - 1.3 * reach, x + 1.3 * reach), ylim=(y - reach, y + reach))
        laps = [_passing(each, x, y, 2 * reach) for each in laps]
    laps = [each.thin(_MAX_POINTS) for each in laps]
    if under is not None:
        _draw_line(ax, laps[0], scale, 7.5)
        ax.plot(laps[1].x, laps[1].y, color="white", linewidth=3.6, zorder=3.5)
    line = _draw_line(ax, laps[-1], scale, 3.5 if under is None else 2.2)
    line.set_zorder(4)
    bar = ax.figure.colorbar(line, ax=ax, location="bottom", shrink=0.55, aspect=35, pad=0.02)
    bar.set_label(f"speed ({road.speed_unit})", color=MUTED, size=9)
    bar.ax.spines["outline"].set_visible(False)


def plot_telemetry(ax: Axes, drive: Drive, channel: str = "speed") -> None:
    """One quantity against the distance along the lap.

    Args:
        ax: Where to draw.
        drive: From `record_drive`, in an environment whose scene has a road.
        channel: "speed", "steer", "pedal" or "track_pos", which is the position across the road.

    Example:
        >>> from matplotlib.figure import Figure
        >>> ax = Figure().add_subplot()
        >>> import jaxevo
        >>> run = jaxevo.load("pretrained:snn_track2")
        >>> drive = jaxevo.plots.record_drive(run, env={"ticks": 100})
        >>> plot_telemetry(ax, drive, "steer")
    """
    road, lap = drive.road_and_lap()
    labels = {
        "speed": f"speed\n({road.speed_unit})",
        "steer": "steering\n(+ left)",
        "pedal": "throttle\nand brake",
        "track_pos": "position\n(edges ±1)",
    }
    require_among("channel", channel, labels)
    distance = lap.distance - road.length * round(lap.distance[0] / road.length)
    colour, values = SIMULATOR_COLOURS[drive.simulator], getattr(lap, channel)
    width = 0.6 if channel in ("steer", "pedal") else 1.3
    ax.plot(distance, values, color=colour, linewidth=width, alpha=0.85, label=drive.simulator)
    ax.set(xlabel=f"distance along the lap ({road.length_unit})", ylabel=labels[channel])
    ax.yaxis.set_major_locator(MaxNLocator(3))
    ax.margins(x=0)


def plot_episode(ax: Axes, drive: Drive, channels: str = "observations") -> None:
    """Up to eight of the `observations` or the `actions`, tick by tick, in any environment.

    Args:
        ax: Where to draw.
        drive: From `record_drive`.
        channels: "observations" or "actions".

    Example:
        >>> from matplotlib.figure import Figure
        >>> ax = Figure().add_subplot()
        >>> import jaxevo
        >>> run = jaxevo.load("pretrained:snn_track2")
        >>> drive = jaxevo.plots.record_drive(run, env={"ticks": 100})
        >>> plot_episode(ax, drive, "actions")
    """
    require_among("kind of channels", channels, ("observations", "actions"))
    values = getattr(drive, channels)
    names = [as_text(channel.name) for channel in getattr(drive.spaces, channels)]
    if values.ndim == 1:  # a discrete action
        ax.plot(values, drawstyle="steps-post", linewidth=0.6)
        ax.set_yticks(range(len(names)), names)
    elif names:
        for name, series in zip(names[:_MAX_CHANNELS], values.T, strict=False):
            ax.plot(series, linewidth=0.9, label=name)
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
    ax.set(xlabel="tick", ylabel=channels)
    ax.margins(x=0)


def _slowest_turn(lap: Motion) -> int:
    """The tick of the lowest speed, once the car has got away from a standing start."""
    under_way = int(np.argmax(lap.speed >= np.median(lap.speed)))
    return under_way + int(lap.speed[under_way:].argmin())


def _passing(lap: Motion, x: float, y: float, radius: float) -> Motion:
    """The ticks of the car's closest pass by a point, for as long as it is within the radius."""
    apart = np.hypot(lap.x - x, lap.y - y)
    passes = np.cumsum(apart > radius)
    return lap.take(passes == passes[apart.argmin()])


def _draw_line(ax: Axes, lap: Motion, scale: Normalize, width: float) -> LineCollection:
    points = np.column_stack([lap.x, lap.y])
    segments = list(np.stack([points[:-1], points[1:]], axis=1))
    line = LineCollection(segments, cmap=SPEED_COLOURS, norm=scale, linewidths=width)
    line.set(array=lap.speed[1:], capstyle="round", zorder=3)
    ax.add_collection(line)
    return line
