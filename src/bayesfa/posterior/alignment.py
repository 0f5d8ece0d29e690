"""Undo the sign changes and label switches between draws of loadings (draw, variable, factor).

This is MatchAlign (Poworoznek, Ferrari and Dunson 2021) with its greedy matching replaced by an exact
assignment, and its single pivot by the mean of all aligned draws.
"""

from functools import partial

import numpy as np

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.posterior.blocks import cross_products, iterate_blocks, map_blocks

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

    def reorder(block: slice) -> None:
        loadings[block] = _permuted(loadings[block], order[block], signs[block])
        if correlations is not None:
            once = _permuted(correlations[block], order[block], signs[block])
            correlations[block] = _permuted(once.mT, order[block], signs[block])

    map_blocks(reorder, loadings, n_threads)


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
    order, signs = np.zeros(loadings.shape[::2], np.intp), np.zeros(loadings.shape[::2])
    mean = np.zeros(loadings.shape[1:])

    def match(axes: Floats, block: slice) -> Floats | None:
        """Return how the sum of a block's draws changes."""
        products = axes @ loadings[block]
        new_order = assign(np.abs(products))
        new_signs = sign(np.take_along_axis(products, new_order[:, :, None], axis=2)[:, :, 0])
        changed = ((new_order != order[block]) | (new_signs != signs[block])).any(axis=1)
        if not changed.any():
            return None
        own = loadings[block][changed]
        change = _permuted(own, new_order[changed], new_signs[changed])
        if signs[block].any():
            change -= _permuted(own, order[block][changed], signs[block][changed])
        order[block], signs[block] = new_order, new_signs
        return np.asarray(change.sum(axis=0))

    for _ in range(_MAX_PASSES):
        before, axes = np.sum(mean**2), np.ascontiguousarray(reference.T, loadings.dtype)
        for change in iterate_blocks(partial(match, axes), loadings, n_threads):
            mean = mean if change is None else mean + change / len(loadings)
        reference = mean
        if np.sum(mean**2) <= before * (1 + _MIN_GAIN):
            break
    return order, signs, mean


def _permuted(draws: Floats, order: Ints, signs: Floats) -> Floats:
    matrices = np.zeros((*order.shape, order.shape[1]), draws.dtype)
    np.put_along_axis(matrices, order[:, None, :], signs[:, None, :], axis=1)
    return draws @ matrices


def _variance_explained(loadings: Floats, correlations: Floats | None, n_threads: int) -> Floats:
    """Return diag(Phi Lambda' Lambda) for each draw."""

    def explain(block: slice) -> Floats:
        pattern = loadings[block]
        structure = pattern if correlations is None else pattern @ correlations[block].astype(pattern.dtype)
        return np.asarray(np.ones(pattern.shape[1], pattern.dtype) @ (pattern * structure), dtype=np.float64)

    return np.concatenate(map_blocks(explain, loadings, n_threads))
