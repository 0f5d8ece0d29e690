"""Turning columns of text into numbers, whatever their notation."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesfa.dialect import setting
from bayesfa.files.spelling import BOUND, MISSING, NUMBER_LIKE, number_pattern

_MISSING = pa.array(MISSING)
_NULL = pa.scalar(None, pa.string())
_TRUTH = pa.array(["FALSE", "TRUE", "False", "True", "false", "true"])
_SAMPLE = 1000


def contains(column: pa.ChunkedArray, byte: bytes) -> bool:
    """Tell, at the speed of memory, whether a byte may occur in a column of text."""
    buffers = (chunk.buffers()[2] for chunk in column.chunks)
    return any(byte in buffer.to_pybytes() for buffer in buffers if buffer is not None)


def find_decimal(columns: Mapping[str, pa.ChunkedArray], *, semicolons: bool = False) -> str | None:
    """Return the decimal mark that the cells show, or None if nothing speaks against the point.

    "1,234" fits both marks, so other cells must settle it. "1.234" is doubted only beside decimal commas,
    among whole numbers such as 735, or in a file separated by semicolons, which is how countries with a decimal
    comma write CSV.
    """
    with_commas = (column for column in columns.values() if contains(column, b","))
    if not semicolons and not any(len(_marked_numbers(column)) for column in with_commas):
        _refuse_hidden_thousands(columns)
        return None
    votes = {".": 0, ",": 0}
    doubt = None
    for name, column in columns.items():
        cells = _marked_numbers(column)
        point, comma = (
            np.asarray(_matches(cells, rf"[^\d.,]*{number_pattern(mark)}[^\d.,]*")) for mark in votes
        )
        votes["."] += bool((point & ~comma).sum() > (comma & ~point).sum())
        votes[","] += bool((point & ~comma).sum() < (comma & ~point).sum())
        if doubt is None and len(cells) and (point == comma).all():
            doubt = name, cells[0].as_py()
    if doubt and bool(votes["."]) == bool(votes[","]):
        raise _ambiguous(*doubt)
    return max(votes, key=lambda mark: votes[mark]) if any(votes.values()) else None


def _refuse_hidden_thousands(columns: Mapping[str, pa.ChunkedArray]) -> None:
    """Refuse a column where every point may separate thousands, and the other numbers are hundreds."""
    doubt = None
    for name, column in columns.items():
        if not contains(column, b"."):
            continue
        cells = pc.utf8_trim_whitespace(_spread(column))
        marked = cells.filter(_matches(cells, r"[+-]?\d*(\.\d+)+"))
        if not pc.all(_matches(marked, number_pattern(",")), min_count=0).as_py():
            return  # a cell such as 0.5 or 1.25 settles it for the file
        hundreds = cells.filter(_matches(cells, r"[+-]?\d{3}"))
        if doubt is None and len(marked) and len(hundreds):
            sizes = pc.extract_regex(marked, r"(?P<whole>\d+)\.").combine_chunks().field("whole")
            if np.median(sizes.cast(pa.float64())) < 100:
                doubt = name, marked[0].as_py()
    if doubt:
        raise _ambiguous(*doubt)


def _ambiguous(name: str, cell: str) -> ValueError:
    return ValueError(
        f"{cell!r} in column {name!r} is ambiguous: its mark may be a decimal mark or separate thousands. Name "
        f"the file's decimal mark with {setting('decimal', '.')} or {setting('decimal', ',')}"
    )


def parse_column(column: pa.ChunkedArray, decimal: str, missing: list[str]) -> Any:
    """Return a column of text as numbers, as text, or as objects if it has other cells among its numbers.

    In the last case a cell such as "< 0,5" is rewritten as "<0.5".
    """
    if not missing and (numbers := _plain_numbers(column, decimal)) is not None:
        return numbers
    text = tidy(column, missing)
    if (numbers := _plain_numbers(text, decimal)) is not None:
        return numbers
    if (truth := pc.index_in(text, _TRUTH)).null_count == text.null_count:
        return truth.to_numpy() % 2.0
    if not _is_meant_as_numbers(text):
        return as_text(text)

    cells = _strip_unit(text)
    is_valid = _matches(cells, f"(?:{BOUND})?{number_pattern(decimal)}")
    cells = pc.replace_substring_regex(cells, "[,' ]" if decimal == "." else "[.' ]", "")
    cells = pc.if_else(is_valid, pc.replace_substring(cells, decimal, "."), _NULL)
    is_bound = _matches(cells, f"{BOUND}.*")
    numbers = pc.if_else(is_bound, _NULL, cells).cast(pa.float64()).to_numpy()
    others = np.flatnonzero(np.isnan(numbers) & np.asarray(text.is_valid()))
    if not len(others):
        return numbers
    mixed = numbers.astype(object)
    mixed[others] = pc.if_else(is_bound, cells, text).take(others).to_pylist()
    return pd.Series(mixed, dtype=object)


def tidy(column: pa.ChunkedArray, missing: list[str]) -> pa.ChunkedArray:
    """Trim a column of text, give each character one spelling, and empty the missing cells."""
    if not pc.all(pc.string_is_ascii(column), min_count=0).as_py():
        cells = pc.unique(column.drop_null())  # older versions of Arrow's utf8_normalize only decompose
        composed = pa.array([unicodedata.normalize("NFC", cell) for cell in cells.to_pylist()], pa.string())
        column = pc.take(composed, pc.index_in(column, cells))
        column = pc.replace_substring_regex(column, "[\xa0\u2009\u202f]", " ")
        column = pc.replace_substring_regex(column, "[\ufeff\u200b]", "")
        column = pc.replace_substring_regex(column, "^[\u2212\u2013]([\\d.,])", r"-\1")
        column = pc.replace_substring_regex(column, "(\\d)\u2019(\\d)", r"\1'\2")
    column = pc.utf8_trim(column, " \t\r\n\0\x1a")
    return pc.if_else(pc.is_in(column, pa.array([*MISSING, *missing])), _NULL, column)


def as_text(column: pa.ChunkedArray) -> pd.Series:
    """Give a column a dtype for text, so that dtype object is left to mean numbers with other cells."""
    series = column.cast(pa.string()).to_pandas()
    return series.astype("string") if series.dtype == object else series


def _matches(cells: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$").fill_null(False)


def _marked_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a sample of the numbers written with a point or a comma, if the column is one of numbers."""
    marked = column[:0]
    if contains(column, b",") or contains(column, b"."):
        marked = column.filter(pc.match_substring_regex(column, r"[.,]\d"))
    if not len(marked) or not _is_meant_as_numbers(tidy(_spread(column), [])):
        return column[:0]
    marked = tidy(_spread(marked), [])
    return marked.filter(_matches(marked, NUMBER_LIKE))


def _spread(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column[:: len(column) // _SAMPLE] if len(column) > 2 * _SAMPLE else column


def _plain_numbers(column: pa.ChunkedArray, decimal: str) -> Any:
    """Convert a column of ordinary numbers and missing cells, and return None for any other."""
    if decimal == ",":
        if contains(column, b"."):
            return None
        column = pc.replace_substring(column, ",", ".")
    if pc.any(is_missing := pc.is_in(column, _MISSING)).as_py():
        column = pc.if_else(is_missing, _NULL, column)
    try:
        column[:20].cast(pa.float64())  # a cast that fails is slow, so try a few cells first
        return column.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _is_meant_as_numbers(text: pa.ChunkedArray) -> bool:
    """Tell whether most cells are numbers, or all are apart from a word or two such as "ND"."""
    counts = pc.value_counts(text.drop_null())
    is_number = np.asarray(_matches(counts.field("values"), NUMBER_LIKE))
    cells = np.asarray(counts.field("counts"))
    is_bound = np.asarray(_matches(counts.field("values"), f"{BOUND}.*"))
    is_band = np.asarray(_matches(counts.field("values"), r"[\d.,]+ ?(-|\x{2013}|to) ?[\d.,]+"))
    if is_band.any() and not (is_number & ~is_bound).any():
        return False  # groups such as "<25", "25-35" and ">35"
    if 2 * cells[is_number].sum() >= cells.sum():
        return True
    return bool(is_number.sum() >= 3 and (~is_number).sum() <= 2)


def _strip_unit(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Remove a percent or currency sign that every cell has. A spreadsheet holds 12% as 0.12."""
    present = text.drop_null()
    sign = re.search("[%$€£]", present[0].as_py())
    if not sign or not pc.all(pc.match_substring(present, sign[0])).as_py():
        return text
    return pc.replace_substring_regex(text, f" ?[{sign[0]}] ?", "e-2" if sign[0] == "%" else "")
