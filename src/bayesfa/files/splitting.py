"""Splitting text into cells, with Arrow's CSV parser. Every cell stays text here."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
from pyarrow import csv

_BLOCK_CHARACTERS = 1 << 22


class OddRow(NamedTuple):
    """A row without the expected number of cells. `place` counts the rows before it, odd or not."""

    place: int
    cells: int
    text: str


def split(text: str, delimiter: str, width: int) -> tuple[pa.Table, list[OddRow]]:
    """Return the rows that have `width` cells, and the others. An empty line is a row of empty cells."""
    odd: list[OddRow] = []

    def set_aside(row: Any) -> str:
        odd.append(OddRow(row.number - 1, row.actual_columns, row.text))
        return "skip"

    names, data = [str(j) for j in range(width)], text.encode()
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False, invalid_row_handler=set_aside),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return table, odd


def split_odd(rows: list[OddRow], delimiter: str) -> list[list[str]]:
    """Return the cells of rows of any lengths."""
    if not rows:
        return []
    width = max(row.cells for row in rows)
    padded = "".join(f"{row.text}{delimiter * (width - row.cells)}\n" for row in rows)
    columns = split(padded, delimiter, width)[0].columns
    cells = zip(*(column.to_pylist() for column in columns), strict=True)
    return [list(own[: row.cells]) for row, own in zip(rows, cells, strict=False)]


def split_ragged(text: str, delimiter: str) -> list[list[str]]:
    """Return every row of a short text as a list of cells."""
    single, odd = split(text or "\n", delimiter, 1)
    rows = [[cell] if cell else [] for cell in single.column(0).to_pylist()]
    for row, cells in zip(odd, split_odd(odd, delimiter), strict=False):
        rows.insert(row.place, cells)
    return rows


def unpad(text: str, delimiter: str) -> str:
    """Remove the spaces that would hide an opening quote, or that would split a line into empty cells."""
    if delimiter != " ":
        mark = re.escape(delimiter)
        return re.sub(f'({mark}) +(?=")', r"\1", text) if f'{delimiter} "' in text else text
    parts = re.split(r'((?<!\S)"[^"\n]*")', text)  # quoted cells are at the odd places
    parts[::2] = [re.sub(r" ?\n ?", "\n", re.sub(r"[ \t]+", " ", part)) for part in parts[::2]]
    return "".join(parts).strip(" ")


def whole_rows(file: TextIO, delimiter: str, line: int) -> Iterator[tuple[str, int]]:
    """Yield a file's text in blocks that end between two rows, each with the number of lines before it."""
    # Arrow would let an unclosed quote swallow the rows below it. One inside a cell, as in 5" nail, is harmless.
    inner = f"[^{re.escape(delimiter)}\n]"
    closed = re.compile(rf'(?>(?:[^"]+|(?<={inner})"|"[^"]*(?:""[^"]*)*"(?!{inner})|"[^"\n]*"(?!"))*)')
    held = ""
    while text := held + (more := unpad(file.read(_BLOCK_CHARACTERS) + file.readline(), delimiter)):
        end = match.end() if _may_span_lines(text) and (match := closed.match(text)) else len(text)
        if end < len(text):
            end = text.rfind("\n", 0, end) + 1
            if not more or (held and not end):
                line += text.count("\n", 0, end) + 1
                raise ValueError(f"a quotation mark is unclosed or out of place in line {line}.")
            while (
                text.count('"', 0, end) % 2 and end
            ):  # the same row may have an earlier cell of several lines
                end = text.rfind("\n", 0, end - 1) + 1
        if end:
            yield text[:end], line
        line, held = line + text.count("\n", 0, end), text[end:]


def _may_span_lines(text: str) -> bool:
    """Tell whether any line has an odd number of quotes."""
    if '"' not in text:
        return False
    data = np.frombuffer(f"{text}\n".encode(), np.uint8)
    return bool((np.flatnonzero(data == ord('"')).searchsorted(np.flatnonzero(data == ord("\n"))) % 2).any())
