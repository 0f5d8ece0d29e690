"""Pareto-smoothed importance weights (Vehtari et al. 2024), for many rows at once."""

import math
from typing import NamedTuple

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.posterior.blocks import map_blocks

_PRIOR_DRAWS, _PRIOR_SHAPE = 10, 0.5  # which steady a tail's shape


class Pointwise(NamedTuple):
    """Each row's log predictive density without it and with it, its normalized log weights, and their tail's shape."""

    left_out: Floats
    kept_in: Floats
    weights: Floats
    shapes: Floats


def leave_rows_out(logs: Floats, efficiency: float, n_threads: int = 1) -> Pointwise:
    """Reweight the draws to undo each row's log likelihood, given as (draw, row).

    `efficiency` is the effective number of draws over their number.
    """
    logs, draws = logs.T, len(logs)
    count = max(int(3.0 * math.sqrt(draws / efficiency) if draws * efficiency > 225 else draws / 5), 2)
    weights, (left_out, kept_in, shapes) = np.empty(logs.shape), np.empty((3, len(logs)))

    def smooth(block: slice) -> None:
        rows = np.ascontiguousarray(logs[block])
        own, peak = rows.min(axis=1, keepdims=True) - rows, rows.max(axis=1)
        places = np.argsort(own, axis=1)[:, -count - 1 :]
        tail = np.exp(np.take_along_axis(own, places, axis=1))
        with np.errstate(all="ignore"):  # a row whose likelihood is the same in all draws has no tail
            shape, scale = _fit_pareto(tail[:, 1:] - tail[:, :1])
            quantiles = np.expm1(-shape * np.log1p(-(np.arange(count) + 0.5) / count)) * scale / shape
            smoothed = np.where(np.isfinite(quantiles), np.minimum(tail[:, :1] + quantiles, 1.0), tail[:, 1:])
            np.put_along_axis(own, places[:, 1:], np.log(smoothed), axis=1)
        ratios, densities = np.exp(own), np.exp(rows - peak[:, None])
        sums = ratios.sum(axis=1)
        weights[block], shapes[block] = own - np.log(sums)[:, None], shape[:, 0]
        left_out[block] = peak + np.log(np.vecdot(ratios, densities) / sums)
        kept_in[block] = peak + np.log(densities.mean(axis=1))

    map_blocks(smooth, logs, n_threads)
    return Pointwise(left_out, kept_in, weights, shapes)


def _fit_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """Return the generalized Pareto shape and scale of each sorted row, as columns (Zhang and Stephens 2009).

    Given their ratio both have a closed form, so the ratio is averaged over a grid by its profile likelihood.
    """
    count = excess.shape[1]
    points, quartile = 30 + math.isqrt(count), excess[:, max((count + 2) // 4 - 1, 0), None]
    ratios = (np.sqrt(points / (np.arange(points) + 0.5)) - 1.0) / (3.0 * quartile) - 1.0 / excess[:, -1:]
    shapes = np.log(1.0 + ratios[:, :, None] * excess[:, None, :]).mean(axis=2)
    profile = count * (np.log(ratios / shapes) - shapes)
    chances = np.exp(profile - profile.max(axis=1, keepdims=True))
    ratio = np.sum(chances * ratios, axis=1, keepdims=True) / chances.sum(axis=1, keepdims=True)
    shape = np.log1p(ratio * excess).mean(axis=1, keepdims=True)
    return (count * shape + _PRIOR_DRAWS * _PRIOR_SHAPE) / (count + _PRIOR_DRAWS), shape / ratio
