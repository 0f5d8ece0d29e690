"""A fit's draws with their labels, for xarray and ArviZ."""

from typing import Any

import numpy as np
import xarray as xr

from bayesfa.workflow.confirmatory.results import parameter_draws
from bayesfa.workflow.fit import Fit, cut_names

_MOST_DERIVED = 2e7  # loadings, past which arrays of their size aren't derived from them


def to_datatree(fit: Fit) -> xr.DataTree:
    """Return a tree whose `posterior` group has the draws behind each of the estimator's attributes."""
    parts = [_posterior(own) for own in fit.groups]
    posterior = parts[0]
    if (grouping := fit.schema.grouping) is not None:
        groups = xr.Variable("group", np.array(grouping.labels, dtype=str))
        posterior = xr.concat(parts, groups, data_vars="all").transpose("chain", "draw", "group", ...)
    if fit.solution is not None:
        posterior = posterior.merge(_parameters(fit))
    statistics = {name: getattr(fit.posterior, name) for name in ("lp", "diverging")}
    sample_stats = {name: (("chain", "draw"), own) for name, own in statistics.items() if own is not None}
    coordinates = {axis: posterior[axis] for axis in ("chain", "draw")}
    return xr.DataTree.from_dict(
        {"posterior": posterior, "sample_stats": xr.Dataset(sample_stats, coordinates)}
    )


def _parameters(fit: Fit) -> xr.Dataset:
    """Return the draws behind a confirmatory model's `parameters()`."""
    frame, *both = parameter_draws(fit)
    names = [
        f"{row.lhs}{row.op}{row.rhs}" + ("" if row.group is None else f" in {row.group}")
        for row in frame.itertuples()
    ]
    shape, axes = (*fit.posterior.loadings.shape[:2], -1), ("chain", "draw", "parameter")
    arrays = {
        name: (axes, own.reshape(shape))
        for name, own in zip(("parameters", "standardized"), both, strict=True)
    }
    return xr.Dataset(arrays, {"parameter": np.array(names, dtype=str)})


def _posterior(fit: Fit) -> xr.Dataset:
    features, schema = fit.features, fit.schema
    by_factor, by_variable = ("feature", "factor"), ("feature",)
    arrays: dict[str, tuple[tuple[str, ...], Any]] = {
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
    factors, (chains, draws) = fit.factors, features.loadings.shape[:2]
    labels = {"feature": schema.variables, "factor": factors, "other_factor": factors}
    labels |= {"term": schema.terms, "cut": cut_names(schema), "column": schema.columns}
    used = {axis for axes, _ in arrays.values() for axis in axes}
    coordinates: dict[str, Any] = {
        axis: np.array(names, dtype=str) for axis, names in labels.items() if axis in used
    }
    return xr.Dataset(
        {name: (("chain", "draw", *axes), values) for name, (axes, values) in arrays.items()},
        {"chain": np.arange(chains), "draw": np.arange(draws), **coordinates},
    )
