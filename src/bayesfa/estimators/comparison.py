"""Several fits of the same rows, side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.workflow.fit import Fit

_INDICES = ["SRMR", "RMSEA", "CFI", "TLI", "PPP"]


def compare(fits: Mapping[Any, Any], X: Any, y: Any = None) -> pd.DataFrame:
    """Rank fits of the same rows by how well they predict a row that is left out.

    Parameters
    ----------
    fits : mapping
        From a name to a fitted estimator. All must model the same variables, and the same ones as ordinal.
    X, y
        The rows that they were fitted to; `y` is for regressions.

    Returns
    -------
    DataFrame
        Best first. `elpd` is the leave-one-out log predictive density, `elpd_diff` that less the best one's, and `se`
        the difference's standard error. The fit indices follow.

    Examples
    --------
    >>> import bayesfa as bf
    >>> data = bf.datasets.make_sparse_study(300, random_state=0).data
    >>> fits = {k: bf.FactorAnalysis(k, random_state=0).fit(data) for k in (0, 4)}
    >>> bf.compare(fits, data).index.tolist()
    [4, 0]
    """
    if (
        not isinstance(fits, Mapping)
        or not fits
        or not all(hasattr(type(own), "loo") for own in fits.values())
    ):
        raise TypeError("compare takes a mapping from names to fitted estimators.")
    (first, terms), *others = ((name, _terms(model.fit_)) for name, model in fits.items())
    for name, own in others:
        if differing := [what for what in terms if terms[what] != own[what]]:
            raise ValueError(
                f"{first!r} and {name!r} differ in their {differing[0]}, so their likelihoods can't be compared."
            )
    pointwise = [model._leave_one_out(X, y).left_out for model in fits.values()]
    if len(set(map(len, pointwise))) > 1:
        raise ValueError("The fits leave out different rows, so their likelihoods can't be compared.")
    rows = np.array(pointwise)
    losses = rows - rows[rows.sum(axis=1).argmax()]
    table = pd.DataFrame(
        {
            "elpd": rows.sum(axis=1),
            "elpd_diff": losses.sum(axis=1),
            "se": losses.std(axis=1, ddof=1) * rows.shape[1] ** 0.5,
        },
        pd.Index(list(fits), name="model", tupleize_cols=False),
    )
    return table.join(side_by_side(fits)).sort_values("elpd", ascending=False, kind="stable")


def side_by_side(fits: Mapping[Any, Any]) -> pd.DataFrame:
    """Return a row of fit indices for each fit, which needs no rows. Those of wide data are NaN."""
    rows: list[Any] = [
        {} if model.fit_.saturated.correlation is None else model.fit_indices()["estimate"].to_dict()
        for model in fits.values()
    ]
    return pd.DataFrame(rows, pd.Index(list(fits), name="model", tupleize_cols=False), _INDICES, float)


def _terms(fit: Fit) -> dict[str, Any]:
    """Return what decides which cells a likelihood is of, and whether it is a density or a probability in each."""
    if fit.schema.outcome is not None:
        return {
            "outcomes": fit.schema.outcome,
            "variables": None,
            "ordinal variables": None,
            "censored cells": None,
        }
    return {
        "outcomes": None,
        "variables": set(np.array(fit.schema.variables, object)[fit.posterior.fitted]),
        "ordinal variables": set(fit.schema.ordinal),
        "censored cells": fit.record.censored_cells,
    }
