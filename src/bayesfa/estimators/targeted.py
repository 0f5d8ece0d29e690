"""What the estimators with an outcome share: their parameters, and the fit to rows."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.data.reduction import reduce_table
from bayesfa.data.roles import Columns, Missing, Roles
from bayesfa.data.source import as_source
from bayesfa.data.survey import Survey
from bayesfa.data.training import Training, training_rows
from bayesfa.dialect import setting
from bayesfa.estimators.base import FactorModel
from bayesfa.estimators.coefficients import Coefficients
from bayesfa.estimators.settings import Limits, Preset, RotationChoice, check_count
from bayesfa.model.priors import NoisePrior, Prior
from bayesfa.samplers.method import Method
from bayesfa.workflow.request import Data, Request, Targeting
from bayesfa.workflow.size_limits import check_shape
from bayesfa.workflow.targeting import folds

MOST_GRID_VALUES = 1000


class TargetedModel(Coefficients, FactorModel):
    """A factor model of the predictors and an outcome together."""

    _preset = Preset(rotation="varimax", gibbs_prior="mgp", likert=False)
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
        drop_uniform_rows: bool = False,
        survey: Survey | None = None,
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

    def _fit_rows(self, X: Any, y: Any, groups: Any, sample_weight: Any) -> Self:
        request, roles = self._settings()
        self._check_arguments(y, groups)
        rows = training_rows(X, y, roles, sample_weight, request.seed)
        check_shape(rows.schema, request)
        splits = self._split(rows, X, y, groups) if self._is_tuned else []
        reduced, weighted = reduce_table(rows.table), sample_weight is not None
        data = Data(
            rows.schema, (reduced,), "rows", True, rows.table, splits, rows.strata, weighted, rows.fingerprint
        )
        return self._fit_data(data, request, X)

    def _check_arguments(self, y: Any, groups: Any) -> None:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if groups is not None and not hasattr(self.cv, "split"):
            raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold(10).")

    @property
    def _kind(self) -> str:
        return self.outcome_variance if isinstance(self.outcome_variance, str) else "fixed"

    @property
    def _is_tuned(self) -> bool:
        return self._kind in ("average", "cv")

    def _settings(self, streamed: bool = False) -> tuple[Request, Roles]:
        request, roles = super()._settings(streamed)
        request = replace(request, targeting=Targeting(self._kind, self._variances()))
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

    def _split(self, rows: Training, X: Any, y: Any, groups: Any) -> list[folds.Fold]:
        if isinstance(self.cv, Integral):
            return folds.deal(rows.table, int(self.cv))
        from sklearn.model_selection import check_cv

        places = np.arange(len(as_source(X)))
        splits = (
            (
                np.flatnonzero(np.isin(rows.origin, places[training])),
                np.flatnonzero(np.isin(rows.origin, places[test])),
            )
            for training, test in check_cv(self.cv).split(X, y, groups)
        )
        return folds.from_splits(rows.table, splits)
