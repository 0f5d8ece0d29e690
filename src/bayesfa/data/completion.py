"""Putting imputed cells into a copy of the caller's table."""

from collections.abc import Callable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from bayesfa.arrays import Bools
from bayesfa.data.source import Source, foreign_frame, label

# Given a column's position, its missing rows and whether it can hold only its own labels, the new cells.
Filler = Callable[[int, Bools, bool], Any]


def fill_missing(X: Any, source: Source, positions: Sequence[int], filler: Filler) -> Any:
    """Return a copy of X, of the same kind, with the missing cells of some columns filled."""
    missing = np.asarray(pd.isna(source.data))
    gaps = np.asarray(missing.any(axis=0))
    filled = {
        position: _fill_column(source, position, missing[:, position], filler)
        for position in positions
        if gaps[position]
    }
    if (frame := foreign_frame(X)) is not None:
        columns = (_like(frame[frame.columns[position]], cells) for position, cells in filled.items())
        return frame.with_columns(columns).to_native()
    result = source.data.copy()
    for position, cells in filled.items():
        if isinstance(result, np.ndarray):
            result[:, position] = cells.to_numpy()
        else:
            result.isetitem(position, cells.set_axis(result.index))
    return result


def _fill_column(source: Source, position: int, rows: Bools, filler: Filler) -> Any:
    """Keep the column's type if it can hold the new cells, and otherwise make it floating point."""
    column = pd.Series(source.column(position), copy=True)
    dtype = column.dtype
    categorical = isinstance(dtype, pd.CategoricalDtype)
    new = np.asarray(filler(position, rows, categorical or dtype.kind == "b"))
    if categorical:
        codes = {str(label(category)): code for code, category in enumerate(dtype.categories)}
        found = [codes.get(str(label(cell))) for cell in new]
        if None not in found:
            column.iloc[rows] = dtype.categories[found]
            return column
    if new.dtype.kind not in "fiub" or dtype == np.dtype(object):
        column = column.astype(object)
        column.iloc[rows] = new
        return column
    numbers = source.number_column(position).copy()
    numbers[rows] = new
    if dtype.kind == "f":
        return pd.Series(numbers).astype(dtype)
    if dtype.kind in "iub" and _holds(dtype, numbers[rows]):
        column.iloc[rows] = new.astype(dtype.numpy_dtype)
        return column
    return pd.Series(numbers, dtype="Float64" if dtype.kind in "iub" else np.float64)


def _holds(dtype: Any, cells: Any) -> bool:
    with np.errstate(invalid="ignore"):
        return bool((cells.astype(dtype.numpy_dtype) == cells).all())


def _like(original: Any, cells: Any) -> Any:
    """Return a pandas series as a column of another library, in the original's type if that loses nothing."""
    values = cells.to_numpy() if cells.dtype.kind == "f" else cells.tolist()
    column = nw.new_series(original.name, values, backend=original.implementation)
    if original.dtype.is_integer() or original.dtype == nw.Boolean:
        whole = np.asarray(cells, dtype=float)
        if (whole != np.rint(whole)).any():
            return column
    return column.cast(original.dtype) if original.dtype != nw.String or column.dtype == nw.String else column
