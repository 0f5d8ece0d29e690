"""The draws of a finished fit, in the units that are reported."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.model.parameters import Parameters
from bayesfa.posterior.blocks import map_blocks

_BLOCK_VALUES = 2**21


def common_variance(loadings: Floats, correlations: Floats | None) -> Floats:
    """Return the diagonal of loadings @ correlations @ loadings.T, for any leading axes."""
    structure = loadings if correlations is None else loadings @ correlations.astype(loadings.dtype)
    return np.asarray((loadings * structure) @ np.ones(loadings.shape[-1], loadings.dtype))


def posterior_mean(draws: Floats | Bools) -> Floats:
    """Average over the chains and the draws."""
    return np.asarray(draws.mean(axis=(0, 1), dtype=float))


def flatten(draws: Floats) -> Floats:
    """Merge the chain and draw axes."""
    return draws.reshape(draws.shape[0] * draws.shape[1], *draws.shape[2:])


@dataclass(frozen=True, eq=False)
class Posterior:
    """Arrays whose first two axes are (chain, draw). In a regression the outcome is the last variable.

    Attributes
    ----------
    loadings : (variable, factor)
    uniquenesses : (variable,)
    scale : (variable,)
        Multiplies a variable's loadings into the data's units, and is zero if it was left out of the fit.
        An ordinal variable's units are those in which its latent variance is one.
    coefficients : (term, variable)
        Of the mean, in the data's units.
    thresholds : (cut,)
    correlations : (factor, factor), or None if the factors are uncorrelated
    included : (variable, factor), or None unless the prior is sparse
    lp, diverging : (), or None unless the sampler has them
        The log likelihood of the completed rows up to a constant, and whether a transition diverged.
    pairs, pair_covariances : (2, pair) with no leading axes, and (pair,); or None
        The variables whose noise is correlated, and its covariances, in the units of the uniquenesses.
    score_placing, others
        As in `Parameters`.
    """

    loadings: Floats
    uniquenesses: Floats
    scale: Floats
    coefficients: Floats
    thresholds: Floats
    correlations: Floats | None = None
    included: Bools | None = None
    lp: Floats | None = None
    diverging: Bools | None = None
    pairs: Ints | None = None
    pair_covariances: Floats | None = None
    score_placing: Floats | None = None
    others: tuple["Posterior", ...] = ()

    @property
    def n_draws(self) -> int:
        """The number of draws in all chains together."""
        return int(self.loadings.shape[0] * self.loadings.shape[1])

    @property
    def n_factors(self) -> int:
        return int(self.loadings.shape[3])

    @property
    def fitted(self) -> Bools:
        """Which variables took part in the fit."""
        return np.asarray(self.scale[0, 0] > 0.0)

    @property
    def structure(self) -> Floats:
        """The covariances of the variables with the factors."""
        if self.correlations is None:
            return self.loadings
        return self.loadings @ self.correlations.astype(self.loadings.dtype)

    @property
    def factor_correlations(self) -> Floats:
        """The correlations, also where the factors have none."""
        shape = (*self.loadings.shape[:2], self.n_factors, self.n_factors)
        return (
            np.broadcast_to(np.eye(self.n_factors), shape) if self.correlations is None else self.correlations
        )

    @cached_property
    def communalities(self) -> Floats:
        loadings, phi = (
            flatten(self.loadings),
            None if self.correlations is None else flatten(self.correlations),
        )
        blocks = map_blocks(
            lambda block: common_variance(loadings[block], None if phi is None else phi[block]), loadings
        )
        return np.concatenate(blocks).reshape(self.uniquenesses.shape)

    @cached_property
    def explained_variance_ratio(self) -> Floats:
        """Each factor's share, diag(Phi Lambda' Lambda), of the fitted variables' total variance."""
        explained = np.sum(self.loadings.mT @ self.loadings * self.factor_correlations, axis=-1)
        total = explained.sum(axis=-1) + self.uniquenesses @ self.fitted
        return np.asarray(explained / total[..., None])

    def variables(self, which: slice) -> "Posterior":
        """Return a view of the first or last few variables. The thresholds stay as they are."""
        return Posterior(
            self.loadings[:, :, which],
            self.uniquenesses[..., which],
            self.scale[..., which],
            self.coefficients[..., which],
            self.thresholds,
            self.correlations,
            None if self.included is None else self.included[:, :, which],
        )

    def parameters(self, draws: Ints | slice) -> Parameters:
        """Return some of the draws, counted through one chain after another, in the data's units."""
        chain, draw = np.divmod(np.arange(self.n_draws)[draws], self.loadings.shape[1])
        scale, covariances = self.scale[chain, draw].astype(float), self.pair_covariances
        return Parameters(
            self.loadings[chain, draw] * scale[:, :, None],
            self.uniquenesses[chain, draw] * scale**2,
            self.coefficients[chain, draw],
            None if self.correlations is None else self.correlations[chain, draw],
            self.thresholds[chain, draw],
            self.pairs,
            None if covariances is None else covariances[chain, draw] * scale[:, self.pairs].prod(axis=1),
            None if self.score_placing is None else self.score_placing[chain, draw],
            tuple(other.parameters(draws) for other in self.others),
        )

    def spaced(self, count: int) -> Parameters:
        """Return up to `count` evenly spaced draws, or fewer if they are very large."""
        count = min(count, self.n_draws, max(8 * _BLOCK_VALUES // max(self.loadings[0, 0].size, 1), 16))
        return self.parameters(np.arange(count) * self.n_draws // count)

    def blocks(self) -> Iterator[Parameters]:
        """Go through all the draws, a bounded amount of memory at a time."""
        size = max(_BLOCK_VALUES // (self.loadings.shape[2] * (self.n_factors + 2)), 1)
        return (self.parameters(slice(first, first + size)) for first in range(0, self.n_draws, size))
