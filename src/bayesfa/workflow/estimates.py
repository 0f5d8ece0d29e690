"""A fit's results as frames with intervals, and the choice of what to show when not everything fits."""

from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.posterior.confidence import t_interval
from bayesfa.posterior.intervals import describe as describe
from bayesfa.posterior.posterior import posterior_mean
from bayesfa.wording import check_probability
from bayesfa.workflow.assessment import SALIENT as SALIENT
from bayesfa.workflow.confirmatory.results import describe_factor_means, obstacle
from bayesfa.workflow.fit import Fit
from bayesfa.workflow.targeting.effects import QUARTILES
from bayesfa.workflow.targeting.run import busy_factors


def largest(values: pd.Series, most: int) -> Ints:
    """Return the positions of the largest values by size, in their own order."""
    return np.sort(np.argsort(-np.abs(values.to_numpy()), kind="stable")[:most])


class Estimates:
    """Each table is worked out when it is first asked for, and is None if the fit has no such result."""

    def __init__(self, model: Any, ci_prob: float = 0.95) -> None:
        if not hasattr(type(model), "fit_"):
            raise TypeError(f"Expected a fitted bayesfa estimator, not {type(model).__name__}.")
        self.model: Any = model
        self.ci_prob: float = check_probability(ci_prob)
        self.fit: Fit = model.fit_
        self.variables: pd.Index = pd.Index(self.fit.schema.variables, name="variable")
        self.factors: pd.Index = pd.Index(self.fit.factors, name="factor")

    def describe(self, draws: Floats, index: Any = None) -> pd.DataFrame:
        """Return the means of draws (chain, draw, quantity), with the posterior's spread or else a survey's."""
        table, influence = describe(draws, self.ci_prob, index), self.fit.influence
        if influence is None:
            return table
        errors = influence.standard_errors(draws)
        lower, upper = t_interval(table["mean"].to_numpy(), errors, influence.df, self.ci_prob)
        return table.assign(sd=errors, lower=lower, upper=upper)

    @cached_property
    def loadings(self) -> pd.DataFrame:
        """A row for each variable and factor, with its inclusion probability under a sparse prior."""
        draws = self.fit.features.loadings
        index = pd.MultiIndex.from_product([self.variables, self.factors])
        table = self.describe(draws.reshape(*draws.shape[:2], len(index)), index)
        return table if self.inclusion is None else table.assign(inclusion=self.inclusion.ravel())

    @cached_property
    def uniquenesses(self) -> pd.DataFrame:
        """A row for each variable."""
        return self.describe(self.fit.features.uniquenesses, self.variables)

    @cached_property
    def communalities(self) -> pd.DataFrame:
        """A row for each variable."""
        return self.describe(self.fit.features.communalities, self.variables)

    @cached_property
    def variance_explained(self) -> pd.DataFrame:
        """Each factor's share of the total variance, and a last row, "total", for them all."""
        shares = self.fit.features.explained_variance_ratio
        shares = np.concatenate([shares, shares.sum(axis=2, keepdims=True)], axis=2)
        return self.describe(shares, pd.Index([*self.factors, "total"], name="factor"))

    @cached_property
    def factor_correlations(self) -> pd.DataFrame | None:
        """A row for each pair of factors, if they may correlate."""
        draws = self.fit.posterior.correlations
        if draws is None or len(self.factors) < 2:
            return None
        a, b = np.triu_indices(len(self.factors), 1)
        index = pd.MultiIndex.from_arrays([self.factors[a], self.factors[b]], names=["factor", "other"])
        return self.describe(draws[:, :, a, b], index)

    @cached_property
    def n_components_probabilities(self) -> pd.Series | None:
        """The probabilities of the numbers of factors, if it was inferred."""
        return getattr(self.model, "n_components_probabilities_", None)

    @cached_property
    def fit_indices(self) -> pd.DataFrame | None:
        """The estimator's `fit_indices()`."""
        return (
            None if self.fit.saturated.correlation is None else self.model.fit_indices(ci_prob=self.ci_prob)
        )

    @cached_property
    def reliability(self) -> pd.DataFrame | None:
        """The estimator's `reliability()`."""
        return self.model.reliability(ci_prob=self.ci_prob) if len(self.factors) else None

    @cached_property
    def parameters(self) -> pd.DataFrame | None:
        """A confirmatory model's `parameters()`."""
        return None if self.fit.solution is None else self.model.parameters(self.ci_prob)

    @cached_property
    def suggestions(self) -> pd.DataFrame | None:
        """A confirmatory model's `suggestions()`, if its fit can be judged."""
        return None if self.fit.solution is None or obstacle(self.fit) else self.model.suggestions()

    @cached_property
    def factor_means(self) -> pd.DataFrame | None:
        """A row for each later group and factor, if the groups share intercepts."""
        compares = self.fit.solution is not None and self.fit.solution.spec.table.compares_means
        return describe_factor_means(self.fit, self.ci_prob) if compares else None

    @cached_property
    def coefficients(self) -> pd.DataFrame | None:
        """A regression's effects on the outcome, in the data's units."""
        if not self.is_regression:
            return None
        record = self.fit.record
        return cast(
            pd.DataFrame, self.model.effects(record.exposures, record.quantiles or QUARTILES, self.ci_prob)
        )

    @cached_property
    def predictor_effects(self) -> pd.DataFrame:
        """A regression's coefficients of the fitted predictors, each times its predictor's standard deviation."""
        features = self.fit.features
        spread = self.fit.column_deviations[: len(self.variables)]
        table = cast(pd.DataFrame, self.coefficients).iloc[: len(spread)]
        return table[["mean", "sd", "lower", "upper"]].mul(spread, axis=0)[features.fitted]

    @property
    def cv_results(self) -> pd.DataFrame | None:
        """A regression's error along the grid of outcome variances, if it was cross-validated."""
        return getattr(self.model, "cv_results_", None)

    @cached_property
    def outcome_loadings(self) -> pd.DataFrame | None:
        """A row for each factor, in a regression."""
        if not self.is_regression:
            return None
        return self.describe(self.fit.posterior.loadings[:, :, -1], self.factors)

    @property
    def diagnostics(self) -> pd.DataFrame:
        """R-hat and effective sample sizes of the few worst quantities."""
        return self.fit.diagnostics.worst

    @property
    def is_regression(self) -> bool:
        return self.fit.schema.outcome is not None

    @property
    def level(self) -> str:
        """The intervals' probability, as a percentage."""
        return f"{100 * self.ci_prob:.10g}%"

    @cached_property
    def means(self) -> Floats:
        """The posterior mean loadings, with any outcome's last."""
        return posterior_mean(self.fit.posterior.loadings)

    @cached_property
    def standardized(self) -> Floats:
        """The mean loadings in units of each variable's standard deviation, with any outcome's last."""
        if self.fit.record.standardized:
            return self.means
        posterior = self.fit.posterior
        spread = np.sqrt(posterior_mean(posterior.communalities) + posterior_mean(posterior.uniquenesses))
        return np.asarray(self.means / np.where(spread > 0.0, spread, 1.0)[:, None])

    @cached_property
    def inclusion(self) -> Floats | None:
        """The probability that each loading is not zero, under a sparse prior."""
        included = self.fit.features.included
        return None if included is None else posterior_mean(included)

    @cached_property
    def zeros(self) -> Bools:
        """Which loadings are zero by the model's form, or more likely zero than not."""
        fixed = self.means[: len(self.variables)] == 0.0
        return np.asarray(fixed if self.inclusion is None else fixed | (self.inclusion < 0.5))

    @cached_property
    def salience(self) -> Bools:
        """Which loadings are large enough for the variable to count as measuring the factor."""
        return np.asarray(~self.zeros & (np.abs(self.standardized[: len(self.variables)]) >= SALIENT))

    @cached_property
    def exact(self) -> Bools:
        """Which variables were fitted, and are neither ordinal nor censored."""
        inexact = self.variables.isin([*self.fit.schema.ordinal, *self.fit.record.censored_cells])
        return np.asarray(self.fit.features.fitted & ~inexact)

    @cached_property
    def shown_factors(self) -> Ints:
        """The positions of all the factors, less the idle ones that a regression keeps for prediction."""
        if self.fit.solution is not None:  # or those that only other factors measure
            return np.flatnonzero(self.means.any(axis=0))
        return busy_factors(self.fit.posterior) if self.is_regression else np.arange(len(self.factors))

    @cached_property
    def shown_correlations(self) -> pd.DataFrame | None:
        """The correlations among the shown factors, if there are any."""
        table, shown = self.factor_correlations, set(self.factors[self.shown_factors])
        return (
            None if table is None or len(shown) < 2 else table[[set(pair) <= shown for pair in table.index]]
        )

    @cached_property
    def sizes(self) -> Floats:
        """The absolute standardized loadings of the variables on the shown factors."""
        return np.abs(self.standardized[: len(self.variables), self.shown_factors])

    @cached_property
    def grouping_sizes(self) -> Floats:
        """`sizes`, in which a general factor counts only for variables that are salient on no other."""
        general = self.shown_factors == self.fit.general_factor
        others = np.where(general, 0.0, self.sizes).max(axis=1, keepdims=True)
        return np.where(general & (others >= SALIENT), 0.0, self.sizes)

    def leading(self, factor: int, count: int) -> Ints:
        """Return the fitted variables with the largest standardized loadings on a factor, largest first."""
        order = np.argsort(-np.abs(self.standardized[: len(self.variables), factor]), kind="stable")
        return order[self.fit.features.fitted[order]][:count]

    def salient(self, factor: int) -> Ints:
        """Return the variables that measure a factor, largest loading first, or else the nearest to doing so."""
        order = self.leading(factor, len(self.variables))
        kept = self.salience[order, factor]
        return order[kept] if kept.any() else order[:1]

    def sorted_variables(
        self, most: int | None = None, n_factors: int | None = None, among: Bools | None = None
    ) -> Ints:
        """Return the fitted variables by their main factor and then their size; if too many, each factor's best."""
        fitted = np.flatnonzero(self.fit.features.fitted if among is None else among)
        if not len(self.shown_factors):
            return fitted[:most]
        sizes = self.grouping_sizes[fitted, :n_factors]
        main = sizes.argmax(axis=1)
        order = np.lexsort((-sizes.max(axis=1), main))
        rank = np.arange(len(order)) - np.searchsorted(main[order], main[order])
        return fitted[order[np.sort(np.argsort(rank, kind="stable")[:most])]]

    def some_loadings(self, variables: Ints, factors: Ints) -> pd.DataFrame:
        """Describe only the loadings at these pairs of positions, which is quick however large the fit."""
        return self.describe(self.fit.posterior.loadings[:, :, variables, factors])
