"""One variable's loadings and noise, with the scores integrated out.

A variable that nearly determines a factor holds the scores in place, and they hold it. Without them it is a
regression on the scores that the other variables imply. Its residual variance is its noise plus a part that is
due to not knowing those scores, and the data fix only the sum.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import implements, kernel
from bayesfa.kernels.lanes import LANES, load, store
from bayesfa.kernels.linalg import (
    cholesky,
    inner_products,
    invert_lower,
    multiply,
    row_dot,
    self_products,
    transpose,
)
from bayesfa.kernels.moves import FREE_BELOW, Factors
from bayesfa.kernels.slicing import log_density, slice_step
from bayesfa.kernels.variates import normal
from bayesfa.samplers.gibbs.noise import Noise
from bayesfa.samplers.gibbs.scales import rescale_variable, scale_prior
from bayesfa.samplers.gibbs.scores import RootRows, ScoreConditional, whiten


class Marginal(NamedTuple):
    chances: Floats  # each variable's chance of this update in a sweep
    vectors: Floats  # (3, factors): the loadings, their way to the mean, and a draw about it
    spare: Floats  # (3, factors)
    products: Floats  # (3, 3): of the vectors, in the metric of the scores' covariance
    energies: Floats  # (3, 3): the same in the metric of an ordinal variable's prior, and otherwise zeros


class _Trade(NamedTuple):
    """The conditional of a step round an ellipse of loadings (`turning`), or else of one in the log noise."""

    products: Floats
    energies: Floats
    turning: bool
    noise: float
    shape: float
    rate: float
    pull: float
    residual_df: float
    squares: float


@kernel
def _quadratic(products: Floats, angle: float) -> float:
    """Return the squared length of loadings + (1 - cos angle) * way to the mean + sin angle * draw."""
    u, s = 1.0 - math.cos(angle), math.sin(angle)
    mixed = u * products[0, 1] + s * products[0, 2] + u * s * products[1, 2]
    return float(products[0, 0] + u * u * products[1, 1] + s * s * products[2, 2] + 2.0 * mixed)


@implements(log_density, _Trade)
def _trade_density(target: _Trade, x: float) -> float:
    energy, variance = (
        _quadratic(target.energies, x if target.turning else 0.0),
        target.noise + target.products[0, 0],
    )
    if target.turning:
        # An ordinal variable's loadings have a prior in units of its noise, and the ellipse has one of the variance.
        noise, result = (
            target.noise + (target.products[0, 0] - _quadratic(target.products, x)),
            0.5 * energy / variance,
        )
    else:
        noise = target.noise * math.exp(x)
        variance = noise + target.products[0, 0]
        result = x - 0.5 * (target.residual_df * math.log(variance) + target.squares / variance)
    if noise <= 0.0:
        return -math.inf
    rate = target.rate + 0.5 * energy
    return float(result - (target.shape + 1.0) * math.log(noise) - rate / noise - target.pull * noise)


@kernel
def _count_in(given: ScoreConditional, data: Floats, loadings: Floats, j: int, weight: float) -> None:
    """Add a variable's part to the scores' conditional; a negative weight takes it out."""
    for a in range(loadings.shape[0]):
        for b in range(loadings.shape[0]):
            given.information[a, b] += weight * loadings[a, j] * loadings[b, j]
        for i in range(0, data.shape[1], LANES):
            added = weight * loadings[a, j] * load(data, (j, i))
            store(given.projection, (a, i), load(given.projection, (a, i)) + added)


@kernel
def _draw_variable(
    rng: Generator,
    work: Marginal,
    given: ScoreConditional,
    rows: RootRows,
    factors: Factors,
    noise: Noise,
    j: int,
) -> None:
    """Draw the noise given the loadings, then slide both along an ellipse that keeps the residual variance."""
    vectors, spare, size = work.vectors, work.spare, factors.gram.shape[0]
    # The scores and their gram are about to be drawn again, so they can hold those that the others imply.
    implied, gram = rows.scores, factors.gram
    transpose(given.inverse)
    multiply(given.inverse, given.mean, implied, 1.0, 0.0)
    self_products(implied, gram, 0)
    for a in range(size):
        vectors[0, a] = factors.loadings[a, j]
    multiply(vectors, given.inverse, spare, 1.0, 0.0)
    work.products[0, 0], squares = row_dot(spare, 0, spare, 0), rows.squares[j]
    for a in range(size):
        cross = row_dot(implied, a, rows.data, j)
        vectors[1, a] = cross - row_dot(gram, a, vectors, 0)
        squares -= vectors[0, a] * (cross + vectors[1, a])
    held = variance = 1.0 / noise.precision[j]
    ordinal, shape, rate, pull = (
        noise.scale_df[j] > 0.0,
        noise.shape,
        noise.level[0] * noise.rate[j],
        noise.pull[j],
    )
    if ordinal:  # its noise is let go, and rescaling the variable then brings it back
        count, work.energies[0, 0] = scale_prior(factors, noise, j)
        shape, rate, pull = 0.5 * count, 0.5 * held * noise.scale_energy[j], 0.0
        if work.energies[0, 0] > FREE_BELOW:
            return
    work.energies[0, 0] = held * work.energies[0, 0] if ordinal else 0.0
    trade = _Trade(
        work.products, work.energies, False, variance, shape, rate, pull, factors.residual_df, squares
    )
    variance *= math.exp(slice_step(rng, trade, 3.0))

    weight = 1.0 / (variance + work.products[0, 0])
    for a in range(size):
        prior = factors.precision[a, j] * (held * weight if ordinal else 1.0)
        for b in range(size):
            gram[a, b] *= weight
        gram[a, a] += prior
        vectors[1, a] = weight * vectors[1, a] - prior * vectors[0, a] if prior < FREE_BELOW else 0.0
    cholesky(gram)
    invert_lower(gram, given.lower)
    for a in range(size):
        free = factors.precision[a, j] < FREE_BELOW
        spare[1, a], spare[2, a] = free * row_dot(given.lower, a, vectors, 1), free * normal(rng)
    multiply(spare, given.lower, vectors, 1.0, 0.0)
    for a in range(size):
        vectors[0, a] = factors.loadings[a, j]
    multiply(vectors, given.inverse, spare, 1.0, 0.0)
    inner_products(spare, spare, work.products, 0)
    for a in range(size):
        prior = held * factors.precision[a, j] if ordinal and factors.precision[a, j] < FREE_BELOW else 0.0
        for i in range(3):
            spare[i, a] = prior * vectors[i, a]
    inner_products(spare, vectors, work.energies, 0)
    trade = _Trade(
        work.products, work.energies, True, variance, shape, rate, pull, factors.residual_df, squares
    )
    angle = slice_step(rng, trade, 2.0 * math.pi)
    variance += work.products[0, 0] - _quadratic(work.products, angle)
    towards, across = 1.0 - math.cos(angle), math.sin(angle)
    for a in range(size):
        if factors.precision[a, j] < FREE_BELOW:
            factors.loadings[a, j] += towards * vectors[1, a] + across * vectors[2, a]
    if ordinal:
        rescale_variable(rows, factors, noise, j, math.sqrt(held / variance))
    else:
        noise.precision[j] = 1.0 / variance


@kernel
def draw_marginals(
    rng: Generator, work: Marginal, given: ScoreConditional, rows: RootRows, factors: Factors, noise: Noise
) -> None:
    """Update a random few variables, and the scores' conditional with them. The scores' deviation is kept."""
    changed = False
    for j in range(len(work.chances)):
        if work.chances[j] > 0.0 and rng.random() < work.chances[j]:
            _count_in(given, rows.data, factors.loadings, j, -noise.precision[j])
            whiten(given)
            _draw_variable(rng, work, given, rows, factors, noise, j)
            _count_in(given, rows.data, factors.loadings, j, noise.precision[j])
            changed = True
    if changed:
        whiten(given)
