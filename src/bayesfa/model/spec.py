"""The model as a value: what every method of inference is given, beside the data."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.data.problem import Problem
from bayesfa.model.priors import InverseGamma, NoisePrior, Prior
from bayesfa.model.priors.base import Symmetry
from bayesfa.model.priors.noise import NoiseDensity, noise_density

_GUIDED = InverseGamma(3.0, 1.5)  # for the noise as a share of its upper bound: mostly between 0.25 and 1


@dataclass(frozen=True)
class LoadingPattern:
    """How many factors there are, and whether variable j has zeros on the factors after j."""

    n_factors: int
    triangular: bool = False


@dataclass(frozen=True)
class NoiseSpec:
    """The prior of the noise variances, which adapts to the data if it is None, and whether they are all one.

    The prior speaks of variances in the sampler's "working" units, in those of the "data", or as shares of what the
    other variables leave "unexplained" of each one.
    """

    prior: NoisePrior | None = None
    pooled: bool = False
    unit: Literal["working", "data", "unexplained"] = "working"

    def density(self, problem: Problem) -> NoiseDensity:
        """Return the prior in a problem's working units."""
        unit: Floats | float = problem.unit**-2.0 if self.unit == "data" else 1.0
        if self.unit == "unexplained" and problem.unexplained_shares is not None:
            unit = problem.unexplained_shares * problem.variance
        typical = np.full_like(problem.variance, problem.variance.mean()) if self.pooled else problem.variance
        return noise_density(self.prior, unit, typical, problem.residual_df)

    def guided(self, problem: Problem) -> "NoiseSpec":
        """Replace the adaptive prior by one with a rate for each variable, if there are rows enough.

        What the others leave of a variable is an upper bound on its noise. With columns to spare the data set no
        lower bound, as a column can stand in for any one variable's noise, and under a vague prior the chains wander.
        """
        if self.prior is not None or problem.unexplained_shares is None:
            return self
        return replace(self, prior=_GUIDED, unit="unexplained")


@dataclass(frozen=True)
class OutcomeSpec:
    """Increasing values, in working units, at which the last variable's noise variance is held.

    With more than one, the posterior is the mixture of their posteriors with these weights.
    """

    variances: tuple[float, ...]
    weights: tuple[float, ...] = (1.0,)


@dataclass(frozen=True)
class ModelSpec:
    """The priors and constraints. Selecting a model means returning one of these."""

    pattern: LoadingPattern
    loading_prior: Prior
    noise: NoiseSpec = NoiseSpec()
    correlated: bool = (
        False  # whether the factors' covariance is a free correlation matrix, and not the identity
    )
    intercept: bool = True  # whether the first term of the mean is a constant
    outcome: OutcomeSpec | None = None

    @property
    def n_factors(self) -> int:
        return self.pattern.n_factors

    @property
    def symmetry(self) -> Symmetry:
        """The changes to the factors that leave the posterior as it is, and so must be undone before averaging."""
        own = self.loading_prior.symmetry
        return min(own, Symmetry.SIGNS) if self.pattern.triangular else own

    def with_factors(self, count: int) -> "ModelSpec":
        """Return the same model with another number of factors."""
        return replace(self, pattern=replace(self.pattern, n_factors=count))

    def with_outcome_variance(self, variance: float) -> "ModelSpec":
        """Return the same model with the outcome's noise variance fixed, in working units."""
        return replace(self, outcome=OutcomeSpec((float(variance),)))


def ledermann_bound(variables: int) -> int:
    """Return the most factors that leave no more parameters than there are variances and covariances."""
    return int((2 * variables + 1 - math.sqrt(8 * variables + 1)) / 2)
