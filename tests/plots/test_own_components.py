"""A user's own spiking controller and environment get their raster, video and report."""

import subprocess
import sys
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import lxml.html
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import jaxevo
from jaxevo import plots
from jaxevo.envs.gymnasium import TwinEnv
from jaxevo.reporting import write_report

TICKS, STEPS = 20, 10


@dataclass(frozen=True)
class IntegrateAndFire(jaxevo.Controller):
    """Two neurons with no names, which push in opposite directions."""

    def init(self, spaces, key):
        return jax.random.uniform(key, (2, 1), minval=0.2)

    def act(self, spaces, weights, memory, observation):
        right, left = self.trace(spaces, weights, memory, observation).spiked.sum(0) / STEPS
        return memory, jnp.stack([right - left])

    def trace(self, spaces, weights, memory, observation):
        def step(potential, _):
            potential += weights[:, 0] * observation[0]
            return jnp.where(potential > 1, 0, potential), jaxevo.Trace(potential, potential > 1)

        return jax.lax.scan(step, jnp.zeros(2), length=STEPS)[1]

    def weight_matrix(self, spaces, weights, memory):
        return jaxevo.WeightMatrix(weights, ["light"], ["right", "left"])


@dataclass(frozen=True)
class Corridor(jaxevo.Environment):
    """Go right. The controller sees a steady light, and not where it is."""

    simulators = ("twin", "real")
    spaces = jaxevo.Spaces((jaxevo.Channel("light", 0, 1),), (jaxevo.Channel("push", -1, 1),))

    def reset(self, world, episode):
        return jnp.float32(0), jnp.int32(0)

    def observe(self, world, state):
        return jnp.ones(1)

    def step(self, world, state, action):
        return state[0] + 2 + action[0], state[1] + 1

    def done(self, state):
        return state[1] >= TICKS

    def measures(self, state):
        return {"score": state[0]}

    def make_real(self, render_mode=None):
        return TwinEnv(self)


@dataclass(frozen=True)
class LitCorridor(Corridor):
    def snapshot(self, world, state):
        return state[0]

    def scene(self, seed, recording):
        def draw(tick):
            picture = np.zeros((8, 64, 3), np.uint8)
            picture[:, int(recording.snapshots[tick])] = 255
            return picture

        return jaxevo.Scene(draw=draw, ticks_per_s=10)


def evolve(out, env):
    keys = {"algorithm": "cem", "population": 16, "generations": 3}
    return jaxevo.evolve(env=env, controller=IntegrateAndFire(), out=out, **keys)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return evolve(tmp_path_factory.mktemp("own"), LitCorridor())


@pytest.fixture(scope="module")
def drive(run):
    return plots.record_drive(run)


def test_the_raster_has_a_mark_for_each_spike_that_made_the_actions(run, drive):
    spikes = plots.record_spikes(run.champion(), drive, start=0)
    plots.plot_raster(ax := Figure().add_subplot(), spikes)
    _, right, left = (len(line.get_xdata()) // 3 for line in ax.lines)
    assert right > left
    assert (right - left) / STEPS == pytest.approx(drive.actions.sum())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["neuron 0", "neuron 1"]


@pytest.mark.parametrize("simulator", ["twin", "real"])
def test_the_video_shows_where_it_was_at_each_tick(run, drive, simulator, tmp_path):
    plots.record_video(run, tmp_path / "walk.gif", simulator=simulator)
    lit = []
    with Image.open(tmp_path / "walk.gif") as gif:
        for frame in range(gif.n_frames):
            gif.seek(frame)
            lit.append(np.asarray(gif.convert("L"))[0].argmax())
        assert gif.info["duration"] == 100
    assert lit == pytest.approx(np.arange(TICKS) * (2 + drive.actions[0, 0]), abs=1.001)


def test_the_report_has_the_episode_the_spikes_and_the_weights(run, tmp_path):
    page = lxml.html.parse(write_report([run], tmp_path))
    figures = page.xpath("//img/@alt")[2:]
    assert figures == ["Stills", "One episode", "Spikes", "Weights", "Network"]
    assert not page.xpath("//p[@class='note']")


def test_an_environment_with_no_scene_says_what_a_video_needs(tmp_path):
    with pytest.raises(jaxevo.InputError, match=r"Corridor .* no scene\(\)"):
        plots.record_video(evolve(tmp_path / "run", Corridor()), tmp_path / "walk.gif")


def test_controllers_and_environments_do_not_import_matplotlib():
    modules = "jaxevo.controllers.spiking, jaxevo.envs.circuit.env, jaxevo.envs.carracing.env"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'matplotlib' not in sys.modules"],
        check=True,
    )
