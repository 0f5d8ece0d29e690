"""What every method of inference is given, and what it gives back."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesfa.arrays import Floats
from bayesfa.model.priors import NoisePrior, Prior

Draws = dict[str, NDArray[Any]]
"""Arrays whose first two axes are (chain, draw), in the problem's working units.

- "loadings" (variable, factor) and "noise" (variable,), the variances, are always there.
- "correlations" (factor, factor), if the factors are correlated.
- "included" (variable, factor), under a sparse prior.
- "coordinates" (variable, rank) and "thresholds" (cut,), if the problem has latent cells. The coordinates are
  those of the latent values in the problem's basis. A method that draws the mean's own gives "means" instead.
- "log_likelihood" (), up to a constant, where the method has it to hand.
"""

MEMORY_BUDGET = 1.6e9
"""Bytes for the stored loadings. Runs of automatic length stay under it."""


@dataclass(frozen=True)
class Model:
    """The priors and constraints. A `noise_prior` of None adapts to the data."""

    n_factors: int
    prior: Prior
    noise_prior: NoisePrior | None = None
    pooled: bool = False
    correlated: bool = False
    triangular: bool = False
    outcome_variance: float | None = None  # fixes the last variable's noise
    noise_unit: Floats | float = 1.0  # the noise prior's unit of variance, in working units


def storage_type(count: int) -> type[np.floating[Any]]:
    """Return the type in which to keep this many loadings; Monte Carlo error dwarfs single precision's."""
    return np.float32 if count > 2e7 else np.float64


def ledermann_bound(variables: int) -> int:
    """Return the most factors that leave no more parameters than there are variances and covariances."""
    return int((2 * variables + 1 - math.sqrt(8 * variables + 1)) / 2)
