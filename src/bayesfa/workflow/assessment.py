"""How well a fit reproduces the correlations of its own rows."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats, Ints
from bayesfa.model.rows.model import whiten
from bayesfa.posterior import fit_indices as indices
from bayesfa.posterior.posterior import Posterior, posterior_mean
from bayesfa.posterior.structure import Structure, free_structure, sparse_structure
from bayesfa.samplers.saturated import MOST_VARIABLES
from bayesfa.workflow.counting.nested import NestedFits, Sample
from bayesfa.workflow.fit import Fit

SALIENT = 0.3
"""A standardized loading from which a variable counts as measuring a factor."""
TOO_WIDE = f"Fit indices need more rows than variables, and at most {MOST_VARIABLES:,} variables."

_PRECISE = (
    1000  # times the rows, so that the search for the best fit goes on well past what matters to a test
)


def fit_indices(fit: Fit, ci_prob: float) -> pd.DataFrame:
    """Return the indices of the model's form, which neither the draws nor their seed bear on."""
    return indices_of(fit, lambda rows: best_structure(fit, rows), ci_prob)


def indices_of(fit: Fit, structure_for: Callable[[int], Structure], ci_prob: float) -> pd.DataFrame:
    """Return the indices of a structure that is fitted, given the rows, to the saturated correlations."""
    sample = fit.saturated
    if sample.correlation is None:
        raise ValueError(TOO_WIDE)
    if sample.caveat or len(sample.correlation) < 2:
        return indices.unavailable(sample.caveat or "Only one variable varies.")
    rows = fit.record.n_samples - len(fit.schema.terms)
    structure = None if indices.is_singular(sample.eigenvalues) else structure_for(rows)
    errors = None if sample.errors is None else sample.errors.astype(float)
    return indices.fit_indices(sample.correlation, rows, errors, structure, ci_prob)


def best_structure(fit: Fit, rows: int) -> Structure:
    """Fit the model to the saturated correlations by maximum likelihood."""
    posterior, correlation, spread = fit.posterior, fit.saturated.correlation, fit.saturated.spread
    assert correlation is not None
    assert spread is not None
    fitted = posterior.fitted
    if posterior.included is not None:
        loadings = (
            posterior_mean(posterior.loadings)[fitted]
            * (posterior_mean(posterior.scale)[fitted] / spread)[:, None]
        )
        phi = None if posterior.correlations is None else posterior_mean(posterior.correlations)
        return sparse_structure(correlation, loadings, posterior_mean(posterior.included)[fitted] >= 0.5, phi)
    # Equal noise is equal in the units that were modelled, and an ordinal variable has none of its own.
    pooled = fit.record.pooled and not fit.schema.ordinal
    units = spread if pooled and not fit.record.standardized else np.ones(len(spread))
    fits = NestedFits(Sample(units[:, None] * np.linalg.cholesky(correlation), _PRECISE * rows), pooled)
    best = fits[min(posterior.n_factors, len(spread) - 1)]
    return free_structure(
        best.loadings / np.sqrt(fits.variances)[:, None], best.noise / fits.variances, pooled
    )


def implied_correlation(posterior: Posterior, variables: Ints) -> Floats:
    """Return the correlations of some variables under the model's posterior mean covariance."""
    draws = whiten(posterior.spaced(1000 if len(variables) <= 100 else 200))
    stacked = np.concatenate(draws.loadings[:, variables], axis=1)
    covariance = stacked @ stacked.T + np.diag(draws.noise[:, variables].sum(axis=0))
    spread = np.sqrt(covariance.diagonal())
    return np.asarray(covariance / np.outer(spread, spread))


def residual_correlations(fit: Fit) -> Floats:
    """Return the saturated correlations less the model's, without any outcome's."""
    if fit.saturated.correlation is None:
        raise AttributeError(TOO_WIDE.replace("Fit indices", "Residual correlations"))
    fitted, result = np.flatnonzero(fit.features.fitted), np.full((len(fit.schema.variables),) * 2, np.nan)
    sample = fit.saturated.correlation[: len(fitted), : len(fitted)]
    result[np.ix_(fitted, fitted)] = sample - implied_correlation(fit.posterior, fitted)
    return result
