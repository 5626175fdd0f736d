"""Plots of spiking neurons: alone, and at work in a driver."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from jaxevo._internal.errors import require
from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.trees import PyTree
from jaxevo.controllers import neurons as neuron_models
from jaxevo.controllers.base import Trace
from jaxevo.evaluation.agent import Agent
from jaxevo.evaluation.recording.drive import Drive
from jaxevo.plots.style import COLOURS, INK, MUTED, as_text

_NUMBERED_NEURONS = 8  # of a controller that names no outputs


class Spikes(NamedTuple):
    """What a network's neurons did over some ticks: hidden neurons first, then the outputs.

    Attributes:
        potential: [ms, neurons] in the unit of the neuron's model.
        spiked: [ms, neurons] bools.
        outputs: The names of the output neurons.
        first_tick: The tick of the episode at which the recording begins.

    Example:
        >>> potential = np.arange(100)[:, None] % [7, 20]  # 100 ms of two neurons
        >>> Spikes(potential, potential == 0, ["left", "right"], first_tick=0).spiked.sum(0)
        array([15,  5])
    """

    potential: np.ndarray
    spiked: np.ndarray
    outputs: list[str]
    first_tick: int


def has_spikes(agent: Agent) -> bool:
    """Whether `record_spikes` works: the controller offers a trace, and sees no images."""
    spaces, trace = agent.policy.spaces, agent.policy.controller.trace
    inputs = agent.weights, agent.memory, jnp.zeros(len(spaces.observations))
    return not spaces.image and jax.eval_shape(lambda *x: trace(spaces, *x), *inputs) is not None


@in_32_bits
def record_spikes(agent: Agent, drive: Drive, start: int | None = None, ticks: int = 30) -> Spikes:
    """Replays a drive's observations to its controller, and keeps its `trace` of some ticks.

    Args:
        agent: The champion that drove.
        drive: From `record_drive`.
        start: The first tick; by default that of the stretch where the actions change most.
        ticks: How many to keep.

    Example:
        >>> import jaxevo.plots
        >>> run = jaxevo.load("pretrained:snn_track2")
        >>> drive = jaxevo.plots.record_drive(run, env={"ticks": 100})
        >>> record_spikes(run.champion(), drive, ticks=5).spiked.shape
        (100, 4)
    """
    policy, controller = agent.policy, agent.policy.controller
    require(has_spikes(agent), f"A {type(controller).__name__} controller has no spikes to record.")
    count = len(drive.observations)
    require(ticks > 0, f"ticks must be 1 or more, not {ticks}.")
    start = _liveliest(drive.actions, ticks) if start is None else start
    require(0 <= start < count, f"This drive has the ticks 0 to {count - 1}, and not {start}.")

    @jax.jit
    def replay(genome: jax.Array, seed: jax.Array, seen: jax.Array, start: jax.Array) -> PyTree:
        def act(tick: jax.Array, memory: PyTree) -> PyTree:
            return policy.act(genome, memory, seen[tick])[0]

        def watch(memory: PyTree, tick: jax.Array) -> tuple[PyTree, Trace | None]:
            sensed = policy.sense(genome, seen[tick])
            trace = controller.trace(policy.spaces, policy.weights(genome), memory, sensed)
            return act(tick, memory), trace

        memory = jax.lax.fori_loop(0, start, act, policy.reset(genome, seed))
        return jax.lax.scan(watch, memory, start + jnp.arange(ticks))[1]

    trace = replay(agent.genome, drive.seed, drive.observations, start)
    potential, spiked = (np.concatenate(np.asarray(field)[: count - start]) for field in trace)
    numbered = [f"neuron {index}" for index in range(spiked.shape[1])[-_NUMBERED_NEURONS:]]
    return Spikes(potential, spiked, controller.output_names(policy.spaces) or numbered, start)


def plot_raster(ax: Axes, spikes: Spikes) -> None:
    """A row for each neuron, and a mark for each spike.

    Args:
        ax: Where to draw.
        spikes: From `record_spikes`.

    Example:
        >>> from matplotlib.figure import Figure
        >>> ax = Figure().add_subplot()
        >>> potential = np.arange(100)[:, None] % [7, 20]
        >>> spikes = Spikes(potential, potential == 0, ["left", "right"], first_tick=0)
        >>> plot_raster(ax, spikes)
    """
    duration_ms, neurons = spikes.spiked.shape
    hidden = neurons - len(spikes.outputs)
    # Output neurons get rows of full height, and any number of hidden ones share a few.
    height = min(1, 2 * len(spikes.outputs) / max(hidden, 1))
    time_ms, neuron = np.nonzero(spikes.spiked)
    output = neuron - hidden
    row = np.where(output < 0, (output + 0.5) * height - 0.6, output)
    for group in range(-1, len(spikes.outputs)):
        own, reach = np.maximum(output, -1) == group, 0.4 * (height if group < 0 else 1)
        # One broken line and not a collection, which would make an SVG ten times as large.
        strokes = (row[own, None] + [-reach, reach, np.nan]).ravel()
        style = {"color": _colour(group), "linewidth": 0.9, "solid_capstyle": "butt"}
        ax.add_line(Line2D(np.repeat(time_ms[own], 3), strokes, **style))  # type: ignore[arg-type]
    rows = len(spikes.outputs)
    ax.set_yticks(range(rows), map(as_text, spikes.outputs), color=INK)
    if hidden:
        ax.set_yticks([-0.6 - hidden * height / 2], [f"{hidden} hidden"], minor=True)
    ax.set(xlabel="time (ms)", xlim=(0, duration_ms), ylim=(rows - 0.4, -0.7 - hidden * height))
    _hide_y_axis(ax)


def plot_membranes(ax: Axes, spikes: Spikes, duration_ms: int = 200) -> None:
    """The potentials of the output neurons, one above the other, in the middle of a recording.

    Args:
        ax: Where to draw.
        spikes: From `record_spikes`.
        duration_ms: How much of it to show.

    Example:
        >>> from matplotlib.figure import Figure
        >>> ax = Figure().add_subplot()
        >>> potential = np.arange(100)[:, None] % [7, 20]
        >>> spikes = Spikes(potential, potential == 0, ["left", "right"], first_tick=0)
        >>> plot_membranes(ax, spikes, duration_ms=50)
    """
    first_ms = max(len(spikes.potential) - duration_ms, 0) // 2
    potential = spikes.potential[first_ms : first_ms + duration_ms, -len(spikes.outputs) :]
    offsets = -1.2 * (np.ptp(potential) or 1) * np.arange(len(spikes.outputs))
    for output, row in enumerate((potential + offsets).T):
        ax.plot(first_ms + np.arange(len(row)), row, color=_colour(output), linewidth=0.9)
    ax.set_yticks(offsets + np.median(potential), map(as_text, spikes.outputs), color=INK)
    ax.set(xlabel="time (ms)")
    ax.margins(x=0)
    _hide_y_axis(ax)


@in_32_bits
def plot_firing_pattern(
    ax: Axes, neuron: str = "RS", current: float = 20.0, duration_ms: int = 200
) -> None:
    """How a neuron of a named type answers a current that is switched on after a tenth of the time.

    The defaults give Figure 1 of Yee and Teo.

    Args:
        ax: Where to draw.
        neuron: As in `controller.neuron`: RS, CH, lif, adex and so on.
        current: The input, in the model's own unit.
        duration_ms: How long to simulate.

    Example:
        >>> from matplotlib.figure import Figure
        >>> ax = Figure().add_subplot()
        >>> plot_firing_pattern(ax, "CH", current=10)
    """
    model = neuron_models.build(neuron, {})
    currents = np.where(np.arange(duration_ms) < duration_ms / 10, 0.0, current)
    title = f"{as_text(neuron)}, I = {current:g}"
    ax.plot(model.respond(jnp.asarray(currents))[0], color=COLOURS[0], linewidth=1)
    ax.set(xlabel="time (ms)", ylabel=model.potential_label, title=title)
    ax.margins(x=0)


def _liveliest(actions: np.ndarray, ticks: int) -> int:
    """The start of the stretch whose two halves differ most in their mean action."""
    totals = np.cumulative_sum(actions.reshape(len(actions), -1), axis=0, include_initial=True)
    half = (ticks + 1) // 2
    if len(actions) < 2 * half:
        return 0
    change = totals[2 * half :] - 2 * totals[half:-half] + totals[: -2 * half]
    return int(np.sqrt(abs(change)).sum(axis=1).argmax())  # the root favours a change in several


def _colour(output: int) -> str:
    return COLOURS[output % len(COLOURS)] if output >= 0 else MUTED


def _hide_y_axis(ax: Axes) -> None:
    ax.tick_params(axis="y", which="both", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(False)
