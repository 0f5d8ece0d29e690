"""One group's log likelihood and its gradient, from a root of its cross-products, in O(rows p k).

With loadings L, factor covariance O and residual covariance T, the precision is T^-1 - Y' K Y, where Y = L T^-1
and K = (O^-1 + Y L')^-1.

The support is where S, the residual covariance of variables and factors, is positive definite. Its walls are named
after nodes: the one that a point lies beyond is the first whose variance, given the earlier ones, is not positive.
"""

import math
from itertools import accumulate, pairwise
from typing import NamedTuple

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.kernels.jit import inlined, kernel
from bayesfa.kernels.lanes import LANES, aligned_zeros, load, spread, store
from bayesfa.kernels.linalg import (
    add_row,
    cholesky,
    copy,
    fill,
    identity,
    inner_products,
    invert_lower,
    multiply,
    row_dot,
    transpose,
)


class Matrices(NamedTuple):
    """A group's parameters, or the slopes in them. All are views of `flat`, whose last element is spare.

    Here and in `Scratch`, rows are padded with zeros to whole lanes, as a partial store costs more than the rest.
    """

    n_variables: int
    flat: Floats
    loadings: Floats  # (factor, variable)
    paths: Floats  # (to factor, from factor)
    disturbances: Floats  # the factors' residual covariance
    variances: Floats  # (1, variable)
    covariances: Floats  # among the linked variables, those with a residual covariance
    variable_means: Floats  # (term, variable)
    factor_means: Floats  # (term, factor)


def padded(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return a shape whose last axis is whole lanes."""
    return (*shape[:-1], -(-shape[-1] // LANES) * LANES)


def new_matrices(p: int, k: int, q: int, linked: int) -> Matrices:
    shapes = list(map(padded, [(k, p), (k, k), (k, k), (1, p), (linked, linked), (q, p), (q, k)]))
    ends = [0, *accumulate(map(math.prod, shapes))]
    flat = aligned_zeros(ends[-1] + 1)
    return Matrices(
        p, flat, *(flat[a:b].reshape(shape) for (a, b), shape in zip(pairwise(ends), shapes, strict=True))
    )


class Scratch(NamedTuple):
    """Stacks of work space, by shape."""

    square: Floats  # (factor, factor)
    wide: Floats  # (factor, variable)
    rows: Floats  # (row of the root, variable)
    scores: Floats  # (factor, row of the root)
    vectors: Floats  # (1, variable)
    linked: Floats  # (linked, linked)
    variable_means: Floats
    factor_means: Floats


def new_scratch(p: int, k: int, q: int, linked: int, rows: int) -> Scratch:
    stacks = [(10, k, k), (3, k, p), (2, rows, p), (1, k, rows), (1, 1, p), (3, linked, linked)]
    return Scratch(*(aligned_zeros(*padded(shape)) for shape in [*stacks, (1, q, p), (2, q, k)]))


# The places in `Scratch.square`.
_REACH, _SPREAD, _COVARIANCE, _DISTURBANCE_PRECISION, _PRECISION, _SCORE_COVARIANCE, _FIRST, _SECOND = range(
    8
)
_ROOT, _INVERSE_ROOT = 8, 9


INSIDE = -1
_LEAST = 1e-7  # of a variance


@kernel
def _factorize(matrix: Floats, root: Floats) -> int:
    """Write a matrix's Cholesky factor, and return the first pivot that fails, or INSIDE."""
    copy(matrix, root)
    cholesky(root)
    for a in range(len(matrix)):
        if not root[a, a] * root[a, a] > _LEAST:
            return a
    return INSIDE


@inlined
def _accumulate(product: float, logarithm: float) -> tuple[float, float]:
    """Move a running product into a sum of logarithms, but only before it overflows, as logarithms are slow."""
    if 1e-100 < product < 1e100:
        return product, logarithm
    return 1.0, logarithm + math.log(product)


@kernel
def _invert(root: Floats, inverse_root: Floats, out: Floats) -> float:
    """Write the inverse of the matrix with this Cholesky factor, and return its log determinant."""
    invert_lower(root, inverse_root)
    transpose(inverse_root)
    inner_products(inverse_root, inverse_root, out, 0)
    product, log_determinant = 1.0, 0.0
    for a in range(len(root)):
        product, log_determinant = _accumulate(product * root[a, a], log_determinant)
    return 2.0 * (log_determinant + math.log(product))


@kernel
def _transposed_product(left: Floats, right: Floats, out: Floats, scale: float, keep: float) -> None:
    """out = keep * out + scale * left.T @ right, over the rows that `left` has."""
    for a in range(0, out.shape[0], 2):
        b = min(a + 1, out.shape[0] - 1)
        for j in range(0, out.shape[1], LANES):
            first = second = spread(0.0)
            for i in range(left.shape[0]):
                x = load(right, (i, j))
                first, second = first + left[i, a] * x, second + left[i, b] * x
            first, second = (
                scale * first + keep * load(out, (a, j)),
                scale * second + keep * load(out, (b, j)),
            )
            store(out, (a, j), first)
            store(out, (b, j), second)


@inlined
def _column_dots(left: Floats, right: Floats, out: Floats, scale: float, keep: float) -> None:
    """out[0] = keep * out[0] + scale * diag(left.T @ right)."""
    for j in range(0, out.shape[1], LANES):
        sums = spread(0.0)
        for i in range(left.shape[0]):
            sums += load(left, (i, j)) * load(right, (i, j))
        store(out, (0, j), keep * load(out, (0, j)) + scale * sums)


@kernel
def _weigh(source: Floats, out: Floats, diagonal: Floats, block: Floats, linked: Ints) -> None:
    """out = source @ T^-1."""
    for i in range(source.shape[0]):
        for j in range(0, source.shape[1], LANES):
            store(out, (i, j), load(source, (i, j)) * load(diagonal, (0, j)))
    for a in range(len(linked)):
        for b in range(len(linked)):
            if a != b and block[a, b] != 0.0:
                for i in range(source.shape[0]):
                    out[i, linked[b]] += block[a, b] * source[i, linked[a]]


@inlined
def _has_paths(m: Matrices) -> bool:
    """Without paths between factors, their total effects are the identity and need no multiplying by."""
    found = False
    for f in range(len(m.paths)):
        found |= row_dot(m.paths, f, m.paths, f) != 0.0
    return found


@inlined
def _factor_covariance(m: Matrices, total: Bools, order: Ints, square: Floats) -> None:
    """Work out the total effects among the factors, their residual variances, and their covariance."""
    reach, p = square[_REACH], m.n_variables
    identity(reach)
    for f in order:
        for h in range(len(order)):
            if m.paths[f, h] != 0.0:
                add_row(reach, f, h, m.paths[f, h])
        if total[p + f]:
            remainder, m.disturbances[f, f] = m.disturbances[f, f], 0.0
            for h in range(len(order)):
                if reach[f, h] != 0.0:
                    remainder -= reach[f, h] * row_dot(m.disturbances, h, reach, f)
            m.disturbances[f, f] = remainder
    if _has_paths(m):
        multiply(reach, m.disturbances, square[_SPREAD], 1.0, 0.0)
        inner_products(square[_SPREAD], reach, square[_COVARIANCE], 0)
    else:
        copy(m.disturbances, square[_SPREAD])
        copy(m.disturbances, square[_COVARIANCE])


@kernel
def find_wall(m: Matrices, total: Bools, order: Ints, linked: Ints, w: Scratch) -> int:
    """Turn the whole variances, those marked `total`, into residual ones. Return the wall crossed, or INSIDE."""
    p, common = m.n_variables, w.vectors[0]
    _factor_covariance(m, total, order, w.square)
    wall = _factorize(m.disturbances, w.square[_ROOT])
    if wall != INSIDE:
        return int(p + wall)
    multiply(w.square[_COVARIANCE], m.loadings, w.wide[0], 1.0, 0.0)
    _column_dots(m.loadings, w.wide[0], common, 1.0, 0.0)
    for j in range(p):
        if total[j]:
            m.variances[0, j] -= common[0, j]
        if not m.variances[0, j] > _LEAST:
            return j
    for a in range(len(linked)):
        m.covariances[a, a] = m.variances[0, linked[a]]
    wall = _factorize(m.covariances, w.linked[1])
    if wall != INSIDE:
        wall = int(linked[wall])
    return wall


@kernel
def invert_covariances(m: Matrices, linked: Ints, w: Scratch) -> float:
    """Work out the inverses of O and of S, that of T as a diagonal and a block, and return log det(S)."""
    square, diagonal, block = w.square, w.vectors[0], w.linked[0]
    log_determinant = _invert(square[_ROOT], square[_INVERSE_ROOT], square[_DISTURBANCE_PRECISION])
    if _has_paths(m):
        _factorize(square[_COVARIANCE], square[_ROOT])
        _invert(square[_ROOT], square[_INVERSE_ROOT], square[_PRECISION])
    else:
        copy(square[_DISTURBANCE_PRECISION], square[_PRECISION])
    product = 1.0
    for j in range(m.n_variables):
        diagonal[0, j] = 1.0 / m.variances[0, j]
        product, log_determinant = _accumulate(product * m.variances[0, j], log_determinant)
    if len(linked):
        log_determinant += _invert(w.linked[1], w.linked[2], block)
    for a in range(len(linked)):
        product, log_determinant = _accumulate(product / m.covariances[a, a], log_determinant)
        diagonal[0, linked[a]] = block[a, a]
    return log_determinant + math.log(product)


@inlined
def _residual_slopes(slopes: Matrices, count: float, barrier: float, linked: Ints, w: Scratch) -> None:
    """Add the slopes in T: (X'X - count * precision) / 2 + barrier * T^-1, for X = residuals @ precision."""
    weighted, gain, solved = w.wide[1], w.wide[2], w.rows[1]
    _column_dots(solved, solved, slopes.variances, 0.5, 1.0)
    _column_dots(weighted, gain, slopes.variances, 0.5 * count, 1.0)
    for j in range(solved.shape[1]):
        slopes.variances[0, j] += (barrier - 0.5 * count) * w.vectors[0, 0, j]
    for a in range(len(linked)):
        for b in range(a):
            i, j, slope = linked[a], linked[b], (2.0 * barrier - count) * w.linked[0, a, b]
            for r in range(len(solved)):
                slope += solved[r, i] * solved[r, j]
            for f in range(len(gain)):
                slope += count * weighted[f, i] * gain[f, j]
            slopes.covariances[a, b] = slopes.covariances[b, a] = 0.5 * slope


@kernel
def _carry_back(m: Matrices, slopes: Matrices, total: Bools, order: Ints, w: Scratch) -> None:
    """Complete the slopes, from those in S and the loadings, for the whole variances and the factors' covariance."""
    square, p = w.square, m.n_variables
    reach, first, carried = square[_REACH], square[_FIRST], square[_SECOND]
    for f in range(len(order)):
        for j in range(p):
            slopes.loadings[f, j] -= 2.0 * total[j] * slopes.variances[0, j] * w.wide[0, f, j]
    inner_products(slopes.loadings, m.loadings, first, 0)
    multiply(square[_PRECISION], first, carried, 0.5, 0.0)
    if _has_paths(m):
        multiply(carried, reach, first, 1.0, 0.0)
        _transposed_product(reach, first, carried, 1.0, 0.0)
    for place in range(len(order) - 1, -1, -1):
        f = order[place]
        if total[p + f]:
            slope = slopes.disturbances[f, f] + carried[f, f]
            for a in range(len(order)):
                if reach[f, a] != 0.0:
                    for b in range(len(order)):
                        carried[a, b] -= slope * reach[f, a] * reach[f, b]
            slopes.disturbances[f, f] += slope
    inner_products(carried, square[_SPREAD], first, 0)
    for a in range(len(order)):
        for b in range(len(order)):
            slopes.disturbances[a, b] += carried[a, b]
            slopes.paths[a, b] = 2.0 * first[a, b]


@kernel
def wall_slopes(
    m: Matrices, slopes: Matrices, wall: int, total: Bools, order: Ints, linked: Ints, w: Scratch
) -> None:
    """Write slopes in the direction that most quickly raises a node's residual variance given all the others."""
    p = m.n_variables
    if wall >= p:
        column = w.square[_DISTURBANCE_PRECISION, wall - p]
        for a in range(len(order)):
            for b in range(len(order)):
                slopes.disturbances[a, b] = column[a] * column[b]
    else:
        slopes.variances[0, wall] = 1.0
    for own in range(len(linked)):
        if linked[own] == wall:
            for a in range(len(linked)):
                for b in range(len(linked)):
                    slopes.covariances[a, b] = w.linked[0, own, a] * w.linked[0, own, b]
                slopes.variances[0, linked[a]] = slopes.covariances[a, a]
    _carry_back(m, slopes, total, order, w)


@kernel
def write_precision(linked: Ints, w: Scratch, diagonal: Floats, root: Floats) -> None:
    """Write the precision that `log_likelihood` last used as diag(diagonal) - root' root."""
    k, block, excess = w.square.shape[1], w.linked[0], w.linked[1]
    fill(root, 0.0)
    _transposed_product(w.square[_INVERSE_ROOT], w.wide[1], root[:k], 1.0, 0.0)
    for j in range(len(diagonal)):
        diagonal[j] = w.vectors[0, 0, j]
    for a in range(len(linked)):
        dominant = 0.0
        for b in range(len(linked)):
            excess[a, b] = -block[a, b]
            dominant += 1.001 * abs(block[a, b]) * math.sqrt(block[a, a] / block[b, b])
        diagonal[linked[a]] = dominant
        excess[a, a] += dominant
    cholesky(excess)
    for a in range(len(linked)):
        for b in range(len(linked)):
            root[k + b, linked[a]] = excess[a, b]


@kernel
def log_likelihood(
    m: Matrices,
    slopes: Matrices,
    design_root: Floats,
    variable_root: Floats,
    barrier: float,
    total: Bools,
    order: Ints,
    linked: Ints,
    w: Scratch,
) -> float:
    """Return log likelihood + barrier * log det(S), once `find_wall` has found none.

    `slopes` comes in with any slopes in the residual variances, and leaves with all the slopes.
    """
    count, square, weighted, gain = design_root[0, 0] ** 2, w.square, w.wide[1], w.wide[2]
    log_determinant = invert_covariances(m, linked, w)
    _weigh(m.loadings, weighted, w.vectors[0], w.linked[0], linked)
    inner_products(weighted, m.loadings, square[_FIRST], 0)
    for a in range(len(order)):
        for b in range(len(order)):
            square[_FIRST, a, b] += square[_PRECISION, a, b]
    _factorize(square[_FIRST], square[_ROOT])
    explained = _invert(square[_ROOT], square[_INVERSE_ROOT], square[_SCORE_COVARIANCE])
    multiply(square[_SCORE_COVARIANCE], weighted, gain, 1.0, 0.0)

    factor_means, means = w.factor_means[0], w.variable_means[0]
    inner_products(m.factor_means, square[_REACH], factor_means, 0)
    copy(m.variable_means, means)
    multiply(factor_means, m.loadings, means, 1.0, 1.0)
    residuals, solved, scores = w.rows[0], w.rows[1], w.scores[0]
    copy(variable_root, residuals)
    multiply(design_root, means, residuals, -1.0, 1.0)
    inner_products(gain, residuals, scores, 0)
    _weigh(residuals, solved, w.vectors[0], w.linked[0], linked)
    _transposed_product(scores, weighted, solved, -1.0, 1.0)
    misfit = 0.0
    for r in range(len(residuals)):
        misfit += row_dot(residuals, r, solved, r)

    _residual_slopes(slopes, count, barrier, linked, w)
    for a in range(len(order)):
        for b in range(len(order)):
            slopes.disturbances[a, b] += barrier * square[_DISTURBANCE_PRECISION, a, b]
    copy(gain, slopes.loadings)
    multiply(scores, solved, slopes.loadings, 1.0, -count)
    _carry_back(m, slopes, total, order, w)

    _transposed_product(design_root, solved, slopes.variable_means, 1.0, 0.0)
    _transposed_product(factor_means, slopes.variable_means, slopes.loadings, 1.0, 1.0)
    inner_products(slopes.variable_means, m.loadings, w.factor_means[1], 0)
    multiply(w.factor_means[1], square[_REACH], slopes.factor_means, 1.0, 0.0)
    _transposed_product(slopes.factor_means, factor_means, slopes.paths, 1.0, 1.0)
    return float(barrier * log_determinant - 0.5 * (count * (log_determinant + explained) + misfit))
