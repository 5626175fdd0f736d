"""Estimates and tests for the few, skewed and tied scores that independent runs give.

Scores have the shape [..., runs], and higher is better. Minus infinity stands for a failed run.
`benchmarks.coverage` measures how often the intervals cover and the test errs.
"""

import functools
import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

LEVEL = 0.05
"""The share of studies that may claim a false difference, and of intervals that may miss."""

ENOUGH_RUNS = 10
"""Fewer runs get a blunter test, and may well miss a common outcome altogether."""

_TRIM = 0.25
_RESAMPLES, _NUMBERS_PER_BATCH = 2000, 2**22
_MAX_EXACT_PAIRS = 2500
_WIDEST = 3  # times Student's interval: resamples of few or tied runs may have no spread at all
_FEW_RUNS = 40  # with so many, the mean's interval leaves out half the share that it may


class Estimate(NamedTuple):
    """A value with its 95% interval, whose ends are NaN if the scores cannot give one."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def mean(scores: np.ndarray) -> Estimate:
    """The mean, with a bootstrap-t interval that is never narrower than Student's.

    References:
        Efron and Tibshirani, "An Introduction to the Bootstrap", chapter 12.
    """
    return Estimate(scores.mean(-1), *_where_spread(_studentised_interval, scores))


def interquartile_mean(scores: np.ndarray) -> Estimate:
    """The mean without the best and the worst quarter, with a percentile bootstrap interval.

    A plain one is too narrow for ten runs, since it cannot imagine a score that they lack. So each
    end is found with one more run, at that end of Student's prediction interval or the scores.

    References:
        Agarwal et al., "Deep Reinforcement Learning at the Edge of the Statistical Precipice",
        https://arxiv.org/abs/2108.13264
    """
    value = stats.trim_mean(scores, _TRIM, axis=-1)
    return Estimate(value, *_where_spread(_padded_interval, scores))


def probability_of_improvement(scores: np.ndarray, baseline: np.ndarray) -> Estimate:
    """The chance that a run beats a run of the baseline, with a tie as half a win.

    Its variance is at most that of a share of wins among as many pairs as the smaller sample has
    runs, whatever the distributions. The interval is Jeffreys's for that share.
    """
    counts = scores.shape[-1], baseline.shape[-1]
    wins = _mann_whitney(scores, baseline, "asymptotic").statistic
    value, pairs = wins / math.prod(counts), min(counts)
    low, high = stats.beta.interval(1 - LEVEL, pairs * value + 0.5, pairs * (1 - value) + 0.5)
    return Estimate(value, np.minimum(low, value), np.maximum(high, value))


def p_value(scores: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """The larger of two p-values, so that a difference must show in both tests.

    Mann and Whitney's test of ranks holds for any shape of distribution, but takes a difference in
    spread for one in level. Brunner and Munzel's does not, but needs ten runs of each; with fewer,
    Yuen's test of the interquartile means stands in. Where the second test has no answer, as when
    over a quarter of few runs failed, the first decides.
    """
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of ties and failures
        if min(scores.shape[-1], baseline.shape[-1]) >= ENOUGH_RUNS:
            second = stats.brunnermunzel(scores, baseline, axis=-1)
        else:
            second = stats.ttest_ind(scores, baseline, axis=-1, equal_var=False, trim=_TRIM)
    return np.fmax(_rank_p_value(scores, baseline), second.pvalue)


def smallest_p_value(runs: int, baseline_runs: int) -> float:
    """What the test of ranks gives if every run beats every run of the baseline."""
    return 2 / math.comb(runs + baseline_runs, runs)


def unseen_share(runs: int) -> float:
    """The share of runs that an outcome may befall, and yet be absent from 5% of samples."""
    return 1 - LEVEL ** (1 / runs)


def holm(p_values: np.ndarray) -> np.ndarray:
    """P-values [..., comparisons], raised so that `LEVEL` bounds the chance of any false claim.

    Example:
        >>> holm(np.array([0.04, 0.01, 0.03])).round(2).tolist()
        [0.06, 0.03, 0.06]

    References:
        Holm, "A Simple Sequentially Rejective Multiple Test Procedure", 1979.
    """
    order = np.argsort(p_values, axis=-1)
    raised = np.take_along_axis(p_values, order, -1) * np.arange(order.shape[-1], 0, -1)
    rising = np.maximum.accumulate(np.minimum(raised, 1), axis=-1)
    return np.take_along_axis(rising, np.argsort(order, axis=-1), -1)


def _mann_whitney(scores: np.ndarray, baseline: np.ndarray, method: str) -> Any:
    with np.errstate(invalid="ignore", divide="ignore"):  # all may be tied
        return stats.mannwhitneyu(scores, baseline, axis=-1, method=method)


def _rank_p_value(scores: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    runs = scores.shape[-1]
    if runs * baseline.shape[-1] > _MAX_EXACT_PAIRS:
        return _mann_whitney(scores, baseline, "asymptotic").pvalue
    p_values = np.array(_mann_whitney(scores, baseline, "exact").pvalue)
    ranks = stats.rankdata(np.concatenate([np.sort(scores), np.sort(baseline)], -1), axis=-1)
    if (is_tied := (np.diff(np.sort(ranks)) == 0).any(-1)).any():  # which "exact" does not allow
        centred = ranks[is_tied] - (ranks.shape[-1] + 1) / 2
        p_values[is_tied] = stats.permutation_test(
            (centred[:, :runs], centred[:, runs:]),
            lambda own, _, axis: abs(own.sum(axis)),
            vectorized=True,
            batch=max(1, _NUMBERS_PER_BATCH // centred.size),
            alternative="greater",
            axis=-1,
            rng=0,
        ).pvalue
    return p_values


def _where_spread(interval: Callable[[np.ndarray], tuple], scores: np.ndarray) -> np.ndarray:
    """The ends [2, ...] of an interval, for those rows of scores that are finite and differ."""
    rows = np.sort(scores.reshape(-1, scores.shape[-1]))  # the order of the runs must not matter
    usable = np.isfinite(rows).all(1) & (rows[:, 0] < rows[:, -1])
    ends = np.full((2, len(rows)), np.nan)
    if usable.any():
        ends[:, usable] = interval(rows[usable])
    return ends.reshape(2, *scores.shape[:-1])


def _percentiles(rows: np.ndarray, statistic: Callable, confidence: float) -> tuple:
    return stats.bootstrap(
        (rows,),
        statistic,
        n_resamples=_RESAMPLES,
        batch=max(1, _NUMBERS_PER_BATCH // rows.size),
        vectorized=True,
        axis=-1,
        confidence_level=confidence,
        method="percentile",
        rng=0,
    ).confidence_interval


def _studentised_interval(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    runs, centre = rows.shape[1], rows.mean(1)
    error = rows.std(1, ddof=1) / math.sqrt(runs)

    def t_statistic(resample: np.ndarray, axis: int) -> np.ndarray:
        spread = resample.std(axis, ddof=1) / math.sqrt(runs)
        return resample.mean(axis) / np.maximum(spread, 1e-9)

    # Few runs understate their own skew, so their interval is drawn at a stricter level.
    confidence = 1 - LEVEL * runs / (runs + _FEW_RUNS)
    low, high = _percentiles((rows - centre[:, None]) / error[:, None], t_statistic, confidence)
    student = stats.t.ppf(1 - LEVEL / 2, runs - 1)
    below, above = np.clip([high, -low], student, _WIDEST * student) * error
    return centre - below, centre + above


def _padded_interval(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    runs, centre = rows.shape[1], rows.mean(1)
    reach = stats.t.ppf(1 - LEVEL / 2, runs - 1) * rows.std(1, ddof=1) * math.sqrt(1 + 1 / runs)
    extras = np.minimum(centre - reach, rows[:, 0]), np.maximum(centre + reach, rows[:, -1])
    padded = np.stack([np.column_stack([rows, extra]) for extra in extras])
    cut = (int(_TRIM * runs) + 0.5) / (runs + 1)  # as many runs as without the extra one
    statistic = functools.partial(stats.trim_mean, proportiontocut=cut)
    low, high = _percentiles(padded, statistic, 1 - LEVEL)
    return low[0], high[1]
