"""What a plain install gives: no Box2D, and every name after `import jaxevo`."""

import importlib.metadata
import subprocess
import sys
import tomllib

from tests.commands import ROOT

WITHOUT_BOX2D = """
import sys
sys.modules["Box2D"] = None  # which makes it unimportable

import gymnasium, jax, numpy as np, pytest
import jaxevo
from jaxevo.envs.carracing.env import CarRacing

run = jaxevo.load("pretrained:carracing_best")
assert run.evaluate(episodes=2)["results"][0]["mean"] > 800

pixels, episode = CarRacing(observation="pixels"), jaxevo.Episode(np.int32(0), np.int32(0))
start = jax.jit(lambda world: pixels.observe(world, pixels.reset(world, episode)))
assert start(pixels.world(np.zeros(1, np.int32))).shape == (96, 96, 3)

for ask in [
    run.make_env,
    lambda: gymnasium.make("jaxevo.envs.carracing.gym:CarRacingFeatures-v0"),
    lambda: jaxevo.evolve(env={"name": "gymnasium", "id": "LunarLander-v3"}),
]:
    with pytest.raises(jaxevo.InputError, match=r"install swig g\\+\\+\\n.*jaxevo\\[carracing\\]"):
        ask()
"""

PLAIN_IMPORT = """
import sys
import jaxevo

assert "jax" not in sys.modules
assert callable(jaxevo.plots.plot_fitness) and not hasattr(jaxevo, "nothing")
assert all(getattr(jaxevo, name).__name__ == name for name in jaxevo.__all__)
print(jaxevo.__version__)
"""


def printed_by(script):
    ended = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def test_only_an_extra_requires_box2d():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert "box2d" not in str(project["dependencies"])
    assert project["optional-dependencies"]["carracing"] == ["gymnasium[box2d]"]


def test_the_twins_work_without_box2d_and_the_real_games_say_how_to_install_it():
    assert printed_by(WITHOUT_BOX2D) == ""


def test_a_plain_import_is_quick_and_gives_the_modules_and_the_version():
    assert printed_by(PLAIN_IMPORT).strip() == importlib.metadata.version("jaxevo")
