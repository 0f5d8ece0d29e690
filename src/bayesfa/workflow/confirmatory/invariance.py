"""Comparing the levels of measurement invariance, and finding the items that break it."""

from collections.abc import Mapping
from itertools import compress

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats
from bayesfa.model.confirmatory.table import FIXED, PATH
from bayesfa.model.confirmatory.tokens import quote
from bayesfa.posterior.fit_indices import clearly_misfits
from bayesfa.posterior.importance import leave_rows_out
from bayesfa.posterior.intervals import describe
from bayesfa.posterior.posterior import posterior_mean
from bayesfa.workflow.fit import Fit
from bayesfa.workflow.fitting import warn

LEVELS = {
    "configural": (),
    "metric": ("loadings",),
    "scalar": ("loadings", "intercepts"),
    "strict": ("loadings", "intercepts", "residuals"),
}
SUPPORTED = 0.75
"""The probability of the slab from which a difference counts as a violation: odds of three to one."""
WORSE = 2.0
"""By how many standard errors a level's leave-one-out score must fall below the last level's to fail."""

_UNRELIABLE, _DOUBTFUL_SHARE = 0.7, 0.02  # a Pareto shape, and a share of the rows
_BROKEN_BY = {"metric": "loading", "scalar": "intercept"}


def differences(fit: Fit, ci_prob: float) -> pd.DataFrame:
    """Return every standardized difference of a fit with a sparse tolerance, the best supported first.

    With two groups it is the second's value less the first's, and otherwise a group's less the common value.
    """
    solution, grouping = fit.solution, fit.schema.grouping
    assert solution is not None
    assert grouping is not None
    table, entries = solution.spec.table, np.flatnonzero(solution.coordinates.common != FIXED)
    names, loading = [table.names[entry % len(table.names)] for entry in entries], table.kind[entries] == PATH
    frame = pd.DataFrame(
        {
            "variable": [name[2 * own] for name, own in zip(names, loading, strict=True)],
            "parameter": np.where(loading, "loading", "intercept"),
            "factor": [name[0] if own else "" for name, own in zip(names, loading, strict=True)],
            "group": np.array(grouping.labels, object)[table.group[entries]],
        }
    )
    frame = frame.join(describe(solution.differences, ci_prob).rename(columns={"mean": "difference"}))
    frame["probability"] = posterior_mean(solution.inclusion)[solution.inclusion.shape[2] - len(entries) :]
    order = np.lexsort((-frame["difference"].abs(), -frame["probability"].round(2)))
    return frame.take(order).reset_index(drop=True)


def partial_model(fit: Fit, violations: pd.DataFrame) -> str:
    """Return the model's text, with lines that free each violation in its group alone."""
    solution, grouping = fit.solution, fit.schema.grouping
    assert solution is not None
    assert grouping is not None
    table, lines = solution.spec.stated, [solution.spec.text]
    for (variable, factor), own in violations.groupby(["variable", "factor"], sort=False):
        name = (factor, "=~", variable) if factor else (variable, "~1", "")
        value = table.value[table.names.index(name)]
        shared = f"common.{len(lines)}" if np.isnan(value) else repr(float(value))
        modifier = (
            f"c({', '.join('NA' if label in set(own['group']) else shared for label in grouping.labels)})"
        )
        lines.append(
            f"{quote(factor)} =~ {modifier}*{quote(variable)}"
            if factor
            else f"{quote(variable)} ~ {modifier}*1"
        )
    return "\n".join(lines)


def exemptions(fit: Fit) -> dict[str, list[str]]:
    """Return the variables whose loadings, intercepts or residual variances a strict model still lets differ."""
    assert fit.solution is not None
    table, size = fit.solution.spec.stated, len(fit.solution.spec.stated.names)
    parameter, value = table.parameter.reshape(-1, size), np.nan_to_num(table.value).reshape(-1, size)
    differs = (parameter != parameter[0]).any(axis=0) | (value != value[0]).any(axis=0)
    found: dict[str, list[str]] = {"loading": [], "intercept": [], "residual variance": []}
    for lhs, op, rhs in compress(table.names, differs):
        if op == "=~":
            found["loading"].append(rhs)
        elif lhs in table.variables and (op == "~1" or (op == "~~" and lhs == rhs)):
            found["intercept" if op == "~1" else "residual variance"].append(lhs)
    return found


def leave_out(logs: Floats, level: str) -> Floats:
    """Return each row's leave-one-out log density, with a warning if more than a few can't be trusted."""
    left_out, _, _, shapes = leave_rows_out(logs, 1.0)  # the draws are few, and far apart
    if (doubtful := int(np.sum(shapes > _UNRELIABLE))) > _DOUBTFUL_SHARE * len(shapes):
        warn(
            f"Leave-one-out is unreliable for {doubtful:,} of {len(shapes):,} rows in the {level} model: each has "
            "much influence, as in a small group. Its elpd is likely to be too high.",
            UserWarning,
        )
    return left_out


def compare_levels(
    pointwise: Mapping[str, Floats],
    indices: Mapping[str, pd.DataFrame],
    violations: pd.DataFrame,
    converged: bool,
) -> pd.DataFrame:
    """Return a row for each level, from its rows' leave-one-out log densities and its fit indices.

    `elpd_diff` and its `se` are against the level before. A level holds if that one does, it is not clearly worse,
    and none of the parameters that it makes equal is a violation. All that rests on the configural model: if it
    clearly misfits, or has not `converged`, no later level has a verdict.
    """
    rows, holds, before = {}, True, pointwise["configural"]
    for level in LEVELS:
        change = pointwise[level] - before
        gain, se = change.sum(), np.sqrt(len(change) * change.var())
        holds = holds and gain >= -WORSE * se and not (violations["parameter"] == _BROKEN_BY.get(level)).any()
        own = indices[level]["estimate"].reindex(["chi-square", "df", "CFI", "RMSEA", "SRMR", "PPP"])
        rows[level], before = (
            {"elpd": pointwise[level].sum(), "elpd_diff": gain, "se": se, **own, "holds": holds},
            pointwise[level],
        )
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("level")
    table.loc["configural", ["elpd_diff", "se"]] = np.nan
    table["holds"] = table["holds"].astype("boolean")
    if not converged or clearly_misfits(indices["configural"]):
        table["holds"] = pd.array([False if converged else None, None, None, None], "boolean")
    return table
