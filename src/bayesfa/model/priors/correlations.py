"""Correlations between factors, under an LKJ prior."""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import implements, kernel
from bayesfa.kernels.linalg import cholesky, copy, inner_products, invert_lower, row_dot, transpose
from bayesfa.kernels.moves import Factors, partner_offset
from bayesfa.kernels.slicing import log_density, slice_step

LKJ_SHAPE = 2.0
"""Mild, but enough to keep two factors from merging into one."""


class _Entry(NamedTuple):
    """The conditional of a change to one correlation, through the 2 x 2 blocks of K and of K gram K."""

    power: float
    aa: float
    ab: float
    bb: float
    gram_aa: float
    gram_ab: float
    gram_bb: float


@kernel
def _downdate(entry: _Entry, x: float) -> tuple[float, float, float, float]:
    """Return the ratio of determinants after a change x, and the 2 x 2 matrix of Woodbury's identity."""
    ratio = (1.0 + x * entry.ab) ** 2 - x * x * entry.aa * entry.bb
    return ratio, -x * x * entry.bb / ratio, x * (1.0 + x * entry.ab) / ratio, -x * x * entry.aa / ratio


@implements(log_density, _Entry)
def _entry_density(target: _Entry, x: float) -> float:
    ratio, aa, ab, bb = _downdate(target, x)
    if ratio <= 0.0:
        return -math.inf
    return (
        target.power * math.log(ratio)
        + 0.5 * (aa * target.gram_aa + bb * target.gram_bb)
        + ab * target.gram_ab
    )


@kernel
def draw_correlations(rng: Generator, factors: Factors, correlations: Floats, work: Floats) -> None:
    """Draw some of the correlations, one at a time, given the scores."""
    inverse, size = factors.factor_precision, correlations.shape[0]
    for _ in range(factors.rounds):
        offset = partner_offset(rng, size)
        for a in range(size):
            b = (a + offset) % size
            aa = ab = bb = 0.0
            for c in range(size):
                work[0, c], work[1, c] = inverse[a, c], inverse[b, c]
                through_a, through_b = (
                    row_dot(factors.gram, c, inverse, a),
                    row_dot(factors.gram, c, inverse, b),
                )
                aa += work[0, c] * through_a
                ab += work[0, c] * through_b
                bb += work[1, c] * through_b
            power = LKJ_SHAPE - 1.0 - 0.5 * factors.residual_df
            entry = _Entry(power, inverse[a, a], inverse[a, b], inverse[b, b], aa, ab, bb)
            change = slice_step(rng, entry, 8.0 / math.sqrt(factors.residual_df + 16.0))
            correlations[a, b] = correlations[b, a] = correlations[a, b] + change
            _, aa, ab, bb = _downdate(entry, change)
            for c in range(size):
                first, second = aa * work[0, c] + ab * work[1, c], ab * work[0, c] + bb * work[1, c]
                for d in range(size):
                    inverse[c, d] -= first * work[0, d] + second * work[1, d]
    # Invert afresh, so that rounding doesn't build up.
    copy(correlations, inverse)
    cholesky(inverse)
    invert_lower(inverse, work)
    transpose(work)
    inner_products(work, work, inverse, 0)
