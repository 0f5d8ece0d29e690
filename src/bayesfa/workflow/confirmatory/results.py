"""A confirmatory fit's results as frames."""

from typing import Any

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats
from bayesfa.data.schema import Schema
from bayesfa.posterior import fit_indices as indices
from bayesfa.posterior.confirmatory.misfit import Misfit, covariance_structure
from bayesfa.posterior.confirmatory.optimum import Optimum
from bayesfa.posterior.confirmatory.solution import Solution
from bayesfa.posterior.confirmatory.suggestions import suggest
from bayesfa.posterior.diagnostics import Watched
from bayesfa.posterior.intervals import describe
from bayesfa.workflow.assessment import indices_of
from bayesfa.workflow.fit import Fit, cut_names

_ORDER = ["=~", "~", "|", "~~", "~1", ":="]
_UNSCALED = (
    "Binary items that share their thresholds have no scale apart from the model's, so there is nothing to "
    "compare it with. Compare such models by leave-one-out."
)


def _solution(fit: Fit) -> Solution:
    assert fit.solution is not None
    return fit.solution


def _labels(fit: Fit) -> Any:
    return np.array([None] if fit.schema.grouping is None else fit.schema.grouping.labels, object)


def watch_solution(schema: Schema, solution: Solution) -> list[Watched]:
    """Return what a confirmatory fit checks: every standardized parameter, and every threshold."""
    table, shape, cuts = solution.spec.table, (*solution.working.shape[:2], -1), cut_names(schema)
    where = [""] if schema.grouping is None else [f" in {label}" for label in schema.grouping.labels]
    entries = np.flatnonzero(np.ptp(solution.standardized, axis=0) > 1e-5)
    return [
        Watched(
            solution.standardized[:, entries].reshape(shape),
            lambda i: f"standardized[{table.spell(int(entries[i]))}]{where[table.group[entries[i]]]}",
        ),
        Watched(
            solution.thresholds.reshape(shape),
            lambda i: f"thresholds[{cuts[i % len(cuts)]}]{where[i // len(cuts)]}",
        ),
    ]


def parameter_draws(fit: Fit) -> tuple[pd.DataFrame, Floats, Floats]:
    """Return the parameters' names, and their draws (draw, parameter) as they are stated and standardized."""
    solution = _solution(fit)
    table, p = solution.spec.stated, len(solution.scale)
    values, standardized = (
        np.where(solution.undetermined, np.nan, draws)
        for draws in (solution.on_stated_scale(), solution.standardized)
    )
    groups = range(table.n_groups)
    cuts = [(table.variables[j], "|", f"t{cut}") for j in range(p) for cut in range(1, table.levels[j])]
    owners = np.repeat(np.arange(p), np.maximum(table.levels - 1, 0))
    sds = (
        np.hstack([solution.group(g).deviations(solution.design_moments(g)[1])[:, owners] for g in groups])
        if cuts
        else 1.0
    )
    thresholds = solution.thresholds.reshape(len(values), -1)
    rows = [(*name, group) for names in (table.names, cuts) for group in groups for name in names]
    rows += [(definition.name, ":=", definition.text, table.n_groups) for definition in table.definitions]
    frame = pd.DataFrame(rows, columns=["lhs", "op", "rhs", "group"])
    hidden = np.zeros(len(frame), bool)
    hidden[: len(table.kind)] = table.intercept & (not fit.record.has_mean)
    order = np.lexsort((frame["op"].map(_ORDER.index), frame["group"]))
    order = order[~hidden[order]]
    frame["group"] = pd.Series(np.array([*_labels(fit), None], object)[frame["group"]], dtype=object)

    def complete(entries: Floats, own_cuts: Floats) -> Floats:
        known = {label: entries[:, entry] for label, entry in table.labels.items()}
        for definition in table.definitions:
            known[definition.name] = np.broadcast_to(definition.evaluate(known), len(entries))
        return np.column_stack([entries, own_cuts, *(known[own.name] for own in table.definitions)])[:, order]

    return (
        frame.take(order).reset_index(drop=True),
        complete(values, thresholds),
        complete(standardized, thresholds / sds),
    )


def parameters(fit: Fit, ci_prob: float) -> pd.DataFrame:
    """Return a row for each parameter, fixed ones included."""
    frame, values, standardized = parameter_draws(fit)
    with np.errstate(invalid="ignore"):  # a defined quantity may be undefined in some draws
        described = describe(values[None], ci_prob)
    described.loc[described["mean"].isna()] = np.nan
    constant = np.ptp(values, axis=0) == 0.0
    described.loc[constant, "mean"], described.loc[constant, "sd"] = values[0, constant], 0.0
    return frame.join(described).assign(standardized=standardized.mean(axis=0))


def factor_means(fit: Fit) -> Floats:
    """Return draws (draw, group, factor) on the stated scale, at the average of any covariates in all groups."""
    solution = _solution(fit)
    values, table = solution.on_stated_scale(), solution.spec.stated
    means = [
        solution.group(group, values).factor_coefficients @ fit.record.design_mean
        for group in range(table.n_groups)
    ]
    return np.stack([own - means[0] for own in means], axis=1)


def describe_factor_means(fit: Fit, ci_prob: float) -> pd.DataFrame:
    """Return a row for each later group, and each factor whose mean can differ."""
    draws = factor_means(fit)[:, 1:]
    index = pd.MultiIndex.from_product([_labels(fit)[1:], fit.factors], names=["group", "factor"])
    table = describe(draws.reshape(1, len(draws), -1), ci_prob, index)
    return table[table["sd"] > 0.0]


def obstacle(fit: Fit) -> str:
    """Return why the saturated moments can't be had, if they can't."""
    solution = _solution(fit)
    table = solution.spec.table
    if solution.counts.min() <= len(table.variables) + len(table.terms):
        return f"Judging the fit needs more rows than variables{' in every group' * (table.n_groups > 1)}."
    if table.shares_thresholds and (table.levels == 2).any():
        return _UNSCALED
    return fit.saturated.caveat


def suggestions(fit: Fit) -> pd.DataFrame:
    """Return the omitted parameters, most wanted first."""
    if why := obstacle(fit):
        raise ValueError(why)
    frame = suggest(Optimum(_solution(fit)))
    return frame.assign(group=pd.Series(_labels(fit)[frame["group"].to_numpy(np.intp)], dtype=object))


def fit_indices(fit: Fit, ci_prob: float) -> pd.DataFrame:
    """Return the usual indices, the degrees of freedom, and for complete rows the sample's own SRMR and chi-square."""
    solution, record = _solution(fit), fit.record
    if why := obstacle(fit):
        return indices.unavailable(why).loc[:"PPP"]
    optimum = Optimum(solution)
    misfit = Misfit(optimum, solution.errors)
    if misfit.df < 0.5:
        why = "The model can reproduce any means and covariances, so there is nothing to test."
        return indices.unavailable(why).loc[:"PPP"]
    if not (fit.schema.ordinal or record.missing_cells or record.censored_cells):
        table = misfit.indices(ci_prob)
        table.loc["sample SRMR", "estimate"] = misfit.sample_srmr
        table.loc["chi-square", "estimate"] = misfit.statistic
    elif optimum.table.has_free_means:
        table = indices_of(fit, lambda _: covariance_structure(optimum), ci_prob).loc[:"PPP"].copy()
    else:
        table = misfit.indices(ci_prob)
    table.loc["df", "estimate"] = misfit.df
    return table.fillna({"note": ""})
