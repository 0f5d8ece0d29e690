"""Held-out rows with their missing, ordinal and censored predictors replaced by expected latent values.

A prediction is linear in the latent values. So this is done once for a fold, and not at each point of the grid.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.data.cells import Cells, truncated_moments
from bayesfa.data.table import Table
from bayesfa.model import rows
from bayesfa.model.parameters import Parameters
from bayesfa.model.rows.conditional import is_complete
from bayesfa.model.rows.model import fitted_variables, without_outcome


def complete(table: Table, parameters: Parameters, rng: Generator) -> tuple[Floats, float]:
    """Return the predictors' expected values, and the total variance that their uncertainty adds to predictions."""
    predictors = without_outcome(parameters)
    fitted, inexact = fitted_variables(predictors), ~is_complete(predictors, table)
    values = np.where(fitted, table.values, 0.0)
    if not inexact.any():
        return values[:, :-1], 0.0
    part = table.take(inexact)
    part = replace(part, values=np.where(fitted, part.values, np.nan))
    scores, total = rows.score_draws(predictors, part, rng, "posterior"), np.zeros(part.values.shape)
    cells = Cells.from_table(part)
    for draw, own in enumerate(scores):
        mean = part.design @ parameters.coefficients[draw] + own @ parameters.loadings[draw].T
        sd = np.sqrt(np.where(fitted, parameters.noise[draw], 1.0))
        low, high = cells.bounds(parameters.thresholds[draw])
        vague, filled = low < high, low.copy()
        shift = truncated_moments(((low - mean) / sd)[vague], ((high - mean) / sd)[vague])[0]
        filled[vague] = mean[vague] + shift * np.broadcast_to(sd, mean.shape)[vague]
        total += filled
    values[inexact] = total / len(scores)
    added = rows.outcome_moments(parameters, part)[1] - rows.regression(parameters)[2][:, None]
    return values[:, :-1], float(added.mean(axis=0).sum())
