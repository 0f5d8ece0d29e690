"""Priors on the loadings and on the noise."""

from bayesfa.model.priors.base import Prior
from bayesfa.model.priors.cusp import CUSP
from bayesfa.model.priors.matrix_t import MatrixT
from bayesfa.model.priors.mgp import MGP
from bayesfa.model.priors.noise import HalfNormal, InverseGamma, NoisePrior
from bayesfa.model.priors.normal import Normal
from bayesfa.model.priors.ordered_diagonal import OrderedDiagonal
from bayesfa.model.priors.sparse import NMIG, SSVS, SpikeSlab

__all__ = [
    "CUSP", "MGP", "NMIG", "PRIORS", "SSVS", "HalfNormal", "InverseGamma", "MatrixT", "NoisePrior", "Normal",
    "OrderedDiagonal", "Prior", "SpikeSlab",
]  # fmt: skip

_KINDS: tuple[type[Prior], ...] = (MatrixT, Normal, MGP, CUSP, NMIG, SpikeSlab, SSVS, OrderedDiagonal)
PRIORS = {kind.name: kind for kind in _KINDS}
"""The priors on the loadings, by name."""
