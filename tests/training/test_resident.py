"""Blocks of generations inside XLA, against the plain loop."""

import os
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

from jaxevo import fused, resume
from jaxevo._internal import lone_core
from jaxevo.evaluation.task import Task
from jaxevo.evolution.ga import GA
from jaxevo.fused.crew import Crew
from jaxevo.rollout import Outcome, Policy
from jaxevo.training import resident, trainer
from jaxevo.training.evolution import EvolutionLearner
from jaxevo.training.launch import resolve
from tests.toy import Homing, Linear, evolve

AWKWARD = {"env": Homing(scatter=0.3), "episodes": 3, "fitness": {"score": 0.1, "position": -0.7}}
GRID = {"name": "map_elites", "descriptors": ["position"], "cells": [8]}


@dataclass(frozen=True)
class Reckless(GA):
    def ask(self, state, key):
        genomes = fused.vmap(lambda genome: 2 * genome, strict=True)(super().ask(state, key))
        return genomes.at[0, 1].set(jnp.inf)  # which the task would clip


@dataclass(frozen=True)
class Worldly(Homing):
    def world(self, seeds):
        return seeds


@pytest.fixture
def blocks(monkeypatch):
    """How many generations each crew has run."""
    done, run = [], Crew.run

    def counted(*arguments, **keys):
        done.append(int((block := run(*arguments, **keys)).done))
        return block

    monkeypatch.setattr(Crew, "run", counted)
    return done


@pytest.mark.parametrize("algorithm", ["open_es", GRID, Reckless()], ids=["es", "grid", "own"])
def test_a_block_gives_the_plain_loops_results(algorithm, blocks, tmp_path, monkeypatch):
    keys = AWKWARD | {"algorithm": algorithm, "population": 20, "controller": Linear(fragile=True)}
    inside = evolve(tmp_path / "inside", **keys)
    assert sum(blocks) == 30 > len(blocks)
    monkeypatch.setattr(trainer, "ResidentLearner", EvolutionLearner)
    plain = evolve(tmp_path / "plain", **keys)
    assert sum(blocks) == 30
    pd.testing.assert_frame_equal(inside.metrics, plain.metrics, check_exact=True)
    np.testing.assert_equal(inside.checkpoint.learner, plain.checkpoint.learner)
    np.testing.assert_equal(inside.checkpoint.champions, plain.checkpoint.champions)


def test_a_world_that_may_be_slow_gets_shorter_blocks_and_the_same_results(
    blocks, tmp_path, monkeypatch
):
    monkeypatch.setattr(resident, "BLOCK_S", 600)
    keys = {"algorithm": "open_es", "runs": 1, "population": 4, "generations": 200}
    quick = evolve(tmp_path / "quick", env=Homing(scatter=0.3), **keys)
    slow = evolve(tmp_path / "slow", env=Worldly(scatter=0.3), **keys)
    assert blocks == [1, 199, 1, 128, 71]
    pd.testing.assert_frame_equal(quick.metrics, slow.metrics, check_exact=True)


@pytest.mark.parametrize("episodes", [1, 3, 7, 49])
def test_jax_scores_to_numpys_last_bit(episodes):
    rng, env = np.random.default_rng(episodes), Homing()
    weights = {"a": 0.1, "b": -100.0, "c": 1 / 3}
    task = Task(env, Policy(Linear(), env.spaces), weights, episodes, "twin", "auto", None)
    shape = (20_000 // episodes, episodes)
    measures = {name: np.float32(rng.integers(-(2**24), 2**24, shape) / 64) for name in weights}
    measures["a"][rng.random(shape) < 0.01] = np.nan
    for values in measures.values():  # which add up to a denormal number, and to -0
        values[0], values[1] = 0, -0.0
    measures["c"][0], measures["b"][1] = 2e-38, 0
    outcomes = Outcome(measures, rng.integers(99, size=shape), np.ones(shape, bool))
    outcomes.finite[2:] = rng.random(shape)[2:] > 0.01
    with jax.enable_x64(True):
        found = jax.device_get(jax.jit(lambda x: task.score(x, jnp))(outcomes))
    jax.tree.map(np.testing.assert_array_equal, found, task.score(outcomes))
    assert found.fitness[:2].tobytes() == bytes(8)


def test_a_large_archive_gets_short_blocks(monkeypatch):
    monkeypatch.setattr(EvolutionLearner, "compile_search", lambda *_: None)
    keys = {"env": Homing(), "controller": Linear(), "algorithm": GRID | {"cells": [2**18]}}
    config, parts = resolve({}, keys | {"runs": 1, "population": 16}, trust=True)
    task = Task.at(0, config, parts["env"], parts["controller"])
    assert EvolutionLearner(parts["algorithm"], task, config).count(1, 1000) == 4


def test_a_search_moves_between_blocks_and_the_plain_loop(blocks, tmp_path, monkeypatch):
    monkeypatch.setattr(lone_core, "_idle", [])
    stages = [{"generation": 4, "episodes": 600}, {"generation": 6, "episodes": 1}]
    evolve(tmp_path, generations=2, algorithm="ga", controller="sigmoid", runs=1, stages=stages)
    run = resume(tmp_path, generations=9, trust=True, quiet=True)
    assert (len(run.metrics), sum(blocks), len(lone_core._idle)) == (9, 7, 1)


def test_a_controller_may_hold_an_array_that_is_tied_to_a_device(blocks, tmp_path):
    table = jax.device_put(np.linspace(0, 1, 1000, dtype=np.float32), jax.devices()[0])

    @dataclass(frozen=True)
    class Tabled(Linear):
        def init(self, spaces, key):
            return {"bias": jax.random.choice(key, table), "gain": jnp.float32(1)}

    evolve(tmp_path, generations=2, algorithm="ga", controller=Tabled())
    assert sum(blocks) == 2


@pytest.mark.parametrize("threads", [None, "7"])
def test_a_lone_core_has_one_borrower_at_a_time_and_leaves_no_setting(threads, monkeypatch):
    monkeypatch.setattr(lone_core, "_idle", [])
    monkeypatch.setattr(os, "environ", {"PJRT_NPROC": threads} if threads else {})
    with lone_core.borrowed() as first, lone_core.borrowed() as second:
        assert first.client is not second.client
        assert os.environ.get("PJRT_NPROC") == threads
    with lone_core.borrowed() as third:
        assert third is first
