"""Draws as means and intervals."""

from typing import Any

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats
from bayesfa.posterior.posterior import flatten

_BLOCK_VALUES = 2**22


def describe(draws: Floats, ci_prob: float, index: Any = None) -> pd.DataFrame:
    """Return the mean, standard deviation and equal-tailed interval of draws (chain, draw, quantity)."""
    result = np.empty((draws.shape[2], 4))
    step = max(_BLOCK_VALUES // (draws.shape[0] * draws.shape[1]), 1)
    for first in range(0, len(result), step):
        block = np.array(flatten(draws[:, :, first : first + step]).T, dtype=float, order="C")
        block.sort(axis=1)
        lower, upper = np.quantile(block, [(1 - ci_prob) / 2, (1 + ci_prob) / 2], axis=1)
        result[first : first + step] = np.column_stack([block.mean(axis=1), block.std(axis=1), lower, upper])
    return pd.DataFrame(result, index, ["mean", "sd", "lower", "upper"])
