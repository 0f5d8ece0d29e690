"""The reliability of a sum of items as they were recorded, in every draw.

An ordinal item is a step function of its latent value. Written in Hermite polynomials, two such functions have a
covariance that is a power series in their latent correlation (Mehler's formula), which gives Green and Yang's omega.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from bayesfa.arrays import Floats, Ints
from bayesfa.data.cells import cut_ranges
from bayesfa.model.parameters import Parameters

_TERMS = 60


class SumScore:
    """Some items, each added or subtracted, under draws whose factors are independent.

    `steps` has, for every variable, the differences between its levels' scores; a continuous one has none.
    """

    def __init__(self, white: Parameters, steps: Sequence[Floats], items: Ints, signs: Floats) -> None:
        first, counts = cut_ranges(np.array([len(own) + 1 for own in steps]))
        spread = np.sqrt(np.square(white.loadings[:, items]).sum(axis=2) + white.noise[:, items])
        self.loadings = white.loadings[:, items] / spread[:, :, None]
        self.series = np.zeros((_TERMS if counts[items].any() else 1, *spread.shape))
        self.series[0], self.variances = spread, spread**2
        for place, j in enumerate(items):
            if counts[j]:
                cuts = white.thresholds[:, first[j] : first[j] + counts[j]] / spread[:, place, None]
                self.series[:, :, place], self.variances[:, place] = _expand(cuts, steps[j])
        self.series *= signs

    def shared(self, loadings: Floats) -> Floats:
        """Return the covariances (draw, item, item) of the items' expectations given factors with these loadings."""
        correlations, result = loadings @ loadings.mT, np.zeros((1, 1, 1))
        for term in self.series[::-1]:
            result = (result + term[:, :, None] * term[:, None, :]) * correlations
        return np.asarray(result)

    def omega(self, n_factors: int) -> Floats:
        """Return the share of the sum's variance that the first factors explain. Any others are correlated noise."""
        common = self.shared(self.loadings)
        whole = common.sum(axis=(1, 2)) - np.trace(common, axis1=1, axis2=2) + self.variances.sum(axis=1)
        if n_factors < self.loadings.shape[2]:
            common = self.shared(self.loadings[:, :, :n_factors])
        return np.asarray(common.sum(axis=(1, 2)) / whole)


def _expand(cuts: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """Return a step function's coefficients (term, draw) on the normalized Hermite polynomials, and its variance."""
    series = np.empty((_TERMS, len(cuts)))
    previous, current = np.zeros_like(cuts), np.exp(-0.5 * cuts**2) / np.sqrt(2.0 * np.pi)
    for order in range(1, _TERMS + 1):
        series[order - 1] = current @ steps / np.sqrt(order)
        previous, current = current, (cuts * current - np.sqrt(order - 1.0) * previous) / np.sqrt(order)
    above, scores = ndtr(-cuts), np.cumsum(steps)
    return series, above @ np.diff(scores**2, prepend=0.0) - (above @ steps) ** 2
