"""A fit's draws with their labels, for xarray and ArviZ."""

from typing import Any

import numpy as np

from bayesfa.workflow.confirmatory.results import parameter_draws
from bayesfa.workflow.fit import Fit, cut_names

_MOST_DERIVED = 2e7  # loadings, past which arrays of their size aren't derived from them
_DRAWS = "chain", "draw"

Variables = dict[str, tuple[tuple[str, ...], Any]]
"""Arrays by name, each after the names of its axes. An axis's labels are the array with its own name."""


def to_datatree(fit: Fit) -> Any:
    """Return a tree whose `posterior` group has the draws behind each of the estimator's attributes."""
    import xarray as xr  # which is slow to load, and isn't needed to save a fit

    return xr.DataTree.from_dict({name: xr.Dataset(own) for name, own in labelled_draws(fit).items()})


def labelled_draws(fit: Fit) -> dict[str, Variables]:
    """Return the content of the tree's groups."""
    parts, (chains, draws) = [_posterior(own) for own in fit.groups], fit.posterior.loadings.shape[:2]
    posterior = dict(parts[0])
    if (grouping := fit.schema.grouping) is not None:
        for name, (axes, _) in parts[0].items():
            if axes != (name,):
                posterior[name] = (
                    (*_DRAWS, "group", *axes[2:]),
                    np.stack([own[name][1] for own in parts], axis=2),
                )
        posterior["group"] = ("group",), np.array(grouping.labels, dtype=str)
    if fit.solution is not None:
        posterior |= _parameters(fit)
    statistics = {name: getattr(fit.posterior, name) for name in ("lp", "diverging")}
    numbers: Variables = {"chain": (("chain",), np.arange(chains)), "draw": (("draw",), np.arange(draws))}
    sample_stats: Variables = {name: (_DRAWS, own) for name, own in statistics.items() if own is not None}
    return {"posterior": posterior | numbers, "sample_stats": sample_stats | numbers}


def _parameters(fit: Fit) -> Variables:
    """Return the draws behind a confirmatory model's `parameters()`."""
    frame, *both = parameter_draws(fit)
    names = [
        f"{row.lhs}{row.op}{row.rhs}" + ("" if row.group is None else f" in {row.group}")
        for row in frame.itertuples()
    ]
    shape, axes = (*fit.posterior.loadings.shape[:2], -1), ("chain", "draw", "parameter")
    arrays: Variables = {
        name: (axes, own.reshape(shape))
        for name, own in zip(("parameters", "standardized"), both, strict=True)
    }
    return arrays | {"parameter": (("parameter",), np.array(names, dtype=str))}


def _posterior(fit: Fit) -> Variables:
    features, schema = fit.features, fit.schema
    by_factor, by_variable = ("feature", "factor"), ("feature",)
    arrays: Variables = {
        "loadings": (by_factor, features.loadings),
        "uniquenesses": (by_variable, features.uniquenesses),
        "communalities": (by_variable, features.communalities),
        "explained_variance_ratio": (("factor",), features.explained_variance_ratio),
        "factor_correlations": (("factor", "other_factor"), features.factor_correlations),
        "noise_variance": (by_variable, features.uniquenesses * features.scale**2),
    }
    if features.loadings.size <= _MOST_DERIVED:
        arrays["structure"] = by_factor, features.structure
        arrays["components"] = by_factor[::-1], (features.loadings * features.scale[..., None]).mT
    if fit.record.has_mean:
        arrays["mean"] = by_variable, np.asarray(fit.record.design_mean) @ features.coefficients
    if schema.covariates:
        arrays["mean_coefficients"] = ("term", "feature"), features.coefficients
    if features.included is not None:
        arrays["inclusion_probabilities"] = by_factor, features.included.view(np.int8)
    if schema.ordinal:
        arrays["thresholds"] = ("cut",), features.thresholds
    if schema.outcome is not None:
        arrays["coef"] = ("column",), fit.by_column(fit.equation.slopes, fit.equation.offsets)
        arrays["intercept"] = (), fit.intercepts
        arrays["outcome_loadings"] = ("factor",), fit.posterior.loadings[:, :, -1]
        arrays["outcome_variance"] = (), fit.outcome_variances
    labels = {"feature": schema.variables, "factor": fit.factors, "other_factor": fit.factors}
    labels |= {"term": schema.terms, "cut": cut_names(schema), "column": schema.columns}
    used = {axis for axes, _ in arrays.values() for axis in axes}
    result: Variables = {name: ((*_DRAWS, *axes), values) for name, (axes, values) in arrays.items()}
    return result | {
        axis: ((axis,), np.array(names, dtype=str)) for axis, names in labels.items() if axis in used
    }
