"""The compiled log posterior density of an unconstrained vector, and its gradient."""

import math
from typing import NamedTuple

from bayesfa.arrays import Floats, Ints
from bayesfa.kernels.jit import entry, kernel
from bayesfa.model.priors.normal import LEARNED_RATE, LEARNED_SHAPE
from bayesfa.samplers.gradient.likelihood import Evaluation, RowTiles, add_rows, prepare


class VectorLayout(NamedTuple):
    """Where the parameters lie in the vector, and their priors.

    The vector holds the free loadings, diagonal first; the log noise variances; the log of the noise prior's
    level above its floor, if it has one; and the means' coordinates.
    """

    cells: Ints  # (free loadings, 2): each one's variable and factor
    logged: int  # how many diagonal entries are held as logarithms
    ordered: bool  # whether those are of the steps from one diagonal entry to the next
    rotated: bool  # whether the triangular form stands for every rotation of itself
    scale: float  # of the loadings' prior, or zero if it is learned
    noise_places: Ints  # of each variable's log noise, or -1 if it is fixed
    fixed_noise: float
    noise_shape: float  # this and the next three are as `priors.noise.noise_density` gives them
    noise_rate: Floats  # for each noise variance in the vector
    noise_pull: Floats
    level_floor: float
    mean_precision: Floats  # for each variable


class Density(NamedTuple):
    """All that an evaluation reads and writes. It serves one thread."""

    layout: VectorLayout
    at: Evaluation
    root: RowTiles
    root_order: Ints
    root_count: float
    rest: RowTiles


@kernel
def _unpack(layout: VectorLayout, point: Floats, at: Evaluation) -> None:
    diagonal = 0.0
    for i in range(len(layout.cells)):
        if i < layout.logged:
            diagonal = math.exp(point[i]) + (diagonal if layout.ordered else 0.0)
        at.loadings[layout.cells[i, 0], layout.cells[i, 1]] = diagonal if i < layout.logged else point[i]
    variables, rank = at.means.shape
    for j in range(variables):
        place = layout.noise_places[j]
        at.log_noise[j] = point[place] if place >= 0 else math.log(layout.fixed_noise)
        at.precision[j] = math.exp(-at.log_noise[j])
        for t in range(rank):
            at.means[j, t] = point[len(point) - (variables - j) * rank + t]


@kernel
def _add_normal(layout: VectorLayout, loadings: Floats, slope: Floats) -> float:
    """Loadings are N(0, scale^2). A learned scale is integrated out, which leaves a multivariate t."""
    squares = 0.0
    for j in range(loadings.shape[0]):
        for a in range(loadings.shape[1]):
            squares += loadings[j, a] * loadings[j, a]
    if layout.scale > 0.0:
        precision = 1.0 / (layout.scale * layout.scale)
        result = -0.5 * precision * squares
    else:
        shape = LEARNED_SHAPE + 0.5 * (loadings.size if layout.rotated else len(layout.cells))
        precision = shape / (LEARNED_RATE + 0.5 * squares)
        result = shape * math.log(precision)
    for j in range(loadings.shape[0]):
        for a in range(loadings.shape[1]):
            slope[j, a] -= precision * loadings[j, a]
    return result


@kernel
def _add_ordered(loadings: Floats, slope: Floats, scale: float) -> float:
    """The diagonal rises by half-normal steps, and the loadings under an entry d are N(0, d^2)."""
    variables, size = loadings.shape
    result = 0.0
    for a in range(size):
        own, squares, count = loadings[a, a], 0.0, variables - 1 - a
        for j in range(a + 1, variables):
            squares += loadings[j, a] * loadings[j, a] / (own * own)
            slope[j, a] -= loadings[j, a] / (own * own)
        step = (own - (loadings[a - 1, a - 1] if a > 0 else 0.0)) / scale
        result -= 0.5 * (squares + step * step) + count * math.log(own)
        slope[a, a] += (squares - count) / own - step / scale
        if a > 0:
            slope[a - 1, a - 1] += step / scale
    return result


@kernel
def _finish_loadings(layout: VectorLayout, point: Floats, at: Evaluation, gradient: Floats) -> float:
    """Write the loadings' gradient, and return their log prior with its Jacobians."""
    if layout.ordered:
        result = _add_ordered(at.loadings, at.slope, layout.scale)
    else:
        result = _add_normal(layout, at.loadings, at.slope)
    for i in range(len(layout.cells)):
        gradient[i] = at.slope[layout.cells[i, 0], layout.cells[i, 1]]
    slope = 0.0
    for a in range(layout.logged - 1, -1, -1):
        slope = gradient[a] + (slope if layout.ordered else 0.0)  # a step moves every later entry too
        # One power is the logarithm's. Rotations of the triangular form add one for each later factor.
        power = at.loadings.shape[1] - a if layout.rotated else 1
        gradient[a] = slope * math.exp(point[a]) + power
        result += power * point[a]
    return result


@kernel
def _finish_noise(layout: VectorLayout, point: Floats, at: Evaluation, gradient: Floats) -> float:
    """Write the gradient of the log variances and their level, and return their log prior."""
    first, count = len(layout.cells), len(layout.noise_rate)
    excess = math.exp(point[first + count]) if layout.level_floor > 0.0 else 1.0
    level, result, weight = layout.level_floor + excess, 0.0, 0.0
    for i in range(count):
        variance = math.exp(point[first + i])
        rate, pull = layout.noise_rate[i] / variance, layout.noise_pull[i] * variance
        result -= layout.noise_shape * point[first + i] + level * rate + pull
        gradient[first + i] = level * rate - pull - layout.noise_shape
        weight += rate
    for j in range(len(layout.noise_places)):
        if layout.noise_places[j] >= 0:
            gradient[layout.noise_places[j]] += at.noise_slope[j]
    if layout.level_floor > 0.0:
        power = count * layout.noise_shape
        result += power * math.log(level) - level + point[first + count]
        gradient[first + count] = 1.0 + excess * (power / level - 1.0 - weight)
    return result


@kernel
def _finish_means(precision: Floats, means: Floats, slope: Floats, gradient: Floats) -> float:
    variables, rank = means.shape
    result, first, size = 0.0, len(gradient) - means.size, slope.shape[1] - rank
    for j in range(variables):
        for t in range(rank):
            result -= 0.5 * precision[j] * means[j, t] * means[j, t]
            gradient[first + j * rank + t] = slope[j, size + t] - precision[j] * means[j, t]
    return result


@entry
def evaluate(density: Density, points: Floats, batches: Ints, values: Floats, gradients: Floats) -> None:
    """Write the log density at each point, up to a constant, and its gradient.

    Point i reads the root, and the rows of the rest in `batches[i % len(batches)]`, scaled up to all of them.
    """
    layout, at = density.layout, density.at
    for i in range(len(points)):
        point, gradient = points[i], gradients[i]
        _unpack(layout, point, at)
        prepare(at)
        value = add_rows(at, density.root, density.root_order, density.root_count)
        value += add_rows(at, density.rest, batches[i % len(batches)], float(len(density.rest.values)))
        value += _finish_loadings(layout, point, at, gradient)
        value += _finish_noise(layout, point, at, gradient)
        values[i] = value + _finish_means(layout.mean_precision, at.means, at.slope, gradient)
