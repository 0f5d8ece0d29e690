"""The attributes of a fitted estimator, worked out from its draws on request."""

from os import PathLike
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from scipy.linalg.blas import dsyrk
from sklearn.exceptions import NotFittedError

from bayesfa.arrays import Floats
from bayesfa.model.rows.model import whiten
from bayesfa.posterior.diagnostics import Diagnostics
from bayesfa.posterior.posterior import posterior_mean
from bayesfa.wording import check_probability
from bayesfa.workflow import assessment
from bayesfa.workflow.fit import Fit
from bayesfa.workflow.scales import Keys, reliability

if TYPE_CHECKING:
    from bayesfa.report.summary import Summary

Result = TypeVar("Result")

_MOST_COVARIANCE = 20_000  # variables; that square takes 3.2 GB


class Results:
    """Posterior means and summaries. The draws behind each are in `idata_`."""

    _fit: Fit

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in self.__dict__

    @property
    def fit_(self) -> Fit:
        """The draws, and the record of how they were made."""
        if "_fit" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call `fit` first.")
        return self._fit

    @property
    def idata_(self) -> Any:
        """An `xarray.DataTree` of the draws, which ArviZ takes as it is."""
        from bayesfa.workflow.datatree import to_datatree

        return to_datatree(self.fit_)

    @property
    def diagnostics_(self) -> Diagnostics:
        """The convergence checks."""
        return self.fit_.diagnostics

    @property
    def n_components_(self) -> int:
        """The number of factors in the fit."""
        return self.fit_.posterior.n_factors

    @property
    def n_components_probabilities_(self) -> pd.Series:
        """The selection probability of each number of factors, if the number was inferred.

        It is how often the rule chooses that number when what it looks at is redrawn with its sampling error, and
        is not a posterior.
        """
        chances = required(self.fit_.count_probabilities, 'n_components="auto"')
        return pd.Series(chances, pd.RangeIndex(len(chances), name="n_components"), name="probability")

    @property
    def elbo_(self) -> Floats:
        """The history of the evidence lower bound, if the method was ADVI."""
        return required(self.fit_.run.elbo, 'method="advi"')

    @property
    def loadings_(self) -> pd.DataFrame:
        """Variables by factors; the pattern matrix if the factors correlate."""
        return self._by_factor(self.fit_.features.loadings)

    @property
    def structure_(self) -> pd.DataFrame:
        """The covariances of the variables with the factors; correlations if `scale` is on."""
        return self._by_factor(self.fit_.features.structure)

    @property
    def inclusion_probabilities_(self) -> pd.DataFrame:
        """The probability that each loading is not zero, under a sparse prior."""
        if self.fit_.features.included is None:
            raise AttributeError("inclusion_probabilities_ needs a sparse prior, as in SparseFactorAnalysis.")
        return self._by_factor(self.fit_.features.included)

    @property
    def factor_correlations_(self) -> pd.DataFrame:
        """The correlations between the factors."""
        return pd.DataFrame(
            posterior_mean(self.fit_.features.factor_correlations), self._factors, self._factors
        )

    @property
    def communalities_(self) -> pd.Series:
        """The part of each variable's variance that the factors explain."""
        return pd.Series(
            posterior_mean(self.fit_.features.communalities), self._variables, name="communality"
        )

    @property
    def uniquenesses_(self) -> pd.Series:
        """The part of each variable's variance that is its own."""
        return pd.Series(posterior_mean(self.fit_.features.uniquenesses), self._variables, name="uniqueness")

    @property
    def explained_variance_ratio_(self) -> pd.Series:
        """Each factor's share of the total variance."""
        shares = posterior_mean(self.fit_.features.explained_variance_ratio)
        return pd.Series(shares, self._factors, name="explained_variance_ratio")

    @property
    def thresholds_(self) -> pd.DataFrame:
        """A row of cuts for each ordinal variable, on its standardized latent scale; NaN past its last."""
        ordinal = self.fit_.schema.ordinal
        counts = np.array([len(labels) - 1 for labels in ordinal.values()], dtype=int)
        cuts = np.full((len(counts), counts.max(initial=0)), np.nan)
        cuts[np.arange(cuts.shape[1]) < counts[:, None]] = posterior_mean(self.fit_.features.thresholds)[
            : counts.sum()
        ]
        return pd.DataFrame(
            cuts, pd.Index(ordinal, name="variable"), pd.RangeIndex(1, cuts.shape[1] + 1, name="cut")
        )

    @property
    def components_(self) -> Floats:
        """Factors by variables: the loadings in the data's units."""
        features = self.fit_.features
        sums = [
            np.einsum("djh,dj->hj", *pair) for pair in zip(features.loadings, features.scale, strict=True)
        ]
        return np.asarray(np.sum(sums, axis=0, dtype=float) / features.n_draws)

    @property
    def noise_variance_(self) -> Floats:
        """Each variable's noise variance in the data's units."""
        return posterior_mean(self.fit_.features.uniquenesses * self.fit_.features.scale**2)

    @property
    def mean_(self) -> Floats:
        """Each variable's mean at the average of any covariates; NaN after a covariance matrix with no mean."""
        mean = np.asarray(self.fit_.record.design_mean) @ posterior_mean(self.fit_.features.coefficients)
        return np.asarray(mean if self.fit_.record.has_mean else np.full_like(mean, np.nan))

    def get_covariance(self) -> Floats:
        """Return the posterior mean of the variables' covariance given any covariates, in the data's units."""
        features, size = self.fit_.features, len(self._variables)
        if size > _MOST_COVARIANCE:
            raise ValueError(
                f"A covariance matrix is limited to {_MOST_COVARIANCE:,} variables, not {size:,}."
            )
        upper = np.zeros((size, size), order="F")  # so that it is added to in place
        for block in map(whiten, features.blocks()):
            upper[np.diag_indices(size)] += block.noise.sum(axis=0) / features.n_draws
            stacked = block.loadings.transpose(1, 0, 2).reshape(size, -1) / np.sqrt(features.n_draws)
            if stacked.size:
                upper = dsyrk(1.0, stacked.T, beta=1.0, c=upper, trans=1, overwrite_c=True)
        return np.asarray(upper + np.triu(upper, 1).T)

    def get_precision(self) -> Floats:
        """Return the inverse of `get_covariance()`, with zeros for variables that were left out."""
        result, fitted = self.get_covariance(), np.ix_(*[self.fit_.features.fitted] * 2)
        result[fitted] = np.linalg.inv(result[fitted])
        return result

    @property
    def residual_correlations_(self) -> pd.DataFrame:
        """The sample's correlations, latent ones where cells are, less the model's; NaN if a variable was left out."""
        return pd.DataFrame(assessment.residual_correlations(self.fit_), self._variables, self._variables)

    def reliability(self, keys: Keys | None = None, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return omega with an interval, and alpha, for sums of items as they were recorded.

        `keys` maps each scale to its items, with "-" before a reversed one. By default each factor is a scale. Where
        there is a general factor, `omega_hierarchical` is the share of the sum's variance that it alone explains.
        """
        return reliability(self.fit_, keys, check_probability(ci_prob))

    def summary(self, ci_prob: float = 0.95) -> "Summary":
        """Return the results with equal-tailed intervals. It prints well, and its tables are frames."""
        from bayesfa.report.summary import summarize

        return summarize(self, ci_prob)

    def report(self, path: str | PathLike[str], X: Any = None, y: Any = None) -> None:
        """Write one self-contained HTML file. Given data, it adds the pictures that need rows."""
        from bayesfa.report.page import write_report

        write_report(self, path, X, y)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit to one netCDF file, which `bayesfa.load` opens. It holds no data rows."""
        from bayesfa.estimators.saving import save

        save(self, path)

    @property
    def _variables(self) -> pd.Index:
        return pd.Index(self.fit_.schema.variables, name="variable")

    @property
    def _factors(self) -> pd.Index:
        return pd.Index(self.fit_.factors, name="factor")

    def _by_factor(self, draws: Any) -> pd.DataFrame:
        return pd.DataFrame(posterior_mean(draws), self._variables, self._factors)


def required(value: Result | None, needs: str) -> Result:
    """Return a result that only some fits have."""
    if value is None:
        raise AttributeError(f"This result exists only after a fit with {needs}.")
    return value
