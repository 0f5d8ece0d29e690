"""Prediction of one outcome from correlated predictors, through their factors."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from bayesfa.arrays import Floats
from bayesfa.data.distributed import is_dask, reduce_dask
from bayesfa.data.reduction import Reduced, merge, reduce_covariance, reduce_table
from bayesfa.data.roles import Columns, Missing, Roles
from bayesfa.data.schema import Schema, learn_schema
from bayesfa.data.streaming import reduce_chunks
from bayesfa.data.table import Table
from bayesfa.dialect import setting
from bayesfa.estimators.base import FactorModel
from bayesfa.estimators.prediction import Predictions
from bayesfa.estimators.settings import Limits, Preset, RotationChoice, check_count
from bayesfa.model.priors import NoisePrior, Prior
from bayesfa.samplers.gibbs.driver import Gibbs
from bayesfa.samplers.method import Method
from bayesfa.workflow.request import Data, Request, Targeting
from bayesfa.workflow.size_limits import check_shape
from bayesfa.workflow.targeting import folds

MOST_GRID_VALUES = 1000


class FactorRegression(RegressorMixin, Predictions, FactorModel):  # type: ignore[misc]
    """Regression through a factor model of the predictors and the outcome together.

    Holding the outcome's noise variance low makes the factors attend to the outcome (TEB-FAR; Palmer and Dunson
    2025). Besides the parameters below it takes those of `FactorAnalysis`. The default prior is "mgp", the
    default rotation varimax, and `ordinal="auto"` takes whole numbers with at most four levels.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" adds factors until the last are idle, and keeps them all, since minor ones may predict.
    outcome_variance : "average", "cv", "sampled" or float
        "cv" fixes it at the grid value with the least cross-validated error. "average" mixes the grid's
        posteriors, weighted by that error. "sampled" is the ordinary joint model. A number is a share of the
        outcome's variance, after any covariates; or, with `scale=False`, a variance in its own units.
    cv : int, splitter or iterable of splits
        A number deals the rows out to that many folds in turn. Streamed data need a number.
    grid : array, optional
        The outcome variances to try. The default runs from 0.01 of the outcome's variance to all of it, and
        lower if the predictors nearly determine the outcome.

    Examples
    --------
    >>> import bayesfa as bf
    >>> example = bf.datasets.make_two_factor_example(random_state=0)
    >>> fit = bf.FactorRegression(1, random_state=0).fit(example.data[:4000], example.target[:4000])
    >>> fit.score(example.data[4000:], example.target[4000:]) > 0.5
    True
    """

    _preset = Preset(rotation="varimax", prior="mgp", likert=False)
    outcome_variance: float | str
    cv: Any
    grid: Any

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        outcome_variance: float | str = "average",
        cv: Any = 10,
        grid: Any = None,
        max_components: int | None = None,
        prior: Prior | str | None = None,
        noise_prior: NoisePrior | None = None,
        center: bool = True,
        scale: bool = True,
        identification: str | None = "align",
        rotation: RotationChoice = "auto",
        covariates: Columns = None,
        ordinal: Columns = "auto",
        lower_limits: Limits = None,
        upper_limits: Limits = None,
        log_transform: Columns = None,
        missing: Missing = None,
        keep_codes: bool = False,
        method: Method | str = "gibbs",
        chains: int = 4,
        warmup: int | None = None,
        draws: int | None = None,
        thin: int | None = None,
        solution: int = 1,
        n_jobs: int | None = None,
        random_state: Any = None,
        progress: bool | str = "auto",
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit rows of predictors and their outcomes. NaN is a missing cell, in either.

        `groups` goes to the splitter in `cv`. Dask collections are reduced where they live.
        """
        request, roles = self._settings(streamed=is_dask(X))
        if y is None:
            raise ValueError("FactorRegression requires y to be passed, but the target y is None.")
        if groups is not None and not hasattr(self.cv, "split"):
            raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold(10).")
        if is_dask(X):
            return self._fit_parts(request, *reduce_dask(X, y, roles, self._streamed_folds()))
        schema = learn_schema(X, roles, y)
        check_shape(schema, request)
        table = schema.encode(X, y, screened=True)
        splits = self._split(table, X, y, groups) if self._is_tuned else []
        return self._fit_data(Data(schema, (reduce_table(table),), "rows", True, table, splits), request, X)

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

        predicted, y = np.asarray(self.predict(X)), np.asarray(y, dtype=float)
        if len(y) != len(predicted):
            raise ValueError(f"X and y have inconsistent numbers of samples: {len(predicted)} and {len(y)}.")
        known = ~np.isnan(y.reshape(len(y)))
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(r2_score(y[known], predicted[known], sample_weight=weights))

    @property
    def _kind(self) -> str:
        return self.outcome_variance if isinstance(self.outcome_variance, str) else "fixed"

    @property
    def _is_tuned(self) -> bool:
        return self._kind in ("average", "cv")

    def _settings(self, streamed: bool = False) -> tuple[Request, Roles]:
        request, roles = super()._settings(streamed)
        request = replace(request, targeting=Targeting(self._kind, self._variances()))
        if self._kind == "average" and not isinstance(request.method, Gibbs):
            raise ValueError(
                f"{setting('outcome_variance', 'average')} needs {setting('method', 'gibbs')}. "
                "Use 'cv', 'sampled' or a number."
            )
        if self._is_tuned and isinstance(self.cv, Real):
            check_count("cv", self.cv, 2)
        return request, roles

    def _variances(self) -> Floats | None:
        """Return the fixed variance or the user's grid, checked."""
        value = self.outcome_variance
        if isinstance(value, Real) and not isinstance(value, bool) and 0.0 < float(value) < np.inf:
            return np.array([float(value)])
        if not isinstance(value, str) or value not in ("average", "cv", "sampled"):
            raise ValueError(
                f"{setting('outcome_variance')} must be 'average', 'cv', 'sampled' or a positive number, not {value!r}."
            )
        if self.grid is None or not self._is_tuned:
            return None
        grid = np.asarray(self.grid)
        if grid.ndim != 1 or grid.dtype.kind not in "fiu" or not np.all((grid > 0) & (grid < np.inf)):
            raise ValueError(f"grid must be a list of positive variances, not {self.grid!r}.")
        if not 1 <= len(grid) <= MOST_GRID_VALUES:
            raise ValueError(f"grid must have from 1 to {MOST_GRID_VALUES:,} values, not {len(grid):,}.")
        return np.unique(grid.astype(float))

    def _split(self, table: Table, X: Any, y: Any, groups: Any) -> list[folds.Fold]:
        if isinstance(self.cv, Integral):
            return folds.deal(table, int(self.cv))
        from sklearn.model_selection import check_cv

        return folds.from_splits(table, check_cv(self.cv).split(X, y, groups))

    def _streamed_folds(self) -> int:
        if self._is_tuned and not isinstance(self.cv, Integral):
            raise ValueError(f"For streamed data cv must be a number of folds, not {self.cv!r}.")
        return int(self.cv) if self._is_tuned else 1

    def _fit_parts(self, request: Request, schema: Schema, parts: list[Reduced]) -> Self:
        splits = folds.from_parts(parts) if self._is_tuned else []
        return self._fit_data(Data(schema, (merge(parts),), "chunks", folds=splits), request)
