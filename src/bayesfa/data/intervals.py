"""The intervals that hold latent values, and what a normal distribution has within them."""

from collections.abc import Iterator

import numpy as np
from scipy.special import log_ndtr

from bayesfa.arrays import Floats
from bayesfa.data.table import Table
from bayesfa.model.rows.model import cut_ranges


def cell_intervals(table: Table, thresholds: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Yield, for each variable, the ends between which its cells' latent values lie."""
    first, counts = cut_ranges(table.levels)
    for j, values in enumerate(table.values.T):
        lower, upper, missing = values, values, np.isnan(values)
        if table.levels[j]:
            ends = np.r_[-np.inf, thresholds[first[j] : first[j] + counts[j]], np.inf]
            level = np.nan_to_num(values).astype(np.intp)
            lower, upper = ends[level], ends[level + 1]
        elif table.side is not None:
            lower = np.where(table.side[:, j] < 0, -np.inf, values)
            upper = np.where(table.side[:, j] > 0, np.inf, values)
        yield np.where(missing, -np.inf, lower), np.where(missing, np.inf, upper)


def truncated_normal(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Return a standard normal's mean between these ends, and the share of its variance that they remove."""
    # Mirror the intervals into the lower tail, where their probabilities don't cancel.
    sign = np.where(lower > 0.0, -1.0, 1.0)
    lower, upper = np.sort(np.clip(sign * np.array([lower, upper]), -1e3, 1e3), axis=0)
    below = log_ndtr(upper)
    log_mass = below + np.log(np.maximum(-np.expm1(log_ndtr(lower) - below), 1e-300))
    at_lower, at_upper = (np.exp(-0.5 * end**2 - log_mass) / np.sqrt(2.0 * np.pi) for end in (lower, upper))
    mean = at_lower - at_upper
    return sign * mean, np.clip(mean**2 + upper * at_upper - lower * at_lower, 0.0, 1.0)
