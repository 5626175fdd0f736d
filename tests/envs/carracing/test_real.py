import copy
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from jaxevo._internal.errors import InputError
from jaxevo.envs.carracing.env import CarRacing
from tests.envs.carracing.drivers import REAL, driver


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")  # the stock game's action space
@pytest.mark.parametrize("actions", ["continuous", "discrete", "keys"])
def test_passes_gymnasiums_checks(actions, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    check_env(CarRacing(actions=actions).make_real().unwrapped)


@pytest.mark.parametrize("continuous", [True, False])
def test_rewards_and_motion_are_exactly_stock(continuous):
    ours = gymnasium.make(REAL, actions="continuous" if continuous else "discrete")
    stock = gymnasium.make("CarRacing-v3", continuous=continuous)
    observation, _ = ours.reset(seed=3)
    stock.reset(seed=3)
    act, random = driver(101), np.random.default_rng(0)
    for _ in range(120):
        action = act(observation) if continuous else random.choice([0, 1, 2, 3, 3, 3, 3, 3, 3, 4])
        observation, *rest = ours.step(action)
        assert rest == list(stock.step(action)[1:])
        assert tuple(ours.unwrapped.car.hull.position) == tuple(stock.unwrapped.car.hull.position)
    assert ours.unwrapped.tile_visited_count > 4


def test_renders_on_request():
    game = CarRacing().make_real("rgb_array")
    game.reset(seed=0)
    assert game.render().shape == (400, 600, 3)


def test_a_copy_keeps_its_keys():
    game = copy.deepcopy(gymnasium.make(REAL, actions="keys", lookahead=(3, 9)).unwrapped)
    assert (game.action_space.n, game.reset(seed=0)[0].shape) == (4, (8,))


@pytest.mark.parametrize(
    ("actions", "action"),
    [
        ("continuous", [np.nan, 1, 0]),
        ("continuous", [0, np.inf, 0]),
        ("continuous", [0, 1]),
        ("keys", 4),
        ("keys", -1),
        ("discrete", 1.0),
    ],
)
def test_box2d_never_gets_a_bad_action(actions, action):
    game = gymnasium.make(REAL, actions=actions)
    game.reset(seed=0)
    with pytest.raises(InputError, match="Expected"):
        game.step(action)


def test_runs_in_worker_processes_without_jax():
    script = f"""if True:
        import sys, gymnasium
        games = gymnasium.make_vec({REAL!r}, 2, vectorization_mode="async")
        games.reset(seed=0)
        print(games.step(games.action_space.sample())[0].shape, "jax" in sys.modules)
        games.close()
    """
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert done.stdout.splitlines()[-1:] == ["(2, 14) False"], done.stderr
