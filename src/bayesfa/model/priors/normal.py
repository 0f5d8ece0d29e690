"""Independent normal loadings."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import implements, kernel
from bayesfa.kernels.linalg import row_dot
from bayesfa.kernels.moves import Factors, draw_scale, first_free, move_pairs
from bayesfa.kernels.variates import gamma
from bayesfa.model.priors.base import Prior, Symmetry, check_range, update_prior

LEARNED_SHAPE, LEARNED_RATE = 1.0, 0.25
"""The inverse gamma prior of a squared scale that is learned."""


class NormalState(NamedTuple):
    variance: Floats  # one number
    learned: bool


@dataclass(frozen=True)
class Normal(Prior):
    """Each loading is N(0, scale^2).

    Parameters
    ----------
    scale : float or None
        None learns it, with scale^2 ~ InverseGamma(1, 0.25).
    """

    scale: float | None = 1.0

    name = "normal"
    symmetry = Symmetry.ROTATIONS

    def __post_init__(self) -> None:
        check_range(self, "scale", optional=True)

    def start(self, factors: Factors, correlated: bool) -> NormalState:
        variance = LEARNED_RATE + np.square(factors.loadings).max(initial=0.0)
        variance = variance if self.scale is None else float(self.scale) ** 2
        factors.precision[:] = 1.0 / variance
        return NormalState(np.array([variance]), self.scale is None)


@kernel
def set_column_precision(factors: Factors, a: int, precision: float) -> None:
    """Give all of a factor's free loadings one prior precision."""
    for j in range(first_free(factors, a), factors.precision.shape[1]):
        factors.precision[a, j] = precision


@implements(update_prior, NormalState)
def _update(state: NormalState, rng: Generator, factors: Factors, noise_precision: Floats) -> None:
    """The squared scale is inverse gamma."""
    size, variables = factors.loadings.shape
    if state.learned:
        shape, rate = LEARNED_SHAPE, LEARNED_RATE
        for a in range(size):
            shape += 0.5 * (variables - first_free(factors, a))
            rate += 0.5 * row_dot(factors.loadings, a, factors.loadings, a)
        state.variance[0] = rate / gamma(rng, shape)
    for a in range(size):
        set_column_precision(factors, a, 1.0 / state.variance[0])
        draw_scale(rng, factors, a)
    move_pairs(rng, factors, noise_precision, factors.triangular)
