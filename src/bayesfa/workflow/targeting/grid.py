"""The outcome variances to try."""

from dataclasses import dataclass

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.data.problem import Problem

_SHARES = np.array([0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0])
# A binary outcome has no scale, so its noise only sets how large its loadings may be. The error hardly changes below
# these values, where a spare column takes over the noise and the chains stall.
_BINARY = np.array([0.1, 0.2, 0.4, 0.7, 1.0])
_LEAST_SHARE = 1e-7
_LOW_STEPS = 6


@dataclass(frozen=True)
class VarianceGrid:
    """Increasing variances: shares of the outcome's own if `relative`, and otherwise in the data's units."""

    values: Floats
    relative: bool

    def working(self, problem: Problem) -> Floats:
        """Return the variances in a problem's working units."""
        return np.asarray(self.values * (problem.variance[-1] if self.relative else problem.unit[-1] ** -2.0))


def default_grid(problem: Problem, relative: bool, unexplained: float) -> VarianceGrid:
    """Return a grid that reaches well under the share of the outcome's variance that a pilot fit leaves."""
    if problem.all_levels[-1]:
        return VarianceGrid(_BINARY, relative)
    least = max(0.1 * unexplained, _LEAST_SHARE)
    steps = min(round(np.log(_SHARES[0] / least)), _LOW_STEPS)
    shares = np.r_[np.geomspace(least, _SHARES[0], max(steps, 0), endpoint=False), _SHARES]
    return VarianceGrid(
        shares if relative else shares * problem.variance[-1] * problem.unit[-1] ** 2, relative
    )


def neighbours(shares: Floats) -> Floats:
    """Return the weights (grid, grid) with which values share their draws.

    Values within a few hundredths and a small ratio of one another have all but the same posterior. Pooling them
    lets a fine grid cost no more than a coarse one, whose values stay on their own.
    """
    places = shares / 0.04 + np.log(shares) / 0.3
    weights = np.exp(-0.5 * np.square(places[:, None] - places))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
