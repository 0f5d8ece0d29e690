"""The means and covariances that a group's entries imply, and the likelihood's derivatives."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.model.confirmatory.table import COVARIANCE, MEAN, PATH, ParameterTable


class Elements(NamedTuple):
    """Some elements of the path model's matrices, as in a `ParameterTable`."""

    kind: Ints
    row: Ints
    column: Ints

    def take(self, which: Ints | Bools | slice) -> "Elements":
        return Elements(self.kind[which], self.row[which], self.column[which])


def elements(table: ParameterTable) -> Elements:
    """Return the elements that each group has."""
    return Elements(table.kind, table.row, table.column).take(table.entries(0))


@dataclass(frozen=True, eq=False)
class Implied:
    """One group's model, over all nodes.

    A small change in an element changes the covariance by a multiple of u v' + v u' and the mean coefficients
    by one of u m', where u is the reach of the element's row. So no derivative needs a matrix of its own.

    Attributes
    ----------
    reach : (node, node)
        The total effects, the inverse of I - A.
    residual, covariance : (node, node)
    coefficients : (node, term)
    weight : (variable, variable), optional
        Stands in for the precision in the derivatives.
    """

    n_variables: int
    reach: Floats
    residual: Floats
    covariance: Floats
    coefficients: Floats
    weight: Floats | None = None

    @cached_property
    def precision(self) -> Floats:
        """The inverse of the variables' covariance."""
        if self.weight is not None:
            return self.weight
        return np.asarray(np.linalg.inv(self.covariance[: self.n_variables, : self.n_variables]), float)

    @cached_property
    def _vectors(self) -> Floats:
        """Every u and v, as columns in the order of the kinds."""
        return np.hstack([self.covariance, self.reach, np.zeros((len(self.reach), 1))])

    @cached_property
    def _gram(self) -> Floats:
        observed = self._vectors[: self.n_variables]
        return observed.T @ self.precision @ observed

    def _tangents(self, which: Elements) -> tuple[Ints, Ints, Floats, Floats]:
        """Return the columns of u and of v, the multiple, and m."""
        kind, row, column = which
        nodes, terms = self.coefficients.shape
        directions = np.vstack([self.coefficients, np.zeros((nodes, terms)), np.eye(terms)])
        place = kind * nodes + column
        multiple = np.where((kind == COVARIANCE) & (row == column), 0.5, 1.0)
        return nodes + row, np.minimum(place, 2 * nodes), multiple, directions[place]

    def directions(self, which: Elements) -> tuple[Floats, Floats, Floats]:
        """Return u, v and m as columns, over the variables, with each v scaled so that its multiple is one."""
        u, v, half, m = self._tangents(which)
        return self._vectors[: self.n_variables, u], self._vectors[: self.n_variables, v] * half, m.T

    def information(self, left: Elements, right: Elements, design_products: Floats) -> Floats:
        """Return the expected information between two sets of elements, from rows with this design."""
        (u, v, half, m), (x, y, other_half, n) = self._tangents(left), self._tangents(right)
        of_u, of_v = self._gram[u], self._gram[v] * (design_products[0, 0] * half[:, None])
        spread = (of_v[:, y] * other_half + m @ design_products @ n.T) * of_u[:, x]
        return np.asarray(spread + of_u[:, y] * of_v[:, x] * other_half)

    def own_information(self, which: Elements, design_products: Floats) -> Floats:
        """Return the diagonal of the information."""
        u, v, half, m = self._tangents(which)
        gram = self._gram
        spread = design_products[0, 0] * half**2 * (gram[u, u] * gram[v, v] + gram[u, v] ** 2)
        return np.asarray(spread + gram[u, u] * np.sum(m @ design_products * m, axis=1))

    def _residual_products(self, products: Floats) -> tuple[Floats, Floats]:
        """Return the residuals' cross-products with the design and with themselves."""
        terms = self.coefficients.shape[1]
        contrast = np.hstack([-self.coefficients[: self.n_variables], np.eye(self.n_variables)])
        crossed = contrast @ products
        return crossed[:, :terms], crossed @ contrast.T

    def log_likelihood(self, products: Floats) -> float:
        """Return it, less its constant, for rows whose [design, variables] have these cross-products."""
        try:
            root = np.linalg.cholesky(self.covariance[: self.n_variables, : self.n_variables])
        except np.linalg.LinAlgError:
            return -np.inf
        misfit = np.sum(self.precision * self._residual_products(products)[1])
        return float(-products[0, 0] * np.log(root.diagonal()).sum() - 0.5 * misfit)

    def score(self, which: Elements, products: Floats) -> Floats:
        """Return the log likelihood's gradient."""
        u, v, half, m = self._tangents(which)
        with_design, scatter = self._residual_products(products)
        weighted = self.precision @ self._vectors[: self.n_variables]
        excess = weighted.T @ scatter @ weighted - products[0, 0] * self._gram
        return np.asarray(half * excess[u, v] + np.sum((weighted.T @ with_design)[u] * m, axis=1))

    def whole_slopes(self, which: Elements, nodes: Ints) -> Floats:
        """Return how the whole variances of some nodes change with each element."""
        u, v, half, _ = self._tangents(which)
        vectors = self._vectors[nodes]
        return np.asarray(2.0 * half * vectors[:, u] * vectors[:, v])

    def variance_slopes(self, nodes: Ints) -> Floats:
        """Return how the residual variances of some nodes change with their whole variances."""
        return np.asarray(np.linalg.inv(self.reach[nodes[:, None], nodes] ** 2), float)


def regression(products: Floats, terms: int) -> tuple[Floats, Floats]:
    """Return the mean coefficients (variable, term) and the covariance that fit some cross-products exactly."""
    coefficients = products[..., terms:, :terms] @ np.linalg.pinv(
        products[..., :terms, :terms], 1e-10, hermitian=True
    )
    scatter = products[..., terms:, terms:] - coefficients @ products[..., :terms, terms:]
    return coefficients, scatter / products[..., :1, :1]


def imply(table: ParameterTable, values: Floats, total: Bools) -> Implied:
    """Return the model of one group's entries. The variances marked `total` are whole ones."""
    kind, row, column = elements(table)
    size, p = table.n_nodes, len(table.variables)
    matrices = np.zeros((3, size, max(size, len(table.terms))))
    matrices[kind, row, column] = np.where(total, 0.0, values)
    paths, residual = matrices[PATH, :, p:size], matrices[COVARIANCE, :, :size]
    residual = residual + residual.T - np.diag(residual.diagonal())
    reach = np.eye(size)
    reach[:, p:] += paths @ np.linalg.inv(np.eye(size - p) - paths[p:])
    if total.any():
        nodes = row[total]
        explained = np.sum(reach[nodes] @ residual * reach[nodes], axis=1)
        residual[nodes, nodes] = np.linalg.solve(reach[nodes[:, None], nodes] ** 2, values[total] - explained)
    coefficients = reach @ matrices[MEAN, :, : len(table.terms)]
    return Implied(p, reach, residual, reach @ residual @ reach.T, coefficients)
