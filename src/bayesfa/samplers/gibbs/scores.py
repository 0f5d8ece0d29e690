"""The scores, of a few rows that stand for them all.

The likelihood of complete rows doesn't change if they are rotated, so all but at most one a variable can be made
zero. The scores of those zero rows matter only through their scatter, which is Wishart and is kept as a root.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.elementary import log
from bayesfa.kernels.jit import kernel
from bayesfa.kernels.lanes import LANES, aligned_zeros, choose, load, spread, store, total
from bayesfa.kernels.linalg import (
    cholesky,
    copy,
    inner_products,
    invert_lower,
    multiply,
    row_dot,
    self_products,
    transpose,
)
from bayesfa.kernels.moves import Factors
from bayesfa.kernels.pool import normals
from bayesfa.kernels.variates import bartlett


class RootRows(NamedTuple):
    """The data and their scores. With zero rows, `scores` ends in their root and a block of zeros."""

    data: Floats  # (variables, rows), less their mean
    squares: Floats  # of each variable's data
    zero_rows: float
    scores: Floats  # (factors, rows), or (factors, rows + 2 * factors) with zero rows
    deviation: Floats  # the scores' standardized distance from their conditional mean


class ScoreConditional(NamedTuple):
    """The scores' conditional: normal with precision `information` and mean information^-1 @ projection."""

    information: Floats
    projection: Floats
    lower: Floats  # the Cholesky factor of the information
    inverse: Floats  # of `lower`
    mean: Floats  # inverse @ projection
    weighted: Floats  # loadings times noise precision


def make_rows(data: Floats, count: int, size: int) -> tuple[RootRows, ScoreConditional]:
    """Return the arrays for `size` factors, and data that stand for `count` rows."""
    zero_rows = count - data.shape[1]
    if 0 < zero_rows < 2 * size:  # so few have a singular scatter, and are written out
        data, zero_rows = np.pad(data, ((0, 0), (0, zero_rows))), 0
    scores, deviation, projection, mean = aligned_zeros(
        4, size, data.shape[1] + (2 * size if zero_rows else 0)
    )
    information, lower, inverse = np.zeros((3, size, size))
    rows = RootRows(data, np.einsum("ij,ij->i", data, data), float(zero_rows), scores, deviation)
    return rows, ScoreConditional(
        information, projection, lower, inverse, mean, aligned_zeros(size, len(data))
    )


@kernel
def whiten(given: ScoreConditional) -> None:
    """Bring the factorization and the mean up to date with the information and the projection."""
    copy(given.information, given.lower)
    cholesky(given.lower)
    invert_lower(given.lower, given.inverse)
    multiply(given.inverse, given.projection, given.mean, 1.0, 0.0)


@kernel
def condition(given: ScoreConditional, rows: RootRows, factors: Factors, noise_precision: Floats) -> float:
    """Work out the scores' conditional. Return the marginal log likelihood."""
    size, variables = factors.loadings.shape
    for a in range(size):
        for j in range(0, variables, LANES):
            store(given.weighted, (a, j), load(factors.loadings, (a, j)) * load(noise_precision, (j,)))
    inner_products(given.weighted, factors.loadings, given.information, 0)
    for a in range(size):
        for b in range(size):
            given.information[a, b] += factors.factor_precision[a, b]
    multiply(given.weighted, rows.data, given.projection, 1.0, 0.0)
    whiten(given)

    copy(factors.factor_precision, factors.gram)  # which the next draw of the scores replaces
    if factors.correlated:
        cholesky(factors.gram)
    result = 0.0
    for a in range(size):
        result += factors.residual_df * math.log(given.inverse[a, a] * factors.gram[a, a])
        result += 0.5 * row_dot(given.mean, a, given.mean, a)
    sums = spread(0.0)
    for j in range(0, variables, LANES):
        weight = load(noise_precision, (j,))
        sums += factors.residual_df * log(choose(weight, weight, 1.0)) - load(rows.squares, (j,)) * weight
    return result + 0.5 * float(total(sums))


@kernel
def find_deviation(given: ScoreConditional, rows: RootRows) -> None:
    """Work out the scores' deviation from their conditional. It is standard normal whatever else then changes."""
    transpose(given.lower)
    copy(given.mean, rows.deviation)
    multiply(given.lower, rows.scores, rows.deviation, 1.0, -1.0)


@kernel
def draw_scores(
    rng: Generator, given: ScoreConditional, rows: RootRows, factors: Factors, relax: float
) -> None:
    """Draw the scores from their normal conditional, and from them `factors.gram` and `factors.cross`."""
    size, count = rows.scores.shape[0], rows.data.shape[1]
    held = count + size if rows.zero_rows > 0.0 else count
    fresh = math.sqrt(1.0 - relax * relax)
    for a in range(size):
        for i in range(0, held, LANES):
            moved = load(given.mean, (a, i)) + relax * load(rows.deviation, (a, i))
            store(rows.deviation, (a, i), moved + fresh * normals(factors.pool))
    if rows.zero_rows > 0.0:
        bartlett(rng, factors.pool, rows.zero_rows - size, rows.deviation, held)
        for a in range(size):
            for b in range(a + 1):
                rows.deviation[a, held + b] *= fresh
    transpose(given.inverse)
    multiply(given.inverse, rows.deviation, rows.scores, 1.0, 0.0)
    if rows.zero_rows > 0.0:
        self_products(rows.scores, given.lower, count)
        cholesky(given.lower)
        for a in range(size):
            for b in range(size):
                rows.scores[a, count + b], rows.scores[a, held + b] = given.lower[a, b], 0.0
    self_products(rows.scores, factors.gram, 0)
    inner_products(rows.scores, rows.data, factors.cross, 0)
