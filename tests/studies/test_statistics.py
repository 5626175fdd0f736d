"""The statistics, on scores whose truth is known."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

from benchmarks.coverage import SCORES, simulate
from jaxevo.studies import statistics

STUDIES = 300
SLACK = 3 * 100 * math.sqrt(0.05 * 0.95 / STUDIES)  # three standard errors, in percent


@pytest.mark.parametrize("runs", [3, 5, 10])
@pytest.mark.parametrize("kind", ["normal", "lognormal", "60% at a ceiling"])
def test_intervals_cover_and_false_claims_are_rare(kind, runs):
    found = simulate(kind, runs, STUDIES, seed=1)
    assert min(found["mean"], found["iqm"], found["improvement"]) > 95 - SLACK
    assert max(found["false_of_1"], found["false_of_5"]) < 5 + SLACK
    if (kind, runs) == ("normal", 10):
        assert found["power"] > 50


def test_intervals_of_many_runs_are_nearly_students():
    scores = np.random.default_rng(0).normal(size=400)
    student = np.ptp(stats.ttest_1samp(scores, 0).confidence_interval())
    mean, iqm = statistics.mean(scores), statistics.interquartile_mean(scores)
    assert 1 <= (mean.high - mean.low) / student + 1e-9 < 1.1
    assert 0.9 < (iqm.high - iqm.low) / student < 1.3  # it is 84% as efficient as the mean


@pytest.mark.parametrize(("runs", "baseline_runs"), [(3, 10), (5, 5), (4, 7)])
def test_however_scores_tie_at_most_a_twentieth_of_their_splits_is_called_different(
    runs, baseline_runs
):
    count, rng = runs + baseline_runs, np.random.default_rng(0)
    chosen = itertools.combinations(range(count), runs)
    splits = np.array([[*some, *sorted({*range(count)} - {*some})] for some in chosen])
    for levels in 2, 2, 2, 3, 3, 4, 6, 1000:
        scores = rng.integers(levels, size=count).astype(float)[splits]
        assert np.mean(statistics.p_value(scores[:, :runs], scores[:, runs:]) <= 0.05) <= 0.05


@pytest.mark.parametrize("kind", ["60% at a ceiling", "30% fail"])
def test_fewer_failures_show_though_most_runs_score_alike(kind):
    rng = np.random.default_rng(0)
    better, baseline = SCORES[kind](rng, (5, 40, 20)).max(0), SCORES[kind](rng, (40, 20))
    assert np.mean(statistics.p_value(better, baseline) <= 0.05) > 0.8


@pytest.mark.parametrize(("runs", "baseline_runs"), [(3, 10), (10, 30)])
def test_a_wider_spread_is_not_taken_for_a_difference(runs, baseline_runs):
    rng = np.random.default_rng(0)
    wide, narrow = 10 * rng.normal(size=(4000, runs)), rng.normal(size=(4000, baseline_runs))
    assert np.mean(stats.mannwhitneyu(wide, narrow, axis=1).pvalue <= 0.05) > 0.12
    assert np.mean(statistics.p_value(wide, narrow) <= 0.05) < 0.06


def test_the_estimates_are_what_their_names_say():
    scores = np.array([0.0, 1, 2, 3, 4, 5, 6, 99])
    assert statistics.mean(scores).value == 15
    assert statistics.interquartile_mean(scores).value == 3.5
    assert statistics.probability_of_improvement(scores, np.array([1.0, 7])).value == 7.5 / 16
    assert statistics.mean(scores[::-1]) == statistics.mean(scores)


def test_holms_correction_rejects_as_his_procedure_does():
    for p_values in np.random.default_rng(0).random((200, 4)) / 15:
        passes = np.sort(p_values) <= 0.05 / np.array([4, 3, 2, 1])
        rejected = np.argsort(p_values)[: np.cumprod(passes).sum()]
        assert {*np.flatnonzero(statistics.holm(p_values) <= 0.05)} == {*rejected}
