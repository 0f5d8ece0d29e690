"""Rows to train on and rows to predict."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bayesfa.arrays import Ints
from bayesfa.data.reduction import Reduced, absent_variables, merge, reduce_table
from bayesfa.data.table import Table

MOST_ROWS = 10_000
"""Past this, held-out rows are collapsed like any others, and errors are known only by fold."""


@dataclass(frozen=True)
class Fold:
    """One split of the data.

    Attributes
    ----------
    training : list of Reduced
        Parts, which are merged only when the fold's turn comes.
    held_out : Table
        Rows with an outcome. A root may stand in for complete ones, as it has the same sums of squared errors.
    count : int
        How many real rows those are.
    rows : array or None
        Their places in the data, if they are real rows one by one.
    """

    training: list[Reduced]
    held_out: Table
    count: int
    rows: Ints | None = None


def deal(table: Table, count: int) -> list[Fold]:
    """Deal out the rows with an outcome in turn, so that sorted data give folds that are alike."""
    known, absent = ~np.isnan(table.values[:, -1]), absent_variables(table)
    order, count = np.flatnonzero(known), min(count, int(known.sum()))
    outcomes = table.values[order, -1]
    if np.array_equal(outcomes[count:], outcomes[:-count]):  # they repeat in step with the dealing
        order = order[np.argsort(outcomes, kind="stable")]
    hands = [order[first::count] for first in range(count)]
    parts = [reduce_table(table.take(rows), absent) for rows in [*hands, np.flatnonzero(~known)]]
    folds = from_parts(parts)
    if known.sum() > MOST_ROWS:
        return folds
    return [
        Fold(fold.training, table.take(rows), len(rows), rows)
        for fold, rows in zip(folds, hands, strict=True)
    ]


def from_splits(table: Table, splits: Iterable[tuple[Ints, Ints]]) -> list[Fold]:
    """Return the folds of a scikit-learn splitter, less any with nothing to predict."""
    folds, absent, places = [], absent_variables(table), np.arange(len(table))
    for training, test in splits:
        rows = places[test][~np.isnan(table.values[test, -1])]
        if len(rows):
            parts, held_out = [reduce_table(table.take(places[training]), absent)], table.take(rows)
            if len(table) > MOST_ROWS:
                folds.append(Fold(parts, *stand_ins(reduce_table(held_out, absent))))
            else:
                folds.append(Fold(parts, held_out, len(rows), rows))
    return folds


def from_parts(parts: list[Reduced]) -> list[Fold]:
    """Hold out each part in turn, unless it has nothing to predict."""
    folds = [Fold(parts[:i] + parts[i + 1 :], *stand_ins(part)) for i, part in enumerate(parts)]
    return [fold for fold in folds if fold.count]


def stand_ins(part: Reduced) -> tuple[Table, int]:
    """Return the root's rows followed by the other rows with an outcome, and how many rows that is worth."""
    rest, terms = part.rest.take(~part.rest.missing[:, -1]).table(), part.rest.design.shape[1]
    values = np.vstack([part.root[:, terms:], rest.values])
    side = None if rest.side is None else np.pad(rest.side, ((len(part.root), 0), (0, 0)))
    design = np.vstack([part.root[:, :terms], rest.design])
    return Table(values, design, rest.levels, side), part.count + len(rest)


def training_data(fold: Fold) -> Reduced:
    """Return the fold's training rows as one."""
    return fold.training[0] if len(fold.training) == 1 else merge(fold.training)
