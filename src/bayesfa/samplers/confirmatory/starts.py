"""Rough values for the entries, from principal components of each factor's indicators."""

from collections.abc import Iterator

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.model.confirmatory.coordinates import Coordinates
from bayesfa.model.confirmatory.table import COVARIANCE, PATH

_MOST_COMMUNALITY = 0.7


def rough_values(coordinates: Coordinates, products: Floats) -> Iterator[Floats]:
    """Yield working values, each more cautious than the last, until one is inside the support."""
    table, q = coordinates.table, len(coordinates.table.terms)
    means = products[:, 0, q:] / products[:, :1, 0]
    within = np.sum(products[:, q:, q:] - products[:, 0, q:, None] * means[:, None, :], axis=0)
    paths, deviations = _components(
        coordinates, within / products[:, 0, 0].sum() + 1e-6 * np.eye(len(within))
    )
    is_path, rows = table.kind == PATH, table.row
    values = np.zeros(len(rows))
    values[is_path] = paths[rows[is_path], table.column[is_path]]
    own = table.intercept & table.on_variable
    values[own] = means[table.group[own], rows[own]]
    residual = deviations**2 - paths**2 @ deviations**2
    values[table.variance] = residual[rows[table.variance]]
    loose = (table.kind == COVARIANCE) & ~table.variance & ~table.on_variable
    for caution in 2.0 ** np.arange(8):
        # Correlations that are fixed high leave no room for the free ones to be zero.
        for correlation in (0.0, 0.5, 0.9):
            scaled = values * np.where(table.variance, caution, np.where(is_path, 1.0 / caution, 1.0))
            yield np.where(loose, correlation, scaled)


def _components(coordinates: Coordinates, covariance: Floats) -> tuple[Floats, Floats]:
    """Return the paths among all nodes, and the nodes' standard deviations."""
    table, p = coordinates.table, len(covariance)
    stated = (table.kind == PATH) & (table.group == 0) & ~table.cross & (table.value != 0.0)
    measures = stated & np.tile([op == "=~" for _, op, _ in table.names], table.n_groups)
    deviations = np.r_[np.sqrt(covariance.diagonal()), np.ones(len(table.factors))]
    correlation = covariance / np.outer(deviations[:p], deviations[:p])
    composites, paths = np.eye(table.n_nodes, p), np.zeros((table.n_nodes, table.n_nodes))
    rows = {node: table.row[measures & (table.column == node)] for node in table.factor_order}
    height = np.zeros(table.n_nodes, np.intp)
    for node in table.factor_order[::-1]:
        height[node] = 1 + height[rows[node]].max(initial=0)
    # A general factor goes first, and group factors get what it leaves.
    for node in sorted(rows, key=lambda node: (height[node], -len(rows[node]))):
        if len(own := rows[node]):
            among = composites[own] @ correlation @ composites[own].T - paths[own] @ paths[own].T
            np.fill_diagonal(among, 0.0)
            np.fill_diagonal(among, np.abs(among).max(axis=1) if len(own) > 1 else _MOST_COMMUNALITY)
            sizes, vectors = np.linalg.eigh(among)
            vectors *= np.copysign(
                1.0, vectors[0]
            )  # a factor whose sign nothing fixes follows its first item
            paths[own, node] = vectors[:, -1] * np.sqrt(max(sizes[-1], 0.05))
            weights = vectors[:, -1] @ composites[own]
            composites[node] = weights / np.sqrt(weights @ correlation @ weights)
    paths /= np.sqrt(np.maximum(np.sum(paths**2, axis=1) / _MOST_COMMUNALITY, 1.0))[:, None]
    for node in table.factor_order[::-1]:
        paths[:, node] *= deviations
        fixed = np.flatnonzero(stated & ~table.free & (table.column == node))
        if len(fixed):  # the factor's unit and sign are its markers'
            given, found = coordinates.offset[fixed], paths[table.row[fixed], node]
            ratio = given @ found / (given @ given)
            deviations[node] = max(abs(ratio), 0.2)
            paths[:, node] /= np.copysign(deviations[node], ratio)
            paths[node] *= np.copysign(1.0, ratio)
    return paths, deviations
