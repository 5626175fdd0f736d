"""The figures that show one champion: the public plots, arranged and captioned."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jaxevo import plots
from jaxevo.evaluation.agent import Agent
from jaxevo.plots.networks import count_links, is_plastic
from jaxevo.plots.neurons import has_spikes
from jaxevo.reporting.content import Panel
from jaxevo.reporting.figures import blank
from jaxevo.reporting.subject import Subject
from jaxevo.runs.run import Run

_LEGIBLE_LINKS = 400
_STILLS_AT = np.linspace(0, 1, 6) ** 3  # shares of an episode, in whose beginning most happens


def champion_panels(subject: Subject) -> Iterator[Panel]:
    """As many figures as its environment and its controller offer the means for."""
    drive = next(iter(subject.drives.values()), None)
    if drive:
        yield from _laps(subject) if drive.scene.road else [*_stills(subject), _episode(drive)]
        yield from _places(subject)
    if subject.task and subject.run.checkpoint.hall_of_fame:
        with subject.noting("There was no tournament."):
            yield _tournament(subject.run.tournament())
    if subject.task:
        agent = subject.run.champion()
        if drive and has_spikes(agent):
            yield _spikes(plots.record_spikes(agent, drive))
        if agent.policy.controller.weight_matrix(agent.policy.spaces, agent.weights, agent.memory):
            yield from _weights(agent, drive)
    if subject.run.front is not None:
        yield _pareto(subject.run.front)
    if (archive := subject.run.archive) is not None and len(archive):
        yield _archive(subject.run)


def _laps(subject: Subject) -> list[Panel]:
    names, drives = list(map(subject.where, subject.drives)), list(subject.drives.values())
    road, _ = drives[0].road_and_lap()
    shown = "The fastest lap, or the whole drive if there is none"
    layers = f" The thin line is the twin's and the broad one {names[1]}'s." if names[1:] else ""
    line = blank("racing-line", "Racing line", f"{shown}, on {road.name}.{layers}", 4.4)
    plots.plot_racing_line(line.figure.gca(), *drives)

    scale = f"To scale: the road is {road.width:.3g} {road.length_unit} wide."
    turn = blank("slowest-turn", "The slowest turn", scale, 4.4)
    plots.plot_racing_line(turn.figure.gca(), *drives, close_up=True)

    telemetry = blank("telemetry", "Along the lap", f"{shown}.", 5.0)
    axes = telemetry.figure.subplots(4, sharex=True, height_ratios=[1.8, 1, 1, 1])
    for ax, channel in zip(axes, ("speed", "track_pos", "steer", "pedal"), strict=True):
        for drive in drives:
            plots.plot_telemetry(ax, drive, channel)
        ax.label_outer()
    axes[0].legend(axes[0].lines, names, loc="lower right", bbox_to_anchor=(1, 0.95), ncols=2)
    telemetry.figure.align_ylabels()
    return [line, turn, telemetry]


def _stills(subject: Subject) -> Iterator[Panel]:
    """From the real simulator, if the champion played there."""
    drive = list(subject.drives.values())[-1]
    if drive.scene.draw is None:
        return
    caption = (
        f"The best champion's episode of seed {drive.seed} ({subject.where(drive.simulator)})."
    )
    panel, ticks = blank("stills", "Stills", caption, 3.3), _STILLS_AT * (len(drive.actions) - 1)
    with subject.noting("There are no stills."):
        for ax, tick in zip(panel.figure.subplots(2, 3).flat, map(round, ticks), strict=True):
            ax.imshow(drive.scene.draw(tick))
            ax.set_title(f"tick {tick:,}", size="small", loc="center")
            ax.set_axis_off()
        yield panel


def _places(subject: Subject) -> Iterator[Panel]:
    for simulator, drive in subject.drives.items():
        if drive.scene.road and drive.scene.cars[1:]:
            title = f"Places, {subject.where(simulator)}"
            panel = blank(f"places-{simulator}", title, "The bold line is the champion's.")
            plots.plot_places(panel.figure.gca(), drive)
            yield panel


def _tournament(table: pd.DataFrame) -> Panel:
    caption = "The hall of fame against itself. Blue below the diagonal: later ones beat earlier."
    panel = blank("tournament", "Tournament between generations", caption)
    plots.plot_tournament(panel.figure.gca(), table)
    return panel


def _episode(drive: plots.Drive) -> Panel:
    panel = blank("episode", "One episode", f"The best champion's episode of seed {drive.seed}.", 5)
    kinds = ["actions"] if drive.spaces.image else ["observations", "actions"]
    axes = panel.figure.subplots(len(kinds), sharex=True, squeeze=False)
    for ax, channels in zip(axes.flat, kinds, strict=True):
        plots.plot_episode(ax, drive, channels)
        ax.label_outer()
    return panel


def _spikes(spikes: plots.Spikes) -> Panel:
    caption = (
        f"From tick {spikes.first_tick:,} on, where the actions change most; below, the output "
        "neurons' potentials in the shaded part. An action with a + and a - is their difference."
    )
    panel = blank("spikes", "Spikes", caption, 5.0)
    raster, membranes = panel.figure.subplots(2)
    plots.plot_raster(raster, spikes)
    plots.plot_membranes(membranes, spikes)
    raster.axvspan(*membranes.get_xlim(), color="black", alpha=0.06, linewidth=0)
    return panel


def _weights(agent: Agent, drive: plots.Drive | None) -> Iterator[Panel]:
    panel = blank("weights", "Weights", "From each column's source to each row's neuron.")
    plots.plot_weights(panel.figure.gca(), agent)
    yield panel
    if 0 < count_links(agent) <= _LEGIBLE_LINKS:
        caption = "Red links excite and blue ones inhibit. Hollow circles are hidden neurons."
        panel = blank("network", "Network", caption)
        plots.plot_network(panel.figure.gca(), agent)
        yield panel
    if drive and is_plastic(agent):
        caption = "How far each weight moves from its inherited value during the episode."
        panel = blank("plasticity", "Weights over time", caption)
        plots.plot_weight_changes(panel.figure.gca(), plots.record_weights(agent, drive))
        yield panel


def _archive(run: Run) -> Panel:
    metrics = {name: x[-1, run.best_run] for name, x in run.checkpoint.metrics.items()}
    caption = "The fitness of the best individual of each kind. Grey cells are empty."
    if "coverage" in metrics:
        caption += f" {metrics['coverage']:.0%} are filled, in run {run.best_run}."
    panel = blank("archive", "Archive", caption, 4.4)
    plots.plot_archive(panel.figure.gca(), run)
    return panel


def _pareto(front: pd.DataFrame) -> Panel:
    """The terms that vary most along a front."""
    caption = "Individuals that no other of their run beats in every term of the fitness."
    panel = blank("pareto", "Pareto front", caption)
    terms = front.drop(columns=["run", "individual"])
    names = list(terms.nunique().sort_values(ascending=False, kind="stable").index)
    plots.plot_pareto(panel.figure.gca(), front, *(names if names[1:] else [*names, "run"])[:3])
    return panel
