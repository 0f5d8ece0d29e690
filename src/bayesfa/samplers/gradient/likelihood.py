"""The log likelihood with the scores integrated out, and its gradient.

With M = I + Lambda' Psi^-1 Lambda over a row's observed cells, its scores are N(m, M^-1). By Woodbury's identity
its log density is -(log|Psi| + log|M| + r' Psi^-1 r + m'm) / 2, where r is the residual at m. That form subtracts
no large numbers, however small the noise. Rows are handled in tiles, with one row to each lane.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesfa.arrays import Floats, Ints
from bayesfa.kernels.jit import kernel
from bayesfa.kernels.lanes import LANES, load, spread, store, total
from bayesfa.kernels.linalg import fill, inner_products, multiply, row_dot

_TILE = 128


class Evaluation(NamedTuple):
    """A value of the parameters, and the gradient there. A pair is two factors a >= b."""

    loadings: Floats  # (variables, factors)
    means: Floats  # (variables, rank)
    log_noise: Floats
    precision: Floats
    weighted: Floats  # (factors, variables): loadings times precision
    products: Floats  # (pairs, variables): what each variable adds to M
    slope: Floats  # (variables, factors + rank): with respect to the loadings, then the means
    noise_slope: Floats  # with respect to the log noise


class RowTiles(NamedTuple):
    """Rows of data, and work space for one tile of them."""

    values: Floats  # (rows, variables), NaN where missing
    design: Floats  # (rows, rank)
    complete: bool
    seen: Floats  # (variables, tile)
    residual: Floats  # (variables, tile)
    regressors: Floats  # (factors + rank, tile): the scores' means, then the design
    pulled: Floats  # (factors, tile)
    covariance: Floats  # (pairs, tile): M, and then minus its inverse
    cross: Floats  # (variables, factors + rank)
    summed: Floats  # (variables, pairs): `covariance` over the rows in which a variable is seen


def make_parameters(variables: int, size: int, rank: int) -> Evaluation:
    """Return zeros."""
    shapes = [(variables, size), (variables, rank), variables, variables, (size, variables)]
    shapes += [(size * (size + 1) // 2, variables), (variables, size + rank), variables]
    return Evaluation(*(np.zeros(shape) for shape in shapes))


def make_rows(values: Floats, design: Floats, complete: bool, size: int, batch: int) -> RowTiles:
    """Return rows with tiles that divide `batch` of them with little waste."""
    variables, terms, pairs = values.shape[1], size + design.shape[1], size * (size + 1) // 2
    tile = LANES * math.ceil(max(batch, 1) / (LANES * math.ceil(max(batch, 1) / _TILE)))
    tiles = [np.zeros((height, tile)) for height in (variables, variables, terms, size, pairs)]
    return RowTiles(
        values, design, complete, *tiles, np.zeros((variables, terms)), np.zeros((variables, pairs))
    )  # type: ignore[call-arg]


@kernel
def _pair(a: int, b: int) -> int:
    return a * (a + 1) // 2 + b if a >= b else b * (b + 1) // 2 + a


@kernel
def prepare(at: Evaluation) -> None:
    """Work out what all rows share from the loadings and the precisions, and clear the gradient."""
    fill(at.slope, 0.0)
    for j in range(len(at.precision)):
        at.noise_slope[j] = 0.0
        for a in range(at.loadings.shape[1]):
            at.weighted[a, j] = at.loadings[j, a] * at.precision[j]
            for b in range(a + 1):
                at.products[_pair(a, b), j] = at.weighted[a, j] * at.loadings[j, b]


@kernel
def _gather(rows: RowTiles, chosen: Ints, first: int, size: int) -> None:
    """Turn a tile of the chosen rows into columns. Missing cells are zero, and so are columns past the last."""
    seen, residual, regressors = rows.seen, rows.residual, rows.regressors
    count = min(seen.shape[1], len(chosen) - first)
    if count < seen.shape[1]:
        fill(seen, 0.0)
    for i in range(count):
        row = chosen[first + i]
        for j in range(seen.shape[0]):
            value = rows.values[row, j]
            seen[j, i], residual[j, i] = (1.0, value) if value == value else (0.0, 0.0)
        for t in range(rows.design.shape[1]):
            regressors[size + t, i] = rows.design[row, t]


@kernel
def _subtract(coefficients: Floats, regressors: Floats, seen: Floats, residual: Floats) -> None:
    """Take fitted values from the cells that are seen, and set the others to zero."""
    for j in range(len(residual)):
        for i in range(0, residual.shape[1], LANES):
            left = load(residual, (j, i))
            for a in range(len(regressors)):
                left -= coefficients[j, a] * load(regressors, (a, i))
            store(residual, (j, i), left * load(seen, (j, i)))


@kernel
def _invert(matrix: Floats, column: Floats) -> float:
    """Replace each row's A by -(I + A)^-1, with the sweep operator. Returns the sum of log|I + A|."""
    size, width = column.shape
    logs, product = 0.0, 1.0
    for a in range(size):
        for i in range(0, width, LANES):
            store(matrix, (_pair(a, a), i), load(matrix, (_pair(a, a), i)) + 1.0)
    for c in range(size):
        for i in range(width):
            product *= matrix[_pair(c, c), i]
            if product > 1e150:  # a logarithm for every pivot would be most of the cost
                logs, product = logs + math.log(product), 1.0
        for i in range(0, width, LANES):
            inverse = 1.0 / load(matrix, (_pair(c, c), i))
            for a in range(size):
                store(column, (a, i), load(matrix, (_pair(a, c), i)))
            for a in range(size):
                ratio, start = load(column, (a, i)) * inverse, _pair(a, 0)
                for b in range(a + 1):
                    store(matrix, (start + b, i), load(matrix, (start + b, i)) - ratio * load(column, (b, i)))
            for a in range(size):
                store(matrix, (_pair(a, c), i), load(column, (a, i)) * inverse)
            store(matrix, (_pair(c, c), i), 0.0 - inverse)
    return logs + math.log(product)


@kernel
def _add_determinants(at: Evaluation, rows: RowTiles, weight: float) -> float:
    """Add the terms that depend only on which cells are seen, and leave the scores' covariance in the tile."""
    multiply(at.products, rows.seen, rows.covariance, 1.0, 0.0)
    result = _invert(rows.covariance, rows.pulled)
    inner_products(rows.seen, rows.covariance, rows.summed, 0)
    size = at.loadings.shape[1]
    for j in range(len(at.precision)):
        count, explained = row_dot(rows.seen, j, rows.seen, j), 0.0
        for a in range(size):
            slope = 0.0
            for b in range(size):
                slope += rows.summed[j, _pair(a, b)] * at.weighted[b, j]
            at.slope[j, a] += weight * slope
            explained -= slope * at.loadings[j, a]
        at.noise_slope[j] += 0.5 * weight * (explained - count)
        result += count * at.log_noise[j]
    return -0.5 * weight * result


@kernel
def _add_squares(at: Evaluation, rows: RowTiles, weight: float) -> float:
    """Add the terms that depend on the cells' values."""
    size, residual, regressors = at.loadings.shape[1], rows.residual, rows.regressors
    _subtract(at.means, regressors[size:], rows.seen, residual)
    multiply(at.weighted, residual, rows.pulled, 1.0, 0.0)
    lengths = spread(0.0)
    for a in range(size):
        for i in range(0, residual.shape[1], LANES):
            score = spread(0.0)
            for b in range(size):
                score -= load(rows.covariance, (_pair(a, b), i)) * load(rows.pulled, (b, i))
            store(regressors, (a, i), score)
            lengths += score * score
    _subtract(at.loadings, regressors[:size], rows.seen, residual)
    inner_products(residual, regressors, rows.cross, 0)
    result = float(total(lengths))
    for j in range(len(residual)):
        squares = at.precision[j] * row_dot(residual, j, residual, j)
        result += squares
        at.noise_slope[j] += 0.5 * weight * squares
        for a in range(len(regressors)):
            at.slope[j, a] += weight * at.precision[j] * rows.cross[j, a]
    return -0.5 * weight * result


@kernel
def add_rows(at: Evaluation, rows: RowTiles, chosen: Ints, count: float) -> float:
    """Return the log likelihood of `rows`, estimated from the chosen ones, and add its gradient to `at`.

    `count` is the number of observations that all the rows stand for: for a root, more than it has rows.
    """
    result, tile = 0.0, rows.seen.shape[1]
    for first in range(0, len(chosen), tile):
        _gather(rows, chosen, first, at.loadings.shape[1])
        # Complete rows share one M, so the first tile speaks for all.
        if first == 0 or not rows.complete:
            result += _add_determinants(
                at, rows, count / (min(tile, len(chosen)) if rows.complete else len(chosen))
            )
        result += _add_squares(at, rows, len(rows.values) / len(chosen))
    return result
