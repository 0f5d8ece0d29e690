"""What a fitted regression says about its outcome."""

from typing import Any

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.data.distributed import map_rows
from bayesfa.data.source import is_dask
from bayesfa.data.table import Table
from bayesfa.estimators.coefficients import Coefficients
from bayesfa.estimators.effects import Measure
from bayesfa.model import rows
from bayesfa.model.parameters import Parameters
from bayesfa.wording import check_probability

_BLOCK_VALUES = 2**22  # draws times rows


class Predictions(Coefficients):
    """Predictions of a number, and their intervals."""

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return the outcome's posterior mean for each row and, if asked, the sd of a new observation.

        Missing predictors are integrated out. A Dask collection stays lazy.
        """
        if is_dask(X):
            mean = map_rows(self._means, X, None)
            return (mean, map_rows(self._sds, X, None)) if return_std else mean
        return (self._means(X), self._sds(X)) if return_std else self._means(X)

    def predict_interval(self, X: Any, ci_prob: float = 0.95) -> Any:
        """Return an equal-tailed interval for a new observation of each row's outcome, of shape (rows, 2).

        After cross-validation its width is scaled to match the held-out errors.
        """
        tails = _tails(ci_prob)

        def ends(block: Any) -> Floats:
            offsets = self._spread(
                block, lambda mean, variance: rows.mixture_quantiles(mean, variance, tails, self._threads)
            )
            return self._means(block)[:, None] + offsets

        return map_rows(ends, X, ["lower", "upper"]) if is_dask(X) else ends(X)

    def _means(self, X: Any) -> Floats:
        return self._average(X, self.fit_.prediction_map, self._latent_means)[:, 0]

    def _latent_means(self, table: Table) -> Floats:
        if self.fit_.unshrunk is not None:
            return np.asarray(self._columns(table)[0] @ np.vstack(self.fit_.prediction_map))
        return self._by_block(table, lambda mean, _: mean.mean(axis=0)[:, None])

    def _average_outcome(self, table: Table) -> Measure:
        average = np.average(self._columns(table)[0], axis=0, weights=table.weights)
        return lambda draws: draws @ average[:, None]

    def _sds(self, X: Any) -> Floats:
        return self._spread(X, lambda mean, variance: np.sqrt(np.mean(mean**2 + variance, axis=0)))

    def _spread(self, X: Any, measure: Any) -> Floats:
        """Apply a measure to each row's predictive distribution, centred and calibrated."""
        stretch, extra = (
            np.sqrt(self._tuning.calibration or 1.0),
            self._extra_variance(self.fit_.row_parameters),
        )
        return self._by_block(
            self._encode(X),
            lambda mean, variance: measure(stretch * (mean - mean.mean(axis=0)), variance + extra),
        )

    def _extra_variance(self, draws: Parameters) -> Floats:
        """Return what brings each draw's residual variance to the calibrated one, if there were folds.

        Draws from different grid values differ in it for no reason in the data. What latent predictors add is kept.
        """
        if self._tuning.calibration is None:
            return np.zeros(1)
        residual = rows.regression(draws)[2][:, None]
        return np.asarray(self._tuning.calibration * residual.mean() - residual)

    def _by_block(self, table: Table, use: Any) -> Floats:
        """Summarize the outcome's mean and variance under each draw, for a bounded number of rows at a time."""
        parameters = self.fit_.row_parameters
        size = _BLOCK_VALUES // len(parameters.noise)
        blocks = (table.take(slice(first, first + size)) for first in range(0, max(len(table), 1), size))
        moments = (
            (*rows.outcome_moments(parameters, own, self._threads), self._gap_variance(own)) for own in blocks
        )
        return np.concatenate([use(mean, variance + added) for mean, variance, added in moments])

    def _log_likelihood(self, draws: Parameters, table: Table) -> Floats:
        """Return the log likelihood of each outcome given its row's predictors."""
        mean, variance = rows.outcome_moments(draws, table, self._threads)
        return np.asarray(
            -0.5 * (np.log(2.0 * np.pi * variance) + (table.values[:, -1] - mean) ** 2 / variance)
        )

    def _replicates(self, draws: Parameters, table: Table, rng: Generator) -> Floats:
        mean, variance = rows.outcome_moments(draws, table, self._threads)
        return np.asarray(mean + np.sqrt(variance) * rng.standard_normal(mean.shape))


def _tails(ci_prob: Any) -> list[float]:
    return [0.5 + side * check_probability(ci_prob) for side in (-0.5, 0.5)]
