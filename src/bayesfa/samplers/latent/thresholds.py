"""An ordinal variable's thresholds, and the location and scale of its latent values.

Between its latent values a threshold has almost no room. So it carries them along: each level's values keep their
relative places in its interval. The likelihood of that affine change needs only a few moments of each level, and the
values themselves change when their tile is next opened.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.gaussian import quantile
from bayesfa.kernels.jit import entry, implements, inlined, kernel
from bayesfa.kernels.lanes import LANES, load_whole, store_whole
from bayesfa.kernels.linalg import fill, row_dot
from bayesfa.kernels.singles import WIDTH, absolute, read, repeat, total, uniforms, where, write
from bayesfa.kernels.slicing import log_density, slice_step
from bayesfa.kernels.variates import normal
from bayesfa.samplers.latent.tiles import THRESHOLD_VARIANCE, Latent, open_tile, standardize_residuals

_PLACE, _SQUARE, _RESIDUAL, _PRODUCT = range(4)
"""A level's moments: sums of t, t^2, e and t e, for places t in the interval from 0 to 1 and residuals e in noise
standard deviations. In the lowest level t is 1 throughout, and in the highest 0."""


@inlined
def _width(latent: Latent, j: int, level: int) -> float:
    cut = latent.tiles.first_cut[j] + level
    inner = level > 0 and cut < latent.tiles.first_cut[j + 1]
    return float(latent.thresholds[cut] - latent.thresholds[cut - 1]) if inner else math.inf


@inlined
def _add_moments(latent: Latent, tile: int, j: int) -> None:
    tiles, moments, first = latent.tiles, latent.moments, latent.tiles.first_cut[j]
    for level in range(tiles.first_cut[j + 1] - first + 1):
        start, scale = latent.thresholds[first + max(level - 1, 0)], 1.0 / _width(latent, j, level)
        lowest = 1.0 if level == 0 else 0.0
        places = squares = residuals = products = repeat(0.0)
        for i in range(0, tiles.codes.shape[2], WIDTH):
            inside = absolute(read(tiles.codes, (tile, j, i)) - float(level)) < 0.5
            place = where(inside, (read(latent.values, (tile, j, i)) - start) * scale + lowest, 0.0)
            residual = where(inside, read(latent.scratch, (0, i)), 0.0)
            places, squares = places + place, squares + place * place
            residuals, products = residuals + residual, products + place * residual
        moments[j, level, _PLACE] += total(places)
        moments[j, level, _SQUARE] += total(squares)
        moments[j, level, _RESIDUAL] += total(residuals)
        moments[j, level, _PRODUCT] += total(products)


@kernel
def _measure_levels(latent: Latent) -> None:
    """Draw each row's scores, given which the variables are independent, and sum the moments of every level."""
    scores, scratch = latent.scores, latent.scratch
    for j in range(len(latent.moments)):
        fill(latent.moments[j], 0.0)
    for tile in range(len(latent.values)):
        open_tile(latent, tile)
        for a in range(len(scores)):
            for i in range(0, scores.shape[1], WIDTH):
                write(scratch, (0, i), quantile(uniforms(latent.streams) + 0.5))
            for i in range(0, scores.shape[1], LANES):
                store_whole(scores, (a, i), load_whole(scores, (a, i)) + load_whole(scratch, (0, i)))
        for j in range(len(latent.moments)):
            if latent.tiles.first_cut[j + 1] > latent.tiles.first_cut[j]:
                standardize_residuals(latent, j, 1.0 / math.sqrt(latent.precision[j]))
                _add_moments(latent, tile, j)
    fill(latent.shift, 0.0)
    fill(latent.slope, 1.0)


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


@inlined
def _carry(latent: Latent, j: int, level: int, shift: float, slope: float) -> None:
    """Let a level's values become shift + slope * value."""
    latent.shift[j, level] = shift + slope * latent.shift[j, level]
    latent.slope[j, level] *= slope


@kernel
def _draw_cuts(rng: Generator, latent: Latent, j: int, weights: Floats) -> None:
    """Draw a variable's thresholds from the lowest up, each with the values of the two levels that it divides.

    `weights` are the levels' counts, unless the moments are weighted sums.
    """
    moments, counts, cuts, first = (
        latent.moments,
        latent.tiles.counts,
        latent.thresholds,
        latent.tiles.first_cut[j],
    )
    precision, change = latent.precision[j], 0.0
    for low in range(latent.tiles.first_cut[j + 1] - first):
        # Values below the cut move by t times as much as it does, and those above by 1 - t.
        high, cut, below, above = (
            low + 1,
            cuts[first + low],
            _width(latent, j, low),
            _width(latent, j, low + 1),
        )
        residual = moments[j, low, _PRODUCT] + moments[j, high, _RESIDUAL] - moments[j, high, _PRODUCT]
        moved = change * (moments[j, low, _PLACE] - moments[j, low, _SQUARE])
        squares = moments[j, low, _SQUARE] + weights[j, high] - 2.0 * moments[j, high, _PLACE]
        curvature = precision * (squares + moments[j, high, _SQUARE]) + 1.0 / THRESHOLD_VARIANCE
        slope = -math.sqrt(precision) * residual - precision * moved - cut / THRESHOLD_VARIANCE
        target = _Cut(slope, curvature, counts[j, low], below, counts[j, high], above)
        change = slice_step(rng, target, 6.0 / math.sqrt(curvature))
        _carry(latent, j, low, change * (1.0 - cut / below), 1.0 + change / below)
        _carry(latent, j, high, change * (1.0 + cut / above), 1.0 - change / above)
        cuts[first + low] += change


@inlined
def move_variable(latent: Latent, j: int, shift: float, scale: float) -> None:
    """Let an ordinal variable's values, thresholds and mean become shift + scale times themselves."""
    first, stop = latent.tiles.first_cut[j], latent.tiles.first_cut[j + 1]
    for level in range(stop - first + 2):
        _carry(latent, j, level, shift, scale)
    for cut in range(first, stop):
        latent.thresholds[cut] = shift + scale * latent.thresholds[cut]
    for term in range(latent.means.shape[1]):
        latent.means[j, term] = shift * latent.tiles.constant[term] + scale * latent.means[j, term]


@inlined
def _draw_location(rng: Generator, latent: Latent, j: int) -> None:
    """A shift of values, thresholds and intercept together changes only the priors, under which it is normal."""
    tiles, precision, pull = latent.tiles, 0.0, 0.0
    for term in range(len(tiles.constant)):
        precision += tiles.constant[term] ** 2 / latent.mean_variance[j]
        pull += tiles.constant[term] * latent.means[j, term] / latent.mean_variance[j]
    if precision > 0.0:
        for cut in range(tiles.first_cut[j], tiles.first_cut[j + 1]):
            precision += 1.0 / THRESHOLD_VARIANCE
            pull += latent.thresholds[cut] / THRESHOLD_VARIANCE
        move_variable(latent, j, normal(rng) / math.sqrt(precision) - pull / precision, 1.0)


@kernel
def draw_thresholds(rng: Generator, latent: Latent) -> None:
    """Draw the thresholds. A binary item's needs no look at the rows if an intercept moves in its place."""
    tiles, intercept, needed = latent.tiles, False, False
    for term in range(len(tiles.constant)):
        intercept |= tiles.constant[term] != 0.0
    for j in range(len(latent.precision)):
        needed |= tiles.first_cut[j + 1] - tiles.first_cut[j] > intercept
    if needed:
        _measure_levels(latent)
    for j in range(len(latent.precision)):
        if tiles.first_cut[j + 1] > tiles.first_cut[j]:
            if needed:
                _draw_cuts(rng, latent, j, tiles.counts)
            _draw_location(rng, latent, j)


@entry
def _measure_group(latent: Latent) -> None:
    _measure_levels(latent)


@entry
def _draw_pooled_cuts(rng: Generator, pooled: Latent, weights: Floats) -> None:
    for j in range(len(pooled.precision)):
        _draw_cuts(rng, pooled, j, weights)


def draw_shared_thresholds(rng: Generator, latents: Sequence[Latent]) -> None:
    """Draw thresholds that some groups share. Their moments add up, once they are in the values' own units."""
    first, powers = latents[0], np.array([1.0, 1.0, 0.5, 0.5])
    moments, weights, counts = np.zeros_like(first.moments), *np.zeros((2, *first.tiles.counts.shape))
    for latent in latents:
        _measure_group(latent)
        moments += latent.moments * latent.precision[:, None, None] ** powers
        weights += latent.tiles.counts * latent.precision[:, None]
        counts += latent.tiles.counts
    tiles, ones = first.tiles._replace(counts=counts), np.ones_like(first.precision)
    _draw_pooled_cuts(rng, first._replace(tiles=tiles, moments=moments, precision=ones), weights)
    for latent in latents[1:]:
        latent.thresholds[:], latent.shift[:], latent.slope[:] = first.thresholds, first.shift, first.slope


@inlined
def prior_energy(latent: Latent, j: int) -> float:
    """Return the sum of squares of a variable's thresholds and mean, each in its prior standard deviations."""
    energy = row_dot(latent.means, j, latent.means, j) / latent.mean_variance[j]
    for cut in range(latent.tiles.first_cut[j], latent.tiles.first_cut[j + 1]):
        energy += latent.thresholds[cut] ** 2 / THRESHOLD_VARIANCE
    return float(energy)
