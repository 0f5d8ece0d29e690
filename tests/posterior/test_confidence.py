import numpy as np
import pytest
from scipy.stats import norm

from bayesfa.posterior.confidence import adaptive_interval, t_interval

ERRORS = norm.ppf((np.arange(1000) + 0.5) / 1000)


def under_prior(estimates, variance):
    """The intervals, with a standard error of one and a normal prior about zero."""
    kept, ones = variance / (1 + variance), np.ones(len(estimates))
    return adaptive_interval(estimates, ones, 1e6, kept * estimates, np.sqrt(kept) * ones, 0.95)


@pytest.mark.parametrize("variance", [0.05, 3.0])
@pytest.mark.parametrize("truth", [0.0, 1.0, -3.0, 20.0])
def test_every_true_value_is_covered_whatever_the_prior(truth, variance):
    lower, upper = under_prior(truth + ERRORS, variance)
    # Holding the posterior mean adds a little, where that is far from the estimate.
    assert 0.948 < np.mean((lower <= truth) & (truth <= upper)) < 0.971


def test_a_prior_that_follows_the_estimate_costs_at_most_a_fifth_more_errors():
    lower, upper = adaptive_interval(ERRORS, np.ones(1000), 1e6, ERRORS, np.zeros(1000), 0.95)
    assert np.mean((lower <= 0) & (upper >= 0)) > 0.939


def test_a_right_prior_shortens_the_interval_and_a_flat_one_leaves_it():
    usual = t_interval(ERRORS, np.ones(1000), 1e6, 0.95)
    assert (
        np.diff(under_prior(ERRORS * np.sqrt(1.05), 0.05), axis=0).mean()
        < 0.98 * np.diff(usual, axis=0).mean()
    )
    np.testing.assert_allclose(under_prior(ERRORS, 1e9), usual, atol=1e-6)
