"""Writing tables so that a spreadsheet runs nothing."""

import os
import re
from typing import TYPE_CHECKING, Any, TextIO

from bayesfa.atomic import atomic

if TYPE_CHECKING:
    import pandas as pd

# Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+@-])")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(
    frame: "pd.DataFrame", target: str | os.PathLike[str] | TextIO, *, index: bool = True, header: bool = True
) -> None:
    """Write a frame as UTF-8 CSV, to a path (atomically) or to an open text stream.

    Text that a spreadsheet would take for a formula gets an apostrophe in front. To add rows to a stream,
    pass `header=False`.
    """
    safe = frame.copy(deep=False)
    safe.attrs = {}
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OU":
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(_as_text, na_action="ignore"))
    safe.columns, safe.index = _safe_labels(frame.columns), _safe_labels(frame.index)
    options = {"index": index, "header": header, "lineterminator": "\n", "float_format": _as_digits}
    if isinstance(target, str | os.PathLike):
        with atomic(target) as temporary, temporary.open("w", encoding="utf-8", newline="") as stream:
            safe.to_csv(stream, **options)
    else:
        safe.to_csv(target, **options)


def _as_digits(number: float) -> str:
    """Lose no digit, and keep an item or an identifier whole although its column has gaps."""
    return str(number).removesuffix(".0")


def _as_text(cell: Any) -> Any:
    if isinstance(cell, tuple):
        return tuple(map(_as_text, cell))
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    return _FORMULA.sub(r"\1'", cell.replace("\r\n", "\n").replace("\r", "\n"))


def _safe_labels(labels: "pd.Index") -> "pd.Index":
    safe = labels.map(_as_text) if labels.dtype.kind in "OU" and len(labels) else labels
    return safe.set_names([_as_text(name) for name in labels.names])
