"""What the values of each column are like, so that one that doesn't belong can be told."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from bayesfa.arrays import Floats

MOST_RATINGS = 11
FEWEST_ITEMS = 4
SAMPLE_ROWS = 2000
_SAMPLE_CELLS = 2_000_000
_LANES = 256
_BLOCK_CELLS = 1 << 16
_DECIMALS = np.arange(-6, 9)


@dataclass(frozen=True, eq=False)
class Ranges:
    """A summary of some columns, with an entry for each in every array. NaN is for a column without values.

    Attributes
    ----------
    low, high : the ends of the values
    mean, spread : their mean and standard deviation
    decimals : how many decimals most of them have at least; negative for round numbers
    rating : 1 for one of several items on a rating scale, and otherwise 0
    count : how many values there are
    """

    low: Floats
    high: Floats
    mean: Floats
    spread: Floats
    decimals: Floats
    rating: Floats
    count: Floats

    @cached_property
    def is_complete(self) -> bool:
        """Whether every column had values, so that nothing can be infinite and yet within range."""
        return not np.isnan(self.low).any()

    @cached_property
    def typical_tail(self) -> float:
        """How many standard deviations the furthest value lies from the mean, in the median measured column."""
        is_measured = ((self.decimals > 0) | (self.high - self.low >= MOST_RATINGS)) & (self.spread > 0)
        reach = (
            np.maximum(self.high - self.mean, self.mean - self.low)[is_measured] / self.spread[is_measured]
        )
        return float(np.median(reach)) if len(reach) > 4 else 0.0

    def first(self, count: int) -> "Ranges":
        """Return the ranges of the first few columns."""
        return Ranges(*self._stacked()[:, :count])

    def to_lists(self) -> dict[str, list[float]]:
        """Return the arrays as plain values."""
        return {field.name: getattr(self, field.name).tolist() for field in fields(self)}

    @classmethod
    def from_lists(cls, lists: dict[str, list[float]]) -> "Ranges":
        """Rebuild the result of `to_lists`."""
        return cls(**{name: np.array(values, dtype=np.float64) for name, values in lists.items()})

    def _stacked(self) -> Floats:
        return np.array([getattr(self, field.name) for field in fields(self)])


def spread_rows(values: Floats) -> Floats:
    """Return up to 2,000 rows from all over a table, the same ones each time, and fewer of a very wide one."""
    count = int(np.clip(_SAMPLE_CELLS // max(values.shape[1], 1), 200, SAMPLE_ROWS))
    if len(values) <= count:
        return values
    return values[np.sort(np.random.default_rng(0).choice(len(values), count, replace=False, shuffle=False))]


def summarize(sample: Floats, low: Floats, high: Floats, rows: int) -> Ranges:
    """Describe columns from their exact ends and a sample of their rows.

    The ends are rounded outwards, since a fit is saved and shared, and an exact end is somebody's value.
    """
    seen = np.count_nonzero(~np.isnan(sample), axis=0)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        mean = np.nansum(sample, axis=0) / seen
        spread = np.sqrt(np.nansum(np.square(sample - mean), axis=0) / seen)
        grain = np.where(high > low, 10.0 ** np.floor(np.log10(high - low) - 1), 1.0)
        is_whole = ~(sample != np.rint(sample)).any(axis=0, where=~np.isnan(sample)) & (grain < 1)
        grain[is_whole] = 1.0
        ends = np.floor(low / grain) * grain, np.ceil(high / grain) * grain
    some = sample[:: -(-len(sample) // 20)]
    places = np.sort(np.where(np.nan_to_num(some) == 0, np.inf, decimals(some)), axis=0)
    typical = places[(0.3 * np.isfinite(places).sum(axis=0)).astype(np.intp), np.arange(len(low))]
    is_short = is_whole & (high - low < MOST_RATINGS) & (high > low)
    _, scale, sharing = np.unique(
        np.where(is_short, low + 1j * high, 0), return_inverse=True, return_counts=True
    )
    rating = is_short & (sharing[scale] >= FEWEST_ITEMS) & are_ends_in_use(sample, low, high)
    count = seen * (rows / len(sample))
    return Ranges(
        *ends, mean, spread, np.where(np.isfinite(typical), typical, 0), rating * 1.0, np.rint(count)
    )


def are_ends_in_use(sample: Floats, low: Any, high: Any) -> Any:
    """Tell a rating scale, whose top is in regular use, from a count, which thins out towards its largest value."""
    top, seen = (sample == high).sum(axis=0), (sample >= low).sum(axis=0)
    return top >= np.maximum(3, 0.02 * seen)


def pooled(parts: Sequence[Ranges | None]) -> Ranges | None:
    """Return the ranges of several runs of rows together, if they all have the same numeric columns."""
    stacks = [part._stacked() for part in parts if part is not None]
    if len(stacks) < len(parts) or len({stack.shape for stack in stacks}) > 1:
        return None
    low, high, mean, spread, places, rating, count = np.stack(stacks, axis=1)
    low, high, total = np.fmin.reduce(low), np.fmax.reduce(high), count.sum(axis=0)
    with np.errstate(invalid="ignore"):
        centre = np.nansum(count * mean, axis=0) / total
        spread = np.sqrt(np.nansum(count * (spread**2 + (mean - centre) ** 2), axis=0) / total)
    rating = rating.max(axis=0) * (high - low < MOST_RATINGS)
    return Ranges(low, high, centre, spread, places.max(axis=0), rating, total)


def decimals(values: Floats) -> Floats:
    """Return how many decimals each value needs, which is negative for a multiple of ten.

    Seven digits count, since the values may have been stored in single precision.
    """
    needed = np.full(values.shape, _DECIMALS[-1] + 1.0)
    with np.errstate(invalid="ignore", over="ignore"):
        for places in _DECIMALS[::-1]:
            shifted = values * 10.0**places
            nearest = np.rint(shifted)
            needed[(np.abs(shifted - nearest) < 1e-7 * np.abs(nearest)) & (nearest != 0)] = places
    return needed


def lane_extremes(values: Floats) -> tuple[Floats, Floats]:
    """Return the least and greatest values of about 256 groups of rows, as rows.

    Long runs of memory let NumPy work at full speed, and the groups' extremes show the shape of the tails.
    """
    rows, width = values.shape
    lanes = min(_LANES, _BLOCK_CELLS // 8 // width) if values.flags.c_contiguous else _LANES
    if rows < 4 * _LANES or lanes < 2:
        return np.fmin.reduce(values, keepdims=True), np.fmax.reduce(values, keepdims=True)
    if not values.flags.c_contiguous:
        runs = [column[: rows - rows % lanes].reshape(lanes, -1) for column in values.T]
        low, high = (
            np.vstack(
                [np.transpose([pick.reduce(run, axis=1) for run in runs]), pick.reduce(values[-lanes:])]
            )
            for pick in (np.fmin, np.fmax)
        )
        return low, high
    low, high = (np.tile(reduce(values[-lanes:]), lanes) for reduce in (np.fmin.reduce, np.fmax.reduce))
    wide = values[: rows - rows % lanes].reshape(-1, lanes * width)
    step = _BLOCK_CELLS // wide.shape[1]
    for start in range(0, len(wide), step):
        block = wide[start : start + step]
        np.fmin(low, np.fmin.reduce(block), out=low)
        np.fmax(high, np.fmax.reduce(block), out=high)
    return low.reshape(lanes, width), high.reshape(lanes, width)
