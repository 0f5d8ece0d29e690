"""A regression's missing, ordinal and censored predictors, replaced by their expected latent values.

The outcome's mean is linear in the latent values, so it is the regression on these, whatever the coefficients are.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesfa.arrays import Floats, Ints
from bayesfa.data.cells import Cells, truncated_moments
from bayesfa.data.table import Table
from bayesfa.model.parameters import Parameters
from bayesfa.model.rows.complete import regression
from bayesfa.model.rows.conditional import is_complete, visit
from bayesfa.model.rows.model import Conditional, fitted_variables, whiten, without_outcome

# Gauss-Hermite quadrature over a cell's common part.
_NODES, _WEIGHTS = np.sqrt(3.0) * np.array([-1.0, 0.0, 1.0]), np.array([1.0, 4.0, 1.0]) / 6.0


class Expected(NamedTuple):
    """Averages over draws, given a row's predictors and not its outcome."""

    values: Floats  # (rows, predictors); zero for those that weren't fitted
    added: Floats  # (rows,): what their uncertainty adds to the outcome's variance, as a share of the residual one
    covariances: Floats  # (rows, predictors): of each missing cell with the outcome, over the residual sd


def expected_predictors(parameters: Parameters, table: Table, n_threads: int = 1) -> Expected:
    """Condition on the rows' predictors."""
    white = whiten(without_outcome(parameters))
    fitted, inexact = fitted_variables(white), ~is_complete(white, table)
    values = np.where(fitted, table.values, 0.0)[:, :-1]
    result = Expected(values, np.zeros(len(table)), np.zeros(values.shape))
    if not inexact.any():
        return result
    outcome, residual = white.loadings[:, -1:], regression(parameters)[2][:, None]

    def use(rows: Ints, conditional: Conditional) -> None:
        part = table.take(rows)
        cells = Cells.from_table(replace(part, values=np.where(fitted, part.values, np.nan)))
        low, high = cells.bounds(parameters.thresholds.mean(axis=0))
        common = conditional.project(np.arange(len(rows)), outcome)
        result.added[rows] = np.maximum((parameters.noise[:, -1:] + common) / residual - 1.0, 0.0).mean(
            axis=0
        )
        for j in np.flatnonzero(fitted & (low < high).any(axis=0)):
            own, loadings = np.flatnonzero(low[:, j] < high[:, j]), white.loadings[:, j : j + 1]
            mean = (
                white.coefficients[:, :, j] @ part.design[own].T
                + (conditional.mean[:, own] @ loadings.mT)[..., 0]
            )
            variance, sd = conditional.project(own, loadings), np.sqrt(white.noise[:, j : j + 1])
            nodes = mean + _NODES[:, None, None] * np.sqrt(variance)
            nodes += sd * truncated_moments((low[own, j] - nodes) / sd, (high[own, j] - nodes) / sd)[0]
            values[rows[own], j] = _WEIGHTS @ nodes.mean(axis=1)
            if (gone := cells.missing[own, j]).any():
                both = (
                    conditional.project(own[gone], loadings + outcome)
                    - variance[:, gone]
                    - common[:, own[gone]]
                )
                result.covariances[rows[own[gone]], j] = 0.5 * (both / np.sqrt(residual)).mean(axis=0)

    visit(white, table, use, n_threads, wanted=inexact, covariance=True)
    return result
