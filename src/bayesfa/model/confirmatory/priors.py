"""The priors of a confirmatory model, in working units, where each variable has variance one.

Paths and mean coefficients are normal. Each group's residual covariance matrix S, of variables and factors, has
density exp(-sum of rate * variance) on the positive definite matrices with the model's pattern. So a lone variance
is exponential, and the correlations of unit factors are jointly uniform, which is LKJ(1). Nothing keeps a variance
from zero or a correlation from one.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.model.confirmatory.coordinates import Coordinates
from bayesfa.model.confirmatory.table import COVARIANCE, FIXED, MEAN, PATH, ParameterTable

PATH_SD = 1.0
MARKER_PATH_SD = 3.0  # from a factor whose unit is a marker's, and so only roughly known
COEFFICIENT_SD = 3.0
INTERCEPT_SD = 10.0
RESIDUAL_RATE = 2.0
FACTOR_RATE = 1.0


class Shrinkage(NamedTuple):
    """A prior that keeps many standardized quantities near zero.

    Each is Student's t with this scale (the slab) with probability `inclusion`, and otherwise `spike` times that.
    A learned scale's square is InverseGamma(1, scale^2), and a learned inclusion is uniform.
    """

    scale: float
    learns_scale: bool = False
    spike: float = 1.0
    df: float = math.inf
    inclusion: float = 0.5
    learns_inclusion: bool = False

    @property
    def sparse(self) -> bool:
        return self.spike < 1.0

    @property
    def n_learned(self) -> int:
        return self.learns_scale + self.learns_inclusion


@dataclass(frozen=True, eq=False)
class Shrunk:
    """The differences position[members] - position[centres] that share a `Shrinkage`. FIXED stands for zero.

    The log of a learned scale, and then the logit of a learned inclusion, are coordinates from `first` on.
    """

    prior: Shrinkage
    members: Ints
    centres: Ints
    first: int


@dataclass(frozen=True, eq=False)
class Priors:
    """`precision` is that of each coordinate's normal prior about zero, and `rate` each entry's."""

    precision: Floats
    rate: Floats
    cross_loadings: Shrunk
    differences: Shrunk

    @property
    def families(self) -> tuple[Shrunk, Shrunk]:
        return self.cross_loadings, self.differences


def near_entries(table: ParameterTable, differences: Shrinkage | None) -> Bools:
    """Mark the entries that are only approximately equal across groups."""
    return table.invariant & ~table.cross & (differences is not None)


def assign_priors(
    coordinates: Coordinates, cross_loadings: Shrinkage | None, differences: Shrinkage | None, reach: float
) -> Priors:
    """Return the priors. `reach` is how far, in standard deviations, the design's origin is from its mean."""
    table = coordinates.table
    unit_factors = table.row[table.variance & ~table.free & ~table.on_variable & (table.value > 0.0)]
    sd = np.where(np.isin(table.column, unit_factors), PATH_SD, MARKER_PATH_SD)
    # Constraints on intercepts can leave a factor's mean to carry the variables' own.
    displaced = np.abs(coordinates.offset[table.intercept]).max()
    sd = np.where(table.kind == PATH, sd, COEFFICIENT_SD)
    sd = np.where((table.kind == MEAN) & table.intercept, INTERCEPT_SD * (1.0 + reach + displaced), sd)
    normal = table.free & (table.kind != COVARIANCE) & ~table.cross
    apart = coordinates.common != FIXED
    precision = np.zeros(coordinates.size)
    # Of equal entries, the first one's prior counts.
    precision[np.where(apart, coordinates.common, coordinates.index)[normal][::-1]] = sd[normal][::-1] ** -2.0
    rate = np.where(table.on_variable, RESIDUAL_RATE, FACTOR_RATE) * table.variance

    omitted = np.unique(coordinates.index[table.cross])
    small, close = cross_loadings or Shrinkage(1.0), differences or Shrinkage(1.0)
    last = coordinates.size - close.n_learned
    return Priors(
        precision,
        rate,
        Shrunk(small, omitted, np.full_like(omitted, FIXED), last - small.n_learned),
        Shrunk(close, coordinates.index[apart], coordinates.common[apart], last),
    )
