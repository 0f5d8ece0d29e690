"""Prediction of one outcome from correlated predictors, through their factors."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import RegressorMixin

from bayesfa.arrays import Floats
from bayesfa.data.distributed import is_dask, reduce_dask
from bayesfa.data.reduction import Reduced, merge, reduce_covariance, reduce_table
from bayesfa.data.roles import Columns, Roles
from bayesfa.data.schema import Schema, learn_schema
from bayesfa.data.streaming import reduce_chunks
from bayesfa.data.table import Table
from bayesfa.estimators.base import FactorModel
from bayesfa.estimators.prediction import Predictions
from bayesfa.estimators.results import posterior_mean
from bayesfa.estimators.settings import Limits, Preset, Settings, check_count
from bayesfa.model.priors import NoisePrior, Prior
from bayesfa.posterior.diagnostics import Watched, diagnose, watch
from bayesfa.posterior.equation import implied_equation
from bayesfa.posterior.posterior import Posterior
from bayesfa.samplers.gibbs.driver import Gibbs
from bayesfa.samplers.method import Job, Method
from bayesfa.workflow.fit import Fit
from bayesfa.workflow.size_limits import MOST_FACTORS, check_memory, check_shape
from bayesfa.workflow.targeting import folds
from bayesfa.workflow.targeting.target import Target

MOST_GRID_VALUES = 1000


class FactorRegression(RegressorMixin, Predictions, FactorModel):  # type: ignore[misc]
    """Regression through a factor model of the predictors and the outcome together.

    Holding the outcome's noise variance low makes the factors attend to the outcome (TEB-FAR; Palmer and Dunson
    2025). Besides the parameters below it takes those of `FactorAnalysis`. The default prior is "mgp", and the
    default rotation varimax.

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

    _preset = Preset(rotation="varimax", prior="mgp")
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
        rotation: str | None = "auto",
        covariates: Columns = None,
        ordinal: Columns = "auto",
        lower_limits: Limits = None,
        upper_limits: Limits = None,
        log_transform: Columns = None,
        method: Method | str = "gibbs",
        chains: int = 4,
        warmup: int | None = None,
        draws: int | None = None,
        thin: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        progress: bool | str = "auto",
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit rows of predictors and their outcomes. NaN is a missing cell, in either.

        `groups` goes to the splitter in `cv`. Dask collections are reduced where they live.
        """
        settings, roles = self._settings()
        if y is None:
            raise ValueError("FactorRegression requires y to be passed, but the target y is None.")
        if groups is not None and not hasattr(self.cv, "split"):
            raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold(10).")
        if is_dask(X):
            return self._fit_parts(settings, *reduce_dask(X, y, roles, self._streamed_folds()))
        schema = learn_schema(X, roles, y)
        check_shape(len(schema.levels), settings, regression=True)
        table = schema.encode(X, y)
        splits = self._split(table, X, y, groups) if self._is_tuned else []
        return self._fit_targeted(settings, schema, reduce_table(table), splits, "rows", table=table)._label(
            X
        )

    def fit_covariance(self, matrix: Any, n_samples: int, mean: Any = None, outcome: str | int = -1) -> Self:
        """Fit the covariance matrix of the predictors and the `outcome`. Predicting rows needs their `mean`.

        A matrix has no rows to hold out, so `outcome_variance` must be "sampled" or a number.
        """
        settings, roles = self._settings()
        if self._is_tuned:
            raise ValueError(
                f"outcome_variance={self.outcome_variance!r} needs rows to cross-validate. For a covariance "
                'matrix, set outcome_variance to "sampled" or a number.'
            )
        schema, reduced = reduce_covariance(matrix, n_samples, mean, roles, outcome)
        return self._fit_targeted(settings, schema, reduced, [], "covariance", mean is not None)._label(
            matrix
        )

    def fit_chunks(self, chunks: Iterable[Any]) -> Self:
        """Fit data larger than memory, in one pass over pairs (X, y)."""
        settings, roles = self._settings()
        schema, parts = reduce_chunks(chunks, roles, outcome=True, folds=self._streamed_folds())
        return self._fit_parts(settings, schema, parts)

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

    def _settings(self) -> tuple[Settings, Roles]:
        settings, roles = super()._settings()
        self._variances()
        if self._kind == "average" and not isinstance(settings.method, Gibbs):
            raise ValueError(
                'outcome_variance="average" needs method="gibbs". Use "cv", "sampled" or a number.'
            )
        if self._kind != "sampled":
            settings.method.check(replace(settings.model(settings.n_factors or 1), outcome_variance=1.0))
        if self._is_tuned and isinstance(self.cv, Real):
            check_count("cv", self.cv, 2)
        return settings, roles

    def _variances(self) -> Floats | None:
        """Return the fixed variance or the user's grid, checked."""
        value = self.outcome_variance
        if isinstance(value, Real) and not isinstance(value, bool) and 0.0 < float(value) < np.inf:
            return np.array([float(value)])
        if not isinstance(value, str) or value not in ("average", "cv", "sampled"):
            raise ValueError(
                f'outcome_variance must be "average", "cv", "sampled" or a positive number, not {value!r}.'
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

    def _fit_parts(self, settings: Settings, schema: Schema, parts: list[Reduced]) -> Self:
        splits = folds.from_parts(parts) if self._is_tuned else []
        return self._fit_targeted(settings, schema, merge(parts), splits, "chunks")

    def _fit_targeted(
        self,
        settings: Settings,
        schema: Schema,
        reduced: Reduced,
        splits: list[folds.Fold],
        source: str,
        has_mean: bool = True,
        table: Table | None = None,
    ) -> Self:
        def check_size(job: Job) -> None:
            check_memory(job.problem, job.model.n_factors, settings)

        most = min(settings.max_factors or MOST_FACTORS, MOST_FACTORS) if settings.n_factors is None else None
        relative = settings.form.standardized
        how = (settings.units, schema.center, settings.method, most, settings.model, check_size)
        target = Target(self._kind, self._variances(), relative, splits, *how)
        self._fit_reduced(settings, schema, reduced, source, has_mean, table, target.start)
        self._fit.arrays["interquartile_ranges"] = _interquartile_ranges(self._fit, reduced, table)
        if not self._fit.diagnostics.converged and self._fit.diagnostics.listed:
            slopes = watch("coef", self._fit.equation.slopes, schema.variables)
            if diagnose([slopes], self._fit.diagnostics.failures).converged:
                self._fit.record.notes.append("The coefficients, which give the predictions, did converge.")
        return self

    def _watch(self, posterior: Posterior, settings: Settings, schema: Schema) -> list[Watched]:
        slopes = implied_equation(posterior).slopes
        return [*super()._watch(posterior, settings, schema), watch("coef", slopes, schema.variables)]


def _interquartile_ranges(fit: Fit, reduced: Reduced, table: Table | None) -> Floats:
    """Return the predictors' own, or the fitted normal's where rows are not at hand or don't show the quartiles."""
    features, terms = fit.features, len(fit.schema.terms)
    design = np.vstack([reduced.root[:, :terms], reduced.rest.design])
    centre = np.array(fit.record.design_mean)
    covariance = design.T @ design / fit.record.n_samples - np.outer(centre, centre)
    effects = posterior_mean(features.coefficients)
    variance = posterior_mean((features.communalities + features.uniquenesses) * features.scale**2)
    ranges = (
        2.0
        * ndtri(0.75)
        * np.sqrt(variance + np.maximum(np.sum(effects * (covariance @ effects), axis=0), 0))
    )
    if table is not None:
        for j in np.flatnonzero(features.fitted & (table.levels[:-1] == 0)):
            seen = ~np.isnan(table.values[:, j])
            if table.side is None or np.mean(table.side[seen, j] != 0) < 0.25:
                ranges[j] = np.ptp(np.quantile(table.values[seen, j], [0.25, 0.75]))
    return np.asarray(ranges)
