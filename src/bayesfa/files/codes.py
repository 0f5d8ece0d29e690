"""Numbers that stand for a missing answer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesfa.data.codes import NO_ANSWER

_NINES = [10**digits - 1 for digits in range(2, 9)]
_LONG = [code for nines in _NINES for code in (nines, nines - 1, nines - 2, nines // 9 * 8, nines // 9 * 7)]
_LONG += [66, 666, 99.9, 99.99, 999.9, 999.99, 9999.9]
_CODES = np.array([*_LONG, *(-code for code in _LONG), 7, 8, 9, -1, -2, -3, -7, -8, -9], dtype=float)


def labelled_codes(values: NDArray[np.float64], labels: Mapping[Any, str]) -> dict[float, str]:
    """Return the codes that occur in a column and are labelled "don't know", "refused" or the like."""
    suspects = {code: label for code, label in labels.items() if NO_ANSWER.search(str(label))}
    return {code: label for code, label in suspects.items() if not isinstance(code, str) and code in values}


def outlying_codes(values: NDArray[np.float64]) -> list[float]:
    """Return the customary missing codes that lie far outside the rest of a column."""
    values = values[~np.isnan(values)]
    if not len(values) or not np.isin([values.min(), values.max()], _CODES).any():
        return []
    levels, counts = np.unique(values, return_counts=True)
    ordinary = np.flatnonzero(~np.isin(levels, _CODES))
    if not len(ordinary):
        return []
    # Every level beyond the ordinary ones is a candidate, but only those past a wide gap are codes.
    end = len(levels)
    tops = range(ordinary[-1] + 1, end)
    low = ordinary[0]
    top = next((i for i in tops if _is_far_above(levels[low:], counts[low:], int(i - low))), end)
    bottoms = range(low, 0, -1)
    bottom = next((i for i in bottoms if _is_far_below(levels[i:top], counts[i:top], levels[i - 1])), 0)
    return [float(code) for code in (*levels[:bottom], *levels[top:])]


def _is_scale(levels: NDArray[np.float64]) -> bool:
    return 2 <= len(levels) <= 11 and levels[0] in (0, 1) and bool((np.diff(levels) == 1).all())


def _is_far_above(levels: NDArray[np.float64], counts: NDArray[np.intp], at: int) -> bool:
    """Tell whether the level at a position is too far from those below it to be one of them."""
    code, count, has_nine = levels[at], counts[at], 9 in levels[at:]
    levels, counts = levels[:at], counts[:at]
    span, gap = levels[-1] - levels[0], code - levels[-1]
    if len(levels) < 2 or counts.sum() < 10:
        return False
    if code < 10:
        # Counts thin out towards their largest value, whereas the top of a rating scale is in regular use.
        in_use = counts[-1] >= max(5, 0.02 * counts.sum())
        is_apart = gap >= 3 or (gap == 2 and levels[0] == 1 and has_nine)
        return bool(
            _is_scale(levels) and in_use and is_apart and (has_nine or (code == 8 and count > 1 and span > 1))
        )
    if _is_scale(levels) or count > 1:
        return bool(gap > span and (gap > 2 * span or len(levels) > 5))
    return bool(gap > 4 * span)


def _is_far_below(levels: NDArray[np.float64], counts: NDArray[np.intp], code: float) -> bool:
    span, gap = levels[-1] - levels[0], levels[0] - code
    if len(levels) < 2 or counts.sum() < 10 or code > 0:
        return False
    if code > -10:
        return bool(_is_scale(levels) and gap >= 2) or bool(
            code == -9 and levels[0] >= 0 and counts.sum() >= 50
        )
    return bool(levels[0] >= 0 or gap > 2 * span)
