"""Measurement invariance in one call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import pandas as pd

from bayesfa.data.roles import Column
from bayesfa.data.source import as_source, is_dask
from bayesfa.estimators.confirmatory import ConfirmatoryFactorAnalysis
from bayesfa.estimators.settings import seed_from
from bayesfa.model.confirmatory.tokens import ModelError
from bayesfa.workflow.confirmatory import invariance as levels
from bayesfa.workflow.confirmatory.results import describe_factor_means

_LOO_DRAWS = 500


@dataclass(frozen=True, eq=False, repr=False)
class Invariance:
    """Which comparisons between groups the data permit. Printing it says so in words.

    Attributes
    ----------
    table : DataFrame
        A row for the configural, metric, scalar and strict models: leave-one-out `elpd`, its difference from the
        row above with a standard error, fit indices, and whether the level `holds`. That is missing where
        the configural model misfits or has not converged.
    fits : dict
        Those four; "sparse", in which any loading or intercept may differ but few do; and "partial", the scalar
        model with the violations freed.
    differences : DataFrame
        From the sparse model, each standardized difference with its interval and the `probability` that it is real.
    violations : DataFrame
        Those whose probability is at least 0.75.
    factor_means : DataFrame
        From the partial model, each later group's means less the first group's, with intervals.
    """

    table: pd.DataFrame
    fits: dict[str, ConfirmatoryFactorAnalysis]
    differences: pd.DataFrame
    violations: pd.DataFrame
    factor_means: pd.DataFrame

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML file."""
        from bayesfa.report.confirmatory.invariance import write_invariance

        write_invariance(self, path)

    def __rich__(self) -> Any:
        from bayesfa.report.confirmatory.invariance import InvarianceSummary

        return InvarianceSummary(self)

    def __repr__(self) -> str:
        return str(self.__rich__())


def invariance(
    model: str | Mapping[str, Sequence[Column]] | None, X: Any, groups: Column, **settings: Any
) -> Invariance:
    """Test whether a model measures the same things in all groups, and find the items that don't.

    No item has to be assumed invariant. `settings` are those of `ConfirmatoryFactorAnalysis`.

    Examples
    --------
    >>> import bayesfa as bf, pandas as pd
    >>> rows = pd.DataFrame(bf.datasets.make_factor_data(600, 6, 1, random_state=0).data).add_prefix("q")
    >>> rows["half"] = rows.index % 2
    >>> bool(bf.invariance(None, rows, "half", random_state=0).table.loc["scalar", "holds"])
    True
    """
    if taken := sorted({"equal", "tolerance"} & set(settings)):
        raise ValueError(
            f"invariance sets `{taken[0]}` itself. For one such model use ConfirmatoryFactorAnalysis."
        )
    if groups is None or is_dask(X):
        raise ValueError("invariance needs a column of groups, and rows that are in memory.")
    settings = settings | {"groups": groups, "random_state": seed_from(settings.get("random_state"))}
    free = settings.pop("free", ())

    def fit(text: Any, equal: tuple[str, ...], rows: Any = X, **own: Any) -> ConfirmatoryFactorAnalysis:
        return ConfirmatoryFactorAnalysis(
            text, equal=equal, free=free if equal else (), **own, **settings
        ).fit(rows)

    fits, pointwise = {}, {}
    for level, equal in levels.LEVELS.items():
        fits[level] = fit(model, equal)
        if fits[level].fit_.schema.gaps:
            raise ValueError(
                "invariance compares rows' likelihoods, so it needs all their covariates. Drop rows that lack one."
            )
        pointwise[level] = levels.leave_out(fits[level]._training_likelihood(X, None, _LOO_DRAWS), level)
    fits["sparse"] = sparse = fit(model, levels.LEVELS["scalar"], tolerance="sparse")
    differences = levels.differences(sparse.fit_, 0.95)
    violations = differences[differences["probability"] >= levels.SUPPORTED].reset_index(drop=True)
    try:
        fits["partial"] = (
            fit(levels.partial_model(sparse.fit_, violations), levels.LEVELS["scalar"], _declared(X, sparse))
            if len(violations)
            else fits["scalar"]
        )
    except ModelError:  # too few items are left to identify it, or the text constrains one of the violations
        fits["partial"] = sparse
    indices = {level: fits[level].fit_indices() for level in levels.LEVELS}
    table = levels.compare_levels(pointwise, indices, violations, fits["configural"].diagnostics_.converged)
    return Invariance(table, fits, differences, violations, describe_factor_means(fits["partial"].fit_, 0.95))


def _declared(X: Any, model: ConfirmatoryFactorAnalysis) -> pd.DataFrame:
    """Return the rows with their groups in a fit's order, which is that of a partial model's c(...)."""
    source, grouping = as_source(X), model.fit_.schema.grouping
    assert grouping is not None
    frame = (
        source.data.copy(deep=False)
        if isinstance(source.data, pd.DataFrame)
        else pd.DataFrame(source.data, columns=source.names)
    )
    frame.isetitem(grouping.position, pd.Categorical.from_codes(grouping.encode(source), grouping.labels))
    return frame
