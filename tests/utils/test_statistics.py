import numpy as np
import pytest
from scipy import stats

from gridcore._utils.statistics import MIN_NORMAL_SAMPLE_SIZE, compute_mean_interval, compute_sign_flip_p_value


@pytest.mark.parametrize("count", [30, MIN_NORMAL_SAMPLE_SIZE])
def test_interval_matches_scipy_bootstrap(count):
    values = np.random.default_rng(1).exponential(100, count)
    expected = stats.bootstrap([values], np.mean, n_resamples=4000, method="percentile", rng=2)
    _, *bounds = compute_mean_interval(values)
    assert bounds == pytest.approx(expected.confidence_interval, abs=0.2 * expected.standard_error)


@pytest.mark.parametrize("count", [9, 40, MIN_NORMAL_SAMPLE_SIZE])
def test_p_value_matches_scipy_permutation_test(count):
    values = np.random.default_rng(1).normal(1.5 / count**0.5, 1, count)
    expected = stats.permutation_test([values], np.mean, permutation_type="samples", n_resamples=2000, batch=200, rng=2)
    assert compute_sign_flip_p_value(values) == pytest.approx(expected.pvalue, abs=0.03)


def test_single_value_has_nan_interval_and_p_value_of_1():
    interval = compute_mean_interval([5])
    assert interval.mean == 5 and np.isnan(interval.low) and not interval.excludes_zero
    assert compute_sign_flip_p_value([5]) == compute_sign_flip_p_value([]) == 1
