"""Priors on the loadings and on the noise, under their public names."""

from bayesfa.model.priors import *  # noqa: F403
from bayesfa.model.priors import __all__ as __all__
