"""Prediction of one outcome from correlated predictors, through their factors."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from bayesfa.data.distributed import reduce_dask
from bayesfa.data.reduction import Reduced, merge, reduce_covariance
from bayesfa.data.schema import Schema
from bayesfa.data.source import Source, is_dask
from bayesfa.data.streaming import reduce_chunks
from bayesfa.data.training import refuse_weights
from bayesfa.dialect import setting
from bayesfa.estimators.prediction import Predictions
from bayesfa.estimators.targeted import TargetedModel
from bayesfa.workflow.request import Data, Request
from bayesfa.workflow.targeting import folds


class FactorRegression(RegressorMixin, Predictions, TargetedModel):  # type: ignore[misc]
    """Regression through a factor model of the predictors and the outcome together.

    Holding the outcome's noise variance low makes the factors attend to the outcome (TEB-FAR; Palmer and Dunson
    2025). Besides the parameters below it takes those of `FactorAnalysis`. The default prior is "mgp", the
    default rotation varimax, and a predictor acts through its observed value unless `ordinal` names it.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" adds factors until the last are idle, and keeps them all, since minor ones may predict.
    outcome_variance : "average", "cv", "sampled" or float
        "cv" fixes it at the grid value with the least cross-validated error. "average" mixes the grid's
        posteriors, weighted by that error, and adds direct effects and confidence intervals.
        "sampled" is the ordinary joint model. A number is a share of the
        outcome's variance, after any covariates; or, with `scale=False`, a variance in its own units.
    cv : int, splitter or iterable of splits
        A number deals the rows out to that many folds in turn. Streamed data need a number.
    grid : array, optional
        The outcome variances to try. The default runs from 0.01 of the outcome's variance to all of it, and
        lower if the predictors nearly determine the outcome.
    survey : Survey, optional
        The columns of X that hold a sampling design.

    Examples
    --------
    >>> import bayesfa as bf
    >>> example = bf.datasets.make_two_factor_example(random_state=0)
    >>> fit = bf.FactorRegression(1, random_state=0).fit(example.data[:4000], example.target[:4000])
    >>> fit.score(example.data[4000:], example.target[4000:]) > 0.5
    True
    """

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Fit rows of predictors and their outcomes. NaN is a missing cell, in either.

        `groups` goes to the splitter in `cv`, and `sample_weight` counts how often each row occurred. Dask
        collections are reduced where they live.
        """
        if not is_dask(X):
            return self._fit_rows(X, y, groups, sample_weight)
        request, roles = self._settings(streamed=True)
        self._check_arguments(y, groups)
        refuse_weights(sample_weight)
        return self._fit_parts(request, *reduce_dask(X, y, roles, self._streamed_folds()))

    def fit_covariance(self, matrix: Any, n_samples: int, mean: Any = None, outcome: str | int = -1) -> Self:
        """Fit the covariance matrix of the predictors and the `outcome`. Predicting rows needs their `mean`.

        A matrix has no rows to hold out, so `outcome_variance` must be "sampled" or a number.
        """
        request, roles = self._settings()
        if self._is_tuned:
            raise ValueError(
                f"{setting('outcome_variance', self.outcome_variance)} needs rows to cross-validate. For a covariance "
                f"matrix, use {setting('outcome_variance', 'sampled')} or a number."
            )
        schema, reduced = reduce_covariance(matrix, n_samples, mean, roles, outcome)
        return self._fit_data(Data(schema, (reduced,), "covariance", mean is not None), request, matrix)

    def fit_chunks(self, chunks: Iterable[Any]) -> Self:
        """Fit data larger than memory, in one pass over pairs (X, y)."""
        request, roles = self._settings(streamed=True)
        schema, parts = reduce_chunks(chunks, roles, outcome=True, folds=self._streamed_folds())
        return self._fit_parts(request, schema, parts)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R^2 of the predictions, over the rows whose outcome is known."""
        from sklearn.metrics import r2_score

        if is_dask(X):  # which is predicted where it lives
            predicted = np.asarray(self.predict(X))
            source, outcomes, weights = self._rows_with_outcome(
                Source(predicted[:, None], None), y, sample_weight
            )
            return float(r2_score(outcomes, source.floats()[:, 0], sample_weight=weights))
        source, outcomes, weights = self._rows_with_outcome(X, y, sample_weight)
        return float(r2_score(outcomes, self.predict(source), sample_weight=weights))

    def _streamed_folds(self) -> int:
        if self._is_tuned and not isinstance(self.cv, Integral):
            raise ValueError(f"For streamed data cv must be a number of folds, not {self.cv!r}.")
        return int(self.cv) if self._is_tuned else 1

    def _fit_parts(self, request: Request, schema: Schema, parts: list[Reduced]) -> Self:
        splits = folds.from_parts(parts) if self._is_tuned else []
        return self._fit_data(Data(schema, (merge(parts),), "chunks", folds=splits), request)
