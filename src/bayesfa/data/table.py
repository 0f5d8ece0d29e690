"""Rows in the form that the model reads."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bayesfa.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Table:
    """Numeric rows. In a regression the outcome is the last variable.

    Attributes
    ----------
    values : array of shape (rows, variables)
        After any log transform. NaN is a missing cell, an ordinal cell holds the position of its level, and a
        censored cell holds its limit. It may be the caller's own array, so it is never written to.
    design : array of shape (rows, terms)
        A column of ones if the mean is free, then the coded covariates. It has no missing cells.
    levels : array of shape (variables,)
        The number of levels of each ordinal variable, and zero for a continuous one.
    side : array of shape (rows, variables), or None if nothing is censored
        -1 where the true value is at or below the one held, 1 where it is at or above, and otherwise 0.
        It is doubled for a cell at a limit that may yet turn out to be strict.
    groups : array of shape (rows,), or None
        The number of each row's group, if the model has groups.
    weights, clusters : arrays of shape (rows,), or None
        How many rows each one counts as, and the number of its cluster in a survey.
    gaps : array like `design`, or None
        Where the design was imputed.
    """

    values: Floats
    design: Floats
    levels: Ints
    side: NDArray[np.int8] | None = None
    groups: Ints | None = None
    weights: Floats | None = None
    clusters: Ints | None = None
    gaps: Bools | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def row_cost(self) -> int:
        """Roughly what a row's likelihood costs, where that of a row without ordinal or censored cells is 1."""
        return 20 if self.levels.any() or self.side is not None else 1

    def by_group(self, count: int = 0) -> Iterator["Table"]:
        """Yield each group's rows, in order and for at least `count` groups; or all as one, if there are none."""
        if self.groups is None:
            yield self
        else:
            order, ends = (
                np.argsort(self.groups, kind="stable"),
                np.cumsum(np.bincount(self.groups, minlength=count)),
            )
            yield from map(self.take, np.split(order, ends[:-1]))

    def take(self, rows: Ints | Bools | slice) -> "Table":
        """Return some of the rows."""
        by_row = {name: own[rows] for name, own in vars(self).items() if own is not None and name != "levels"}
        return Table(levels=self.levels, **by_row)
