"""Confidence intervals that use a prior and still cover every true value (Yu and Hoff 2018; Hoff and Yu 2019).

An interval is the set of values that a test doesn't reject. Each value's test may split its error rate between the
two tails as it likes, and splitting it by the prior makes the interval shorter where the prior is right.
"""

import numpy as np
from scipy.special import stdtrit

from bayesfa.arrays import Floats

_BISECTIONS = 30
# Of the error rate, for either tail. A prior that was itself fitted to the rows can then cost at most a fifth more.
_LEAST_SHARE = 0.4


def t_interval(estimate: Floats, se: Floats, df: float, ci_prob: float) -> tuple[Floats, Floats]:
    """Return the usual equal-tailed interval."""
    reach = -stdtrit(df, 0.5 - 0.5 * ci_prob) * se
    return estimate - reach, estimate + reach


def adaptive_interval(
    estimate: Floats, se: Floats, df: float, mean: Floats, sd: Floats, ci_prob: float
) -> tuple[Floats, Floats]:
    """Return intervals about unbiased estimates, given posterior means and sds. They hold the posterior mean.

    The prior is what is left of the posterior once the estimate's own likelihood is divided out. It is widened to
    at least a standard error, so that no direction loses its power.
    """
    unit = np.where(se > 0.0, se, 1.0)
    from_prior = 1.0 - np.minimum(np.square(sd / unit), 1.0)  # as a share of the posterior's precision
    offset, alpha = (estimate - mean) / unit, 1.0 - ci_prob
    lower = estimate - se * _reach(from_prior, -offset, df, alpha)
    upper = estimate + se * _reach(from_prior, offset, df, alpha)
    return np.minimum(lower, mean), np.maximum(upper, mean)


def _reach(from_prior: Floats, offset: Floats, df: float, alpha: float) -> Floats:
    """Return how many standard errors the upper end is above the estimate, by bisection on that tail's share."""
    low, high = np.full_like(offset, _LEAST_SHARE), np.full_like(offset, 1.0 - _LEAST_SHARE)
    for _ in range(_BISECTIONS):
        share = 0.5 * (low + high)
        reach = -stdtrit(df, alpha * share)
        # The best share solves this at 2 se (value - prior mean) / prior variance.
        too_small = -reach - stdtrit(df, alpha * (1.0 - share)) < 2.0 * from_prior * (
            from_prior * reach + offset
        )
        low, high = np.where(too_small, share, low), np.where(too_small, high, share)
    return np.asarray(reach)
