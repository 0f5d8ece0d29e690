"""A correlation or covariance matrix that was saved as a table: by a program, for a journal, or by SPSS."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats
from bayesfa.data.moments import symmetrized
from bayesfa.files.columns import holds_numbers
from bayesfa.files.spelling import UNNAMED_FIRST, clean_name, listing

_DASHES = ("-", "--", "---", "\N{EN DASH}", "\N{EM DASH}")
_MARKS = "*\N{DAGGER}\N{DOUBLE DAGGER}\N{ASTERISK OPERATOR} "  # of significance
_NUMBERING = re.compile(r"\(?\d+[.)]? +|\(?\d+[.)](?=\D)")
_MARGIN = re.compile(
    r"(?P<sd>sd|s\.d\.|std\.?|st(d\.? ?)?dev\.?|standard deviations?)|(?P<mean>m|means?)|n|min|max|range|median"
    r"|skew(ness)?|kurtosis|(cronbach.?s )?(alpha|\u03b1)|omega|\u03c9|reliability|cr|ave",
    re.IGNORECASE,
)


class Matrix(NamedTuple):
    """A square, symmetric frame labelled by variable, any means in the same units, and notes on the reading."""

    frame: pd.DataFrame
    means: pd.Series | None
    notes: list[str]


def read_matrix(frame: pd.DataFrame) -> Matrix:
    """Return the matrix in a table from `read_table`.

    Row names are optional, and either triangle is enough. An empty diagonal is that of a correlation matrix, and
    so is one in brackets. Rows and columns of statistics such as "M" and "SD" may stand beside it.
    """
    table, margins = _without_margins(_with_row_names(frame))
    names, cells = _in_order(table)
    notes = [f"Not part of the matrix: {listing(margins)}."] if margins else []
    if any(isinstance(cell, str) and cell[0] in "([" for cell in cells.diagonal()):
        np.fill_diagonal(cells, 1.0)
        notes.append("The diagonal is in brackets, so it was taken for reliabilities and replaced by ones.")
    values = _symmetric(cells, names)
    means, spreads = (_statistic(margins, kind, names) for kind in ("mean", "sd"))
    if (values.diagonal() == 1).all():
        if spreads is not None and (spreads > 0).all():
            values *= np.outer(spreads, spreads)
            notes.append("The standard deviations give the variables their units.")
        else:
            means = None
    return Matrix(pd.DataFrame(values, index=names, columns=names), means, notes)


def looks_like_matrix(frame: pd.DataFrame) -> bool:
    """Tell whether a table is a correlation or covariance matrix, and so must not be fitted as rows."""
    try:
        return 1 < len(frame) < frame.shape[1] * 2 + 20 and bool(
            (np.diagonal(read_matrix(frame).frame) > 0).all()
        )
    except ValueError:
        return False


def _with_row_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Move the rows' names, if they have any, to the index."""
    frame = frame.copy(deep=False)
    frame.attrs = {}
    spss = {name.upper(): name for name in frame.columns}
    if "ROWTYPE_" in spss and "VARNAME_" in spss:
        kinds, names = frame.pop(spss["ROWTYPE_"]).astype(str), frame.pop(spss["VARNAME_"]).astype(str)
        wanted = kinds.str.upper() == ("COV" if (kinds.str.upper() == "COV").any() else "CORR")
        if names[wanted].duplicated().any():
            raise ValueError("The file holds a matrix for each of several groups. Save one of them alone.")
        statistics = kinds.str.upper().isin(["MEAN", "STDDEV"])
        return frame.set_axis(names.where(wanted, kinds))[(wanted | statistics).to_numpy()]
    first = frame.iloc[:, 0]
    if len(frame) > 1 and str(first.iloc[-1]).startswith(("Note", "*")) and frame.iloc[-1, 1:].isna().all():
        return _with_row_names(frame.iloc[:-1])
    counts_rows = first.dropna().tolist() == [*range(1, first.count() + 1)] and frame.shape[1] > first.count()
    if counts_rows or first.name == UNNAMED_FIRST or not holds_numbers(first):
        frame = frame.iloc[:, 1:]
        if frame.shape[1] and not holds_numbers(frame.iloc[:, 0]) and holds_numbers(first):
            return _with_row_names(frame)  # a column of numbers, and then one of names
        return frame if holds_numbers(first) else frame.set_axis([clean_name(name) for name in first])
    return frame


def _without_margins(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Split off the rows and columns of statistics. A variable may be called M too, but then it has both."""
    rows = [_NUMBERING.sub("", str(name)) for name in table.index]
    if not isinstance(table.index[0], str) and table.shape[0] == table.shape[1]:
        return table, {}
    is_row = np.array(
        [bool(_MARGIN.fullmatch(str(name))) and name not in table.columns for name in table.index]
    )
    is_column = np.array(
        [bool(_MARGIN.fullmatch(name)) and name not in rows for name in table.columns], dtype=bool
    )
    body = table.loc[~is_row, ~is_column]
    margins = dict(table.loc[~is_row, is_column].items()) | dict(table.loc[is_row, ~is_column].T.items())
    return body, {name: cells for name, cells in margins.items() if len(cells) == len(body)}


def _statistic(margins: dict[str, Any], kind: str, names: list[str]) -> pd.Series | None:
    """Return the variables' "mean" or "sd", if the table has one for each."""
    for name, cells in margins.items():
        if (match := _MARGIN.fullmatch(name)) and match[kind]:
            found = pd.Series(
                [_number(cell, row, name) for cell, row in zip(cells, names, strict=True)], names
            )
            found = found.set_axis(cells.index)[names] if set(cells.index) == set(names) else found
            return None if found.hasnans else found
    return None


def _in_order(table: pd.DataFrame) -> tuple[list[str], Any]:
    """Return the variables' names, and the cells with the rows in the columns' order."""
    names, cells = list(table.columns), table.to_numpy(dtype=object, copy=True)
    numbered = [name.strip("().") for name in names] == [str(j + 1) for j in range(len(names))]
    named = len(table) > 0 and isinstance(table.index[0], str)
    if named and numbered and len(cells) == len(names) + 1:
        # Journals leave out the last column, which would hold only the diagonal.
        names, cells = [*names, ""], np.column_stack([cells, np.full(len(cells), np.nan)])
        if pd.notna(cells[0, 0]) and cells[0, 0] in (1, "1"):
            cells[-1, -1] = 1.0
    if len(cells) != len(names):
        raise ValueError(
            f"A correlation or covariance matrix is square, but this table has {len(cells)} rows and "
            f"{len(names)} columns of values."
        )
    if not named:
        return names, cells
    rows = list(table.index)
    if sorted(rows) != sorted(names) and all(map(_NUMBERING.match, rows)):
        rows = [_NUMBERING.sub("", row, count=1) for row in rows]
    if sorted(rows) == sorted(names):
        return names, cells[[rows.index(name) for name in names]]
    moved = any(row in names and row != name for row, name in zip(rows, names, strict=True))
    if moved or len(set(rows)) < len(rows):
        raise ValueError(
            f"The matrix's row names ({listing(rows)}) differ from its columns' ({listing(names)})."
        )
    return rows if numbered else names, cells


def _number(cell: Any, row: str, column: str) -> float:
    text = cell
    if isinstance(cell, str):
        text = cell.rstrip(_MARKS).replace("\N{MINUS SIGN}", "-").replace(",", ".")
    try:
        return np.nan if pd.isna(text) or text in _DASHES else float(text)
    except (TypeError, ValueError):
        raise ValueError(f"The matrix has {cell!r} for {row!r} and {column!r}, not a number.") from None


def _symmetric(cells: Any, names: list[str]) -> Floats:
    values = np.empty(cells.shape)
    for (i, j), cell in np.ndenumerate(cells):
        values[i, j] = _number(cell, names[i], names[j])
    values = np.where(np.isnan(values), values.T, values)
    if np.isnan(values.diagonal()).all() and not (np.abs(values) > 1).any():
        np.fill_diagonal(values, 1.0)
    if not np.isfinite(values).all():
        i, j = np.argwhere(~np.isfinite(values))[0]
        raise ValueError(f"The matrix has no value for {names[i]!r} and {names[j]!r}.")
    return symmetrized(values, names)
