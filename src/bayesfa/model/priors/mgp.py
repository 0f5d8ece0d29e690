"""The multiplicative gamma process of Bhattacharya and Dunson (2011)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import implements, inlined, kernel
from bayesfa.kernels.lanes import LANES, choose, load, spread, store, total
from bayesfa.kernels.linalg import mix_rows
from bayesfa.kernels.moves import PINNED, Factors, first_free, may_load, move_pairs, remix, rescale
from bayesfa.kernels.pool import gammas
from bayesfa.kernels.variates import gamma, gamma_step
from bayesfa.model.priors.base import Prior, check_range, update_prior

_RELAX = -0.7  # how far past its centre a factor's scale is thrown


class MGPState(NamedTuple):
    steps: Floats  # delta: each column's precision over the one before
    shapes: Floats  # of each step's prior
    local_shape: float
    weights: Floats  # of each variable's precisions
    energy: Floats  # work space: each column's sum of precision times squared loading


@dataclass(frozen=True)
class MGP(Prior):
    """Later factors are shrunk more, and each loading has heavy tails.

    Loading (j, h) has precision xi_jh delta_1 ... delta_h, with xi_jh ~ Gamma(nu / 2, nu / 2),
    delta_1 ~ Gamma(first_shape, 1) and later deltas ~ Gamma(later_shape, 1).
    """

    nu: float = 3.0
    first_shape: float = 2.1
    later_shape: float = 3.1

    name = "mgp"

    def __post_init__(self) -> None:
        check_range(self, "nu", "first_shape", "later_shape")

    def start(self, factors: Factors, correlated: bool) -> MGPState:
        weights = self._weights(factors.loadings.shape[1])
        columns = 1.0 / ((np.square(factors.loadings) * weights).mean(axis=1) + 1e-8)
        factors.precision[:] = np.outer(columns, weights)
        shapes = np.full(len(columns), float(self.later_shape))
        shapes[:1] = self.first_shape
        steps = columns / np.r_[1.0, columns][:-1]
        return MGPState(steps, shapes, 0.5 * self.nu, weights, np.zeros(len(columns)))

    def _weights(self, variables: int) -> Floats:
        return np.ones(variables)


@dataclass(frozen=True)
class WidenedMGP(MGP):
    """The MGP of a regression whose outcome may have loadings `outcome_scale` times as large as the predictors'."""

    outcome_scale: float = 1.0

    def _weights(self, variables: int) -> Floats:
        return np.append(np.ones(variables - 1), self.outcome_scale**-2.0)


@kernel
def _draw_steps(state: MGPState, rng: Generator, factors: Factors) -> None:
    """Each delta is gamma, given the columns from its own onwards."""
    size, variables = factors.loadings.shape
    for a in range(size):
        shape, energy = state.shapes[a], 0.0
        for b in range(a, size):
            shape += 0.5 * (variables - first_free(factors, b))
            energy += state.energy[b]
        change = gamma(rng, shape) / (state.steps[a] + 0.5 * energy)
        state.steps[a] *= change
        for b in range(a, size):
            state.energy[b] *= change


@inlined
def _draw_scale(state: MGPState, rng: Generator, factors: Factors, a: int) -> None:
    """Rescale a factor together with its column's prior scale, which alters two deltas.

    The scores' new sum of squares is generalized inverse Gaussian. A gamma with its mode and rate is the proposal.
    """
    last = a + 1 == len(state.steps)
    shape = 0.5 * factors.residual_df + state.shapes[a] - (0.0 if last else state.shapes[a + 1])
    following, current = 0.0 if last else state.steps[a + 1], 0.5 * factors.gram[a, a] + state.steps[a]
    mode = 0.5 * (shape + math.sqrt(shape * shape + 4.0 * following * current))
    square = current / gamma_step(factors.pool, current, max(mode, 1.0), _RELAX)
    if (max(mode, 1.0) - shape) * math.log(square) - following * (square - 1.0) < -rng.standard_exponential():
        return
    scale = math.sqrt(square)
    rescale(factors, a, scale)
    state.steps[a] /= scale * scale
    if not last:
        state.steps[a + 1] *= scale * scale


@inlined
def _swap(state: MGPState, rng: Generator, factors: Factors, a: int) -> None:
    """Propose that a factor and the next trade places, each keeping its prior scale. Only three deltas change."""
    steps, shapes, between = state.steps, state.shapes, state.steps[a + 1]
    last = a + 2 == len(steps)
    power = shapes[a] - 2.0 * shapes[a + 1] + (0.0 if last else shapes[a + 2])
    outer = steps[a] + (0.0 if last else steps[a + 2])
    gain = power * math.log(between) - outer * (between - 1.0) + between - 1.0 / between
    if gain > -rng.standard_exponential():
        remix(factors, a, a + 1, 0.0, 1.0, 1.0, 0.0)
        mix_rows(factors.precision, a, a + 1, 0.0, 1.0, 1.0, 0.0)
        steps[a], steps[a + 1] = steps[a] * between, 1.0 / between
        if not last:
            steps[a + 2] *= between


@implements(update_prior, MGPState)
def _update(state: MGPState, rng: Generator, factors: Factors, noise_precision: Floats) -> None:
    """Each xi is gamma. `precision` holds the xis alone until the deltas are settled."""
    loadings, precision = factors.loadings, factors.precision
    size, variables = loadings.shape
    column = 1.0
    for a in range(size):
        column *= state.steps[a]
        energy = spread(0.0)
        for j in range(0, variables, LANES):
            weight = load(state.weights, (j,))
            square = column * weight * load(loadings, (a, j)) * load(loadings, (a, j))
            local = gammas(factors.pool, state.local_shape + 0.5) / (state.local_shape + 0.5 * square)
            store(precision, (a, j), weight * local)
            energy += local * square
        state.energy[a] = total(energy)
    _draw_steps(state, rng, factors)
    column = 1.0
    for a in range(size):
        _draw_scale(state, rng, factors, a)
        column *= state.steps[a]
        for j in range(0, variables, LANES):
            store(
                precision, (a, j), choose(may_load(factors, a, j), column * load(precision, (a, j)), PINNED)
            )
    for a in range(0 if factors.triangular else size - 1):
        _swap(state, rng, factors, a)
    move_pairs(rng, factors, noise_precision, size > 1)
