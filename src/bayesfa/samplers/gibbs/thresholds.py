"""An ordinal variable's thresholds and scale.

Between its latent values a threshold has almost no room. So it carries them along: each level's values keep their
relative places in its interval. The likelihood of that affine change needs only a few moments of each level.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import implements, kernel
from bayesfa.kernels.moves import FREE_BELOW, Factors
from bayesfa.kernels.slicing import log_density, slice_step
from bayesfa.kernels.variates import gamma
from bayesfa.samplers.gibbs.cells import THRESHOLD_VARIANCE, Latent

COUNT, VALUE, SQUARE, MEAN, PRODUCT, MEAN_SQUARE, SHIFT, SLOPE = range(8)
"""A group's moments: sums over its cells of 1, z, z^2, m, z m and m^2, for values z with means m. The values are
yet to be replaced by SHIFT + SLOPE * z."""


class _Cut(NamedTuple):
    """The conditional of a change to a threshold. Widths are those of the levels below and above it."""

    slope: float
    curvature: float
    count_below: float
    width_below: float
    count_above: float
    width_above: float


@implements(log_density, _Cut)
def _cut_density(target: _Cut, x: float) -> float:
    if not -target.width_below < x < target.width_above:
        return -math.inf
    jacobian = target.count_below * math.log1p(x / target.width_below)
    jacobian += target.count_above * math.log1p(-x / target.width_above)
    return jacobian + (target.slope - 0.5 * target.curvature * x) * x


@kernel
def _products(moments: Floats, group: int, shift: float, slope: float) -> tuple[float, float]:
    """Return a group's sums of u^2 and of u times the residual, for u = shift + slope * the present value."""
    own_shift, own_slope = moments[group, SHIFT], moments[group, SLOPE]
    shift, slope = shift + slope * own_shift, slope * own_slope
    plain = shift * moments[group, COUNT] + slope * moments[group, VALUE]
    by_value = shift * moments[group, VALUE] + slope * moments[group, SQUARE]
    by_mean = shift * moments[group, MEAN] + slope * moments[group, PRODUCT]
    return shift * plain + slope * by_value, own_shift * plain + own_slope * by_value - by_mean


@kernel
def _carry(moments: Floats, group: int, shift: float, slope: float) -> None:
    """Add shift + slope * value to a group's values."""
    moments[group, SHIFT] += shift + slope * moments[group, SHIFT]
    moments[group, SLOPE] *= 1.0 + slope


@kernel
def draw_thresholds(rng: Generator, latent: Latent, j: int, precision: float) -> None:
    """Draw each of a variable's thresholds, with the values of the two levels that it divides."""
    moments, cuts = latent.moments, latent.thresholds
    first, stop = latent.groups.first_cut[j], latent.groups.first_cut[j + 1]
    for c in range(first, stop):
        level = c - first
        below = cuts[c] - cuts[c - 1] if c > first else math.inf
        above = cuts[c + 1] - cuts[c] if c + 1 < stop else math.inf
        # A value moves by u times as much as the cut: u is 1 at the cut, and 0 at the next one on either side.
        shift_below, shift_above = 1.0 - cuts[c] / below, 1.0 + cuts[c] / above
        square_below, residual_below = _products(moments, level, shift_below, 1.0 / below)
        square_above, residual_above = _products(moments, level + 1, shift_above, -1.0 / above)
        slope = -precision * (residual_below + residual_above) - cuts[c] / THRESHOLD_VARIANCE
        curvature = precision * (square_below + square_above) + 1.0 / THRESHOLD_VARIANCE
        target = _Cut(slope, curvature, moments[level, COUNT], below, moments[level + 1, COUNT], above)
        change = slice_step(rng, target, 6.0 / math.sqrt(curvature))
        _carry(moments, level, change * shift_below, change / below)
        _carry(moments, level + 1, change * shift_above, -change / above)
        cuts[c] += change


@kernel
def draw_latent_scale(rng: Generator, latent: Latent, factors: Factors, j: int, precision: float) -> None:
    """Rescale a variable's values, thresholds, mean and loadings together. The squared scale is gamma."""
    moments, groups = latent.moments, latent.groups
    size = groups.first_group[j + 1] - groups.first_group[j]
    count = energy = 0.0
    for group in range(size):
        shift, slope = moments[group, SHIFT], moments[group, SLOPE]
        by_mean = shift * moments[group, MEAN] + slope * moments[group, PRODUCT]
        count += moments[group, COUNT]
        energy += precision * (_products(moments, group, 0.0, 1.0)[1] - by_mean + moments[group, MEAN_SQUARE])
    for a in range(factors.loadings.shape[0]):
        count += factors.precision[a, j] < FREE_BELOW
        energy += factors.precision[a, j] * factors.loadings[a, j] ** 2
    for term in range(latent.means.shape[1]):
        count, energy = (
            count + 1.0,
            energy + latent.means[j, term] ** 2 / (latent.mean_variance[j] - 1.0 / precision),
        )
    for c in range(groups.first_cut[j], groups.first_cut[j + 1]):
        count, energy = count + 1.0, energy + latent.thresholds[c] ** 2 / THRESHOLD_VARIANCE
    if energy > FREE_BELOW:  # a loading is pinned away from zero
        return
    scale = math.sqrt(2.0 * gamma(rng, 0.5 * count) / energy)
    for group in range(size):
        _carry(moments, group, 0.0, scale - 1.0)
    for a in range(factors.loadings.shape[0]):
        factors.loadings[a, j] *= scale
    for term in range(latent.means.shape[1]):
        latent.means[j, term] *= scale
    for c in range(groups.first_cut[j], groups.first_cut[j + 1]):
        latent.thresholds[c] *= scale
