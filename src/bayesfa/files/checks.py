"""Refusing text among a file's numbers, and rows that are labelled as totals. The library checks the numbers."""

import re
import shlex
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesfa.files.answers import MOST_ANSWERS, is_usual_answer, order_advice
from bayesfa.files.columns import each_column, holds_numbers
from bayesfa.files.limits import parse_censored
from bayesfa.files.spelling import is_number, listing

Numbers = dict[str, NDArray[np.float64]]

_TOTAL = re.compile(r"((grand|sub|column)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt)\W*", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(mean|average|avg|median|sd|st(d\.? ?)?dev|std|mittelwert|moyenne)\W*", re.IGNORECASE
)
_TAIL = 5


def check_columns(frame: pd.DataFrame, columns: Sequence[str]) -> None:
    """Raise a ValueError that names any stray text or row of units or totals, in `columns`.

    Pass the whole frame, since the word "Total" is seldom in a modelled column. Cells such as "<0.5" are
    accepted.
    """
    numbers: Numbers = {}
    strays = {}
    for name, values in each_column(frame, columns):
        if isinstance(values.dtype, pd.CategoricalDtype):
            continue
        numbers[name] = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        positions = np.flatnonzero(values.notna().to_numpy() & ~np.isfinite(numbers[name]))
        if stray := [at for at in positions if parse_censored(values.iloc[at]) is None]:
            strays[name] = values.iloc[stray]
    _check_summary_rows(frame)
    if strays:
        _refuse_row_of_text(frame, numbers, strays)
        _refuse_cells(frame, strays)


def _row(label: object) -> str:
    return f"row {label + 1} of the data" if isinstance(label, int | np.integer) else f"row {label!r}"


def _refuse_row_of_text(frame: pd.DataFrame, numbers: Numbers, strays: dict[str, pd.Series]) -> None:
    """Refuse a row with words in several columns and numbers in none."""
    label = min(cells.index[0] for cells in strays.values())
    words = [cells.loc[label] for cells in strays.values() if cells.index[0] == label]
    at = frame.index.get_loc(label)
    if any(np.isfinite(values[at]) for values in numbers.values()) or len(words) < 2:
        return
    if len(set(words)) > 1 or label == 0:
        raise ValueError(
            f"There is text in place of numbers in {_row(label)}: {listing(words)}. If it is a row of units "
            "or headings, delete it. If the text marks missing cells, use "
            f"--missing {shlex.quote(str(words[0]))}."
        )


def _refuse_cells(frame: pd.DataFrame, strays: dict[str, pd.Series]) -> None:
    name, cells = next(iter(strays.items()))
    cell = str(cells.iloc[0])
    message = f"Column {name!r} has {listing([cell])} in {_row(cells.index[0])}, where a number is expected."
    if (count := sum(map(len, strays.values()))) > 1:
        seen = dict.fromkeys(str(value) for found in strays.values() for value in found)
        message += f" There are {count} such cells ({listing(seen)}), in {listing(strays)}."
    if is_number(cell):
        raise ValueError(
            f"{message} Write it like the other numbers, or name the decimal mark with --decimal."
        )
    if is_usual_answer(cell) and frame[name].nunique() <= MOST_ANSWERS:
        alike = [other for other, found in strays.items() if (found == cell).any()]
        raise ValueError(f"{message} {order_advice(frame, alike)}")
    if re.match(r"[<>]|(nd|n\.d\.|b?lo[dq]|bdl)$", cell, re.IGNORECASE):
        raise ValueError(f"{message} For a value beyond a detection limit, type the limit, as in <0.5.")
    raise ValueError(
        f"{message} Correct it, mark it as missing with --missing {shlex.quote(cell[:60])}, or leave the "
        "column out with --exclude."
    )


def _check_summary_rows(frame: pd.DataFrame) -> None:
    ends = [*range(max(1, len(frame) - _TAIL), len(frame)), 0] if len(frame) else []
    text = [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]
    for _, values in each_column(frame, text):
        for at in ends:
            cell = values.iloc[at]
            if not isinstance(cell, str) or not (_TOTAL.fullmatch(cell) or _STATISTIC.fullmatch(cell)):
                continue
            # "Total" or "average" can also be a category, but then it recurs among other categories.
            is_label = holds_numbers(values) or (values == cell).sum() == 1
            if is_label and (at or _TOTAL.fullmatch(cell)):
                raise ValueError(
                    f"The label {cell!r} marks {_row(frame.index[at])} as a row of totals or summaries, not "
                    "an observation. Delete that row."
                )
