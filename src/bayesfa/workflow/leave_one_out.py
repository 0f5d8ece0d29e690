"""Leave-one-out estimates. ArviZ's own `loo` goes a row at a time, which takes many times as long."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.posterior.importance import Pointwise, leave_rows_out
from bayesfa.workflow.fitting import warn


def leave_one_out(logs: Floats, efficiency: float, n_threads: int) -> Pointwise:
    """Reweight log likelihoods (draw, row), given the effective number of draws over their number."""
    result, good = leave_rows_out(logs, efficiency, n_threads), _good_shape(len(logs))
    if poor := int(np.sum(result.shapes > good)):
        warn(
            f"Leave-one-out is unreliable for {poor:,} of {logs.shape[1]:,} rows, whose Pareto k is over "
            f"{good:.2f}. They have much influence on the fit.",
            UserWarning,
        )
    return result


def as_elpd_data(result: Pointwise) -> Any:
    """Return the estimate in the form that ArviZ's `loo` gives."""
    import arviz_stats
    import xarray as xr

    rows, draws = result.weights.shape
    weights = xr.DataArray(result.weights[:, None], dims=("row", "chain", "draw"))
    shapes = xr.DataArray(result.shapes, dims="row")
    # That form's class and its other fields differ between versions, so ArviZ makes one, of two rows, to fill in.
    two = weights[:2]
    tree = xr.DataTree.from_dict({"log_likelihood": xr.Dataset({"rows": -two})})
    form = arviz_stats.loo(tree, pointwise=False, reff=1.0, log_weights=two, pareto_k=0.0 * shapes[:2])
    return replace(
        form,
        elpd=float(result.left_out.sum()),
        se=float(result.left_out.std(ddof=1) * math.sqrt(rows)),
        p=float(np.sum(result.kept_in - result.left_out)),
        n_data_points=rows,
        warning=bool(np.any(result.shapes > _good_shape(draws))),
        good_k=_good_shape(draws),
        elpd_i=xr.DataArray(result.left_out, dims="row"),
        pareto_k=shapes,
        log_weights=weights,
    )


def _good_shape(draws: int) -> float:
    """Return the largest Pareto k at which so many draws give a reliable estimate."""
    return min(1.0 - 1.0 / math.log10(draws), 0.7)
