"""Covariates with gaps: a normal linear model for them, and for any outcome, given everything else in a row.

A category's indicators are imputed as numbers and not rounded. That keeps their covariances, which are all that a
linear adjustment uses.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.data.table import Table

_ROWS_PER_SLOPE = 5  # with fewer, the predictors' leading components stand for them
_MOST_STEPS, _TOLERANCE = 300, 1e-6


@dataclass(frozen=True)
class GapModel:
    """The regression of the design's gappy `terms`, followed by any outcome, on the other terms and variables.

    Attributes
    ----------
    centre : array
        The means of those others, which stand in for their own missing cells.
    mean, slopes, covariance : arrays
        The gappy columns' mean, their slopes (other, gappy), and their residual covariance.
    others : tuple
        The later groups' models, if the rows are in groups. The rest is then the first group's.
    """

    terms: list[int]
    centre: Floats
    mean: Floats
    slopes: Floats
    covariance: Floats
    others: tuple["GapModel", ...] = ()

    def fill(self, table: Table, rng: Generator | None = None) -> Table:
        """Return the rows with their gaps' expected values or, given a generator, with a draw of them."""
        gaps = np.isnan(table.design)
        if not gaps.any():
            return table
        if table.groups is not None:
            design = table.design.copy()
            for group, model in enumerate((self, *self.others)):
                own = table.groups == group
                design[own] = model.fill(replace(table.take(own), groups=None), rng).design
            return replace(table, design=design, gaps=gaps)
        gappy, others = _split(table, self.terms, len(self.mean) > len(self.terms))
        explained = np.nan_to_num(others - self.centre) @ self.slopes
        filled, design = gappy - self.mean - explained, table.design.copy()
        for rows, hidden, variance in _condition(filled, self.covariance):
            if rng is not None:
                noise = rng.multivariate_normal(
                    np.zeros(len(variance)), variance, len(rows), check_valid="ignore"
                )
                filled[np.ix_(rows, hidden)] += noise
        filled += self.mean + explained
        design[:, self.terms] = np.where(np.isnan(gappy), filled, gappy)[:, : len(self.terms)]
        return replace(table, design=design, gaps=gaps)

    def covariances(self, gaps: Bools, coefficients: Floats) -> Floats:
        """Return each term's covariance (rows, terms) with design @ coefficients, where the outcome isn't known."""
        size, result = len(self.terms), np.zeros(gaps.shape)
        unknown = np.where(gaps[:, self.terms], np.nan, 0.0)
        for rows, hidden, variance in _condition(unknown, self.covariance[:size, :size]):
            terms = np.array(self.terms)[hidden]
            result[np.ix_(rows, terms)] = variance @ coefficients[terms]
        return result

    def to_lists(self) -> dict[str, Any]:
        own = {name: np.asarray(value).tolist() for name, value in vars(self).items() if name != "others"}
        return own | {"others": [model.to_lists() for model in self.others]}

    @classmethod
    def from_lists(cls, fields: dict[str, Any]) -> "GapModel":
        arrays = {
            name: np.array(own, dtype=float)
            for name, own in fields.items()
            if name not in ("terms", "others")
        }
        return cls(fields["terms"], **arrays, others=tuple(map(cls.from_lists, fields.get("others", ()))))


def learn_gaps(table: Table, outcome: bool) -> GapModel:
    """Fit the model by maximum likelihood, with the EM algorithm, to each group of rows."""
    terms = np.flatnonzero(np.isnan(table.design).any(axis=0)).tolist()
    first, *others = (_learn(rows, terms, outcome) for rows in table.by_group())
    return replace(first, others=tuple(others))


def _learn(table: Table, terms: list[int], outcome: bool) -> GapModel:
    gappy, others = _split(table, terms, outcome)
    weights = np.ones(len(table)) if table.weights is None else table.weights
    weights, fewest = weights / weights.sum(), int((~np.isnan(gappy)).sum(axis=0).min())
    centre, start = _observed_mean(others, weights), _observed_mean(gappy, weights)
    others = np.nan_to_num(others - centre)
    spread = np.sqrt(weights @ others**2)
    spread = np.where(spread > 1e-12 * np.abs(centre), spread, np.inf)
    _, values, right = np.linalg.svd(np.sqrt(weights)[:, None] * others / spread, full_matrices=False)
    count = min(int(np.sum(values > 1e-8)), fewest // _ROWS_PER_SLOPE)
    to_basis = right[:count].T / values[:count] / spread[:, None]
    basis = np.column_stack([np.ones(len(table)), others @ to_basis])  # orthonormal under the weights

    gappy = gappy - start
    units = np.sqrt(_observed_mean(gappy**2, weights))
    units[units == 0.0] = 1.0
    gappy, fitted, covariance = gappy / units, np.zeros((count + 1, len(units))), np.eye(len(units))
    for _ in range(_MOST_STEPS):
        residuals, unknown = gappy - basis @ fitted, np.zeros_like(covariance)
        for rows, hidden, variance in _condition(residuals, covariance):
            unknown[np.ix_(hidden, hidden)] += weights[rows].sum() * variance
        step, before = basis.T * weights @ residuals, covariance
        fitted, covariance = fitted + step, residuals.T * weights @ residuals - step.T @ step + unknown
        if max(np.abs(step).max(), np.abs(covariance - before).max()) < _TOLERANCE:
            break
    fitted *= units
    return GapModel(
        terms, centre, start + fitted[0], to_basis @ fitted[1:], covariance * np.outer(units, units)
    )


def _split(table: Table, terms: list[int], outcome: bool) -> tuple[Floats, Floats]:
    variables = table.values.shape[1] - outcome
    gappy = np.hstack([table.design[:, terms], table.values[:, variables:]])
    return gappy, np.hstack([np.delete(table.design, terms, axis=1), table.values[:, :variables]])


def _observed_mean(values: Floats, weights: Floats) -> Floats:
    return np.asarray(weights @ np.nan_to_num(values) / np.maximum(weights @ ~np.isnan(values), 1e-300))


def _condition(residuals: Floats, covariance: Floats) -> Iterator[tuple[Ints, Bools, Floats]]:
    """Put conditional means in the missing cells, in place. Yield each pattern's rows, gaps and their covariance."""
    rows = np.flatnonzero(np.isnan(residuals).any(axis=1))
    patterns, which = np.unique(np.isnan(residuals[rows]), axis=0, return_inverse=True)
    units = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    correlation = covariance / units / units[:, None]
    for number, hidden in enumerate(patterns):
        own, seen = rows[which.ravel() == number], ~hidden
        inverse = np.linalg.pinv(correlation[np.ix_(seen, seen)], 1e-10, hermitian=True)
        slopes = (inverse / units[seen] / units[seen, None]) @ covariance[np.ix_(seen, hidden)]
        residuals[np.ix_(own, hidden)] = residuals[np.ix_(own, seen)] @ slopes
        yield own, hidden, covariance[np.ix_(hidden, hidden)] - covariance[np.ix_(hidden, seen)] @ slopes
