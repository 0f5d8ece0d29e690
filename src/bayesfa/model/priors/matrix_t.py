"""Normal loadings whose covariance is learned."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.kernels.jit import implements, kernel
from bayesfa.kernels.linalg import cholesky, copy, invert_lower, multiply, self_products, transpose
from bayesfa.kernels.moves import Factors
from bayesfa.kernels.pool import Pool
from bayesfa.kernels.variates import bartlett, gamma
from bayesfa.model.priors.base import Prior, Symmetry, check_range, update_prior


class MatrixTState(NamedTuple):
    level: Floats  # one number: the inverse Wishart's scale
    df: float
    rate: float  # of the level's Gamma(2, rate) prior
    lower: Floats  # this and the rest are work space
    inverse: Floats
    root: Floats
    wide: Floats


@dataclass(frozen=True)
class MatrixT(Prior):
    """Each variable's loadings are N(0, Omega), and Omega is learned. It favours no rotation.

    With k factors, Omega ~ InverseWishart(k + extra_freedom, s I) and s ~ Gamma(2, 2 / scale^2). Strong factors
    are then hardly shrunk and weak ones a good deal.

    Parameters
    ----------
    scale : float
        A first guess at the size of a loading, in standard deviations of its variable.
    extra_freedom : float
        Larger values pull the factors towards equal strength.
    """

    scale: float = 1.0
    extra_freedom: float = 2.0

    name = "matrix-t"
    symmetry = Symmetry.ROTATIONS
    learns_scale = True

    def __post_init__(self) -> None:
        check_range(self, "scale", "extra_freedom")

    def start(self, factors: Factors, correlated: bool) -> MatrixTState:
        factors.precision[:] = 1.0
        level, df = float(self.scale) ** 2, len(factors.gram) + float(self.extra_freedom)
        lower, inverse, root = np.zeros((3, *factors.gram.shape))
        wide = np.zeros_like(factors.loadings)
        return MatrixTState(np.array([level]), df, 2.0 / level, lower, inverse, root, wide)


@kernel
def _draw_root(state: MatrixTState, rng: Generator, pool: Pool, count: float) -> None:
    """Draw a precision, root @ root.T, given `count` rows whose scatter is in `lower`.

    `inverse` receives the inverse of the root.
    """
    for a in range(state.lower.shape[0]):
        state.lower[a, a] += state.level[0]
    cholesky(state.lower)
    invert_lower(state.lower, state.inverse)
    transpose(state.inverse)
    bartlett(rng, pool, state.df + count, state.lower, 0)
    multiply(state.inverse, state.lower, state.root, 1.0, 0.0)
    self_products(state.root, state.lower, 0)
    cholesky(state.lower)
    copy(state.lower, state.root)
    invert_lower(state.root, state.inverse)


@implements(update_prior, MatrixTState)
def _update(state: MatrixTState, rng: Generator, factors: Factors, noise_precision: Floats) -> None:
    """Omega is inverse Wishart, given the scores and then again given the loadings.

    The chain holds standard normal loadings and scores with covariance Omega, which is the same model. Drawing
    Omega in both forms makes every shear and rescaling at once.
    """
    copy(factors.gram, state.lower)
    _draw_root(state, rng, factors.pool, factors.residual_df)
    multiply(state.inverse, factors.loadings, state.wide, 1.0, 0.0)
    copy(state.root, factors.gram)  # which is stale from here on, and not needed again in this sweep
    transpose(factors.gram)

    self_products(state.wide, state.lower, 0)
    _draw_root(state, rng, factors.pool, float(factors.loadings.shape[1]))
    multiply(state.inverse, factors.gram, factors.pending, 1.0, 0.0)
    transpose(state.root)
    multiply(state.root, state.wide, factors.loadings, 1.0, 0.0)
    self_products(state.root, factors.factor_precision, 0)

    rate = state.rate
    for a in range(state.root.shape[0]):
        rate += 0.5 * factors.factor_precision[a, a]
    state.level[0] = gamma(rng, 2.0 + 0.5 * state.df * state.root.shape[0]) / rate
