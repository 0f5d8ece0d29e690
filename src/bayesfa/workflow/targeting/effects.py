"""The change in the predictors that a joint effect is reported for."""

import numpy as np
from scipy.special import ndtri

from bayesfa.arrays import Floats
from bayesfa.data.reduction import Reduced
from bayesfa.data.table import Table
from bayesfa.posterior.posterior import Posterior, posterior_mean
from bayesfa.workflow.record import Record


def interquartile_ranges(
    posterior: Posterior, record: Record, reduced: Reduced, table: Table | None
) -> Floats:
    """Return the predictors' own, or the fitted normal's where rows are not at hand or don't show the quartiles."""
    features, centre = posterior.variables(slice(-1)), np.array(record.design_mean)
    design = np.vstack([reduced.root[:, : len(centre)], reduced.rest.design])
    covariance = design.T @ design / record.n_samples - np.outer(centre, centre)
    effects = posterior_mean(features.coefficients)
    variance = posterior_mean((features.communalities + features.uniquenesses) * features.scale**2)
    variance += np.maximum(np.sum(effects * (covariance @ effects), axis=0), 0)
    ranges = 2.0 * ndtri(0.75) * np.sqrt(variance)
    if table is not None:
        for j in np.flatnonzero(features.fitted & (table.levels[:-1] == 0)):
            seen = ~np.isnan(table.values[:, j])
            if table.side is None or np.mean(table.side[seen, j] != 0) < 0.25:
                ranges[j] = np.ptp(np.quantile(table.values[seen, j], [0.25, 0.75]))
    return np.asarray(ranges)
