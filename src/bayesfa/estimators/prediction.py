"""What a fitted regression says about its outcome."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.data.distributed import is_dask, map_rows
from bayesfa.data.table import Table
from bayesfa.estimators.results import required
from bayesfa.estimators.row_methods import RowMethods
from bayesfa.model import rows
from bayesfa.model.parameters import Parameters
from bayesfa.posterior.posterior import flatten, posterior_mean
from bayesfa.wording import check_probability
from bayesfa.workflow.targeting.selection import Tuning

JOINT_EFFECT = "all predictors, +IQR"

_BLOCK_VALUES = 2**22  # draws times rows


class Predictions(RowMethods):
    """Coefficients, predictions and their intervals."""

    @property
    def coef_(self) -> Floats:
        """One coefficient for each column of X, in the data's units.

        It is per unit of the logarithm for a logged column, and per latent standard deviation for an ordinal one.
        A covariate with two categories has their difference, and one with more has NaN: see `effects`. A column
        of limits has zero.
        """
        return self.fit_.by_column(*(own[:, 0] for own in self.fit_.prediction_map))

    @property
    def intercept_(self) -> float:
        """The prediction where every column is zero; NaN after a covariance matrix with no mean."""
        return float(posterior_mean(self.fit_.intercepts))

    @property
    def outcome_loadings_(self) -> pd.Series:
        """The outcome's loading on each factor."""
        loadings = posterior_mean(self.fit_.posterior.loadings[:, :, -1])
        return pd.Series(loadings, self._factors, name=self.fit_.schema.outcome)

    @property
    def outcome_variance_(self) -> float:
        """The outcome's noise variance as it was given or chosen, or else its mean; a share if `scale` is on."""
        return float(self._tuning.variance or self.fit_.outcome_variances.mean())

    @property
    def cv_results_(self) -> pd.DataFrame:
        """At each grid value: the held-out mean squared error, its standard error, and its weight in the fit."""
        tuning = self._tuning
        grid = required(tuning.grid, 'outcome_variance="average" or "cv"')
        return pd.DataFrame(
            {"outcome_variance": grid, "mse": tuning.mse, "mse_se": tuning.mse_se, "weight": tuning.weights}
        )

    def effects(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return the mean, sd and equal-tailed interval of each predictor's and covariate's coefficient.

        The last row is the change in the outcome when every predictor rises by its interquartile range.
        """
        fit, tails = self.fit_, _tails(ci_prob)
        slopes, first = flatten(fit.equation.slopes), int(fit.schema.center)
        joint = slopes @ required(fit.interquartile_ranges, "an outcome")
        draws = np.column_stack([slopes, flatten(fit.equation.offsets)[:, first:], joint])
        lower, upper = np.quantile(draws, tails, axis=0)
        return pd.DataFrame(
            {"mean": draws.mean(axis=0), "sd": draws.std(axis=0), "lower": lower, "upper": upper},
            pd.Index([*fit.schema.variables, *fit.schema.terms[first:], JOINT_EFFECT], name="term"),
        )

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
        return self._by_block(table, lambda mean, _: mean.mean(axis=0)[:, None])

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

    @property
    def _tuning(self) -> Tuning:
        return required(self.fit_.tuning, "an outcome")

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
        return np.concatenate([use(*rows.outcome_moments(parameters, own, self._threads)) for own in blocks])

    def _scored_rows(self, table: Table) -> Table:
        if self._tuning.calibration is not None:
            raise ValueError(
                "A cross-validated fit chose its outcome variance from these rows, and scales its predictions' "
                "spread afterwards, so its draws' likelihood doesn't describe its predictions. Its held-out errors "
                'are in cv_results_. For leave-one-out, set outcome_variance to "sampled" or a number.'
            )
        return table.take(~np.isnan(table.values[:, -1]))

    def _log_likelihood(self, draws: Parameters, table: Table) -> Floats:
        """Return the log likelihood of each outcome given its row's predictors."""
        mean, variance = rows.outcome_moments(draws, table, self._threads)
        return np.asarray(
            -0.5 * (np.log(2.0 * np.pi * variance) + (table.values[:, -1] - mean) ** 2 / variance)
        )

    def _replicates(self, draws: Parameters, table: Table, rng: Generator) -> tuple[Floats, Floats]:
        mean, variance = rows.outcome_moments(draws, table, self._threads)
        return table.values[:, -1], mean + np.sqrt(variance) * rng.standard_normal(mean.shape)


def _tails(ci_prob: Any) -> list[float]:
    return [0.5 + side * check_probability(ci_prob) for side in (-0.5, 0.5)]
