"""Priors that switch single loadings off.

In each, a loading is in the slab with probability `inclusion`, which None learns from a uniform prior.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from bayesfa.kernels.moves import Factors
from bayesfa.model.priors.base import Prior, Symmetry, check_range
from bayesfa.model.priors.mixture import FIXED, LOCAL, SHARED, MixtureState
from bayesfa.model.priors.normal import LEARNED_RATE, LEARNED_SHAPE


class _Sparse(Prior):
    inclusion: float | None
    symmetry = Symmetry.PERMUTATIONS

    @abstractmethod
    def _form(self) -> tuple[float, int, float, float]:
        """Return the spike's variance ratio, and the slab variance's kind, shape and rate."""

    def start(self, factors: Factors, correlated: bool) -> MixtureState:
        spike, kind, shape, rate = self._form()
        factors.precision[:] = shape / rate
        included = np.ones_like(factors.loadings)
        return MixtureState(
            np.triu(included) if factors.triangular else included,
            np.full_like(included, rate / shape),
            np.array([0.5 if self.inclusion is None else float(self.inclusion)]),
            np.asarray(np.linalg.inv(factors.factor_precision), float),
            np.zeros_like(factors.gram),
            *(float(spike), kind, float(shape), float(rate), self.inclusion is None, correlated),
        )

    def log_weight(self, state: MixtureState, factors: Factors) -> float:
        inside, chance = state.included.sum(), state.inclusion[0]
        return float(inside * np.log(chance) + (state.included.size - inside) * np.log1p(-chance))


def _normal_slab(scale: float | None) -> tuple[int, float, float]:
    return (SHARED, LEARNED_SHAPE, LEARNED_RATE) if scale is None else (FIXED, 1.0, scale**2)


@dataclass(frozen=True)
class NMIG(_Sparse):
    """A normal mixture of inverse gammas.

    A loading is N(0, v) in the slab and N(0, c v) in the spike, with its own v ~ InverseGamma(alpha, beta).
    """

    alpha: float = 5.0
    beta: float = 50.0
    c: float = 1e-4
    inclusion: float | None = None

    name = "nmig"

    def __post_init__(self) -> None:
        check_range(self, "alpha", "beta")
        check_range(self, "c", below=1.0)
        check_range(self, "inclusion", below=1.0, optional=True)

    def _form(self) -> tuple[float, int, float, float]:
        return self.c, LOCAL, self.alpha, self.beta


@dataclass(frozen=True)
class SSVS(_Sparse):
    """A loading is N(0, scale^2) in the slab and N(0, c^2 scale^2) in the spike. None learns the scale."""

    scale: float | None = 1.0
    c: float = 0.03
    inclusion: float | None = None

    name = "ssvs"

    def __post_init__(self) -> None:
        check_range(self, "scale", optional=True)
        check_range(self, "c", below=1.0)
        check_range(self, "inclusion", below=1.0, optional=True)

    def _form(self) -> tuple[float, int, float, float]:
        return self.c**2, *_normal_slab(self.scale)


@dataclass(frozen=True)
class SpikeSlab(_Sparse):
    """A loading is N(0, scale^2) in the slab and exactly zero otherwise. None learns the scale."""

    scale: float | None = 1.0
    inclusion: float | None = None

    name = "spike-slab"

    def __post_init__(self) -> None:
        check_range(self, "scale", optional=True)
        check_range(self, "inclusion", below=1.0, optional=True)

    def _form(self) -> tuple[float, int, float, float]:
        return 0.0, *_normal_slab(self.scale)
