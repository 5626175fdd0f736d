"""Plots of spiking neurons: alone, and at work in a driver."""

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D

from jaxevo.controllers import coding, izhikevich
from jaxevo.controllers.network import Network
from jaxevo.controllers.spiking import Memory, Spiking, Trace
from jaxevo.errors import InputError, require, unknown
from jaxevo.plots.drive import Drive
from jaxevo.plots.style import COLOURS, INK, MUTED, as_text

if TYPE_CHECKING:
    from jaxevo.runs.agent import Agent

_TRACE_SPACING_MV = 135.0
_MAX_NAMED_INPUTS = 32


class Spikes(NamedTuple):
    """What a network's neurons did over some ticks: hidden neurons first, then the outputs."""

    v_mv: np.ndarray  # [ms, neurons]
    spiked: np.ndarray  # [ms, neurons]
    outputs: list[str]  # the names of the output neurons
    first_tick: int


def record_spikes(
    agent: "Agent", drive: Drive, start: int | None = None, ticks: int = 30
) -> Spikes:
    """Replays a drive's observations to its spiking driver, and records `ticks` from `start`.

    By default they are those over which its actions change the most.
    """
    policy, controller = agent.policy, agent.policy.controller
    if not isinstance(controller, Spiking):
        raise InputError(f"A {type(controller).__name__} controller has no spikes to record.")
    count = len(drive.observations)
    require(ticks > 0, f"ticks must be 1 or more, not {ticks}.")
    start = _liveliest(drive.actions, ticks) if start is None else start
    require(0 <= start < count, f"This drive has the ticks 0 to {count - 1}, and not {start}.")

    @jax.jit
    def replay(genome: jax.Array, seed: jax.Array, seen: jax.Array, start: jax.Array) -> Trace:
        def act(tick: jax.Array, memory: Memory) -> Memory:
            return policy.act(genome, memory, seen[tick])[0]

        def watch(memory: Memory, tick: jax.Array) -> tuple[Memory, Trace]:
            trace = controller.trace(policy.spaces, policy.weights(genome), memory, seen[tick])
            return act(tick, memory), trace

        memory = jax.lax.fori_loop(0, start, act, policy.reset(genome, seed))
        return jax.lax.scan(watch, memory, start + jnp.arange(ticks))[1]

    trace = replay(agent.genome, drive.seed, drive.observations, start)
    v_mv, spiked = (np.concatenate(np.asarray(field)[: count - start]) for field in trace)
    return Spikes(v_mv, spiked, coding.output_names(policy.spaces), start)


def plot_raster(ax: Axes, spikes: Spikes) -> None:
    """A row for each neuron, and a mark for each spike."""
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
    """The potentials of the output neurons, one above the other, in the middle of a recording."""
    first_ms = max(len(spikes.v_mv) - duration_ms, 0) // 2
    v_mv = spikes.v_mv[first_ms : first_ms + duration_ms, -len(spikes.outputs) :]
    base_mv = -_TRACE_SPACING_MV * np.arange(len(spikes.outputs))
    for output, trace_mv in enumerate(v_mv.T):
        time_ms = first_ms + np.arange(len(trace_mv))
        ax.plot(time_ms, trace_mv + base_mv[output], color=_colour(output), linewidth=0.9)
    ax.set_yticks(base_mv + izhikevich.REST_MV, map(as_text, spikes.outputs), color=INK)
    ax.set(
        xlabel="time (ms)", ylim=(base_mv[-1] + izhikevich.FLOOR_MV - 10, izhikevich.PEAK_MV + 10)
    )
    ax.margins(x=0)
    _hide_y_axis(ax)


def plot_firing_pattern(
    ax: Axes, neuron: str = "RS", current: float = 20.0, duration_ms: int = 200
) -> None:
    """How a neuron of a named type answers a current that is switched on after a tenth of the time.

    The defaults give Figure 1 of Yee and Teo.
    """
    if neuron not in izhikevich.TYPES:
        raise unknown("neuron type", neuron, izhikevich.TYPES)
    currents = np.where(np.arange(duration_ms) < duration_ms / 10, 0.0, current)
    ax.plot(_potentials_mv(izhikevich.TYPES[neuron], currents), color=COLOURS[0], linewidth=1)
    ax.set(xlabel="time (ms)", ylabel="potential (mV)", title=f"{neuron}, I = {current:g}")
    ax.margins(x=0)


def plot_weights(ax: Axes, agent: "Agent") -> None:
    """The weights from the inputs into a spiking or sigmoid network's first layer."""
    policy, controller = agent.policy, agent.policy.controller
    if not isinstance(controller, Network):
        raise InputError(f"A {type(controller).__name__} controller has no layer of weights.")
    weights = policy.weights(agent.genome)
    layers = weights.layers if isinstance(controller, Spiking) else weights
    matrix = np.asarray(layers[0].from_inputs)
    limit = abs(matrix).max() or 1
    cells = ax.imshow(
        matrix, "RdBu_r", Normalize(-limit, limit), aspect="auto", interpolation="none"
    )
    inputs = [as_text(channel.name) for channel in policy.spaces.observations]
    if len(inputs) <= _MAX_NAMED_INPUTS:
        ax.set_xticks(range(len(inputs)), inputs, rotation=45, ha="right", color=INK)
    if controller.hidden:
        ax.set(ylabel="hidden neurons", yticks=[])
    else:
        outputs = map(as_text, coding.output_names(policy.spaces))
        ax.set_yticks(range(len(matrix)), outputs, color=INK)
    ax.tick_params(length=0)
    ax.grid(False)
    ax.spines[:].set_visible(False)
    bar = ax.figure.colorbar(cells, ax=ax, label="weight", aspect=30)
    bar.ax.spines["outline"].set_visible(False)


def _liveliest(actions: np.ndarray, ticks: int) -> int:
    """The start of the stretch whose two halves differ most in their mean action."""
    totals = np.cumulative_sum(actions.reshape(len(actions), -1), axis=0, include_initial=True)
    half = (ticks + 1) // 2
    if len(actions) < 2 * half:
        return 0
    change = totals[2 * half :] - 2 * totals[half:-half] + totals[: -2 * half]
    return int(np.sqrt(abs(change)).sum(axis=1).argmax())  # the root favours a change in several


@jax.jit
def _potentials_mv(neuron: izhikevich.Neuron, currents: jax.Array) -> jax.Array:
    def step(
        membrane: izhikevich.Membrane, current: jax.Array
    ) -> tuple[izhikevich.Membrane, jax.Array]:
        membrane, spiked = izhikevich.step(neuron, membrane, current)
        return membrane, jnp.where(spiked, izhikevich.PEAK_MV, membrane.v_mv)[0]

    return jax.lax.scan(step, izhikevich.rest(neuron, 1), currents)[1]


def _colour(output: int) -> str:
    return COLOURS[output % len(COLOURS)] if output >= 0 else MUTED


def _hide_y_axis(ax: Axes) -> None:
    ax.tick_params(axis="y", which="both", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(False)
