"""Confidence intervals for means, and a significance test for paired samples."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RESAMPLE_COUNT = 4_000
# From this sample size on, the bootstrap distribution is normal to within its Monte Carlo error.
MIN_NORMAL_SAMPLE_SIZE = 2_000
SIGNIFICANCE_LEVEL = 0.05
# With fewer untied pairs, the p-value exceeds `SIGNIFICANCE_LEVEL` even if all differences have the same sign.
MIN_DIFFERING_PAIRS = 6


class ConfidenceInterval(NamedTuple):
    """A mean and its 95% confidence interval. `low` and `high` are NaN for fewer than two values."""

    mean: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


class PairedTest(NamedTuple):
    """The result of `run_paired_test`. A win is a positive difference."""

    interval: ConfidenceInterval
    wins: int
    ties: int
    losses: int
    p_value: float
    is_significant: bool


def run_paired_test(differences: ArrayLike, tie_tolerance: float) -> PairedTest:
    """Test whether the mean of `differences` is significantly nonzero and exceeds `tie_tolerance` in magnitude.

    Both the bootstrap interval and the sign-flip permutation test must reject zero.
    """
    sample = np.asarray(differences, dtype=float)
    interval, p_value = compute_mean_interval(sample), compute_sign_flip_p_value(sample)
    wins, losses = int((sample > tie_tolerance).sum()), int((sample < -tie_tolerance).sum())
    is_large_enough = wins + losses >= MIN_DIFFERING_PAIRS and abs(interval.mean) > tie_tolerance
    is_significant = is_large_enough and p_value < SIGNIFICANCE_LEVEL and interval.excludes_zero
    return PairedTest(interval, wins, len(sample) - wins - losses, losses, p_value, is_significant)


def compute_mean_interval(values: ArrayLike) -> ConfidenceInterval:
    """Return the mean of `values` with a seeded percentile-bootstrap interval.

    From `MIN_NORMAL_SAMPLE_SIZE` values on, use the normal approximation. For a paired comparison, pass differences.
    """
    sample = np.asarray(values, dtype=float)
    count = len(sample)
    mean = float(sample.mean()) if count else np.nan
    if count < 2:
        return ConfidenceInterval(mean, np.nan, np.nan)
    if count >= MIN_NORMAL_SAMPLE_SIZE:
        margin = 1.96 * float(sample.std(ddof=1)) / count**0.5
        return ConfidenceInterval(mean, mean - margin, mean + margin)
    indices = np.random.default_rng(0).integers(count, size=(RESAMPLE_COUNT, count), dtype=np.int16)
    low, high = np.percentile(sample[indices].mean(axis=1), [2.5, 97.5])
    return ConfidenceInterval(mean, float(low), float(high))


def compute_sign_flip_p_value(differences: ArrayLike) -> float:
    """Return the two-sided p-value of a sign-flip permutation test that the mean of `differences` is zero.

    For a few dozen skewed differences, the bootstrap interval has a false-positive rate of about 10%. This test holds
    its significance level regardless of the distribution's shape.
    """
    sample = np.asarray(differences, dtype=float)
    sample = sample[sample != 0]
    total = abs(sample.sum())
    if len(sample) >= MIN_NORMAL_SAMPLE_SIZE:
        return math.erfc(total / math.sqrt(2 * (sample @ sample)))
    if 2 ** len(sample) <= RESAMPLE_COUNT:
        flips = np.arange(2 ** len(sample))[:, None] >> np.arange(len(sample)) & 1
    else:
        flips = np.random.default_rng(0).integers(2, size=(RESAMPLE_COUNT, len(sample)), dtype=np.int8)
    return float((abs((1 - 2 * flips) @ sample) >= total * (1 - 1e-9)).mean())
