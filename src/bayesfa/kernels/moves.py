"""Moves that change the loadings and the scores together, and leave their product as it is.

Alternating between loadings and scores explores these directions in steps that shrink as the data grow.
Drawing along them directly is what lets a chain mix at any sample size.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import implements, kernel
from bayesfa.kernels.lanes import LANES, below, load, spread, total
from bayesfa.kernels.linalg import add_row, mix_rows, mix_symmetric, row_dot
from bayesfa.kernels.slicing import Stretch, log_density, slice_step, stretch
from bayesfa.kernels.variates import normal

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
    residual_df: float  # rows, less the terms of the mean
    triangular: bool
    rounds: int  # how many partners each factor is paired with in a sweep


@kernel
def first_free(factors: Factors, a: int) -> int:
    """Return the first variable that may load on a factor."""
    return a if factors.triangular else 0


@kernel
def partner_offset(rng: Generator, size: int) -> int:
    """Draw how far along, cyclically, each of `size` factors finds its partner."""
    return 1 + int(rng.random() * (size - 1))


@kernel
def remix(factors: Factors, a: int, b: int, aa: float, ab: float, ba: float, bb: float) -> None:
    """Multiply the scores of two factors by [[aa, ab], [ba, bb]], and undo that in their loadings."""
    scale = 1.0 / (aa * bb - ab * ba)
    mix_rows(factors.loadings, a, b, bb * scale, -ba * scale, -ab * scale, aa * scale)
    mix_rows(factors.cross, a, b, aa, ab, ba, bb)
    mix_rows(factors.pending, a, b, aa, ab, ba, bb)
    mix_symmetric(factors.gram, a, b, aa, ab, ba, bb)


@kernel
def rescale(factors: Factors, a: int, scale: float) -> None:
    """Multiply a factor's loadings by `scale`, and divide its scores by it."""
    remix(factors, a, a, 1.0 / scale, 0.0, 0.0, 1.0 / scale)


@kernel
def shear(rng: Generator, factors: Factors, a: int, begin: int, end: int) -> None:
    """For each b in a range, add t times b's loadings to a's and take t times a's scores from b's: t is normal."""
    loadings, gram = factors.loadings, factors.gram
    for b in range(begin, end):
        curvature = slope = spread(0.0)
        for j in range(0, loadings.shape[1], LANES):
            partner = load(loadings, (b, j))
            weighted = load(factors.precision, (a, j)) * partner
            curvature += weighted * partner
            slope += weighted * load(loadings, (a, j))
        precision = total(curvature) + factors.factor_precision[b, b] * gram[a, a]
        if precision < FREE_BELOW:
            pull = row_dot(factors.factor_precision, b, gram, a) - total(slope)
            step = (1.0 - _RELAX) * pull / precision + normal(rng) * math.sqrt((1.0 - _RELAX**2) / precision)
            add_row(loadings, a, b, step)
            add_row(factors.cross, b, a, -step)
            add_row(factors.pending, b, a, -step)
            add_row(gram, b, a, -step)
            for c in range(len(gram)):
                gram[c, b] -= step * gram[c, a]


@kernel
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


@kernel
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
    for a in range(size):
        shear(rng, factors, a, a + 1, size)
    for _ in range(factors.rounds if size > 1 else 0):
        offset = partner_offset(rng, size)
        for a in range(size):
            b = (a + offset) % size
            if b < a:
                shear(rng, factors, a, b, b + 1)
            b = a + 1 if factors.triangular else b
            if rotating and b < size:
                rotate(rng, factors, noise_precision, a, b)
