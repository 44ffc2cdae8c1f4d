"""95% confidence intervals from a sample of contingencies, whose losses are heavy-tailed.

A normal or bootstrap interval is too narrow whenever the sample has missed a rare, large blackout. Here each
bound is computed as if one more contingency had given the most extreme result.
"""

import numpy as np
from numpy.typing import ArrayLike

from gridcore._utils.arrays import FloatArray, IntArray
from gridcore._utils.statistics import RESAMPLE_COUNT, ConfidenceInterval

_TAIL_PROBABILITY = 0.025


def compute_proportion_interval(successes: ArrayLike, count: int) -> tuple[FloatArray, FloatArray]:
    """Return the bounds of the exact Clopper-Pearson interval for `successes` out of `count`."""
    from scipy.special import betaincinv

    successes = np.asarray(successes)
    low = np.where(successes > 0, betaincinv(successes, count - successes + 1, _TAIL_PROBABILITY), 0.0)
    high = np.where(successes < count, betaincinv(successes + 1, count - successes, 1 - _TAIL_PROBABILITY), 1.0)
    return low, high


def compute_bounded_mean_interval(bin_counts: IntArray, bin_totals: FloatArray, max_value: float) -> ConfidenceInterval:
    """Return the mean of values in [0, `max_value`] and its interval, from a histogram with narrow bins.

    This is a Bayesian bootstrap with one extra, extreme value. If every value is 0 or `max_value`, it is
    equivalent to `compute_proportion_interval`.
    """
    is_occupied = bin_counts > 0
    rng = np.random.default_rng(0)
    weights = rng.gamma(bin_counts[is_occupied], size=(RESAMPLE_COUNT, int(is_occupied.sum())))
    extra_weight = rng.exponential(size=RESAMPLE_COUNT)
    weighted_sum = weights @ (bin_totals[is_occupied] / bin_counts[is_occupied])
    total_weight = weights.sum(axis=1) + extra_weight
    low = np.quantile(weighted_sum / total_weight, _TAIL_PROBABILITY)
    high = np.quantile((weighted_sum + extra_weight * max_value) / total_weight, 1 - _TAIL_PROBABILITY)
    return ConfidenceInterval(float(bin_totals.sum() / bin_counts.sum()), float(low), float(high))
