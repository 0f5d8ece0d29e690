"""What a confirmatory fit refuses in its data, and what it remarks on afterwards."""

import numpy as np

from bayesfa.data.collinearity import dependent_columns
from bayesfa.data.problem import Problem
from bayesfa.data.schema import Schema
from bayesfa.data.source import listing
from bayesfa.dialect import either, setting
from bayesfa.model.confirmatory.spec import ConfirmatorySpec
from bayesfa.model.confirmatory.syntax import parse_model
from bayesfa.posterior.confirmatory.solution import Solution
from bayesfa.wording import counted, joined
from bayesfa.workflow.notes import unidentified
from bayesfa.workflow.request import Data

FEWEST_ROWS = 10  # in a group
_WEAK = 0.005  # of the draws have a marker's loading on the other side of zero
_NEAR_ZERO, _NEAR_ONE = 0.02, 0.98


def check_groups(data: Data, spec: ConfirmatorySpec) -> None:
    """Refuse groups that can't carry the model, or whose order it leaves in doubt."""
    grouping, names = data.schema.grouping, np.array(data.schema.variables)
    if grouping is None:
        return
    if len(grouping.labels) < 2:
        raise ValueError(f"The column {grouping.name!r} has one value, so it makes no groups to compare.")
    formulas = parse_model(spec.text)
    if grouping.appearance and formulas.meaning(grouping.appearance) != formulas.meaning(grouping.labels):
        remedy = either(
            f"make {grouping.name!r} a categorical whose categories are in the order that you mean",
            "list them in the order that you mean with --levels",
        )
        raise ValueError(
            f"The model's c(...) has a member for each group, and their order is in doubt. Sorted, the groups are "
            f"{listing(grouping.labels)}, but lavaan would take them as they appear: {listing(grouping.appearance)}. "
            f"For the sorted order, sort the rows by {grouping.name!r}. Otherwise {remedy}."
        )
    fewest = max(FEWEST_ROWS, len(spec.table.factors) + len(spec.table.terms) + 2)
    for label, group in zip(grouping.labels, data.groups, strict=True):
        if (rows := group.count + len(group.rest)) < fewest:
            raise ValueError(
                f"The group {label!r} has {counted(rows, 'row')} with data, and a group needs at least {fewest}. "
                "Join it to another, or drop its rows."
            )
        unasked, constant = np.isnan(group.low), (group.low == group.high) & (data.schema.levels == 0)
        for cause, found in (("has no value of", unasked), ("has only one value of", constant)):
            if found.any():
                raise ValueError(
                    f"The group {label!r} {cause} {listing(names[found].tolist())}, so it says nothing of how that "
                    "is measured. Leave the item out of the model, or drop the group's rows."
                )


def check_variables(data: Data, problem: Problem) -> None:
    """Refuse items that don't vary, or that others determine: a residual variance would be exactly zero."""
    names = np.array(data.schema.variables)
    if not problem.kept.all():
        raise ValueError(
            "These items are constant, wholly missing or fixed by the covariates: "
            f"{listing(names[~problem.kept].tolist())}. Leave them out of the model."
        )
    root = problem.data if problem.data.shape[1] > problem.variables else problem.filled_in.data
    for group in dependent_columns(root.T, names.tolist(), problem.residual_df):
        raise ValueError(
            f"The items {listing(group)} duplicate or add up to one another. Leave one out of the model."
        )


def cautions(solution: Solution, schema: Schema) -> list[str]:
    """Name the effects of covariates that are not identified."""
    table, entries = solution.spec.stated, np.flatnonzero(solution.undetermined)
    where = [""] if schema.grouping is None else [f" in {label}" for label in schema.grouping.labels]
    terms = dict.fromkeys(table.terms[table.column[entry]] + where[table.group[entry]] for entry in entries)
    return unidentified(list(terms))


def remarks(solution: Solution) -> list[str]:
    """Return notes on markers that set no scale, and on estimates at the edge of what is possible."""
    spec, notes = solution.spec, []
    table, markers = spec.table, [anchor for anchor in spec.anchors if not spec.table.variance[anchor.entry]]
    weak = [own.entry for own in markers if np.mean(solution.values[:, own.entry] * own.value < 0.0) > _WEAK]
    if weak:
        notes.append(
            f"The marker loading may be zero in {joined(dict.fromkeys(map(table.spell, weak)))}, so that factor's "
            "unstandardized parameters have no stable mean. The standardized ones are not affected. Put a better "
            f"item first, or fix the factors' variances with {setting('std_lv')}."
        )
    draws = solution.standardized[:: max(len(solution.standardized) // 400, 1)]
    between = (
        ~table.on_variable
        & ~table.variance
        & np.tile([op == "~~" for _, op, _ in table.names], table.n_groups)
    )
    moving = np.ptp(draws, axis=0) > 1e-5
    for found, what in (
        (
            table.variance & (np.quantile(draws, 0.05, axis=0) < _NEAR_ZERO),
            "This residual variance may be near zero",
        ),
        (between & (np.quantile(np.abs(draws), 0.95, axis=0) > _NEAR_ONE), "These factors may be one"),
    ):
        if (entries := np.flatnonzero(found & moving)).size:
            names = joined(dict.fromkeys(table.spell(int(entry)) for entry in entries))
            notes.append(f"{what}: {names}. Maximum likelihood might give an improper solution here.")
    return notes
