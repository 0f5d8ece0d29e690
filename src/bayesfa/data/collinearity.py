"""Columns that duplicate or total one another."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bayesfa.arrays import Floats

# The share of a column's variance that others may leave unexplained. It allows for single precision.
UNEXPLAINED = 1e-11
_NEGLIGIBLE_WEIGHT = 1e-4


def dependent_columns(root: Floats, names: Sequence[str], freedom: float) -> list[list[str]]:
    """Return the groups of columns that are linear functions of one another.

    `root` is a root of the residual scatter, which has `freedom` degrees of freedom. With at least that many
    columns dependence is no surprise, so only duplicates (up to sign and scale) are reported.
    """
    norms = np.linalg.norm(root, axis=0)
    varying = np.flatnonzero(norms > 0)
    if freedom < 2 or len(varying) < 2:
        return []
    unit = root[:, varying] / norms[varying]
    links = _combinations(unit) if len(varying) < freedom else duplicates(unit)
    if not links:
        return []
    graph = coo_array((np.ones(len(links)), tuple(zip(*links, strict=True))), shape=(len(varying),) * 2)
    _, components = connected_components(graph, directed=False)
    groups: dict[int, list[str]] = {}
    for component, position in zip(components, varying.tolist(), strict=True):
        groups.setdefault(component, []).append(names[position])
    return [group for group in groups.values() if len(group) > 1]


def _combinations(unit: Floats) -> list[tuple[int, int]]:
    """Link each redundant column to those that it is made from."""
    upper, pivots, rank, _ = lapack.dpstrf(unit.T @ unit, tol=UNEXPLAINED)
    if rank == unit.shape[1]:
        return []
    weights = solve_triangular(upper[:rank, :rank], upper[:rank, rank:])
    parts, totals = np.nonzero(np.abs(weights) > _NEGLIGIBLE_WEIGHT)
    return list(zip(pivots[parts] - 1, pivots[rank + totals] - 1, strict=True))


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
