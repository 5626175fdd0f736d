import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import jaxevo
from jaxevo import report
from jaxevo.engines.select import compile_engine
from jaxevo.envs.base import Episode
from jaxevo.envs.playground import camera
from jaxevo.envs.playground.env import Playground
from jaxevo.envs.playground.task import library
from jaxevo.fused.loop import Loop

SEEDS = np.arange(8, dtype=np.int32)


def fused_states(env, actions):
    """The state of each seed's episode after its row of actions [seeds, ticks, channels]."""
    loop = Loop(
        start=lambda world, item: env.reset(world, item[0]),
        step=lambda world, item, at: env.step(world, at, item[1][env.ticks - at.ticks_left]),
        done=env.done,
        finish=lambda at: at,
    )
    world, items = env.world(SEEDS), (Episode(SEEDS, SEEDS), actions)
    return compile_engine("fused", loop, world, items)(world, items)


def random_actions(env):
    shape = len(SEEDS), env.ticks, len(env.spaces.actions)
    return np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_start_and_a_step_are_playgrounds_own():
    env = Playground(id="CartpoleSwingup", ticks=1)
    theirs, actions = env.task.env, random_actions(env)

    def start_and_step(seed, action):
        start = theirs.reset(jax.random.PRNGKey(seed))
        after = theirs.step(start, action)
        return start.obs, after.obs, after.reward

    with jax.numpy_rank_promotion("allow"):
        lowered = jax.jit(jax.vmap(start_and_step)).lower(SEEDS, actions[:, 0])
    first, second, reward = lowered.compile({"xla_backend_optimization_level": 0})(
        SEEDS, actions[:, 0]
    )
    ours = fused_states(env, actions)
    np.testing.assert_allclose(env.world(SEEDS).observation[: len(SEEDS)], first, atol=1e-6)
    np.testing.assert_allclose(ours.observation, second, atol=1e-5)
    np.testing.assert_allclose(ours.score, reward, atol=1e-6)


def test_the_twin_follows_the_c_engine_through_contacts():
    env = Playground(id="CheetahRun", ticks=5)
    actions, real, last = random_actions(env), env.make_real(), []
    for seed in SEEDS.tolist():
        real.reset(seed=seed)
        assert real.data.qpos[1] < 0  # it has settled on the ground
        last.append([real.step(action) for action in actions[seed]][-1])
    ours = fused_states(env, actions)
    np.testing.assert_allclose(ours.observation, [step[0] for step in last], atol=0.02)
    np.testing.assert_allclose(ours.score, [x[-1]["measures"]["score"] for x in last], atol=1e-3)


def test_every_task_can_be_judged_from_what_the_c_engine_gives():
    names = library().dm_control_suite.ALL_ENVS
    sizes = {name: len(Playground(id=name).spaces.observations) for name in names}
    assert len(sizes) == 25
    assert (sizes["CheetahRun"], sizes["HopperHop"], sizes["HumanoidRun"]) == (17, 15, 67)


@pytest.mark.filterwarnings("ignore:.*(infinity|alternative render modes)")
def test_the_real_simulator_passes_gymnasiums_checker():
    check_env(Playground(ticks=20).make_real(), skip_render_check=True)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"id": "CheetahRunn"}, "CheetahRun"),
        ({"options": {"impl": 1}}, "ctrl_dt"),
        ({"options": {"sim_dt": 0}}, "above 0"),
        ({"options": {"sim_dt": 0.003}}, "whole multiple"),
        ({"options": {"sim_dt": 1e-9}}, "at most 1,000"),
    ],
)
def test_refuses(keys, cause):
    with pytest.raises(jaxevo.InputError, match=cause):
        Playground(**keys).make_real()


def test_the_swingup_champion_scores_alike_in_both_simulators():
    run = jaxevo.load("pretrained:mujoco_swingup")
    twin, real = (run.evaluate(x, episodes=1)["results"][0]["mean"] for x in ("twin", "real"))
    assert twin == pytest.approx(real, abs=1)
    assert real > 877


def test_a_report_has_stills_or_says_that_opengl_is_missing(tmp_path, monkeypatch):
    def page(folder):
        report.main(["run=pretrained:mujoco_swingup", "real=none", f"out={folder}"])
        return (folder / "index.html").read_text(encoding="utf-8")

    def no_opengl():
        raise ImportError("no EGL")

    assert "Stills" in page(tmp_path / "with")
    monkeypatch.setattr(camera, "_opengl", no_opengl)
    without = page(tmp_path / "without")
    assert "There are no stills. MuJoCo draws with OpenGL" in without
    assert "Stills" not in without
