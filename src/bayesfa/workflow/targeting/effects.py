"""What a regression's effects need from its rows: an unshrunk estimate, direct effects, and quantiles."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from bayesfa.arrays import Floats
from bayesfa.data.schema import Schema
from bayesfa.data.table import Table
from bayesfa.model.rows.expected import expected_predictors
from bayesfa.posterior.equation import implied_equation
from bayesfa.posterior.posterior import Posterior, flatten
from bayesfa.workflow.request import Data
from bayesfa.workflow.targeting.direct import direct_effects
from bayesfa.workflow.targeting.folds import stand_ins
from bayesfa.workflow.targeting.unshrunk import Likelihood, Rows, Unshrunk

QUARTILES = (0.25, 0.75)
MOST_COEFFICIENTS = 1000
UNDETERMINED = (
    "confidence intervals need two rows with an outcome for each coefficient, no predictor that the others determine, "
    f"and at most {MOST_COEFFICIENTS:,} coefficients"
)

_DRAWS = 16  # that inexact cells' expectations average over
_MANY = 5000  # predictors, past which fewer quantiles are kept


def estimate_effects(posterior: Posterior, data: Data) -> Unshrunk | None:
    """Return the unshrunk regression and the direct effects, or None if the rows can't determine every slope."""
    schema, fitted = data.schema, posterior.fitted[:-1]
    slopes, size = np.flatnonzero(fitted), len(fitted) + len(schema.terms)
    table, count = _rows_with_outcome(data)
    if size > MOST_COEFFICIENTS or count < 2 * (len(slopes) + len(schema.terms)) or not len(slopes):
        return None
    equation = implied_equation(posterior, schema.classes is not None)
    draws = flatten(equation.coefficients)
    mean, sd = draws.mean(axis=0), np.sqrt(equation.residual_variance.mean())
    likelihood = Likelihood(_expected_rows(posterior, schema, table, count, mean[len(fitted) :] / sd))
    if not likelihood.identified[slopes].all():
        return None
    point, basis = likelihood.maximize(), likelihood.to_coefficients
    design = None if data.strata is None or table.clusters is None else (table.clusters, data.strata)
    estimate, (root, df) = basis @ point, likelihood.error_root(point, design)
    if design is not None:  # the factor model's spread isn't the design's, so it can't say how far to shrink
        return Unshrunk(estimate, root, float(df), estimate - mean)

    start = likelihood.coordinates(mean)
    scores, information = likelihood.derivatives(start)
    inverse = np.linalg.inv(information + 1e-3 * likelihood.prior)
    covariance, step = basis @ inverse @ basis[slopes].T, basis @ inverse @ scores.sum(axis=0)
    units = np.sqrt(covariance[slopes].diagonal())
    precision = np.linalg.inv(covariance[slopes] / np.outer(units, units)) / np.outer(units, units)
    spread = np.atleast_2d(np.cov(draws[:, slopes], rowvar=False, ddof=0))
    moved = direct_effects(precision @ step[slopes], precision, spread, count)
    # The design's coefficients are never shrunk: they are the likeliest, given the slopes.
    shift = basis @ start - mean + step + covariance @ (precision @ (moved - step[slopes]))
    shift[slopes] = moved
    return Unshrunk(estimate, root, float(df), shift)


def _rows_with_outcome(data: Data) -> tuple[Table, float]:
    """Return the rows, or a root in place of the complete ones where that loses nothing, and how many they are."""
    table, schema = data.table, data.schema
    if table is None or not (schema.survey or schema.gaps or table.weights is not None):
        return stand_ins(data.groups[0])
    table = table.take(~np.isnan(table.values[:, -1]))
    if schema.survey and table.weights is not None:
        table = replace(table, weights=table.weights / table.weights.mean())
    return table, len(table) if table.weights is None else float(table.weights.sum())


def _expected_rows(posterior: Posterior, schema: Schema, table: Table, count: float, offsets: Floats) -> Rows:
    """`offsets` are rough coefficients of the design, over the residual standard deviation."""
    outcome, of_design = table.values[:, -1], np.zeros(table.design.shape)
    if schema.gaps is not None and table.gaps is not None:
        of_design, blind = schema.gaps.covariances(table.gaps, offsets), table.values.copy()
        blind[:, -1] = np.nan
        table = schema.gaps.fill(
            replace(table, values=blind, design=np.where(table.gaps, np.nan, table.design))
        )
    values, added, covariances = expected_predictors(posterior.spaced(_DRAWS), table)
    return Rows(
        np.hstack([values, table.design]),
        outcome,
        np.ones(len(table)) if table.weights is None else table.weights,
        count,
        added + of_design @ offsets,
        np.hstack([covariances, of_design]),
        schema.classes is not None,
        values.shape[1],
    )


def column_quantiles(posterior: Posterior, means: Floats, deviations: Floats, table: Table | None) -> Floats:
    """Return evenly spaced quantiles (level, coefficient) of the predictors and the design, from 0 to 1.

    They are the rows' own, or the fitted normal's where rows are not at hand or a limit hides them.
    """
    fitted = posterior.fitted[:-1]
    levels = np.linspace(0.0, 1.0, 101 if len(fitted) < _MANY else 21)
    result = means + ndtri(levels.clip(0.001, 0.999))[:, None] * deviations
    if table is None:
        return np.asarray(result)
    for j in np.flatnonzero(fitted & (table.levels[:-1] == 0)):
        seen = ~np.isnan(table.values[:, j])
        weights, own = None if table.weights is None else table.weights[seen], result[:, j].copy()
        result[:, j] = _quantiles(table.values[seen, j], levels, weights)
        if table.side is not None:
            below, above = (np.average(table.side[seen, j] == side, weights=weights) for side in (-1, 1))
            result[:, j] = np.where(levels < below, np.minimum(own, result[:, j]), result[:, j])
            result[:, j] = np.where(1.0 - levels < above, np.maximum(own, result[:, j]), result[:, j])
    for term, column in enumerate(table.design.T):
        seen = np.ones(len(table), bool) if table.gaps is None else ~table.gaps[:, term]
        weights = None if table.weights is None else table.weights[seen]
        result[:, len(fitted) + term] = _quantiles(column[seen], levels, weights)
    return np.asarray(result)


def _quantiles(values: Floats, levels: Floats, weights: Floats | None) -> Floats:
    if weights is None:
        return np.asarray(np.quantile(values, levels))
    return np.asarray(np.quantile(values, levels, weights=weights, method="inverted_cdf"))
