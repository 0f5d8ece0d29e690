"""The regression that owes nothing to the factor structure: least squares, or probit maximum likelihood.

A row with inexact predictors or gaps in its covariates enters through their expected values, with the variance that
they add to its outcome. The coefficients are the slopes followed by those of the design.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from bayesfa.arrays import Floats, Ints
from bayesfa.data.design import orthonormalize
from bayesfa.data.roots import compact
from bayesfa.data.survey import design_df, design_root

_STEPS, _TOLERANCE = 100, 1e-10
_PROBIT_SD = (
    2.5  # of a normal prior on a coefficient per standard deviation, which keeps separated data finite
)


@dataclass(frozen=True)
class Unshrunk:
    """What a regression's confidence intervals are made from.

    Attributes
    ----------
    estimate : array
    root : array
        R such that R'R is the estimate's sampling covariance.
    df : float
    shift : array
        The direct effects, which are added to the coefficients that each draw of the factor model implies.
    """

    estimate: Floats
    root: Floats
    df: float
    shift: Floats


class Rows(NamedTuple):
    """Rows with an outcome. Some may be a root's, and stand for `n_rows` in all."""

    columns: Floats  # (rows, coefficients)
    outcome: Floats
    weights: Floats
    n_rows: float
    added: Floats  # as in `Expected`, for all the columns
    covariances: Floats
    binary: bool
    intercept: int  # its place among the columns


class Likelihood:
    """The outcome's likelihood, in coordinates in which the weighted columns are orthonormal."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        weighted = rows.columns * np.sqrt(rows.weights / (1.0 + rows.added))[:, None]
        basis = orthonormalize(compact(weighted), rows.intercept)
        self.identified, self.to_coefficients = basis.identified, basis.to_coefficients
        rank = self.to_coefficients.shape[1]
        self.df = rows.n_rows - rank
        self.columns, self.covariances = (
            own @ self.to_coefficients for own in (rows.columns, rows.covariances)
        )
        self._projection = self.columns.T * (rows.weights / (1.0 + rows.added))
        self.scale, self.prior = 1.0, np.zeros((rank, rank))
        if rows.binary:
            centred = rows.columns - np.average(rows.columns, 0, rows.weights)
            variances = np.average(centred**2, 0, rows.weights)
            self.prior = self.to_coefficients.T * (variances / _PROBIT_SD**2) @ self.to_coefficients
        else:
            self._rescale(self._projection @ rows.outcome)

    def coordinates(self, coefficients: Floats) -> Floats:
        return np.asarray(self._projection @ (self.rows.columns @ coefficients))

    def derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        """Return each row's score, and the information."""
        rows, index, spread = self.rows, self.columns @ point, np.sqrt(1.0 + self.rows.added)
        if rows.binary:
            sign = 2.0 * rows.outcome - 1.0
            z = sign * index / spread
            hazard = np.exp(-0.5 * z * z - log_ndtr(z)) / np.sqrt(2.0 * np.pi)
            slopes = (self.columns - (index / spread**2)[:, None] * self.covariances) / spread[:, None]
            scores, curvature = (sign * hazard)[:, None] * slopes, hazard * (hazard + z)
        else:
            z, slopes = (
                (rows.outcome - index) / (self.scale * spread),
                self.columns / (self.scale * spread[:, None]),
            )
            # The second part has mean zero, unless a cell's being missing depends on the outcome.
            scores = (
                z[:, None] * slopes + ((z * z - 1.0) / (self.scale * spread**2))[:, None] * self.covariances
            )
            curvature = np.ones(len(z))
        return rows.weights[:, None] * scores, slopes.T * (rows.weights * curvature) @ slopes

    def maximize(self) -> Floats:
        """Return the estimate's coordinates, by Newton's method."""
        point = np.zeros(len(self.prior)) if self.rows.binary else self._projection @ self.rows.outcome
        # The variances' own information is left out of the errors, but it steadies the steps.
        steady = self.covariances.T * (self.rows.weights / (1.0 + self.rows.added) ** 2) @ self.covariances
        for _ in range(_STEPS):
            scores, information = self.derivatives(point)
            gradient = scores.sum(axis=0) - self.prior @ point
            step = np.linalg.solve(information + self.prior + 2.0 * steady / self.scale**2, gradient)
            point = point + step
            if not self.rows.binary:
                self._rescale(point)
            if step @ gradient < _TOLERANCE:
                break
        return np.asarray(point)

    def error_root(self, point: Floats, design: tuple[Ints, Ints] | None) -> tuple[Floats, float]:
        """Return a root of the coefficients' covariance, and its degrees of freedom; by linearization for a survey."""
        scores, information = self.derivatives(point)
        inverse = np.linalg.inv(information + self.prior)
        if design is None:
            return (self.to_coefficients @ np.linalg.cholesky(inverse)).T, self.df
        root = np.linalg.qr(design_root(scores, *design) @ inverse, mode="r")
        return root @ self.to_coefficients.T * np.sqrt(self.rows.n_rows / self.df), design_df(*design)

    def _rescale(self, point: Floats) -> None:
        rows = self.rows
        squares = rows.weights / (1.0 + rows.added) @ np.square(rows.outcome - self.columns @ point)
        self.scale = float(max(np.sqrt(squares / max(self.df, 1.0)), 1e-14 * np.abs(rows.outcome).max()))
