"""One view of an array, a list of rows, or a frame of any library."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.data.codes import is_false_zero, without_false_zeros
from bayesfa.dialect import either

Label = bool | int | float | str

_NUMERIC = "fiub"
_FEW_ROWS = 64


_Model = type("bayesfa", (BaseEstimator,), {})  # scikit-learn's messages give the name of the class


@dataclass(frozen=True, slots=True)
class Source:
    """The caller's rows, as a two-dimensional array or a pandas frame, with their column names if any."""

    data: Any
    names: list[str] | None

    def __len__(self) -> int:
        return len(self.data)

    @property
    def columns(self) -> list[str]:
        """The names, or x0, x1 and so on without them."""
        return self.names or [f"x{position}" for position in range(self.data.shape[1])]

    def cell(self, row: int, position: int) -> str:
        """Say where a cell is, for a message."""
        return f"column {self.columns[position]!r}, {self.row(row)}"

    def row(self, row: int) -> str:
        """Say where a row is: by its label in a pandas frame, and otherwise by its position."""
        name = int(row) if isinstance(self.data, np.ndarray) else label(self.data.index[row])
        return f"row {name!r}{either('', ' of the data')}"

    def column(self, position: int) -> Any:
        """Return one column, as it is: a vector or a pandas series."""
        if isinstance(self.data, np.ndarray):
            return self.data[:, position]
        return self.data[self.data.columns[position]]

    def take(self, rows: Bools) -> "Source":
        """Return some of the rows. Messages still give the places that they had among all."""
        frame = pd.DataFrame(self.data, copy=False) if isinstance(self.data, np.ndarray) else self.data
        return Source(frame.iloc[rows], self.names)

    def distinct(self, position: int) -> tuple[Ints, list[Label]]:
        """Return each cell's place among a column's distinct labels (-1 if it is missing), and the labels."""
        codes, values = pd.factorize(self.column(position))
        return codes, [label(value) for value in values]

    def floats(self, positions: Sequence[int] | None = None) -> Floats:
        """Return some or all columns as numbers, with no copy if possible and no search for infinities."""
        data = self.data
        if positions is not None:
            data = data[:, positions] if isinstance(data, np.ndarray) else data.take(positions, axis=1)
        if not isinstance(data, np.ndarray):
            data = _numeric_array(data)
        if data is not None and data.dtype.kind in _NUMERIC:
            return np.asarray(data, dtype=np.float64)
        positions = range(self.data.shape[1]) if positions is None else positions
        result = np.empty((len(self), len(positions)), order="F")
        for place, position in enumerate(positions):
            result[:, place] = self._parse(position)
        return result

    def numbers(self, positions: Sequence[int] | None = None) -> Floats:
        """Return some or all columns as numbers that are finite or missing."""
        values = self.floats(positions)
        self.refuse_infinity(values, range(values.shape[1]) if positions is None else positions)
        return without_false_zeros(values)

    def number_column(self, position: int) -> Floats:
        """Return one column as numbers that are finite or missing."""
        values = self._parse(position)
        self.refuse_infinity(values[:, None], [position])
        return without_false_zeros(values)

    def refuse_infinity(self, values: Floats, positions: Sequence[int]) -> None:
        """Name the first infinite cell among the values of some columns."""
        if (infinite := np.isinf(values)).any():
            row, place = np.argwhere(infinite)[0]
            raise ValueError(
                f"Found infinity in {self.cell(row, positions[place])}. Use NaN for a missing cell."
            )

    def _parse(self, position: int) -> Floats:
        column = self.column(position)
        if column.dtype.kind in _NUMERIC:
            if isinstance(column.dtype, np.dtype):
                return np.asarray(column, dtype=np.float64)
            return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))
        if column.dtype.kind == "c":
            raise ValueError(f"Complex data not supported, as in column {self.columns[position]!r}.")
        if column.dtype.kind in "mM":
            raise ValueError(f"Column {self.columns[position]!r} holds dates or durations, not numbers.")
        cells = np.asarray(column, dtype=object)
        cells = np.where(pd.isna(cells), np.nan, cells)
        try:
            return cells.astype(np.float64)
        except (TypeError, ValueError):
            row = next(row for row, cell in enumerate(cells) if not is_number(cell))
        found = f"Found {cells[row]!r} in {self.cell(row, position)}"
        if isinstance(cells[row], str):
            raise ValueError(f"{found}: text where a number is needed. Use NaN for a missing cell.")
        raise TypeError(f"{found}: each cell of this argument must be a string or a real number.")

    def check_columns(self, columns: list[str], named: bool) -> None:
        """Compare with the columns of a fit, as scikit-learn does."""
        if self.names == (columns if named else None) and self.data.shape[1] == len(columns):
            return
        model = _Model()
        model.n_features_in_ = len(columns)
        if named:
            model.feature_names_in_ = np.array(columns, dtype=object)
        empty = np.empty((0, self.data.shape[1]))
        try:
            validate_data(model, pd.DataFrame(empty, columns=self.names), reset=False, skip_check_array=True)
        except ValueError as error:
            if sorted(self.names or ()) != sorted(columns):
                raise
            moved = [name for name, other in zip(self.columns, columns, strict=True) if name != other]
            raise ValueError(f"{error}Moved: {listing(moved)}.") from None


def as_source(X: Any) -> Source:
    """Wrap the caller's rows, refusing what is not a table with at least one cell."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in _NUMERIC:
        return Source(X, None)
    if isinstance(X, Source):
        return X
    if isinstance(X, pd.DataFrame):
        _check_size(X.shape)
        return Source(X, _names(X))
    if (frame := foreign_frame(X)) is not None:
        _check_size(frame.shape)
        return Source(_converted(frame), frame.columns)
    if is_dask(X):  # where rows can't stay lazy; as an array, a frame would lose its names
        return as_source(X.compute())
    if isinstance(X, str | PathLike):
        raise ValueError(f"Expected a table, not {X!r}. Read a file with bayesfa.read_table first.")
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
    array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    # NumPy turns every cell of a list into text if one of them is.
    return Source(np.asarray(X, dtype=object) if array.dtype.kind in "US" else array, None)


def is_dask(X: Any) -> bool:
    """Tell a Dask collection."""
    dask = sys.modules.get("dask")
    return dask is not None and bool(dask.is_dask_collection(X))


def foreign_frame(X: Any) -> Any:
    """Return a narwhals view of a frame that is not pandas', such as Polars' or Arrow's, and otherwise None."""
    frame = None if isinstance(X, pd.DataFrame) else nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def is_number(cell: Any) -> bool:
    """Tell whether a cell is a number, or text that spells one."""
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True


def label(value: Any) -> Label:
    """Return a cell as a plain value that JSON can hold. Whole numbers become integers, so 1.0 reads as 1."""
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, float) and (value.is_integer() or is_false_zero(value)):
        return int(value)
    return value if isinstance(value, Label) else str(value)


def listing(items: Iterable[Any], limit: int = 5) -> str:
    """Quote the first few items, for a message."""
    quoted = [repr(f"{item[:57]}..." if isinstance(item, str) and len(item) > 60 else item) for item in items]
    return ", ".join(quoted[:limit]) + f" and {len(quoted) - limit} more" * (len(quoted) > limit)


def is_reordering(first: Any, second: Any) -> bool:
    """Tell whether two pandas indexes hold the same labels in different orders."""
    return not first.equals(second) and bool(first.isin(second).all() and second.isin(first).all())


def _check_size(shape: tuple[int, int]) -> None:
    for size, noun in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"Found a table with 0 {noun}(s) (shape={shape}) while a minimum of 1 is required."
            )


def _names(frame: Any) -> list[str] | None:
    names = frame.columns.tolist()
    if not frame.columns.is_unique:
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"X has duplicate column names: {listing(repeated)}.")
    is_text = {issubclass(kind, str) for kind in set(map(type, names))}
    if len(is_text) > 1:
        validate_data(_Model(), frame, skip_check_array=True)  # it refuses names of mixed types
    return names if True in is_text else None


def _numeric_array(frame: Any) -> Any:
    """Convert a whole frame at once, unless that would box a great many cells as Python objects."""
    if len(frame) <= _FEW_ROWS or all(isinstance(t, np.dtype) and t.kind in "fiu" for t in set(frame.dtypes)):
        return frame.to_numpy()
    return None


def _converted(frame: Any) -> Any:
    if all(kind.is_float() or kind.is_integer() for kind in frame.schema.values()):
        return frame.to_numpy()
    # Unlike an Enum's, a Categorical's categories come in no meaningful order.
    return frame.with_columns(nw.selectors.categorical().cast(nw.String)).to_pandas()
