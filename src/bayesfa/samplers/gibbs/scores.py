"""The scores, of a few rows that stand for them all.

The likelihood of complete rows doesn't change if they are rotated, so all but at most one a variable can be made
zero. The scores of those silent rows matter only through their scatter, which is Wishart and is kept as a root.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.data.problem import Problem
from bayesfa.kernels.jit import kernel
from bayesfa.kernels.lanes import LANES, aligned_zeros, load, store
from bayesfa.kernels.linalg import cholesky, copy, inner_products, invert_lower, multiply, row_dot, transpose
from bayesfa.kernels.moves import Factors
from bayesfa.kernels.variates import bartlett, normal


class Rows(NamedTuple):
    """The data and their scores. With silent rows, `scores` ends in their root and a block of zeros."""

    data: Floats  # (variables, rows), at right angles to the basis
    squares: Floats  # of each variable's data
    basis: Floats  # (rank, rows)
    silent: float
    scores: Floats  # (factors, rows), or (factors, rows + 2 * factors) with silent rows
    deviation: Floats  # the scores' standardized distance from their conditional mean
    coordinates: Floats  # (factors, rank) of work space


class Conditional(NamedTuple):
    """The scores' conditional: normal with precision `information` and mean information^-1 @ projection."""

    information: Floats
    projection: Floats
    lower: Floats  # the Cholesky factor of the information
    inverse: Floats  # of `lower`
    mean: Floats  # inverse @ projection
    weighted: Floats  # loadings times noise precision


def start_rows(problem: Problem, size: int) -> tuple[Rows, Conditional]:
    """Return the arrays for `size` factors."""
    # Too few silent rows have a singular scatter, so they are written out.
    written = problem.silent if problem.silent < 2 * size else 0
    data = np.pad(problem.data, ((0, 0), (0, written))) if written or problem.latent else problem.data
    return make_rows(data, problem.basis, problem.silent - written, size)


def make_rows(data: Floats, basis: Floats, silent: int, size: int) -> tuple[Rows, Conditional]:
    """Return the arrays for some data. There must be no silent rows, or at least twice as many as factors."""
    scores, deviation, projection, mean = aligned_zeros(4, size, data.shape[1] + (2 * size if silent else 0))
    information, lower, inverse = np.zeros((3, size, size))
    squares, coordinates = np.einsum("ij,ij->i", data, data), np.zeros((size, len(basis)))
    rows = Rows(data, squares, basis, float(silent), scores, deviation, coordinates)
    return rows, Conditional(information, projection, lower, inverse, mean, aligned_zeros(size, len(data)))


@kernel
def collapse(rows: Rows, root: Rows) -> None:
    """Make the square data of `root` have the same scatter as those of `rows`."""
    inner_products(rows.data, rows.data, root.data, 0)
    for j in range(len(root.squares)):
        root.squares[j] = rows.squares[j]
        root.data[j, j] *= 1.0 + 1e-11  # or rounding would blow up what follows a duplicated column
    cholesky(root.data)


@kernel
def whiten(given: Conditional) -> None:
    """Bring the factorization and the mean up to date with the information and the projection."""
    copy(given.information, given.lower)
    cholesky(given.lower)
    invert_lower(given.lower, given.inverse)
    multiply(given.inverse, given.projection, given.mean, 1.0, 0.0)


@kernel
def condition(given: Conditional, rows: Rows, factors: Factors, noise_precision: Floats) -> float:
    """Work out the scores' conditional, and their deviation from it. Return the marginal log likelihood."""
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
    transpose(given.lower)
    copy(given.mean, rows.deviation)
    multiply(given.lower, rows.scores, rows.deviation, 1.0, -1.0)

    copy(factors.factor_precision, given.lower)
    cholesky(given.lower)
    result = 0.0
    for a in range(size):
        result += factors.freedom * math.log(given.inverse[a, a] * given.lower[a, a])
        result += 0.5 * row_dot(given.mean, a, given.mean, a)
    for j in range(variables):
        result += 0.5 * (
            factors.freedom * math.log(noise_precision[j]) - rows.squares[j] * noise_precision[j]
        )
    return result


@kernel
def draw_scores(rng: Generator, given: Conditional, rows: Rows, factors: Factors, relax: float) -> None:
    """Draw the scores from their normal conditional, and from them `factors.gram` and `factors.cross`."""
    size, count = rows.scores.shape[0], rows.data.shape[1]
    held = count + size if rows.silent > 0.0 else count
    fresh = math.sqrt(1.0 - relax * relax)
    for a in range(size):
        for i in range(held):
            rows.deviation[a, i] = given.mean[a, i] + relax * rows.deviation[a, i] + fresh * normal(rng)
    if rows.silent > 0.0:
        bartlett(rng, rows.silent - size, rows.deviation, held)
        for a in range(size):
            for b in range(a + 1):
                rows.deviation[a, held + b] *= fresh
    transpose(given.inverse)
    multiply(given.inverse, rows.deviation, rows.scores, 1.0, 0.0)
    if rows.basis.shape[0] > 0:
        inner_products(rows.scores, rows.basis, rows.coordinates, 0)
        multiply(rows.coordinates, rows.basis, rows.scores, -1.0, 1.0)
    if rows.silent > 0.0:
        inner_products(rows.scores, rows.scores, given.lower, count)
        cholesky(given.lower)
        for a in range(size):
            for b in range(size):
                rows.scores[a, count + b], rows.scores[a, held + b] = given.lower[a, b], 0.0
    inner_products(rows.scores, rows.scores, factors.gram, 0)
    inner_products(rows.scores, rows.data, factors.cross, 0)
