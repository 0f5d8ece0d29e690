"""A leave-one-out estimate in ArviZ's form. Its own `loo` goes a row at a time, which takes many times as long."""

import math
from typing import Any

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.posterior.blocks import map_blocks
from bayesfa.posterior.importance import leave_one_out_weights
from bayesfa.workflow.fitting import warn


def leave_one_out(logs: Floats, efficiency: float, n_threads: int) -> Any:
    """Return the `ELPDData` of log likelihoods (draw, row), given the effective number of draws over their number."""
    import xarray as xr
    from arviz_stats.utils import ELPDData

    (draws, rows), logs = logs.shape, np.ascontiguousarray(logs.T)
    weights, shapes = leave_one_out_weights(logs, efficiency, n_threads)

    def average(block: slice) -> Floats:
        peak = logs[block].max(axis=1)
        densities = np.exp(logs[block] - peak[:, None])
        return np.asarray(
            peak + np.log([np.sum(densities * np.exp(weights[block]), axis=1), densities.mean(axis=1)])
        )

    left_out, kept_in = np.hstack(map_blocks(average, logs, n_threads))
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
