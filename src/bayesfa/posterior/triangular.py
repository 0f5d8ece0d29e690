"""Identify loadings by a lower-triangular form with a positive diagonal."""

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.model.rotation import lower_turns
from bayesfa.posterior.alignment import permute, sign
from bayesfa.posterior.blocks import multiply_in_place

_MAX_REVERSED = 0.01  # the share of draws in which a positive diagonal may turn a column against the others
_NEAR_ZERO = 4.0  # posterior standard deviations


def triangularize(
    loadings: Floats, correlations: Floats | None, *, rotate: bool
) -> tuple[Floats, Floats | None, list[int]]:
    """Make draws (chain, draw, variable, factor) lower triangular with a positive diagonal, in place.

    Variables with no loadings are passed over. With `rotate`, draws are turned into that form and their
    factors become uncorrelated; without, they must have it already, up to the columns' signs.

    Returns
    -------
    loadings, correlations
    weak : list of int
        Columns whose diagonal entry is too near zero to fix their sign. They are signed to agree across
        draws, so only the mean of their diagonal entry is positive.
    """
    n_chains, n_draws, n_variables, n_factors = loadings.shape
    draws = loadings.reshape(n_chains * n_draws, n_variables, n_factors)
    phi = None if correlations is None else np.concatenate(correlations, dtype=np.float64)
    anchors = np.argsort(~np.any(draws.any(axis=0), axis=1), kind="stable")[:n_factors]
    if rotate and n_factors:
        root = np.eye(n_factors) if phi is None else np.linalg.cholesky(phi)
        multiply_in_place(draws, root @ lower_turns(draws[:, anchors] @ root))
        draws[:, anchors] = np.tril(draws[:, anchors])  # exact zeros in place of rounding errors
        phi = None
    signs = sign(draws[:, anchors, np.arange(n_factors)])
    weak = []
    for factor, anchor in enumerate(anchors):
        diagonal = draws[:, anchor, factor]
        if np.abs(diagonal).mean() > _NEAR_ZERO * np.abs(diagonal).std():
            continue
        agreeing = _agreeing_signs(draws[:, :, factor])
        agreeing *= sign(agreeing @ diagonal)
        if np.mean(agreeing != signs[:, factor]) > _MAX_REVERSED:
            signs[:, factor] = agreeing
            weak.append(factor)
    permute(draws, phi, np.tile(np.arange(n_factors), (len(draws), 1)), signs)
    phi = None if phi is None else phi.reshape(n_chains, n_draws, n_factors, n_factors)
    return draws.reshape(loadings.shape), phi, weak


def _agreeing_signs(column: Floats) -> Floats:
    """Return the signs that point each draw of one column the way of their signed mean."""
    column = np.ascontiguousarray(column)
    signs = sign(column @ column[np.einsum("dj,dj->d", column, column).argmax()])
    for _ in range(20):
        previous, signs = signs, sign(column @ (signs.astype(column.dtype) @ column))
        if np.array_equal(previous, signs):
            break
    return signs
