"""Undo the sign changes and label switches between draws of loadings (draw, variable, factor).

This is MatchAlign (Poworoznek, Ferrari and Dunson 2021) with its greedy matching replaced by an exact
assignment, and its single pivot by the mean of all aligned draws.
"""

import numpy as np

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.posterior.blocks import cross_products, map_blocks, multiply_in_place

_MAX_PASSES = 20
_MIN_GAIN = 1e-5  # relative growth of the mean's sum of squares, which every pass increases


def align_columns(
    loadings: Floats, correlations: Floats | None, reference: Floats | None, n_threads: int = 1
) -> Ints:
    """Match, order and sign the factors of every draw in place, and return each column's source.

    With no reference to start from, the draws are taken to match already.
    """
    if reference is None:
        order = np.tile(np.arange(loadings.shape[2]), (len(loadings), 1))
        signs, mean = np.ones(order.shape), loadings.mean(axis=0, dtype=np.float64)
    else:
        order, signs, mean = _match_to_mean(loadings, reference, n_threads)
    explained = np.take_along_axis(_variance_explained(loadings, correlations, n_threads), order, axis=1)
    ranking = np.argsort(-explained.mean(axis=0), kind="stable")
    order, signs = order[:, ranking], (signs * column_signs(mean))[:, ranking]
    if (order != np.arange(order.shape[1])).any() or (signs < 0.0).any():
        permute(loadings, correlations, order, signs, n_threads)
    return order


def align_signs(
    loadings: Floats, correlations: Floats | None, reference: Floats, open_signs: Bools, n_threads: int = 1
) -> None:
    """Point the factors in `open_signs` one way in every draw, in place, and leave all in their order."""
    signs = sign(cross_products(loadings, reference, n_threads).diagonal(axis1=1, axis2=2))
    mean = np.einsum("djh,dh->jh", loadings, signs.astype(loadings.dtype))
    order = np.tile(np.arange(loadings.shape[2]), (len(loadings), 1))
    permute(loadings, correlations, order, np.where(open_signs, signs * column_signs(mean), 1.0), n_threads)


def permute(
    loadings: Floats, correlations: Floats | None, order: Ints, signs: Floats, n_threads: int = 1
) -> None:
    """Make factor h of each draw `signs[draw, h]` times its factor `order[draw, h]`, in place."""
    matrices = _permutation_matrices(order, signs)
    multiply_in_place(loadings, matrices, n_threads)
    if correlations is not None:
        correlations[:] = matrices.mT @ correlations @ matrices


def column_signs(loadings: Floats) -> Floats:
    """Return the sign of each column's sum, so that a factor points the way of most of its variables."""
    return sign(loadings.sum(axis=0))


def sign(values: Floats) -> Floats:
    """Return -1 for negative values and 1 for all others, so that multiplying by it erases nothing."""
    return np.where(values < 0, -1.0, 1.0)


def assign(similarity: Floats) -> Ints:
    """In each square matrix, give every row its own column so that the chosen entries' sum is largest."""
    order: Ints = similarity.argmax(axis=2)
    taken = np.zeros(order.shape, dtype=bool)
    np.put_along_axis(taken, order, True, axis=1)
    contested = np.flatnonzero(~taken.all(axis=1))
    if contested.size:
        from scipy.optimize import linear_sum_assignment

        order[contested] = [linear_sum_assignment(cost)[1] for cost in -similarity[contested]]
    return order


def _match_to_mean(loadings: Floats, reference: Floats, n_threads: int) -> tuple[Ints, Floats, Floats]:
    """Alternate between matching the draws to a reference and replacing it by their mean."""
    n_draws, n_variables, n_factors = loadings.shape
    matrices = np.zeros((n_draws, n_factors, n_factors))
    mean = np.zeros((n_variables, n_factors))
    for _ in range(_MAX_PASSES):
        products = cross_products(loadings, reference, n_threads).mT
        order = assign(np.abs(products))
        signs = sign(np.take_along_axis(products, order[:, :, None], axis=2)[:, :, 0])
        previous, matrices = matrices, _permutation_matrices(order, signs)
        changes = matrices - previous
        before = np.sum(mean**2)
        reference = mean = (
            mean + _sum_of_products(loadings, changes, np.asarray(changes.any(axis=(1, 2)))) / n_draws
        )
        if np.sum(mean**2) <= before * (1 + _MIN_GAIN):
            break
    return order, signs, mean


def _sum_of_products(loadings: Floats, matrices: Floats, chosen: Bools) -> Floats:
    total = np.zeros(loadings.shape[1:])

    def add(block: slice) -> None:
        if (rows := chosen[block]).any():
            total[:] += (loadings[block][rows] @ matrices[block][rows]).sum(axis=0)

    map_blocks(add, loadings)
    return total


def _permutation_matrices(order: Ints, signs: Floats) -> Floats:
    matrices = np.zeros((*order.shape, order.shape[1]))
    np.put_along_axis(matrices, order[:, None, :], signs[:, None, :], axis=1)
    return matrices


def _variance_explained(loadings: Floats, correlations: Floats | None, n_threads: int) -> Floats:
    """Return diag(Phi Lambda' Lambda) for each draw."""

    def explain(block: slice) -> Floats:
        pattern = loadings[block]
        structure = pattern if correlations is None else pattern @ correlations[block]
        return np.asarray((pattern.mT @ structure).diagonal(axis1=1, axis2=2), dtype=np.float64)

    return np.concatenate(map_blocks(explain, loadings, n_threads))
