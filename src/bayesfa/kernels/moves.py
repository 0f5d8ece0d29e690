"""Moves that change the loadings and the scores together, and leave their product as it is.

Alternating between loadings and scores explores these directions in steps that shrink as the data grow.
Drawing along them directly is what lets a chain mix at any sample size.
"""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import implements, inlined, kernel
from bayesfa.kernels.lanes import LANES, below, load, positions, spread, store, total
from bayesfa.kernels.linalg import add_row, fill, mix_rows, mix_symmetric, row_dot
from bayesfa.kernels.pool import Pool, one_normal
from bayesfa.kernels.slicing import Stretch, log_density, slice_step, stretch

PINNED = 1e100
"""The prior precision of a loading that only its prior may change: a structural zero, say."""
FREE_BELOW = 1e50

_RELAX = -0.3  # how far past its conditional mean a shear is thrown


class Factors(NamedTuple):
    """The loadings, and all that their conditional needs. The first three arrays are (factors, variables)."""

    loadings: Floats
    precision: Floats  # of each loading's prior, given the hyperparameters
    cross: Floats  # scores times data
    gram: Floats  # scores times scores
    factor_precision: Floats  # of a row's scores, a priori
    pending: Floats  # the moves made so far in this sweep, which the scores themselves get at its end
    steps: Floats  # work space, two rows of factors
    pool: Pool
    residual_df: float  # rows, less the terms of the mean
    triangular: bool
    correlated: bool  # whether `factor_precision` may differ from the identity
    needs_cross: bool  # after a move; otherwise it goes stale until the next sweep
    rounds: int  # how many partners each factor is paired with in a sweep


@inlined
def first_free(factors: Factors, a: int) -> int:
    """Return the first variable that may load on a factor."""
    return a if factors.triangular else 0


@inlined
def may_load(factors: Factors, a: int, j: int) -> Any:
    """Flag which of the variables from j on exist, and may load on a factor."""
    places = positions(j)
    return below(places, factors.loadings.shape[1]) - below(places, first_free(factors, a))


@kernel
def partner_offset(rng: Generator, size: int) -> int:
    """Draw how far along, cyclically, each of `size` factors finds its partner."""
    return 1 + int(rng.random() * (size - 1))


@inlined
def remix(factors: Factors, a: int, b: int, aa: float, ab: float, ba: float, bb: float) -> None:
    """Multiply the scores of two factors by [[aa, ab], [ba, bb]], and undo that in their loadings."""
    scale = 1.0 / (aa * bb - ab * ba)
    mix_rows(factors.loadings, a, b, bb * scale, -ba * scale, -ab * scale, aa * scale)
    if factors.needs_cross:
        mix_rows(factors.cross, a, b, aa, ab, ba, bb)
    mix_rows(factors.pending, a, b, aa, ab, ba, bb)
    mix_symmetric(factors.gram, a, b, aa, ab, ba, bb)


@inlined
def rescale(factors: Factors, a: int, scale: float) -> None:
    """Multiply a factor's loadings by `scale`, and divide its scores by it."""
    remix(factors, a, a, 1.0 / scale, 0.0, 0.0, 1.0 / scale)


@inlined
def shear(factors: Factors, a: int, begin: int, end: int) -> None:
    """For each b in a range, add t times b's loadings to a's and take t times a's scores from b's: t is normal."""
    loadings, gram, own = factors.loadings, factors.gram, factors.gram[a, a]
    steps = factors.steps
    fill(steps, 0.0)
    for b in range(begin, end):
        curvature = slope = spread(0.0)
        for j in range(0, loadings.shape[1], LANES):
            partner = load(loadings, (b, j))
            weighted = load(factors.precision, (a, j)) * partner
            curvature += weighted * partner
            slope += weighted * load(loadings, (a, j))
        precision = total(curvature) + factors.factor_precision[b, b] * own
        if precision < FREE_BELOW:
            pull = row_dot(factors.factor_precision, b, gram, a) - total(slope)
            if factors.correlated:
                pull -= own * row_dot(factors.factor_precision, b, steps, 0)
            shock = one_normal(factors.pool) * math.sqrt((1.0 - _RELAX**2) / precision)
            step = (1.0 - _RELAX) / precision * pull + shock
            add_row(loadings, a, b, step)
            steps[0, b] = step
    # The scores of a have not changed, so the others' can follow all at once. Going down the columns keeps each load
    # clear of the store before it, which it would have to wait for.
    for j in range(0, loadings.shape[1] * factors.needs_cross, LANES):
        row = load(factors.cross, (a, j))
        for b in range(begin, end):
            store(factors.cross, (b, j), load(factors.cross, (b, j)) - steps[0, b] * row)
    for j in range(0, len(gram), LANES):
        row = load(factors.pending, (a, j))
        for b in range(begin, end):
            store(factors.pending, (b, j), load(factors.pending, (b, j)) - steps[0, b] * row)
    for b in range(len(gram)):
        steps[1, b] = gram[a, b] - own * steps[0, b]
    for j in range(0, len(gram), LANES):
        row, moves = load(gram, (a, j)), load(steps, (0, j))
        for b in range(len(gram)):
            store(gram, (b, j), load(gram, (b, j)) - steps[0, b] * row - steps[1, b] * moves)


@inlined
def draw_scale(rng: Generator, factors: Factors, a: int) -> None:
    """Rescale a factor, with its loadings' prior precisions held."""
    energy = free = spread(0.0)
    for j in range(0, factors.loadings.shape[1], LANES):
        loading, precision = load(factors.loadings, (a, j)), load(factors.precision, (a, j))
        energy += precision * loading * loading
        free += below(precision, FREE_BELOW) - below(precision, 1e-300)  # the padding isn't a loading
    own = factors.factor_precision[a, a] * factors.gram[a, a]
    shared = row_dot(factors.factor_precision, a, factors.gram, a) - own
    target = Stretch(
        total(free) - factors.residual_df, 0.5 * total(energy), 0.0, shared, 0.5 * own, 0.0, math.inf
    )
    rescale(factors, a, stretch(rng, target))


class _Angle(NamedTuple):
    """A log density with two harmonics."""

    cosine: float
    sine: float
    double_cosine: float
    double_sine: float


@implements(log_density, _Angle)
def _angle_density(target: _Angle, x: float) -> float:
    c, s = math.cos(x), math.sin(x)
    double = target.double_cosine * (c * c - s * s) + target.double_sine * 2.0 * c * s
    return target.cosine * c + target.sine * s + double


@inlined
def rotate(rng: Generator, factors: Factors, noise_precision: Floats, a: int, b: int) -> None:
    """Rotate two uncorrelated factors by an angle drawn from its conditional.

    In a triangular form b must follow a. Variable a then keeps its loadings, and its likelihood has a say.
    """
    loadings, gram = factors.loadings, factors.gram
    held = loadings[a, a]
    if factors.triangular:
        loadings[a, a] = 0.0
    even = odd = spread(0.0)
    for j in range(0, loadings.shape[1], LANES):
        first, second = load(loadings, (a, j)), load(loadings, (b, j))
        gap = load(factors.precision, (b, j)) - load(factors.precision, (a, j))
        even += gap * (first * first - second * second)
        odd += gap * first * second
    cosine, sine, double_cosine, double_sine = 0.0, 0.0, 0.25 * total(even), 0.5 * total(odd)
    if factors.triangular:
        weight = noise_precision[a] * held
        cosine, sine = weight * factors.cross[a, a], weight * factors.cross[b, a]
        for c in range(a):
            cosine -= weight * gram[a, c] * loadings[c, a]
            sine -= weight * gram[b, c] * loadings[c, a]
        double_cosine -= 0.25 * weight * held * (gram[a, a] - gram[b, b])
        double_sine -= 0.5 * weight * held * gram[a, b]
    curvature = math.sqrt(cosine**2 + sine**2) + 4.0 * math.sqrt(double_cosine**2 + double_sine**2)
    if curvature < FREE_BELOW:
        target = _Angle(cosine, sine, double_cosine, double_sine)
        angle = slice_step(rng, target, 8.0 / math.sqrt(curvature + 1.6))
        remix(factors, a, b, math.cos(angle), math.sin(angle), -math.sin(angle), math.cos(angle))
    if factors.triangular:
        loadings[a, a] = held


@kernel
def move_pairs(rng: Generator, factors: Factors, noise_precision: Floats, rotating: bool) -> None:
    """Shear each factor by all later ones, which redraws the scores' gram. Then move random pairs.

    Those are sheared in either direction, and rotated too if asked.
    """
    size = factors.gram.shape[0]
    for turn in range(1 + factors.rounds if size > 1 else 0):
        offset = partner_offset(rng, size)
        for a in range(size):
            b = (a + offset) % size
            begin, end = (a + 1, size) if turn == 0 else (b, b + 1 if b < a else b)
            if begin < end:
                shear(factors, a, begin, end)
            b = a + 1 if factors.triangular else b
            if turn and rotating and b < size:
                rotate(rng, factors, noise_precision, a, b)
