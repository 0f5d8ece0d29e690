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
    The people have the covariates of one row of the `design`.
    """

    def __init__(
        self, white: Parameters, steps: Sequence[Floats], items: Ints, signs: Floats, design: Floats
    ) -> None:
        first, counts = cut_ranges(np.array([len(own) + 1 for own in steps]))
        spread = np.sqrt(np.square(white.loadings[:, items]).sum(axis=2) + white.noise[:, items])
        self.loadings = white.loadings[:, items] / spread[:, :, None]
        self.series = np.zeros((_TERMS if counts[items].any() else 1, *spread.shape))
        self.series[0], self.variances = spread, spread**2
        for place, j in enumerate(items):
            if counts[j]:
                means = white.coefficients[:, :, j] @ design
                cuts = white.thresholds[:, first[j] : first[j] + counts[j]] - means[:, None]
                cuts /= spread[:, place, None]
                self.series[:, :, place], self.variances[:, place] = _expand(cuts, steps[j])
        self.series *= signs

    def _covariances(self, correlations: Floats) -> Floats:
        """Return the covariances (draw, item, item) of the items' scores, given their latent correlations."""
        result = np.zeros((1, 1, 1))
        for term in self.series[::-1]:
            result = (result + term[:, :, None] * term[:, None, :]) * correlations
        return np.asarray(result)

    def _variance(self, correlations: Floats) -> Floats:
        covariances = self._covariances(correlations)
        between = covariances.sum(axis=(1, 2)) - np.trace(covariances, axis1=1, axis2=2)
        return np.asarray(between + self.variances.sum(axis=1))

    def omega(self, axes: Floats) -> Floats:
        """Return the share of the sum's variance that lies along some orthonormal axes (draw, factor, axis)."""
        chosen = self.loadings @ axes
        explained = self._covariances(chosen @ chosen.mT).sum(axis=(1, 2))
        return np.asarray(explained / self._variance(self.loadings @ self.loadings.mT))

    def alpha(self, correlations: Floats | None) -> Floats:
        """Return Cronbach's alpha if the items have these latent correlations, or else the model's."""
        whole = self._variance(self.loadings @ self.loadings.mT if correlations is None else correlations)
        size = self.variances.shape[1]
        return np.asarray((1.0 - self.variances.sum(axis=1) / whole) * size / (size - 1))


def _expand(cuts: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """Return a step function's coefficients (term, draw) on the normalized Hermite polynomials, and its variance."""
    series = np.empty((_TERMS, len(cuts)))
    previous, current = np.zeros_like(cuts), np.exp(-0.5 * cuts**2) / np.sqrt(2.0 * np.pi)
    for order in range(1, _TERMS + 1):
        series[order - 1] = current @ steps / np.sqrt(order)
        previous, current = current, (cuts * current - np.sqrt(order - 1.0) * previous) / np.sqrt(order)
    above, scores = ndtr(-cuts), np.cumsum(steps)
    return series, above @ np.diff(scores**2, prepend=0.0) - (above @ steps) ** 2
