"""MAP-Elites against a plain archive in Python, on random tasks, and through a whole run."""

import functools

import jax
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import jaxevo
from jaxevo import InputError, Population, plots
from jaxevo.evolution import archive
from jaxevo.evolution.map_elites import MAPElites
from jaxevo.runs import share
from tests import toy

pytestmark = pytest.mark.usefixtures("unoptimised")

SIZE, GENES = 32, 6
XY = {"descriptors": ("x", "y")}
BOXED = XY | {"bounds": ((-1.0, 1.0), (-1.0, 1.0))}


@functools.cache
def compiled(search):
    return jax.jit(search.init), jax.jit(search.ask), jax.jit(search.tell)


def bowl(genomes):
    """The first two genes are the behaviour, and the others should be 0."""
    return -np.square(genomes[:, 2:]).sum(axis=1), genomes[:, :2]


def play(search, task, generations, state=None):
    """The last state, and all that was evaluated."""
    init, ask, tell = compiled(search)
    keys = np.random.default_rng(0).integers(2**32, size=(generations, 2, 2), dtype=np.uint32)
    if state is None:
        state = init(keys[0, 0], np.random.default_rng(1).uniform(-0.5, 0.5, (SIZE, GENES)))
    seen = []
    for ask_key, tell_key in keys:
        genomes = np.asarray(ask(state, ask_key))
        fitness, (x, y) = (result := task(genomes))[0], np.float32(result[1]).T
        state = tell(state, tell_key, Population(genomes, np.float32(fitness), {"x": x, "y": y}))
        seen.append(genomes)
    return jax.device_get(state), np.concatenate(seen)


GRID = MAPElites(**BOXED, cells=(4, 5), sigma=0.1, min_fitness=-2.0)


@pytest.mark.parametrize("search", [GRID, MAPElites(**BOXED, centroids=20, sigma=0.1)])
def test_each_cell_holds_the_best_that_ever_fell_in_it(search):
    state, seen = play(search, bowl, 60)
    fitness, places = bowl(seen)
    unit = (np.clip(places, -1, 1) + 1) / 2
    cell = np.square(unit[:, None] - state.centres[None]).sum(axis=2).argmin(axis=1)
    expected = pd.Series(fitness).groupby(cell).max()
    assert len(expected) == 20 and not state.noisy
    np.testing.assert_array_equal(state.elites.fitness, expected)
    np.testing.assert_array_equal(bowl(state.elites.genomes)[0], expected)
    metrics = jax.jit(search.metrics)(state)
    assert metrics["coverage"] == 1
    assert metrics["qd_score"] == pytest.approx((expected - (search.min_fitness or 0)).sum(), 1e-5)


def test_without_bounds_the_cells_stretch_to_hold_everything():
    search = MAPElites(**XY, cells=6, sigma=0.1)
    state, seen = play(search, lambda x: (bowl(x)[0], 100 * np.tanh(x[:, :2])), 80)
    (low, high), places = state.bounds, 100 * np.tanh(seen[:, :2])
    assert (low <= places.min(axis=0)).all() and (high >= places.max(axis=0)).all()
    assert (high - low < 1.25 * np.ptp(places, axis=0)).all()
    kept = jax.device_get(jax.jit(search.survivors)(state, None))
    filled = kept.fitness > -np.inf
    assert filled.mean() > 0.9 and kept.fitness.max() == bowl(seen)[0].max()
    assert (
        np.abs(kept.measures["x"] - kept.measures["x_cell"])[filled].max() < (high - low)[0] / 11.9
    )


def test_luck_does_not_hold_a_cell():
    chance = np.random.default_rng(2)

    def lottery(genomes, jackpot=0):
        luck = chance.normal(0, 0.2, SIZE) + jackpot * (chance.random(SIZE) < 0.1)
        return bowl(genomes)[0] + luck, genomes[:, :2]

    def overrating(state):
        return state.elites.fitness - bowl(state.elites.genomes)[0]

    state, _ = play(GRID, functools.partial(lottery, jackpot=100), 20)
    assert state.noisy and overrating(state).max() > 10
    state, _ = play(GRID, lottery, 1500, state)
    # The best of 2,000 single evaluations in a cell would be overrated by 0.7.
    assert overrating(state).mean() < 0.2 and overrating(state).max() < 1


def test_a_new_task_evaluates_every_elite_again():
    before, _ = play(GRID, bowl, 30)
    after, _ = play(GRID, lambda x: (bowl(x)[0] - 7, x[:, :2]), 1, jax.jit(GRID.forget)(before))
    assert before.elites.filled.sum() > 10 and not after.noisy
    was = before.elites.filled
    assert (after.elites.fitness[was] >= before.elites.fitness[was] - 7.001).all()
    assert after.elites.fitness.max() <= -7


def test_it_climbs_until_somebody_has_the_descriptors():
    def gated(genomes):
        far = genomes[:, 2:3] > 3
        return genomes[:, 2], np.where(far, genomes[:, :2], np.nan)

    assert not play(GRID, gated, 5)[0].elites.filled.any()
    assert play(GRID, gated, 40)[0].elites.filled.any()
    assert not play(GRID, lambda x: (np.full(SIZE, np.nan), x[:, :2]), 5)[0].elites.filled.any()


def test_cma_mae_fills_the_archive_with_near_optimal_elites():
    search = MAPElites(**BOXED, cells=(4, 5), emitter="cma_mae", recheck=0, threshold_rate=0.3)
    state, _ = play(search, bowl, 300)
    assert state.elites.filled.all() and state.elites.fitness.mean() > -0.01
    assert (state.emitters.thresholds <= state.elites.fitness + 1e-6).all()


def test_centroids_are_spread_evenly():
    centres = archive.voronoi_centres(100, 2)
    gaps = np.sort(np.linalg.norm(centres[:, None] - centres[None], axis=2), axis=1)[:, 1]
    assert gaps.min() > 0.05  # a grid has 0.1, and random points under 0.01


def test_a_run_has_an_archive_whose_elites_drive(tmp_path):
    keys = {"algorithm": {"name": "map_elites", "descriptors": ["position"], "cells": 12}}
    keys |= {"population": 8, "runs": 2}
    whole = toy.evolve(tmp_path / "whole", generations=8, **keys)
    toy.evolve(tmp_path / "halves", generations=4, **keys)
    resumed = jaxevo.resume(tmp_path / "halves", generations=8, trust=True, quiet=True)
    assert resumed.archive.equals(whole.archive) and resumed.metrics.equals(whole.metrics)
    pd.testing.assert_frame_equal(pd.read_csv(whole.folder / "archive.csv"), whole.archive)
    last, by_run = whole.metrics.tail(2), whole.archive.groupby("run").fitness
    np.testing.assert_allclose(
        [last.qd_score, last.coverage], [by_run.sum(), by_run.size() / 12], 1e-5
    )

    share.publish(whole, tmp_path / "copy")
    run = jaxevo.load(tmp_path / "copy", trust=True)
    elite = next(run.archive.tail(1).itertuples())
    (result,) = run.with_champion(elite.run, elite.individual).evaluate()["results"]
    assert (result["fitness"], result["position"]) == (elite.fitness, elite.position)
    empty = np.argwhere(run.checkpoint.population_fitness == -np.inf)[0]
    with pytest.raises(InputError, match="empty"):
        run.member(*empty)

    plots.plot_archive(ax := Figure().add_subplot(), run, repeat=1)
    shown = np.unique(ax.images[0].get_array().compressed())
    np.testing.assert_array_equal(shown, np.unique(run.archive.query("run == 1").fitness))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "needs measures"),
        ({"descriptors": ("x", "x")}, "twice"),
        (XY | {"bounds": ((0, 1),)}, "for each of the 2"),
        (XY | {"bounds": ((0, 1), (1, 1))}, "low < high"),
        (XY | {"cells": (3, 0)}, "1 or more"),
        (XY | {"cells": 3, "centroids": 3}, "not both"),
        (XY | {"cells": 1000}, "Use centroids"),
        (XY | {"emitter": "cma_mae", "emitters": 10}, "children each"),
    ],
)
def test_bad_keys_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        jax.eval_shape(MAPElites(**keys).init, jax.random.key(0), np.zeros((SIZE, GENES)))
