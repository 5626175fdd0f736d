"""Plots of a controller's weights: as a matrix, as a graph, and as they change in an episode."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.patches import FancyArrowPatch

from jaxevo._internal.errors import InputError, require
from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.trees import PyTree
from jaxevo.controllers.base import WeightMatrix
from jaxevo.evaluation.agent import Agent
from jaxevo.evaluation.recording.drive import Drive
from jaxevo.plots.style import COLOURS, INK, MUTED, RULE, as_text

MAX_DRAWN_LINKS = 2000
_MAX_NAMES = 40  # along an axis
_NAMED_CHANGES, _DRAWN_CHANGES = 5, 100
_EXCITES, _INHIBITS = "#b2182b", "#2166ac"  # the ends of the matrix's colours


class WeightHistory(NamedTuple):
    """A controller's `weight_matrix` during an episode.

    Attributes:
        ticks: [samples] when each sample was taken.
        values: [samples, targets, sources] the weights then.
        sources: A name for each column.
        targets: A name for each row, or none if the rows are hidden neurons.

    Example:
        >>> WeightHistory(np.arange(3), np.ones((3, 1, 2)), ["x", "y"], ["push"]).values.shape
        (3, 1, 2)
    """

    ticks: np.ndarray
    values: np.ndarray
    sources: list[str]
    targets: list[str]


def _matrix(agent: Agent, memory: PyTree) -> WeightMatrix:
    controller = agent.policy.controller
    matrix = controller.weight_matrix(agent.policy.spaces, agent.weights, memory)
    if matrix is None:
        raise InputError(f"A {type(controller).__name__} controller has no weight_matrix to draw.")
    return matrix


def _in_use(agent: Agent) -> tuple[np.ndarray, list[str], list[str]]:
    """The present matrix, without the hidden neurons that have no link at all."""
    values, sources, targets = _matrix(agent, agent.memory)
    linked = np.asarray(values) != 0
    heard = {name for name, column in zip(sources, linked.T, strict=True) if column.any()}
    hearing = {name for name, row in zip(targets, linked, strict=False) if row.any()}
    idle = (set(sources) & set(targets[:-1])) - heard - hearing
    rows = [row for row in range(len(linked)) if not targets or targets[row] not in idle]
    columns = [column for column, name in enumerate(sources) if name not in idle]
    names = ([name for name in side if name not in idle] for side in (sources, targets))
    return np.asarray(values)[np.ix_(rows, columns)], next(names), next(names)


def is_plastic(agent: Agent) -> bool:
    """Whether the controller's `weight_matrix` depends on its memory."""
    other = jax.tree.map(lambda x: x + 1 if x.dtype == np.float32 else x, agent.memory)
    before, after = (_matrix(agent, memory).values for memory in (agent.memory, other))
    return not np.array_equal(before, after, equal_nan=True)


def count_links(agent: Agent) -> int:
    """How many links `plot_network` would draw, or 0 if the matrix does not name its rows."""
    values, _, targets = _matrix(agent, agent.memory)
    return int(np.count_nonzero(values)) if targets else 0


def plot_weights(ax: Axes, agent: Agent) -> None:
    """The controller's `weight_matrix`, from each column's source to each row's neuron.

    Args:
        ax: Where to draw.
        agent: Such as `run.champion()`. Weights that change in an episode show as they are now.

    Example:
        >>> from matplotlib.figure import Figure
        >>> import jaxevo
        >>> plot_weights(Figure().add_subplot(), jaxevo.load("pretrained:snn_track2").champion())
    """
    values, sources, targets = _in_use(agent)
    scale = CenteredNorm(halfrange=float(abs(values).max()) or 1)
    cells = ax.imshow(values, "RdBu_r", scale, aspect="auto", interpolation="none")
    if len(sources) <= _MAX_NAMES:
        names, size = map(as_text, sources), min(9, 200 / len(sources))
        ax.set_xticks(range(len(sources)), names, rotation=45, ha="right", c=INK, size=size)
    if len(targets) <= _MAX_NAMES:
        size = min(9, 150 / max(len(targets), 1))
        ax.set_yticks(range(len(targets)), map(as_text, targets), color=INK, size=size)
    ax.set_ylabel("" if targets else "hidden neurons")
    ax.tick_params(length=0)
    ax.grid(False)
    ax.spines[:].set_visible(False)
    bar = ax.figure.colorbar(cells, ax=ax, label="weight", aspect=30)
    bar.ax.spines["outline"].set_visible(False)


def plot_network(ax: Axes, agent: Agent) -> None:
    """The `weight_matrix` as a graph, with the inputs on the left and the outputs on the right.

    Red links excite and blue ones inhibit, and a broader one is stronger. Those that run backwards
    are dashed, and a ring round a neuron is its link to itself.

    Args:
        ax: Where to draw.
        agent: Such as `run.champion()`. Its matrix must name its rows.

    Example:
        >>> from matplotlib.figure import Figure
        >>> import jaxevo
        >>> plot_network(Figure().add_subplot(), jaxevo.load("pretrained:snn_track2").champion())
    """
    values, sources, targets = _in_use(agent)
    require(
        targets and np.count_nonzero(values) <= MAX_DRAWN_LINKS,
        f"A graph needs a weight_matrix with named rows and up to {MAX_DRAWN_LINKS:,} links.",
    )
    links = {(sources[j], targets[i]): values[i, j] for i, j in np.argwhere(values)}
    outputs = agent.policy.controller.output_names(agent.policy.spaces)
    columns = _columns(links, sources, targets, outputs)
    has_shortcuts = any(source in columns[0] and target in columns[-1] for source, target in links)
    places = _places(columns, 0.3 if has_shortcuts and len(columns) > 2 else 0.0)
    strongest = max(map(abs, links.values()), default=1)
    for (source, target), weight in sorted(links.items(), key=lambda link: abs(link[1])):
        _link(ax, places[source], places[target], weight / strongest)
    size = min(9, 190 / max(map(len, columns)))
    for x, column in enumerate(columns):
        points = np.reshape([places[name] for name in column], (-1, 2))
        is_end = x in (0, len(columns) - 1)
        fill = INK if is_end else "white"
        ax.scatter(points[:, 0], points[:, 1], s=size**2, c=fill, edgecolors=INK, zorder=3)
        for name in column if is_end else ():
            where = {"xytext": (8 if x else -8, 0), "ha": "left" if x else "right", "va": "center"}
            ax.annotate(as_text(name), places[name], textcoords="offset points", size=size, **where)  # type: ignore[arg-type]
    ax.set(xlim=(-0.03, 1.03), ylim=(-1.03, 0.06))
    ax.set_axis_off()


def _columns(
    links: dict[tuple[str, str], float], sources: list[str], targets: list[str], outputs: list[str]
) -> list[list[str]]:
    """Inputs, then hidden neurons by their longest path from an earlier one, then outputs."""
    last = [name for name in targets if name in outputs or name not in sources]
    depths = {name: 0 for name in sources if name not in targets}
    hidden = [name for name in targets if name not in last]
    for name in hidden:
        # A pair that is linked both ways stands in one column, as a recurrent layer does.
        earlier = [x for x in depths if (x, name) in links and (name, x) not in links]
        depths[name] = 1 + max((depths[x] for x in earlier), default=0)
    deepest = max(depths.values(), default=0)
    return [*([x for x in depths if depths[x] == depth] for depth in range(deepest + 1)), last]


def _places(columns: list[list[str]], band: float) -> dict[str, tuple[float, float]]:
    """Hidden neurons take any `band` at the top, clear of the links from inputs to outputs."""
    places = {}
    for x, column in enumerate(columns):
        is_hidden = 0 < x < len(columns) - 1
        top, height = (0.03 * (-1) ** x, band or 1) if is_hidden else (-band, 1 - band)
        for y, name in enumerate(column):
            places[name] = x / (len(columns) - 1), top - height * (y + 0.5) / len(column)
    return places


def _link(ax: Axes, start: tuple[float, float], end: tuple[float, float], weight: float) -> None:
    colour, width = _EXCITES if weight > 0 else _INHIBITS, 0.3 + 2.7 * abs(weight)
    if start == end:
        ax.scatter(*start, 260, "none", edgecolors=colour, linewidths=width, zorder=2)
        return
    is_forwards = start[0] < end[0]
    arrow = FancyArrowPatch(
        start,
        end,
        arrowstyle="-" if is_forwards else "-|>",
        connectionstyle=f"arc3,rad={0 if is_forwards else 0.3}",
        mutation_scale=8,
        shrinkA=4,
        shrinkB=4,
        color=colour,
        linewidth=width,
        linestyle="-" if is_forwards else "--",
        alpha=0.25 + 0.65 * abs(float(weight)),
    )
    ax.add_artist(arrow)


@in_32_bits
def record_weights(agent: Agent, drive: Drive, samples: int = 200) -> WeightHistory:
    """Replays a drive's observations to its controller, and keeps its `weight_matrix` on the way.

    Args:
        agent: The champion that drove.
        drive: From `record_drive`.
        samples: At most how many times to look, at equal intervals from the start.

    Returns:
        The weights at those times.

    Example:
        >>> import jaxevo.plots
        >>> run = jaxevo.load("pretrained:snn_track2")
        >>> drive = jaxevo.plots.record_drive(run, env={"ticks": 100})
        >>> record_weights(run.champion(), drive, samples=5).values.shape
        (5, 4, 8)
    """
    require(samples > 0, f"samples must be 1 or more, not {samples}.")
    _, sources, targets = _matrix(agent, agent.memory)
    count = len(drive.observations)
    ticks = np.arange(0, count, interval := -(-count // samples))

    @jax.jit
    def replay(genome: jax.Array, seed: jax.Array, seen: jax.Array) -> jax.Array:
        def act(tick: jax.Array, memory: PyTree) -> PyTree:
            return agent.policy.act(genome, memory, seen[jnp.minimum(tick, count - 1)])[0]

        def look(memory: PyTree, tick: jax.Array) -> tuple[PyTree, jax.Array]:
            later = jax.lax.fori_loop(tick, tick + interval, act, memory)
            return later, _matrix(agent, memory).values

        return jax.lax.scan(look, agent.policy.reset(genome, seed), jnp.asarray(ticks))[1]

    values = np.asarray(replay(agent.genome, drive.seed, drive.observations))
    return WeightHistory(ticks, values, sources, targets)


def plot_weight_changes(ax: Axes, history: WeightHistory) -> None:
    """How far each weight is from where it began. The five that move most are named.

    Args:
        ax: Where to draw.
        history: From `record_weights`.

    Example:
        >>> from matplotlib.figure import Figure
        >>> values = np.arange(6.0).reshape(3, 1, 2) ** 2
        >>> history = WeightHistory(np.arange(3), values, ["x", "y"], ["push"])
        >>> plot_weight_changes(Figure().add_subplot(), history)
    """
    changes = (history.values - history.values[:1]).reshape(len(history.ticks), -1)
    order = np.argsort(-np.ptp(changes, axis=0), kind="stable")[:_DRAWN_CHANGES]
    if len(others := order[_NAMED_CHANGES:]):
        ax.plot(history.ticks, changes[:, others], color=MUTED, alpha=0.3, linewidth=0.5)
    for index, colour in zip(order[:_NAMED_CHANGES], COLOURS, strict=False):
        row, column = divmod(int(index), len(history.sources))
        target = history.targets[row] if history.targets else f"hidden {row + 1}"
        label = f"{as_text(history.sources[column])} \N{RIGHTWARDS ARROW} {as_text(target)}"
        ax.plot(history.ticks, changes[:, index], color=colour, linewidth=1.2, label=label)
    ax.axhline(0, color=RULE, zorder=0)
    ax.set(xlabel="tick", ylabel="change of weight")
    ax.margins(x=0)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
