"""The values of missing, ordinal and censored cells.

Every other step has the mean integrated out. It is drawn here, for as long as it takes to draw the cells, because
given the mean they are independent.
"""

import math

from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import kernel
from bayesfa.kernels.linalg import copy, inner_products, multiply, row_dot
from bayesfa.kernels.moves import Factors
from bayesfa.kernels.variates import normal, truncated_normal
from bayesfa.samplers.gibbs.cells import Latent
from bayesfa.samplers.gibbs.scores import Rows
from bayesfa.samplers.gibbs.thresholds import (
    COUNT,
    MEAN,
    MEAN_SQUARE,
    PRODUCT,
    SHIFT,
    SLOPE,
    SQUARE,
    VALUE,
    draw_latent_scale,
    draw_thresholds,
)


@kernel
def _draw_cells(
    rng: Generator, latent: Latent, means: Floats, j: int, precision: float, relax: float
) -> None:
    """Each of a variable's cells is normal, truncated to its interval. Their groups' moments are noted."""
    groups, values = latent.groups, latent.values
    first_cut, cuts = groups.first_cut[j], groups.first_cut[j + 1] - groups.first_cut[j]
    sharpness, spread, fresh = (
        math.sqrt(precision),
        1.0 / math.sqrt(precision),
        math.sqrt(1.0 - relax * relax),
    )
    for group in range(groups.first_group[j], groups.first_group[j + 1]):
        level = group - groups.first_group[j]
        lower, upper = groups.bounds[group, 0], groups.bounds[group, 1]
        if cuts > 0 and level <= cuts:
            lower = latent.thresholds[first_cut + level - 1] if level > 0 else -math.inf
            upper = latent.thresholds[first_cut + level] if level < cuts else math.inf
        total = square = mean_total = product = mean_square = 0.0
        for cell in range(groups.first_cell[group], groups.first_cell[group + 1]):
            i = groups.rows[cell]
            mean = means[j, i]
            centre = mean - groups.limits[cell] if len(groups.limits) > 0 else mean
            low, high = (lower - centre) * sharpness, (upper - centre) * sharpness
            if low < -1.0 and high > 1.0:
                # With room on both sides, an overrelaxed proposal is usually inside, and is then accepted.
                x = relax * (values[j, i] - mean) * sharpness + fresh * normal(rng)
                value = mean + spread * x if low < x < high else values[j, i]
            else:
                value = mean + spread * truncated_normal(rng, low, high)
            values[j, i] = value
            total, square, product = total + value, square + value * value, product + value * mean
            mean_total, mean_square = mean_total + mean, mean_square + mean * mean
        moments = latent.moments
        moments[level, COUNT] = groups.first_cell[group + 1] - groups.first_cell[group]
        moments[level, VALUE], moments[level, SQUARE], moments[level, PRODUCT] = total, square, product
        moments[level, MEAN], moments[level, MEAN_SQUARE] = mean_total, mean_square
        moments[level, SHIFT], moments[level, SLOPE] = 0.0, 1.0


@kernel
def _settle(latent: Latent, j: int) -> None:
    """Apply the affine changes that a variable's groups have gathered."""
    groups = latent.groups
    for group in range(groups.first_group[j], groups.first_group[j + 1]):
        level = group - groups.first_group[j]
        shift, slope = latent.moments[level, SHIFT], latent.moments[level, SLOPE]
        for cell in range(groups.first_cell[group], groups.first_cell[group + 1]):
            latent.values[j, groups.rows[cell]] = shift + slope * latent.values[j, groups.rows[cell]]


@kernel
def _mean_conditional(latent: Latent, j: int, precision: float) -> tuple[float, float]:
    """Given the values' coordinates, the mean's are normal: return their shrinkage and standard deviation."""
    shrinkage = max(1.0 - 1.0 / (precision * latent.mean_variance[j]), 1e-12)
    return shrinkage, math.sqrt(shrinkage / precision)


@kernel
def draw_latent(
    rng: Generator, latent: Latent, rows: Rows, factors: Factors, noise_precision: Floats, relax: float
) -> None:
    """Draw the mean, the cells and the thresholds, and bring the rows' data up to date."""
    size, variables = factors.loadings.shape
    rank, fresh = rows.basis.shape[0], math.sqrt(1.0 - relax * relax)
    for j in range(variables):
        shrinkage, spread = _mean_conditional(latent, j, noise_precision[j])
        for term in range(rank):
            deviation = relax * latent.deviation[j, term] + fresh * normal(rng)
            latent.means[j, term] = shrinkage * latent.coordinates[j, term] + spread * deviation
        for a in range(size):
            latent.transposed[j, a] = factors.loadings[a, j]
    multiply(latent.transposed, rows.scores, rows.data, 1.0, 0.0)
    multiply(latent.means, rows.basis, rows.data, 1.0, 1.0)
    for j in range(variables):
        _draw_cells(rng, latent, rows.data, j, noise_precision[j], relax)
        if latent.groups.first_cut[j + 1] > latent.groups.first_cut[j]:
            draw_thresholds(rng, latent, j, noise_precision[j])
            draw_latent_scale(rng, latent, factors, j, noise_precision[j])
            _settle(latent, j)
    inner_products(latent.values, rows.basis, latent.coordinates, 0)
    copy(latent.values, rows.data)
    multiply(latent.coordinates, rows.basis, rows.data, -1.0, 1.0)
    for j in range(variables):
        rows.squares[j] = row_dot(rows.data, j, rows.data, j)
        shrinkage, spread = _mean_conditional(latent, j, noise_precision[j])
        for term in range(rank):
            latent.deviation[j, term] = (
                latent.means[j, term] - shrinkage * latent.coordinates[j, term]
            ) / spread
