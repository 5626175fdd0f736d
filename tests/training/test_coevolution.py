"""Coevolution, on games whose outcomes can be worked out by hand."""

import dataclasses
import shutil

import jax.numpy as jnp
import numpy as np
import pytest

import jaxevo
from jaxevo import Channel, InputError, Spaces
from jaxevo.envs.gymnasium import TwinEnv
from jaxevo.runs.share import publish
from jaxevo.training.coevolution import HallOfFame

SCRIPTED = -7.0


@dataclasses.dataclass(frozen=True)
class Auction(jaxevo.Game):
    """Three bid once. The score is one's bid less the mean of the others', which is `met`."""

    players = 3
    spaces = Spaces((Channel("nothing"),), (Channel("bid", -100, 100),))

    def reset(self, world, episode):
        return jnp.zeros(3), jnp.bool_(False)

    def observe(self, world, state, player=0):
        return jnp.zeros(1)

    def step(self, world, state, actions):
        return actions[:, 0], jnp.bool_(True)

    def done(self, state, player=0):
        return state[1]

    def measures(self, state, player=0):
        met = (state[0].sum() - state[0][player]) / 2
        return {"score": state[0][player] - met, "met": met}

    def script(self, world, state, player):
        return jnp.full(1, SCRIPTED)


@dataclasses.dataclass(frozen=True)
class Bidder(jaxevo.Controller):
    def init(self, spaces, key):
        return jnp.zeros(1)

    def act(self, spaces, weights, memory, observation):
        return memory, weights


@dataclasses.dataclass(frozen=True)
class Climb(jaxevo.Algorithm):
    """Generation g bids g, g + 0.1, ... It tells what its first individual met."""

    def init(self, key, genomes):
        return genomes + jnp.arange(len(genomes))[:, None] / 10, jnp.float32(0)

    def ask(self, state, key):
        return state[0]

    def tell(self, state, key, evaluated):
        return state[0] + 1, evaluated.genomes[0, 0] - evaluated.fitness[0]

    def metrics(self, state):
        return {"opposition": state[1]}


def evolve(out, coevolution, **keys):
    parts = {"env": Auction(), "controller": Bidder(), "algorithm": Climb()}
    keys = parts | {"population": 4, "generations": 8, "episodes": 32, "quiet": True} | keys
    sources = dict.fromkeys(("population", "hall_of_fame", "script"), 0) | {"every": 2}
    return jaxevo.evolve(out=out, coevolution=sources | coevolution, **keys)


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    return evolve(tmp_path_factory.mktemp("past") / "run", {"hall_of_fame": 1})


def test_the_hall_of_fame_is_met_and_plays_a_tournament(past, tmp_path):
    met = past.metrics.opposition
    assert met[1] == pytest.approx(0.3)
    assert met[7] == pytest.approx(np.mean([0.3, 1.3, 3.3, 5.3]), abs=0.7)
    publish(past, tmp_path / "small")
    table = jaxevo.load(tmp_path / "small", env=Auction(), controller=Bidder()).tournament()
    assert table.index.tolist() == table.columns.tolist() == [1, 2, 4, 6, 8]
    np.testing.assert_allclose(table, np.subtract.outer(*[table.index.to_numpy()] * 2), atol=1e-5)


def test_champions_are_chosen_and_evaluated_against_the_script(past):
    assert past.summary["runs"][0]["fitness"] == pytest.approx(7.3 - SCRIPTED)
    assert past.evaluate()["results"][0]["met"] == SCRIPTED


def test_the_better_half_of_the_last_generation_is_met(tmp_path):
    met = evolve(tmp_path, {"population": 1}).metrics.opposition
    np.testing.assert_allclose(met[1:], np.arange(7) + 0.25, atol=0.04)


def test_saved_champions_and_the_script_are_met_by_weight_and_a_resume_is_exact(past, tmp_path):
    guest = shutil.copytree(past.folder, tmp_path / "guest")
    keys = {"saved": [str(guest)], "other_runs": 3, "script": 1, "hall_of_fame": 0.1}
    whole = evolve(tmp_path / "whole", keys)
    assert whole.metrics.opposition.mean() == pytest.approx((3 * 7.3 + SCRIPTED) / 4.1, abs=0.8)
    evolve(tmp_path / "part", keys, generations=3)
    shutil.rmtree(guest)
    resumed = jaxevo.resume(tmp_path / "part", generations=8, trust=True, quiet=True)
    assert resumed.metrics.opposition.equals(whole.metrics.opposition)
    np.testing.assert_equal(resumed.checkpoint.learner, whole.checkpoint.learner)


def test_other_runs_of_the_experiment_are_met(tmp_path):
    keys = {"algorithm": {"name": "ep", "sigma": 1.0, "rate": 1.0}, "generations": 4, "runs": 2}
    run = evolve(tmp_path, {"other_runs": 1, "every": 3}, **keys)
    saved = run.checkpoint
    newest = saved.hall_of_fame["genomes"][:, 1, 0]
    met = saved.population[..., 0] - saved.population_fitness  # so `ep` has judged all anew
    assert newest[0] != newest[1]
    np.testing.assert_allclose(met, np.tile(newest[::-1, None], 4), atol=1e-5)


def test_a_full_hall_keeps_its_first_and_its_newest_and_no_long_gap():
    hall = HallOfFame(np.zeros((1, 8, 1), np.float32), np.zeros(8, np.int32))
    for generation in range(1, 201):
        hall = hall.admit(np.full((1, 1), generation, np.float32), generation)
    np.testing.assert_array_equal(hall.genomes.ravel(), hall.generations)
    assert hall.generations[[0, -1]].tolist() == [1, 200]
    assert 0 < np.diff(hall.generations).min() <= np.diff(hall.generations).max() < 2 * 200 / 7


def test_without_a_script_the_others_act_at_random():
    class Unscripted(Auction):
        script = jaxevo.Game.script

    env, met = TwinEnv(Unscripted()), []
    for seed in range(200):
        env.reset(seed=seed)
        met.append(env.step(np.zeros(1))[4]["measures"]["met"])
    assert (np.mean(met), np.std(met)) == pytest.approx((0, 100 / 6**0.5), abs=7)


@pytest.mark.parametrize(
    ("coevolution", "keys", "message"),
    [
        ({}, {}, "has the weight 0"),
        ({"script": -1}, {}, "coevolution.script"),
        ({"other_runs": 1}, {}, "runs=2 or more"),
        ({"script": 1}, {"env": "circuit", "controller": "sigmoid"}, "several players"),
        ({"saved": ["pretrained:snn_track1"]}, {}, "another controller"),
    ],
)
def test_what_cannot_coevolve_is_refused(coevolution, keys, message, tmp_path):
    with pytest.raises(InputError, match=message):
        evolve(tmp_path / "run", coevolution, **keys)
    assert not (tmp_path / "run").exists()
