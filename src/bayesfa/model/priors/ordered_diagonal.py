"""Lower triangular loadings with a positive, increasing diagonal."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import implements, kernel
from bayesfa.kernels.linalg import row_dot
from bayesfa.kernels.moves import PINNED, Factors, move_pairs, rescale
from bayesfa.kernels.slicing import Stretch, stretch
from bayesfa.model.priors.base import Prior, Symmetry, check_range, update_prior
from bayesfa.model.priors.normal import set_column_precision


class OrderedDiagonalState(NamedTuple):
    step_precision: float


@dataclass(frozen=True)
class OrderedDiagonal(Prior):
    """Loadings are L diag(d), which identifies them without any rotation or alignment.

    L is unit lower triangular with N(0, 1) entries below the diagonal, and d is the cumulative sum of
    HalfNormal(scale) steps. The result depends on which variables come first.
    """

    scale: float = 1.0

    name = "ordered-diagonal"
    symmetry = Symmetry.NONE

    def __post_init__(self) -> None:
        check_range(self, "scale")

    def start(self, factors: Factors, correlated: bool) -> OrderedDiagonalState:
        index = np.arange(len(factors.gram))
        diagonal = np.maximum.accumulate(np.abs(factors.loadings[index, index]) + 1e-12) * (
            1.0 + 1e-6 * index
        )
        factors.precision[:] = diagonal[:, None] ** -2.0
        factors.loadings[index, index], factors.precision[index, index] = diagonal, PINNED
        return OrderedDiagonalState(float(self.scale) ** -2.0)


@kernel
def _stretch_diagonal(
    state: OrderedDiagonalState, rng: Generator, loadings: Floats, begin: int, end: int, given: Stretch
) -> float:
    """Draw a multiplier for a run of diagonal entries, from `given` times the prior of the steps that it alters."""
    first, last, final = loadings[begin, begin], loadings[end - 1, end - 1], end == loadings.shape[0]
    before = loadings[begin - 1, begin - 1] if begin > 0 else 0.0
    after = 0.0 if final else loadings[end, end]
    steps = first * first + (0.0 if final else last * last)
    for a in range(begin + 1, end):
        steps += (loadings[a, a] - loadings[a - 1, a - 1]) ** 2
    square = given.square + 0.5 * state.step_precision * steps
    linear = given.linear - state.step_precision * (first * before + last * after)
    upper = math.inf if final else after / last
    return stretch(
        rng, Stretch(given.power, square, linear, 0.0, given.inverse_square, before / first, upper)
    )


@kernel
def _draw_run(
    state: OrderedDiagonalState,
    rng: Generator,
    factors: Factors,
    noise_precision: Floats,
    begin: int,
    end: int,
) -> None:
    """Multiply a run of diagonal entries by one number, twice: alone, and then with their whole factors."""
    loadings, gram = factors.loadings, factors.gram
    power = square = linear = below = scores = 0.0
    for a in range(begin, end):
        own, residual = loadings[a, a], factors.cross[a, a]
        for b in range(a):
            residual -= gram[a, b] * loadings[b, a]
        power += 2.0 + a - loadings.shape[1]
        square += 0.5 * noise_precision[a] * own * own * gram[a, a]
        linear -= noise_precision[a] * own * residual
        below += 0.5 * (row_dot(loadings, a, loadings, a) / (own * own) - 1.0)
        scores += 0.5 * gram[a, a]
    scale = _stretch_diagonal(
        state, rng, loadings, begin, end, Stretch(power, square, linear, 0.0, below, 0.0, 0.0)
    )
    for a in range(begin, end):
        loadings[a, a] *= scale
    whole = Stretch((end - begin) * (1.0 - factors.residual_df), 0.0, 0.0, 0.0, scores, 0.0, 0.0)
    scale = _stretch_diagonal(state, rng, loadings, begin, end, whole)
    for a in range(begin, end):
        rescale(factors, a, scale)


@implements(update_prior, OrderedDiagonalState)
def _update(state: OrderedDiagonalState, rng: Generator, factors: Factors, noise_precision: Floats) -> None:
    """Draw the diagonal as a whole, since entries that nearly tie hold one another in place, and then one by one."""
    size = len(factors.gram)
    for a in range(-1 if size > 1 else 0, size):
        _draw_run(state, rng, factors, noise_precision, max(a, 0), size if a < 0 else a + 1)
    for a in range(size):
        set_column_precision(factors, a, 1.0 / factors.loadings[a, a] ** 2)
        factors.precision[a, a] = PINNED
    move_pairs(rng, factors, noise_precision, False)
