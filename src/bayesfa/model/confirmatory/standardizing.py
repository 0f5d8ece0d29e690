"""From draws of one group's entries to the matrices of its factor model, and to standardized entries."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.model.confirmatory.moments import elements
from bayesfa.model.confirmatory.table import COVARIANCE, MEAN, PATH, ParameterTable


@dataclass(frozen=True, eq=False)
class GroupDraws:
    """Draws (draw, entry) of one group's entries, in which every variance is a residual one."""

    table: ParameterTable
    values: Floats

    def _matrix(self, kind: int, rows: range, columns: range) -> Floats:
        kinds, row, column = elements(self.table)
        row, column = row - rows.start, column - columns.start
        inside = (kinds == kind) & (row >= 0) & (row < len(rows)) & (column >= 0) & (column < len(columns))
        matrix = np.zeros((len(self.values), len(rows), len(columns)))
        matrix[:, row[inside], column[inside]] = self.values[:, inside]
        if kind == COVARIANCE:
            matrix[:, column[inside], row[inside]] = self.values[:, inside]
        return matrix

    @property
    def _variables(self) -> range:
        return range(len(self.table.variables))

    @property
    def _factors(self) -> range:
        return range(len(self.table.variables), self.table.n_nodes)

    @cached_property
    def loadings(self) -> Floats:
        """(draw, variable, factor)"""
        return self._matrix(PATH, self._variables, self._factors)

    @cached_property
    def reach(self) -> Floats:
        """The total effects of the factors' residuals on the factors; one identity if there are no paths."""
        paths = self._matrix(PATH, self._factors, self._factors)
        identity = np.eye(len(self._factors))
        return np.asarray(np.linalg.inv(identity - paths), float) if paths.any() else identity

    @cached_property
    def factor_covariance(self) -> Floats:
        """It is given the covariates."""
        residual = self._matrix(COVARIANCE, self._factors, self._factors)
        return residual if self.reach.ndim == 2 else self.reach @ residual @ self.reach.mT

    @cached_property
    def factor_coefficients(self) -> Floats:
        """(draw, factor, term): the factors' means are these times a row of the design."""
        return self.reach @ self._matrix(MEAN, self._factors, range(len(self.table.terms)))

    @cached_property
    def coefficients(self) -> Floats:
        """(draw, variable, term), direct and through the factors."""
        direct = self._matrix(MEAN, self._variables, range(len(self.table.terms)))
        return direct + self.loadings @ self.factor_coefficients

    @cached_property
    def residual_variances(self) -> Floats:
        """(draw, node)"""
        own = self.table.variance[self.table.entries(0)]
        return self.values[:, own]

    @cached_property
    def variances(self) -> Floats:
        """(draw, node): the whole variances, given the covariates."""
        common = np.einsum("djh,djh->dj", self.loadings @ self.factor_covariance, self.loadings)
        own = self.residual_variances[:, : len(self._variables)]
        return np.hstack([common + own, np.einsum("dhh->dh", self.factor_covariance)])

    def deviations(self, design_covariance: Floats) -> Floats:
        """Return the nodes' standard deviations over rows whose design has this covariance."""
        if not design_covariance.any():
            return np.sqrt(self.variances)
        slopes = np.concatenate([self.coefficients, self.factor_coefficients], axis=1)
        return np.asarray(np.sqrt(self.variances + np.sum(slopes @ design_covariance * slopes, axis=2)))

    def standardized(self, design_covariance: Floats) -> Floats:
        """Return the entries with every node and covariate at unit variance, and covariances as correlations."""
        spread = np.sqrt(design_covariance.diagonal())
        units = self.table.units(self.deviations(design_covariance), np.where(spread > 0.0, spread, 1.0))
        kind, row, column = elements(self.table)
        pairs = (kind == COVARIANCE) & (row != column)
        units[:, pairs] = np.sqrt(
            self.residual_variances[:, row[pairs]] * self.residual_variances[:, column[pairs]]
        )
        return np.asarray(self.values / units)
