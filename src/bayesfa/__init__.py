"""Bayesian factor analysis. Names load on first use, so that importing the package costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayesfa import datasets as datasets
    from bayesfa import plots as plots
    from bayesfa import priors as priors

__version__ = "0.1.0"

_SUBMODULES = ("datasets", "plots", "priors")
_HOMES = {
    "ADVI": "samplers.gradient.advi",
    "NUTS": "samplers.gradient.nuts",
    "ConfirmatoryFactorAnalysis": "estimators.confirmatory",
    "ConvergenceWarning": "posterior.diagnostics",
    "FactorAnalysis": "estimators.analysis",
    "FactorClassifier": "estimators.classifier",
    "FactorRegression": "estimators.regression",
    "ProbabilisticPCA": "estimators.analysis",
    "SparseFactorAnalysis": "estimators.analysis",
    "compare": "estimators.comparison",
    "invariance": "estimators.invariance",
    "Survey": "data.survey",
    "load": "estimators.saving",
    "align": "posterior.orientation",
    "read_table": "files.reader",
}
__all__ = [*_SUBMODULES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"bayesfa.{name}")
    if name in _HOMES:
        return getattr(import_module(f"bayesfa.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'bayesfa' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
