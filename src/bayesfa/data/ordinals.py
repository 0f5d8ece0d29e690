"""Ordered categories, coded by the positions of their levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats
from bayesfa.data.categories import declared_categories
from bayesfa.data.source import Label, Source, is_number, label, listing
from bayesfa.dialect import either

MAX_LEVELS = 50
_FIRST_ROWS = 64


@dataclass(frozen=True)
class Ordinal:
    """A column's `labels` as seen, lowest first. An ordered categorical also has its whole `scale`.

    If it is `scored`, the levels' positions are modelled as numbers.
    """

    position: int
    labels: list[Label]
    scale: list[Label] | None = None
    scored: bool = False

    def encode(self, source: Source) -> Floats:
        """Return each cell's level. One that the fit never saw takes the nearest that it did."""
        if not self.labels:
            return np.full(len(source), np.nan)
        if self.scale is None:
            return self.encode_numbers(source.number_column(self.position))
        ranks = {str(category): rank for rank, category in enumerate(self.scale)}
        codes, found = source.distinct(self.position)
        for code, category in enumerate(found):
            if str(category) not in ranks:
                ranks[str(category)] = self._nearest_rank(category, source, int((codes == code).argmax()))
        found_ranks = np.array([*(ranks[str(category)] for category in found), np.nan])
        return _nearest(found_ranks, np.array([ranks[str(category)] for category in self.labels]))[codes]

    def encode_numbers(self, cells: Floats) -> Floats:
        """Return the levels of a column whose labels are increasing numbers."""
        return _nearest(cells, np.array(self.labels, dtype=np.float64))

    def decode(self, levels: Floats, *, rounded: bool = False) -> Any:
        """Return labels. A mean between two levels is interpolated if they are numbers, and else rounded."""
        if not self.labels:
            return np.full(len(levels), np.nan)
        codes = np.nan_to_num(np.clip(np.rint(levels), 0, len(self.labels) - 1), nan=-1).astype(np.intp)
        if self.scale is not None:
            seen = pd.Categorical.from_codes(codes, self.labels, ordered=True)
            return seen.set_categories(self.scale)
        if isinstance(self.labels[0], bool):
            flags = np.array(self.labels)[codes]
            return pd.arrays.BooleanArray(flags, codes < 0) if (codes < 0).any() else flags
        numbers = np.array(self.labels, dtype=np.float64)
        return np.interp(np.rint(levels) if rounded else levels, np.arange(len(numbers)), numbers)

    def _nearest_rank(self, category: Label, source: Source, row: int) -> int:
        scale = self.scale or []
        if any(isinstance(item, str) for item in (category, *scale)) or not np.isfinite(category):
            raise ValueError(
                f"Found {category!r} in {source.cell(row, self.position)}, which is not one of its ordered "
                f"categories: {listing(scale)}."
            )
        return int(np.abs(np.array(scale, dtype=np.float64) - float(category)).argmin())


def learn_ordinal(source: Source, position: int) -> Ordinal:
    """Find the levels of a column that is to be ordinal."""
    column = source.column(position)
    _, seen = source.distinct(position)
    if _is_ordered(column.dtype):
        scale, present = declared_categories(column) or [], set(seen)
        ordinal = Ordinal(position, [category for category in scale if category in present], scale)
    elif all(isinstance(found, bool) for found in seen):
        ordinal = Ordinal(position, sorted(seen, key=bool))
    elif any(map(is_number, seen)):
        cells = source.number_column(position)
        ordinal = Ordinal(position, [label(level) for level in np.unique(cells[~np.isnan(cells)])])
    else:
        raise ValueError(
            f"Ordinal column {source.columns[position]!r} holds text ({listing(seen)}), whose order is "
            f"unknown. {either('Make it an ordered categorical (an Enum in Polars)', 'Give it with --levels')}, "
            "or code it as numbers."
        )
    if len(ordinal.labels) > MAX_LEVELS:
        raise ValueError(
            f"Ordinal column {source.columns[position]!r} has {len(ordinal.labels)} levels, and the limit is "
            f"{MAX_LEVELS}. Model it as continuous, or group its levels."
        )
    return ordinal


def detect_ordinals(
    source: Source, candidates: Sequence[int], most_levels: int, fewest: int = 2
) -> list[Ordinal]:
    """Find the booleans, ordered categoricals and whole-number columns with few levels."""
    is_array = isinstance(source.data, np.ndarray)
    ordered = set() if is_array else {j for j, dtype in enumerate(source.data.dtypes) if _is_ordered(dtype)}
    # Even with a single level, a categorical needs its coding: its cells may be text.
    found = [learn_ordinal(source, position) for position in candidates if position in ordered]
    numeric = np.array([position for position in candidates if position not in ordered], dtype=np.intp)
    # The first rows rule out nearly every continuous column, however long or wide the table.
    first = source.data[:_FIRST_ROWS] if is_array else source.data.iloc[:_FIRST_ROWS]
    head = np.sort(Source(first, source.names).numbers(numeric.tolist()), axis=0)
    few = (np.diff(head, axis=0) > 0).sum(axis=0) < most_levels
    for position in numeric[few & ~(head % 1 > 0).any(axis=0)].tolist():
        levels = pd.unique(source.number_column(position))
        levels = levels[~np.isnan(levels)]
        if fewest <= len(levels) <= most_levels and not (levels % 1).any():
            found.append(learn_ordinal(source, position))
    return found


def _is_ordered(dtype: Any) -> bool:
    return isinstance(dtype, pd.CategoricalDtype) and bool(dtype.ordered)


def _nearest(cells: Floats, points: Floats) -> Floats:
    """Return the position of the nearest of some increasing points, the lower one in a tie."""
    return np.where(np.isnan(cells), np.nan, np.searchsorted((points[1:] + points[:-1]) / 2, cells))
