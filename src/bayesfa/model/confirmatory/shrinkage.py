"""The priors that `cross_loadings` and `tolerance` ask for."""

import math
from numbers import Real
from typing import Any

from bayesfa.dialect import setting
from bayesfa.model.confirmatory.priors import Shrinkage
from bayesfa.model.priors import NMIG, SSVS
from bayesfa.model.priors.normal import LEARNED_RATE

LEARNED_CROSS_LOADINGS = Shrinkage(0.05, learns_scale=True)
SPARSE_CROSS_LOADINGS = Shrinkage(0.3, spike=0.1, learns_inclusion=True)
SPARSE_DIFFERENCES = Shrinkage(0.5, spike=0.1, learns_inclusion=True)

_SMALLEST, _LARGEST = 1e-4, 10.0


def cross_loading_prior(given: Any) -> Shrinkage | None:
    """Return the prior of the standardized loadings that a model leaves out."""
    if isinstance(given, SSVS | NMIG):
        inclusion = {"learns_inclusion": True} if given.inclusion is None else {"inclusion": given.inclusion}
        if isinstance(given, NMIG):
            prior = Shrinkage(
                math.sqrt(given.beta / given.alpha), spike=math.sqrt(given.c), df=2.0 * given.alpha
            )
        else:
            prior = Shrinkage(given.scale or math.sqrt(LEARNED_RATE), given.scale is None, given.c)
        return Shrinkage(**prior._asdict() | inclusion)
    named = {"learned": LEARNED_CROSS_LOADINGS, "sparse": SPARSE_CROSS_LOADINGS}
    return _named_or_normal("cross_loadings", given, named, "'learned', 'sparse', priors.SSVS or priors.NMIG")


def difference_prior(given: Any) -> Shrinkage | None:
    """Return the prior of a standardized difference between two groups."""
    return _named_or_normal("tolerance", given, {"sparse": SPARSE_DIFFERENCES}, "'sparse'")


def _named_or_normal(name: str, given: Any, named: dict[str, Shrinkage], others: str) -> Shrinkage | None:
    if given is None:
        return None
    if isinstance(given, str) and given in named:
        return named[given]
    if isinstance(given, bool) or not isinstance(given, Real) or not _SMALLEST <= float(given) <= _LARGEST:
        raise ValueError(
            f"{setting(name)} must be a standard deviation from {_SMALLEST:g} to {_LARGEST:g}, "
            f"or {others}; not {given!r}."
        )
    return Shrinkage(float(given))
