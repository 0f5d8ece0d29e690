"""The cumulative shrinkage process of Legramanti, Durante and Dunson (2020)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats, Ints
from bayesfa.kernels.jit import implements, kernel
from bayesfa.kernels.linalg import row_dot
from bayesfa.kernels.moves import Factors, draw_scale, first_free, move_pairs
from bayesfa.kernels.variates import gamma
from bayesfa.model.priors.base import Prior, check_range, update_prior
from bayesfa.model.priors.normal import set_column_precision


class CUSPState(NamedTuple):
    weights: Floats  # the stick's pieces: one a column, then the remainder
    choices: Ints  # the piece that each column picked; its own or an earlier one puts it in the spike
    concentration: float
    spike: float
    shape: float
    rate: float


@dataclass(frozen=True)
class CUSP(Prior):
    """Later factors are ever more likely to be switched off.

    Column h has variance `spike` with probability pi_h, and otherwise an InverseGamma(shape, rate) variance.
    pi_h adds up the first h pieces of a stick broken at Beta(1, concentration) points.
    """

    concentration: float = 5.0
    spike: float = 0.05
    shape: float = 2.0
    rate: float = 2.0

    name = "cusp"

    def __post_init__(self) -> None:
        check_range(self, "concentration", "spike", "shape", "rate")

    def start(self, factors: Factors, correlated: bool) -> CUSPState:
        factors.precision[:] = 1.0 / (np.square(factors.loadings).mean(axis=1, keepdims=True) + self.spike)
        left = (self.concentration / (1.0 + self.concentration)) ** np.arange(len(factors.gram) + 1)
        settings = map(float, (self.concentration, self.spike, self.shape, self.rate))
        return CUSPState(-np.diff(left, append=0.0), np.zeros(len(factors.gram), np.intp), *settings)


@kernel
def _draw_column(state: CUSPState, rng: Generator, factors: Factors, a: int) -> None:
    """Pick a column's piece with its variance integrated out, then draw the variance."""
    half_count = 0.5 * (factors.loadings.shape[1] - first_free(factors, a))
    half_square = 0.5 * row_dot(factors.loadings, a, factors.loadings, a)
    shape, rate = state.shape + half_count, state.rate + half_square
    log_odds = math.lgamma(shape) - math.lgamma(state.shape) + state.shape * math.log(state.rate)
    log_odds += half_count * math.log(state.spike) + half_square / state.spike - shape * math.log(rate)
    best = -math.inf
    for piece in range(len(state.weights)):
        # The largest of these Gumbel-perturbed log weights is a draw in proportion to the weights.
        value = math.log(state.weights[piece] / rng.standard_exponential()) + (log_odds if piece > a else 0.0)
        if value > best:
            best, state.choices[a] = value, piece
    set_column_precision(factors, a, gamma(rng, shape) / rate if state.choices[a] > a else 1.0 / state.spike)


@implements(update_prior, CUSPState)
def _update(state: CUSPState, rng: Generator, factors: Factors, noise_precision: Floats) -> None:
    """Each break of the stick is beta, given the columns' choices."""
    size = len(state.choices)
    for a in range(size):
        _draw_column(state, rng, factors, a)
        draw_scale(rng, factors, a)
    left = 1.0
    for piece in range(size):
        here, later = 1.0, state.concentration
        for a in range(size):
            here += state.choices[a] == piece
            later += state.choices[a] > piece
        taken, kept = gamma(rng, here), gamma(rng, later)
        state.weights[piece] = left * taken / (taken + kept)
        left *= kept / (taken + kept)
    state.weights[size] = left
    move_pairs(rng, factors, noise_precision, size > 1)
