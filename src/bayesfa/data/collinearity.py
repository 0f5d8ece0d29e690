"""Columns that duplicate or total one another."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bayesfa.arrays import Floats

# The share of a column's variance that others may leave unexplained. It allows for single precision.
UNEXPLAINED = 1e-11
_NEGLIGIBLE_WEIGHT = 1e-4


def dependent_columns(root: Floats, names: Sequence[str], residual_df: float) -> list[list[str]]:
    """Return the groups of columns that are linear functions of one another.

    `root` is a root of the residual scatter, which has `residual_df` degrees of freedom. With at least that many
    columns dependence is no surprise, so only duplicates (up to sign and scale) are reported.
    """
    norms = np.linalg.norm(root, axis=0)
    varying = np.flatnonzero(norms > 0)
    if residual_df < 2 or len(varying) < 2:
        return []
    unit = root[:, varying] / norms[varying]
    if len(varying) < residual_df:
        links = [(part, total) for total, parts in combinations(unit.T @ unit).items() for part in parts]
    else:
        links = duplicates(unit)
    if not links:
        return []
    graph = coo_array((np.ones(len(links)), tuple(zip(*links, strict=True))), shape=(len(varying),) * 2)
    _, components = connected_components(graph, directed=False)
    groups: dict[int, list[str]] = {}
    for component, position in zip(components, varying.tolist(), strict=True):
        groups.setdefault(component, []).append(names[position])
    return [group for group in groups.values() if len(group) > 1]


def combinations(correlations: Floats, tolerance: float = UNEXPLAINED) -> dict[int, list[int]]:
    """Return the columns that others explain but for a share `tolerance`, each with those that it is made from.

    Of each set that is dependent, the one that is most like a total is chosen, and of equals the last.
    """
    upper, pivots, rank, _ = lapack.dpstrf(correlations, tol=tolerance)
    size, columns = len(correlations), np.argsort(pivots)
    unexplained = 1.0 - np.square(upper[:rank, rank:]).sum(axis=0)
    if rank == size or unexplained.min() < -5 * max(tolerance, 1e-6):  # no data have the latter matrix
        return {}
    weights = solve_triangular(upper[:rank, :rank], upper[:rank, rank:])
    identities = np.linalg.qr(np.vstack([weights, -np.eye(size - rank)])[columns]).Q
    favour = 1.0 + (1e-6 + tolerance) * np.arange(size)[:, None]
    totals = qr((identities * favour).T, pivoting=True, mode="r")[1][: size - rank]
    sizes = np.abs(np.linalg.solve(identities[totals].T, identities.T))
    counted = sizes > max(_NEGLIGIBLE_WEIGHT, 0.5 * np.sqrt(tolerance)) * sizes.max(axis=1, keepdims=True)
    counted[:, totals] = False
    return {int(total): np.flatnonzero(own).tolist() for total, own in zip(totals, counted, strict=True)}


def duplicates(unit: Floats) -> list[tuple[int, int]]:
    """Link equal columns. Sorting by a projection makes them neighbours, so few pairs need comparing."""
    direction = np.random.default_rng(0).standard_normal(len(unit))
    keys = np.abs(direction @ unit) / np.linalg.norm(direction)
    order = np.argsort(keys)
    ends = np.searchsorted(keys[order], keys[order] + np.sqrt(UNEXPLAINED), side="right")
    links: list[tuple[int, int]] = []
    matched = np.zeros(len(keys), dtype=np.bool_)
    for start in np.flatnonzero(ends > np.arange(len(keys)) + 1):
        column, near = order[start], order[start + 1 : ends[start]]
        if not matched[column]:
            copies = near[1 - (unit[:, column] @ unit[:, near]) ** 2 < UNEXPLAINED]
            matched[copies] = True
            links += [(column, copy) for copy in copies]
    return links
