"""Fit indices and reliability of a fit."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bayesfa.model.rows.model import whiten
from bayesfa.posterior import fit_indices as indices
from bayesfa.posterior.posterior import posterior_mean
from bayesfa.posterior.reliability import SumScore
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
_PAIR_VALUES = 2**20


def fit_indices(fit: Fit, ci_prob: float) -> pd.DataFrame:
    """Return the indices of the model's form, which neither the draws nor their seed bear on."""
    return indices_of(fit, lambda rows: _structure(fit, rows), ci_prob)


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


def _structure(fit: Fit, rows: int) -> Structure:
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


def reliability(fit: Fit, ci_prob: float) -> pd.DataFrame:
    """Return omega for the sum of each factor's items: those whose largest loading is on it, and is salient."""
    features, names, rows = fit.features, np.array(fit.schema.variables, object), []
    spread = np.sqrt(posterior_mean(features.communalities + features.uniquenesses))
    mean = posterior_mean(features.loadings) / np.where(spread > 0.0, spread, 1.0)[:, None]
    steps = [_steps(fit.schema.ordinal.get(name, [0])) for name in names]
    for factor, column in enumerate(mean.T):
        items = np.flatnonzero((np.abs(column) > SALIENT) & (np.abs(mean).argmax(axis=1) == factor))
        omega = np.full(3, np.nan)
        if len(items) > 1:
            white = whiten(features.spaced(int(np.clip(_PAIR_VALUES / len(items) ** 2, 2, 1000))))
            draws = SumScore(white, steps, items, np.sign(column[items])).omega(features.n_factors)
            omega = np.r_[draws.mean(), np.quantile(draws, [0.5 - 0.5 * ci_prob, 0.5 + 0.5 * ci_prob])]
        rows.append((*omega, names[items].tolist(), names[items[column[items] < 0]].tolist()))
    index = pd.Index(fit.factors, name="factor")
    return pd.DataFrame(rows, index, ["omega", "lower", "upper", "items", "reversed"])


def _steps(labels: list) -> np.ndarray:  # type: ignore[type-arg]
    """Return the differences between the levels' scores: their own numbers, or else their positions."""
    numeric = not any(isinstance(label, str) for label in labels)
    return np.diff(np.array(labels, float) if numeric else np.arange(len(labels), dtype=float))
