"""A leave-one-out estimate in ArviZ's form. Its own `loo` goes a row at a time, which takes many times as long."""

import math
from typing import Any

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.posterior.importance import leave_rows_out
from bayesfa.workflow.fitting import warn


def leave_one_out(logs: Floats, efficiency: float, n_threads: int) -> Any:
    """Return the `ELPDData` of log likelihoods (draw, row), given the effective number of draws over their number."""
    import xarray as xr
    from arviz_stats.utils import ELPDData

    (draws, rows), (left_out, kept_in, weights, shapes) = (
        logs.shape,
        leave_rows_out(logs, efficiency, n_threads),
    )
    good = min(1.0 - 1.0 / math.log10(draws), 0.7)
    if poor := int(np.sum(shapes > good)):
        message = (
            f"Leave-one-out is unreliable for {poor:,} of {rows:,} rows, whose Pareto k is over {good:.2f}."
        )
        warn(f"{message} They have much influence on the fit.", UserWarning)
    return ELPDData(
        kind="loo",
        elpd=float(left_out.sum()),
        se=float(left_out.std() * math.sqrt(rows)),
        p=float(np.sum(kept_in - left_out)),
        n_samples=draws,
        n_data_points=rows,
        scale="log",
        warning=poor > 0,
        good_k=good,
        elpd_i=xr.DataArray(left_out, dims="row"),
        pareto_k=xr.DataArray(shapes, dims="row"),
        log_weights=xr.DataArray(weights[:, None], dims=("row", "chain", "draw")),
    )
