"""Cells whose latent values are known only to lie in an interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.data.table import Table

BELOW, ABOVE, MISSING, EXACT = 0, 1, 254, 255
"""A censored cell is coded like a level of a binary item whose threshold is the cell's own limit."""

AT_LOWER, AT_UPPER = 2, 3
"""A cell that equals its limit, until a stream has shown whether such cells were measured."""

_SIDES = np.array([-1, 1, -2, 2], np.int8)  # of those four codes, as a `Table` has them


def cut_ranges(levels: Ints) -> tuple[Ints, Ints]:
    """Return where each variable's thresholds begin, and how many it has."""
    counts = np.maximum(levels - 1, 0)
    return np.cumsum(counts) - counts, counts


def edges(thresholds: Floats) -> Floats:
    """Return the ends of all intervals, along the last axis: minus infinity, 0, infinity, then the thresholds."""
    fixed = np.broadcast_to([-np.inf, 0.0, np.inf], (*thresholds.shape[:-1], 3))
    return np.concatenate([fixed, thresholds], axis=-1)


@dataclass(frozen=True)
class Cells:
    """Rows in which a cell is an interval: a point, the side of a limit, a level, or the whole line.

    Attributes
    ----------
    codes : bytes of shape (rows, variables)
        An ordinal cell's level; BELOW, ABOVE or EXACT for a continuous one; or MISSING.
    values : array of shape (rows, continuous variables)
        Exact values and limits, and NaN where missing. Ordinal variables take no room here.
    design, levels
        As in a `Table`.
    """

    codes: NDArray[np.uint8]
    values: Floats
    design: Floats
    levels: Ints

    @classmethod
    def from_table(cls, table: Table) -> "Cells":
        """Code a table's cells."""
        ordinal, codes = table.levels > 0, np.full(table.values.shape, EXACT, np.uint8)
        missing = np.isnan(table.values)
        np.copyto(codes, table.values, casting="unsafe", where=ordinal & ~missing)
        if table.side is not None:
            for code, side in enumerate(_SIDES):
                codes[table.side == side] = code
        codes[missing] = MISSING
        return cls(codes, table.values[:, ~ordinal], np.array(table.design), table.levels)

    @classmethod
    def stack(cls, parts: Sequence["Cells"]) -> "Cells":
        """Return the rows of all the parts."""
        arrays = zip(*((part.codes, part.values, part.design) for part in parts), strict=True)
        codes, values, design = map(np.vstack, arrays)
        return cls(codes, values, design, parts[0].levels)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def missing(self) -> Bools:
        return np.asarray(self.codes == MISSING)

    @property
    def censored(self) -> Bools:
        return np.asarray((self.codes <= AT_UPPER) & (self.levels == 0))

    def take(self, rows: Ints | Bools | slice) -> "Cells":
        """Return some of the rows."""
        return replace(self, codes=self.codes[rows], values=self.values[rows], design=self.design[rows])

    def select(self, variables: Bools) -> "Cells":
        """Return some of the variables."""
        values = self.values[:, variables[self.levels == 0]]
        return Cells(self.codes[:, variables], values, self.design, self.levels[variables])

    def table(self) -> Table:
        """Return the rows as numbers."""
        values, censored = np.where(self.missing, np.nan, self.codes), self.censored
        values[:, self.levels == 0] = self.values
        side = _SIDES[self.codes % len(_SIDES)] * censored if censored.any() else None
        return Table(values, self.design, self.levels, side)

    def intervals(self) -> tuple[Floats, NDArray[np.int32], NDArray[np.int32]]:
        """Return anchors and two indices: a latent value lies between the anchor plus those two `edges`."""
        first, counts = cut_ranges(self.levels)
        anchors, codes, ordinal = np.zeros(self.codes.shape), self.codes.astype(np.int32), self.levels > 0
        anchors[:, ~ordinal] = np.nan_to_num(self.values)
        lower = np.where(codes == 0, 0, np.where(ordinal, 2 + first + codes, 1)).astype(np.int32)
        upper = np.where(ordinal, np.where(codes < counts, 3 + first + codes, 2), 1 + (codes == ABOVE))
        lower[self.missing], upper[self.missing] = 0, 2
        return anchors, lower, upper.astype(np.int32)

    def bounds(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """Return the ends between which each cell's latent value lies."""
        (anchors, lower, upper), ends = self.intervals(), edges(thresholds)
        return anchors + ends[lower], anchors + ends[upper]


def truncated_moments(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Return a standard normal's mean between these ends, and the share of its variance that they remove."""
    # Mirror the intervals into the lower tail, where their probabilities don't cancel.
    sign = np.where(lower > 0.0, -1.0, 1.0)
    lower, upper = np.clip(sign * lower, -1e3, 1e3), np.clip(sign * upper, -1e3, 1e3)
    lower, upper = np.minimum(lower, upper), np.maximum(lower, upper)
    below = log_ndtr(upper)
    log_mass = below + np.log(np.maximum(-np.expm1(log_ndtr(lower) - below), 1e-300))
    at_lower, at_upper = (np.exp(-0.5 * end**2 - log_mass) / np.sqrt(2.0 * np.pi) for end in (lower, upper))
    mean = at_lower - at_upper
    return sign * mean, np.clip(mean**2 + upper * at_upper - lower * at_lower, 0.0, 1.0)
