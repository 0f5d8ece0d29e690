"""The coefficients of a model with an outcome, whether it is a number or a class."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats
from bayesfa.data.inclusion import survey_weights, take_rows
from bayesfa.data.roles import Columns
from bayesfa.data.source import Source, as_source
from bayesfa.data.table import Table
from bayesfa.estimators.effects import DECILES, Measure, describe_measure, effects_table, joint_curve
from bayesfa.estimators.results import required
from bayesfa.estimators.row_methods import RowMethods
from bayesfa.model import rows
from bayesfa.posterior.posterior import posterior_mean
from bayesfa.workflow.targeting.effects import QUARTILES
from bayesfa.workflow.targeting.selection import Tuning

_COMPLETING = 32  # draws, for inexact cells


class Coefficients(RowMethods, ABC):
    """Coefficients, effects and contrasts."""

    _most_draws: int | None = None  # that a contrast averages over

    @property
    def coef_(self) -> Floats:
        """One coefficient for each column of X, in the data's units.

        It is per unit of the logarithm for a logged column, and per latent standard deviation for one in `ordinal`.
        A covariate with two categories has their difference, and one with more has NaN: see `effects`. So has one
        that is not identified. A column of limits, or one that was left out, has zero.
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

    def effects(
        self,
        exposures: Columns | float = None,
        quantiles: tuple[float, float] = QUARTILES,
        ci_prob: float = 0.95,
    ) -> pd.DataFrame:
        """Return each predictor's and covariate's coefficient with an interval, and a joint effect.

        The last row is the change in the outcome when the `exposures`, by default all the predictors, move together
        from one of their `quantiles` to the other. The columns "from" and "to" hold those values.

        "mean" is the coefficient that predicts. Where there is a column "unshrunk", the intervals are confidence
        intervals, and "sd" is that estimate's standard error. Otherwise both describe the posterior. A term
        that is not identified has no numbers. A classifier's table names its positive class in `columns.name`.
        """
        if isinstance(exposures, float):  # which is no column: `ci_prob` may be given alone, by position
            return effects_table(self.fit_, None, quantiles, exposures)
        return effects_table(self.fit_, exposures, quantiles, ci_prob)

    def joint_effects(
        self, exposures: Columns = None, quantiles: Any = DECILES, ci_prob: float = 0.95
    ) -> pd.DataFrame:
        """Return the change in the expected outcome as the exposures move together from their medians to each quantile.

        For a classifier it is a risk difference, with the other columns at their means.
        """
        return joint_curve(self.fit_, exposures, quantiles, ci_prob)

    def contrast(self, a: Any, b: Any, ci_prob: float = 0.95) -> pd.Series:
        """Return the average expected outcome of the rows in `a` less that of the rows in `b`, as in `effects`.

        Both are tables like X. After a survey, they are averaged with its weights if they have that column. For a
        classifier it is a difference in the probability of the positive class.
        """
        tables = self._weighted(a), self._weighted(b)
        if len({table.weights is None for table in tables if len(table) > 1}) > 1:
            raise ValueError(
                "Only one of the two tables has the survey's weights, so their averages would be of different "
                "populations. Give that column to both, or to neither."
            )
        first, second = map(self._average_outcome, tables)
        is_risk = self.fit_.schema.classes is not None
        table = describe_measure(
            self.fit_, lambda draws: first(draws) - second(draws), ci_prob, self._most_draws, is_risk
        )
        return table.iloc[0].rename("contrast")

    def _weighted(self, X: Any) -> Table:
        source = self.fit_.schema.read(X)
        if (weights := survey_weights(self.fit_.schema, source)) is None:
            return self._encode(source)
        return replace(self._encode(source.take(weights > 0.0)), weights=weights[weights > 0.0])

    def _rows_with_outcome(self, X: Any, y: Any, sample_weight: Any) -> tuple[Source, Floats, Floats | None]:
        """Return the rows that a score counts, their outcomes as the fit reads them, and their weights."""
        source = as_source(X)
        outcomes = self.fit_.schema.read_outcome(y, source)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        counted = ~np.isnan(outcomes) & (True if weights is None else weights != 0.0)
        return (
            take_rows(source, None, counted)[0],
            outcomes[counted],
            None if weights is None else weights[counted],
        )

    @abstractmethod
    def _average_outcome(self, table: Table) -> Measure:
        """Return the function from coefficients to the rows' average expected outcome."""

    def _columns(self, table: Table) -> tuple[Floats, Floats]:
        """Return the rows' expected predictors and design, and what the former add to the residual variance."""
        values, added, _ = rows.expected_predictors(
            self.fit_.posterior.spaced(_COMPLETING), table, self._threads
        )
        return np.hstack([values, table.design]), added

    def _gap_variance(self, table: Table) -> Floats:
        """Return what imputed covariates add to the variance of each row's outcome."""
        model, offsets = self.fit_.schema.gaps, self.fit_.prediction_map[1][:, 0]
        if model is None or table.gaps is None:
            return np.zeros(len(table))
        return np.asarray(model.covariances(table.gaps, offsets) @ offsets)

    @property
    def _tuning(self) -> Tuning:
        return required(self.fit_.tuning, "an outcome")

    def _scored_rows(self, table: Table) -> Table:
        if self._tuning.calibration is not None:
            raise ValueError(
                "A cross-validated fit chose its outcome variance from these rows, and adjusts its predictions "
                "afterwards, so its draws' likelihood doesn't describe its predictions. Its held-out errors "
                'are in cv_results_. For leave-one-out, set outcome_variance to "sampled" or a number.'
            )
        if self.fit_.unshrunk is not None:
            raise ValueError(
                "A survey's coefficients are not its draws', so their likelihood doesn't describe it."
            )
        return table.take(~np.isnan(table.values[:, -1]))
